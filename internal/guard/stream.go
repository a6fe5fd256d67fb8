package guard

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/admit"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/due"
	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
)

// writeGrace is how long a handler may still write after its caller has lost access.
const writeGrace = time.Second

// A stream is the context of a request that the guard has let in. It carries the principal. When
// the decision on the caller expires they are checked again, and unless that says yes the
// context is cancelled. The token's own expiry does not end it, as long as its grant lives.
//
// Every request has one and few are ever checked again, so it is kept small. The
// ResponseWriter is not wrapped, so all that it can do still works.
type stream struct {
	unprintable
	due.Entry
	parent     context.Context
	guard      *Guard
	principal  *admit.Principal
	verifier   Verifier
	credential string
	need       *resource.Requirement
	body       streamBody
	// lost is why the caller has lost access, once they have.
	lost atomic.Pointer[Error]

	mu sync.Mutex
	// w is nil once the handler has returned.
	w http.ResponseWriter
	// ctx is made when it is first needed.
	ctx    context.Context
	cancel context.CancelCauseFunc
}

// unprintable keeps the credential out of a log that prints a request's context or body.
type unprintable struct{}

func (unprintable) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, "oauthmcp.Protect") }

// watch returns the stream of a call that has been let in. The caller must stop it.
func (g *Guard) watch(ctx context.Context, w http.ResponseWriter, c *call) *stream {
	s := &stream{parent: ctx, guard: g, principal: c.Principal, verifier: c.verifier, credential: c.credential, need: c.need, w: w}
	if c.verifier != nil {
		g.streams.Add(&s.Entry, s, c.ExpiresAt)
	}
	return s
}

func (s *stream) cancellable() context.Context {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx == nil {
		s.ctx, s.cancel = context.WithCancelCause(s.parent)
		if s.w == nil {
			s.cancel(nil)
		}
	}
	return s.ctx
}

func (s *stream) Deadline() (time.Time, bool) { return s.parent.Deadline() }
func (s *stream) Done() <-chan struct{}       { return s.cancellable().Done() }
func (s *stream) Err() error                  { return s.cancellable().Err() }

func (s *stream) Value(key any) any {
	if _, ok := key.(principalKey); ok {
		return s.principal
	}
	return s.cancellable().Value(key)
}

// Due checks the caller again, now that the decision on them has expired.
func (s *stream) Due() {
	// A client that closes only its sending half cancels the context, and can still read.
	ctx := context.WithoutCancel(s.cancellable())
	c := call{resource: s.principal.Resource, verifier: s.verifier, credential: s.credential}
	err := c.verify(ctx, Query{Now: time.Now(), Running: true})
	if err == nil {
		err = checkRequirement(c.Principal, s.need)
	}
	if err == nil {
		s.reschedule(c.ExpiresAt)
		return
	}
	// The stream ends before the report, since the host's audit hook may be slow.
	wasRunning := s.end(&Error{Failure: catalog.From(err), Resource: c.resource})
	if wasRunning {
		s.guard.Audit.Failure(ctx, c.event(), err)
	}
}

func (s *stream) reschedule(at time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.w != nil {
		s.guard.streams.Add(&s.Entry, s, at)
	}
}

// end cancels the request, unless its handler has already returned.
func (s *stream) end(cause *Error) (wasRunning bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.w == nil {
		return false
	}
	s.lost.Store(cause)
	s.cancel(cause)
	s.failWritesIn(writeGrace) // which stops a handler that ignores its context
	return true
}

// failWritesIn needs s.mu. Not every writer has a deadline.
func (s *stream) failWritesIn(d time.Duration) {
	if s.w != nil {
		_ = http.NewResponseController(s.w).SetWriteDeadline(time.Now().Add(d))
	}
}

// stop is called when the handler has returned.
func (s *stream) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.w = nil
	s.Remove()
	if s.cancel != nil {
		s.cancel(nil)
	}
}
