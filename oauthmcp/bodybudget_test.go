package oauthmcp_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// holdBodies starts requests that each send size bytes and no end, and returns how many the server
// goes on waiting for. The others must have got that status. hangUp ends them all.
func holdBodies(t *testing.T, s *testkit.Server, requests, size int, address, token string, refusal int) (held int, hangUp func()) {
	var senders []*io.PipeWriter
	for range requests {
		body, sender := io.Pipe()
		r := httptest.NewRequest(http.MethodPost, address, body)
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		if token != "" {
			r.Header.Set("Authorization", "Bearer "+token)
		}
		go func() { _, _ = sender.Write(make([]byte, size)) }()
		w, answered := httptest.NewRecorder(), false
		go func() {
			s.Mux.ServeHTTP(w, r)
			answered = true
		}()
		synctest.Wait()
		if !answered {
			held++
		} else if w.Code != refusal || w.Header().Get("Retry-After") == "" {
			t.Errorf("a body past the budget got %d %.200s", w.Code, w.Body)
		}
		senders = append(senders, sender)
	}
	return held, func() {
		for _, sender := range senders {
			sender.CloseWithError(io.ErrUnexpectedEOF)
		}
		synctest.Wait()
	}
}

func TestUnfinishedBodiesShareABudget(t *testing.T) {
	const size, free, budget = 116 << 10, 16 << 10, 4000 << 10
	setUp := func(t *testing.T) (s *testkit.Server, tokens *testkit.Response, largeCall func(token string) *testkit.Response) {
		s = testkit.New(t, guardRules(oauthmcp.Rules{Tools: map[string]oauthmcp.Requirement{"search": requiresNoOne}}),
			func(c *oauthmcp.Config) { c.MaxBodySize, c.BodyBudget = 256<<10, budget })
		return s, s.Client().SignIn("alice"), func(token string) *testkit.Response {
			headers := []string{"Content-Type", "application/json"}
			if token != "" {
				headers = append(headers, "Authorization", "Bearer "+token)
			}
			call := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"search"}}`
			return s.Do(http.MethodPost, testkit.Resource, call+strings.Repeat(" ", size), headers...)
		}
	}
	for _, path := range []string{"/mcp", "/oauth/token", "/oauth/revoke", "/oauth/authorize", "/oauth/connections"} {
		runWithFakeClock(t, "strangers at "+path, func(t *testing.T) {
			s, tokens, largeCall := setUp(t)
			held, hangUp := holdBodies(t, s, 40, size, testkit.Issuer+path, "", 429)
			if want := budget / 4 / (size - free); held != want {
				t.Errorf("%d bodies are held, want %d", held, want)
			}
			largeCall("").Fails(429, "too_many_anonymous")
			s.CallTool("", "search").OK()
			largeCall(tokens.AccessToken).OK()
			s.Client().Refresh(tokens.RefreshToken).OK()
			hangUp()
			largeCall("").OK()
		})
	}
	const signedIn = budget * 3 / 4 / (size - free)
	runWithFakeClock(t, "one user", func(t *testing.T) {
		s, tokens, largeCall := setUp(t)
		held, hangUp := holdBodies(t, s, 40, size, testkit.Resource, tokens.AccessToken, 503)
		if held != signedIn/2 {
			t.Errorf("%d bodies are held, want %d", held, signedIn/2)
		}
		largeCall(tokens.AccessToken).Fails(503, "overloaded")
		largeCall(s.Client().SignIn("alice").AccessToken).Fails(503, "overloaded") // a new grant has no new share
		largeCall(s.Client().SignIn("bob").AccessToken).OK()
		s.Call(tokens.AccessToken).OK()
		hangUp()
		largeCall(tokens.AccessToken).OK()
	})
	runWithFakeClock(t, "many users", func(t *testing.T) {
		s, tokens, largeCall := setUp(t)
		var all int
		var hangUps []func()
		for i := range signedIn/2 + 1 {
			held, hangUp := holdBodies(t, s, 2, size, testkit.Resource, s.Client().SignIn("user"+strconv.Itoa(i)).AccessToken, 503)
			all, hangUps = all+held, append(hangUps, hangUp)
		}
		if all != signedIn {
			t.Errorf("%d bodies are held, want %d", all, signedIn)
		}
		largeCall(tokens.AccessToken).Fails(503, "overloaded")
		s.Call(tokens.AccessToken).OK()
		for _, hangUp := range hangUps {
			hangUp()
		}
		largeCall(tokens.AccessToken).OK()
	})
}

func TestAListenerDoesNotKeepItsBody(t *testing.T) {
	const listeners, size = 8, 1 << 20
	synctest.Test(t, func(t *testing.T) {
		s := testkit.New(t, guardRules(oauthmcp.Rules{Methods: map[string]oauthmcp.Requirement{"initialize": requiresNoOne}}))
		body, listening := rpcCall("subscriptions/listen", "{}")+strings.Repeat(" ", size), 0
		guarded := s.Protect(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if n, _ := io.Copy(io.Discard, r.Body); n == int64(len(body)) {
				listening++
			}
			<-r.Context().Done()
		}))
		liveBytes := func() int64 {
			var m runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&m)
			return int64(m.HeapAlloc)
		}
		before := liveBytes()
		for range listeners {
			go guarded.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodPost, testkit.Resource, strings.NewReader(body)))
			synctest.Wait()
		}
		if kept := liveBytes() - before; listening != listeners || kept > listeners*size/2 {
			t.Errorf("%d listeners keep %d bytes", listening, kept)
		}
	})
}

func TestTheBodyBudgetMustHoldTheLargestBody(t *testing.T) {
	cfg := testkit.New(t).Config
	cfg.MaxBodySize = 1 << 30
	if _, err := oauthmcp.New(cfg); err != nil {
		t.Errorf("the default does not grow with MaxBodySize: %v", err)
	}
	cfg.BodyBudget = 1 << 30
	if _, err := oauthmcp.New(cfg); err == nil || !strings.Contains(err.Error(), "BodyBudget") {
		t.Errorf("New returned %v", err)
	}
}
