package simulation_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing/synctest"
	"time"
)

const maxStreams = 6

// A stream is a request that stays open until the guard or its client ends it.
type stream struct {
	access   *access
	openedAt time.Time
	// expiresAt is that of its token, which a refresh does not change.
	expiresAt time.Time
	// row ties it to one customer, even if its token is not.
	row    int
	hangUp context.CancelFunc
	ended  chan struct{}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (h *history) openStream(a *access) {
	ctx, hangUp := context.WithCancel(h.t.Context())
	s := &stream{access: a, openedAt: time.Now(), expiresAt: a.expiresAt, row: h.rows[a.resource], hangUp: hangUp, ended: make(chan struct{})}
	w, r, opened := httptest.NewRecorder(), requestOf(a).WithContext(ctx), make(chan struct{})
	go func() {
		defer close(s.ended)
		h.streaming.Protect(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			close(opened)
			<-r.Context().Done()
		})).ServeHTTP(w, r)
	}()
	synctest.Wait()
	if !h.judge("open a stream", a, h.atGuard(a), answer{yes: isClosed(opened), outage: w.Code >= 500}) {
		return
	}
	if h.streams = append(h.streams, s); len(h.streams) > maxStreams {
		h.streams[0].hangUp()
		h.streams = h.streams[1:]
	}
}

// ofStream allows for the decision that a stream was opened on, and for the time until its next check.
func (m *model) ofStream(s *stream) verdict {
	a := s.access
	endsWithToken := a.refreshToken == "" && !time.Now().Before(s.expiresAt)
	switch {
	case time.Since(a.allowedAt) > entitlementTTL:
		return m.admission(a)
	case s.row != m.rows[a.resource]:
		return "the URL has changed hands"
	case endsWithToken && time.Since(s.expiresAt) > entitlementTTL:
		return "expired"
	case endsWithToken, s.openedAt.Sub(a.refusedAt) <= entitlementTTL:
		return either
	}
	return allowed
}

func (h *history) judgeStreams() {
	synctest.Wait()
	h.streams = slices.DeleteFunc(h.streams, func(s *stream) bool {
		want, isOpen := h.ofStream(s), !isClosed(s.ended)
		if isOpen && (want == allowed || want == either) {
			if want == allowed && time.Since(s.openedAt) > 2*entitlementTTL {
				h.seen["stream lasts: "+string(s.access.way)]++
			}
			return false
		}
		h.judge("stream", s.access, want, answer{yes: isOpen})
		h.seen["stream ends: "+string(h.admission(s.access))]++
		return true
	})
}
