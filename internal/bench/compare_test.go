package bench

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
)

var (
	bare = contender{"bare", startBare}
	// wrapped comes before shortcut and the peers, since the report compares every case with the first.
	wrapped  = contender{"oauthmcp-wrapped", startWrapped}
	shortcut = contender{"oauthmcp-shortcut", startShortcut}

	contenders = []contender{bare, wrapped, shortcut, {"fosite", startFosite}, {"giantswarm", startGiantSwarm}}
	guards     = append(contenders[:len(contenders):len(contenders)], contender{"jwt", startJWT})
)

// startBare checks nothing. It costs what the harness does, and what no token endpoint can
// avoid: parsing a form and writing an answer.
func startBare(testing.TB) (server, func()) {
	token := strings.Repeat("x", 80)
	answer := `{"access_token":"` + token + `","token_type":"Bearer","expires_in":3600,"refresh_token":"` + token + `"}`
	mux := http.NewServeMux()
	mux.Handle("/mcp", admitted)
	mux.HandleFunc("POST /oauth/token", func(w http.ResponseWriter, r *http.Request) {
		if err := r.ParseForm(); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Cache-Control", "no-store")
		_, _ = io.WriteString(w, answer)
	})
	return server{mux, clientID, func(string) string { return token }}, func() {}
}

func BenchmarkGuard(b *testing.B) {
	for _, c := range guards {
		b.Run(c.name, func(b *testing.B) {
			s, stop := c.start(b)
			defer stop()
			timeGuard(b, s, s.populate(b, liveGrants()))
		})
	}
}

// BenchmarkGuardParallel is for -cpu 1,2. Its bare case shows how well the harness itself scales.
func BenchmarkGuardParallel(b *testing.B) {
	for _, c := range []contender{bare, wrapped, shortcut} {
		// A parallel benchmark is called again and again, so its set-up is kept.
		var (
			once   sync.Once
			s      server
			values [][]string
			stop   = func() {}
		)
		b.Run(c.name, func(b *testing.B) {
			once.Do(func() {
				s, stop = c.start(b)
				values = bearers(s.populate(b, liveGrants()))
			})
			var workers atomic.Int64
			b.ReportAllocs()
			b.ResetTimer()
			b.RunParallel(func(pb *testing.PB) {
				r := newRequest(http.MethodPost, "/mcp", nil)
				for i := int(workers.Add(1)) * 7919; pb.Next(); i++ { // apart, as different people are
					r.Header["Authorization"] = values[i%len(values)]
					if _, ok := serve(b, s, r, http.StatusNoContent); !ok {
						return
					}
				}
			})
		})
		stop()
	}
}

// The peers' memory stores keep a record of every rotation, and giantswarm's stops working at
// 50,000. So every contender gets a new server after the same number of batches.
const batchesPerServer = 4

func batchSize() int { return size(2000, 10) }

// timeTokenEndpoint times each contender on the batches that come from prepare's result.
func timeTokenEndpoint(b *testing.B, prepare func(*testing.B, server) func() batch) {
	for _, c := range contenders {
		b.Run(c.name, func(b *testing.B) {
			var next func() batch
			batches, stop := 0, func() {}
			defer func() { stop() }()
			timeBatches(b, func() batch {
				if batches%batchesPerServer == 0 {
					stop()
					var s server
					s, stop = c.start(b)
					next = prepare(b, s)
				}
				batches++
				return next()
			})
		})
	}
}

func BenchmarkRefresh(b *testing.B) {
	timeTokenEndpoint(b, func(b *testing.B, s server) func() batch {
		grants := s.populate(b, batchSize())
		return func() batch { return s.refreshBatch(b, grants) }
	})
}

func BenchmarkRedeem(b *testing.B) {
	timeTokenEndpoint(b, func(b *testing.B, s server) func() batch {
		people := 0
		return func() batch {
			requests := make([]*http.Request, batchSize())
			for i := range requests {
				people++
				requests[i] = s.redeemRequest(s.approve(person(people)))
			}
			return batch{s, requests, func(answers []*httptest.ResponseRecorder) {
				s.call(b, readTokens(b, answers[len(answers)-1]), http.StatusNoContent)
			}}
		}
	})
}

// A library that was wired to skip a check would look faster than it is.
func TestContendersDoTheWholeJob(t *testing.T) {
	refused := func(t *testing.T, s server, what string, r *http.Request) {
		w := httptest.NewRecorder()
		s.ServeHTTP(w, r)
		if w.Code != http.StatusBadRequest && w.Code != http.StatusUnauthorized {
			t.Errorf("%s: %d %s", what, w.Code, w.Body)
		}
	}
	for _, c := range guards[1:] {
		t.Run(c.name, func(t *testing.T) {
			s, stop := c.start(t)
			defer stop()
			first := s.signIn(t, "alice")
			s.call(t, first, http.StatusNoContent)
			s.call(t, tokens{Access: first.Access[:len(first.Access)-8] + "AAAAAAAA"}, http.StatusUnauthorized)
			if c.name == "jwt" {
				return // it is only a guard
			}

			second := readTokens(t, mustServe(t, s, s.refreshRequest(first), http.StatusOK))
			if second.Refresh == "" || second.Refresh == first.Refresh {
				t.Error("the refresh token was not rotated")
			}
			s.call(t, second, http.StatusNoContent)

			code := s.approve("bob")
			mustServe(t, s, s.redeemRequest(code), http.StatusOK)
			refused(t, s, "a spent code", s.redeemRequest(code))
			r := s.redeemRequest(s.approve("carol"))
			expect.NoError(t, r.ParseForm())
			r.PostForm.Set("code_verifier", strings.ToUpper(verifier))
			refused(t, s, "the wrong verifier", postForm(r.URL.Path, r.PostForm))
		})
	}
}
