package sdkadapter

import (
	"sync"
	"time"
)

// IdleSessions ends the MCP sessions that have had no request open for Timeout. The SDKs' own
// timeouts are off by default, and also end a session whose client is listening on a quiet stream.
type IdleSessions struct {
	// Timeout is zero if no session is to be ended here.
	Timeout time.Duration

	mu   sync.Mutex
	byID map[string]*session
}

type session struct {
	requests  int
	idleSince time.Time
	timer     *time.Timer
	end       func()
}

// Opened starts a session's clock. The end function may find that it has already ended.
func (all *IdleSessions) Opened(id string, end func()) { all.Use(id, end)() }

// Use keeps a session alive until done is called. A nil end keeps the one that it has.
func (all *IdleSessions) Use(id string, end func()) (done func()) {
	if id == "" || all.Timeout == 0 {
		return func() {}
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	s := all.byID[id]
	if s == nil {
		s = &session{}
		s.timer = time.AfterFunc(all.Timeout, func() { all.expire(id, s) })
		if all.byID == nil {
			all.byID = map[string]*session{}
		}
		all.byID[id] = s
	}
	if end != nil {
		s.end = end
	}
	s.requests++
	return func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		s.requests--
		s.idleSince = time.Now()
		s.timer.Reset(all.Timeout)
	}
}

func (all *IdleSessions) expire(id string, s *session) {
	all.mu.Lock()
	isIdle := all.byID[id] == s && s.requests == 0 && time.Since(s.idleSince) >= all.Timeout
	if isIdle {
		delete(all.byID, id)
	}
	all.mu.Unlock()
	if isIdle && s.end != nil {
		s.end()
	}
}
