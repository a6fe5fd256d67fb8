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
	"github.com/gooauthmcp/go-oauthmcp/internal/dpop"
	"github.com/gooauthmcp/go-oauthmcp/internal/due"
	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
)

// A stream is the context of a request that the guard has let in. It carries the principal. When
// the decision on the caller expires they are checked again, and unless they pass, the
// context is cancelled. The token's own expiry does not end it, as long as its grant lives.
//
// Every request has one, so all that it needs is in this one allocation.
type stream struct {
	unprintable
	due.Entry
	parent     context.Context
	guard      *Guard
	principal  *admit.Principal
	resource   *resource.Resource
	verifier   Verifier
	credential string
	need       *resource.Requirement
	body       streamBody
	response   response
	session    session
	// sessionID backs the value of the handler's session header.
	sessionID [1]string
	// listens is set for an anonymous request, which ends when its session gets a user.
	listens bool
	// enteredID is the MCP server's ID of the session that the request has named. It never changes.
	enteredID string
	// outerBinds is set if an outer stream binds the session in this one's place.
	outerBinds bool
	// These are as in a [call].
	usesDPoP, isAhead bool
	proof             *dpop.Proof
	// anonymousSize is for [AnonymousRequestSize].
	anonymousSize int64
	// deferred is nil unless the call was let in before its checks.
	deferred *deferredChecks
	// lost is set once the caller has lost access.
	lost atomic.Pointer[loss]

	mu sync.Mutex
	// serving is set until the handler has returned.
	serving bool
	// work is what [Watch] has tied to the request, and keeps the checks going after it.
	work map[context.Context]context.CancelCauseFunc
	// expiresAt is when the decision on the caller expires. They are checked at checkAt, which is
	// no later.
	checkAt, expiresAt time.Time
	// ctx is made when it is first needed.
	ctx    context.Context
	cancel context.CancelCauseFunc
}

// A loss says why and when a caller was found to have lost access.
type loss struct {
	cause *Error
	at    time.Time
}

// unprintable keeps the credential out of a log that prints a request's context, body or writer.
type unprintable struct{}

func (unprintable) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, "oauthmcp.Protect") }

// run passes a call that has been let in on to next, unless its session is not the caller's.
func (g *Guard) run(w http.ResponseWriter, r *http.Request, c *call, next http.Handler) error {
	s := &stream{
		parent: r.Context(), guard: g, principal: c.Principal, resource: c.resource,
		verifier: c.verifier, credential: c.credential, usesDPoP: c.usesDPoP, proof: c.proof, isAhead: c.isAhead, need: c.need, serving: true,
	}
	if c.defersChecks {
		s.deferred = deferChecks(r, c)
	}
	if c.Principal.Subject == "" {
		s.anonymousSize = requestSize(r)
	}
	outer := g.sessionBinder(r, c)
	r = r.WithContext(s)
	if outer != nil {
		s.outerBinds, s.enteredID = true, outer.enteredID
	} else if err := s.enterSession(r); err != nil {
		return err
	}
	s.response = response{ResponseWriter: w, stream: s, mayNameEndpoint: r.Method == http.MethodGet && !s.outerBinds}
	declineUpgrade(r, c.resource)
	c.span.End(nil)
	if s.listens {
		defer g.claims.stopListening(s.session.tag, s)
	}
	if r.Body != nil && r.Body != http.NoBody {
		s.body = streamBody{ReadCloser: r.Body, stream: s}
		r.Body = &s.body
	}
	c.expireWithResource()
	s.schedule(g.firstCheck(c), c.ExpiresAt)
	defer s.stop()
	listener := isListener(r)
	if listener {
		g.listeners.add(s)
		defer g.listeners.remove(s)
	}
	defer s.endStream(s.beginStream(listener))
	next.ServeHTTP(&s.response, r)
	_ = s.response.begin() // for a handler that has sent nothing
	return nil
}

func (s *stream) cancellable() context.Context {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx == nil {
		s.ctx, s.cancel = context.WithCancelCause(s.parent)
		if !s.serving {
			s.cancel(nil)
		}
	}
	return s.ctx
}

func (s *stream) Deadline() (time.Time, bool) { return s.parent.Deadline() }
func (s *stream) Done() <-chan struct{}       { return s.cancellable().Done() }
func (s *stream) Err() error                  { return s.cancellable().Err() }

func (s *stream) Value(key any) any {
	switch key.(type) {
	case principalKey:
		return s.principal
	case streamKey:
		return s
	}
	return s.cancellable().Value(key)
}

// isRunning needs s.mu.
func (s *stream) isRunning() bool { return s.serving || len(s.work) > 0 }

// end cancels the request and the work that is tied to it.
func (s *stream) end(cause *Error) (wasRunning bool) {
	s.cancellable()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.lost.CompareAndSwap(nil, &loss{cause, time.Now()}) {
		return false
	}
	s.cancel(cause)
	for _, cancel := range s.work {
		cancel(cause)
	}
	if s.serving && s.response.begun {
		// This frees a write that is blocked. Not every writer has a deadline.
		_ = http.NewResponseController(s.response.ResponseWriter).SetWriteDeadline(time.Now().Add(writeGrace))
	}
	return s.isRunning()
}

// stop is called when the handler has returned.
func (s *stream) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.serving = false
	s.updateSchedule()
	if s.cancel != nil {
		s.cancel(nil)
	}
}
