package oauthmcp_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

// These tests hold the counts in docs/performance.md. Timings are for internal/bench.

func quietlyInMemory(c *oauthmcp.Config) {
	c.Store, c.Logger, c.Audit = memory.New(), slog.New(slog.DiscardHandler), nil
}

func TestStoreRoundTrips(t *testing.T) {
	s := testkit.New(t)
	c := s.Client()
	expect := func(what string, most int, f func()) {
		t.Helper()
		if calls := s.Store.Calls(f); len(calls) > most || (most > 0 && len(calls) == 0) {
			t.Errorf("%s made the calls %v, want at most %d", what, calls, most)
		}
	}
	var tokens *testkit.Response
	code := c.Code("alice")
	expect("redemption", 5, func() { tokens = c.Redeem(code).OK() })
	expect("refresh", 3, func() { tokens = c.Refresh(tokens.RefreshToken).OK() })
	expect("a grant's first call", 3, func() { s.Call(tokens.AccessToken).OK() })
	expect("a later call", 1, func() { s.Call(tokens.AccessToken).OK() })
	expect("junk", 0, func() {
		s.Call(tokens.AccessToken[:len(tokens.AccessToken)-4]+"AAAA").Fails(401, "invalid_token")
		c.Refresh("omcp_rt_junk").Fails(400, "invalid_refresh_token")
		c.Redeem("junk").Fails(400, "invalid_code")
	})
}

// A statusWriter keeps nothing but the status.
type statusWriter struct {
	header http.Header
	status int
}

func (w *statusWriter) Header() http.Header         { return w.header }
func (w *statusWriter) Write(p []byte) (int, error) { return len(p), nil }
func (w *statusWriter) WriteHeader(status int)      { w.status = status }

func guardedCall(s *testkit.Server) func(token string) (status int) {
	guard := s.Protect(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) }))
	w, r := &statusWriter{header: http.Header{}}, httptest.NewRequest(http.MethodPost, testkit.Resource, nil)
	r.Header.Set("Authorization", "")
	return func(authorization string) int {
		r.Header["Authorization"][0] = authorization
		guard.ServeHTTP(w, r)
		return w.status
	}
}

func TestGuardAllocations(t *testing.T) {
	s := testkit.New(t, quietlyInMemory)
	call, authorization := guardedCall(s), "Bearer "+s.Client().SignIn("alice").AccessToken
	allocations := testing.AllocsPerRun(1000, func() {
		if status := call(authorization); status != http.StatusNoContent {
			t.Fatalf("status %d", status)
		}
	})
	if t.Logf("%v allocations", allocations); allocations > 8 {
		t.Errorf("the guard makes %v allocations, want at most 8", allocations)
	}
}

func liveHeap() int {
	runtime.GC()
	runtime.GC() // pools take two
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestHeapPerGrant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const grants = 2000
		s := testkit.New(t, quietlyInMemory)
		c := s.Client()
		// The tokens are the clients' to keep, so their room is made before measuring.
		size := len(c.SignIn("first").RefreshToken)
		held := make([]byte, grants*size)
		rotateAll := func() int {
			time.Sleep(time.Hour)
			for i := range grants {
				copy(held[i*size:], c.Refresh(string(held[i*size:][:size])).OK().RefreshToken)
			}
			return liveHeap()
		}

		before := liveHeap()
		for i := range grants {
			copy(held[i*size:], c.SignIn(fmt.Sprintf("user-%d@example.com", i)).RefreshToken)
		}
		perGrant := (liveHeap() - before) / grants
		if t.Logf("%d bytes for each grant and its spent code", perGrant); perGrant >= 1200 {
			t.Errorf("a grant takes %d bytes, want under 1,200", perGrant)
		}

		rotateAll()
		settled := rotateAll()
		t.Logf("%d bytes once the codes are swept", (settled-before)/grants)
		rotateAll()
		if left := (rotateAll() - settled) / (2 * grants); left > 8 {
			t.Errorf("a rotation leaves %d bytes behind", left)
		}
		runtime.KeepAlive(c)
		runtime.KeepAlive(held)
	})
}

func TestJunkTokensLeaveNothing(t *testing.T) {
	s := testkit.New(t, quietlyInMemory)
	call, good := guardedCall(s), "Bearer "+s.Client().SignIn("alice").AccessToken
	heap, goroutines := liveHeap(), runtime.NumGoroutine()
	for i := range 1_000_000 {
		// This has the right form and key, so it gets as far as junk can.
		junk := good[:30] + fmt.Sprintf("%08d", i) + good[38:]
		if status := call(junk); status != http.StatusUnauthorized {
			t.Fatalf("junk got %d", status)
		}
		if i%10_000 == 0 && call(good) != http.StatusNoContent {
			t.Fatal("the signed-in user was refused")
		}
	}
	if grown, more := liveHeap()-heap, runtime.NumGoroutine()-goroutines; grown > 1<<20 || more > 2 {
		t.Errorf("the heap grew by %d bytes, and there are %d more goroutines", grown, more)
	}
	runtime.KeepAlive(call)
}
