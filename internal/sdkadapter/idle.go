package sdkadapter

import (
	"container/list"
	"context"
	"sync"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/guard"
)

// maxAnonymousSessions bounds the idle sessions that nobody has signed in on. Where initialize is
// public, each costs a stranger one request, and the server its memory until the timeout.
const maxAnonymousSessions = 10_000

// sessionSize is the most of a first request that counts as one session. An SDK keeps that request.
const sessionSize = 16 << 10

// IdleSessions ends the MCP sessions that have had no request open for Timeout. The SDKs' own
// timeouts are off by default, and also end a session whose client is listening on a quiet stream.
type IdleSessions struct {
	// Timeout is zero if no session is to be ended here.
	Timeout time.Duration

	mu   sync.Mutex
	byID map[string]*session
	// anonymous holds the idle sessions that have no user, the longest idle first.
	anonymous list.List
	// weight is the sum of theirs.
	weight int64
}

type session struct {
	id        string
	hasUser   bool
	requests  int
	idleSince time.Time
	timer     *time.Timer
	end       func()
	// weight is how many sessions it counts as.
	weight int64
	// place is nil unless the session is in anonymous.
	place *list.Element
}

// Opened starts a session's clock. The end function may find that it has already ended.
func (all *IdleSessions) Opened(ctx context.Context, id string, end func()) { all.Use(ctx, id, end)() }

// Use keeps a session alive, for the caller in ctx, until done is called. A nil end keeps the one that it has.
func (all *IdleSessions) Use(ctx context.Context, id string, end func()) (done func()) {
	if id == "" || all.Timeout == 0 {
		return func() {}
	}
	caller := guard.FromContext(ctx)
	all.mu.Lock()
	defer all.mu.Unlock()
	s := all.byID[id]
	if s == nil {
		s = &session{id: id, weight: 1 + guard.AnonymousRequestSize(ctx)/sessionSize}
		s.timer = time.AfterFunc(all.Timeout, func() { all.expire(s) })
		if all.byID == nil {
			all.byID = map[string]*session{}
		}
		all.byID[id] = s
	}
	if end != nil {
		s.end = end
	}
	s.requests++
	s.hasUser = s.hasUser || (caller != nil && caller.Subject != "")
	all.unlist(s)
	return func() { all.release(s) }
}

func (all *IdleSessions) release(s *session) {
	all.mu.Lock()
	defer all.mu.Unlock()
	s.requests--
	s.idleSince = time.Now()
	s.timer.Reset(all.Timeout)
	if s.requests > 0 || s.hasUser {
		return
	}
	s.place = all.anonymous.PushBack(s)
	all.weight += s.weight
	for all.weight > maxAnonymousSessions {
		all.finish(all.anonymous.Front().Value.(*session))
	}
}

func (all *IdleSessions) expire(s *session) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byID[s.id] == s && s.requests == 0 && time.Since(s.idleSince) >= all.Timeout {
		all.finish(s)
	}
}

// finish forgets an idle session, and has the SDK end it. It needs all.mu, as unlist does.
func (all *IdleSessions) finish(s *session) {
	s.timer.Stop()
	delete(all.byID, s.id)
	all.unlist(s)
	if s.end != nil {
		go s.end() // it may wait for a tool whose client has hung up
	}
}

func (all *IdleSessions) unlist(s *session) {
	if s.place != nil {
		all.anonymous.Remove(s.place)
		all.weight -= s.weight
		s.place = nil
	}
}
