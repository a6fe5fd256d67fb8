package issuer_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/issuer"
)

var errDeclined = errors.New("the person declined")

func decline(context.Context) error { return errDeclined }

func TestStepUpKeepsEarlierScopes(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		session := w.start()
		for _, scope := range []string{"read", "write", "admin", "read", "write"} {
			w.wantStatus(session, scope, 200)
		}
		w.wantSignIns("read", "read write", "admin read write")
		if got := session.Scopes(); !slices.Equal(got, []string{"admin", "read", "write"}) || !slices.Equal(got, w.lastSaved().Scopes) {
			t.Errorf("the session has %q, and saved %q", got, w.lastSaved().Scopes)
		}
	})
}

func TestFailedStepUpKeepsTheSession(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		session := w.start()
		w.person = decline
		if _, err := w.call(t.Context(), session, "write"); !errors.Is(err, errDeclined) {
			t.Errorf("got %v", err)
		}
		w.wantStatus(session, "read", 200)

		// A scope that the person unticks is not asked for along with the next one.
		w.person, w.withheld = nil, "write"
		w.wantStatus(session, "write", 403)
		w.wantStatus(session, "admin", 200)
		w.wantSignIns("read", "read write", "read write", "admin read")
	})
}

func TestOnlyAMissingScopeStepsUp(t *testing.T) {
	for challenge, want := range map[string][]string{
		`Bearer error="insufficient_scope", scope="write read"`: {"read", "read write"},
		`Bearer error="insufficient_scope", scope="read"`:       {"read"},
		`Bearer error="insufficient_scope"`:                     {"read"},
		`Bearer error="access_denied", scope="write"`:           {"read"},
		`DPoP error="insufficient_scope", scope="write"`:        {"read"},
	} {
		inWorld(t, func(_ *testing.T, w *world) {
			session := w.start()
			w.mcp.routes["/mcp"] = func(rw http.ResponseWriter, r *http.Request) {
				rw.Header().Set("WWW-Authenticate", challenge)
				rw.WriteHeader(http.StatusForbidden)
				_, _ = io.Copy(rw, r.Body)
			}
			w.wantStatus(session, "any", 403)
			w.wantSignIns(want...)
		})
	}
}

func TestServerThatIsNeverSatisfied(t *testing.T) {
	for status, want := range map[int][]string{401: {"read", "read"}, 403: {"read", "read x"}} {
		inWorld(t, func(_ *testing.T, w *world) {
			session, scope := w.start(), ""
			w.mcp.routes["/mcp"] = func(rw http.ResponseWriter, r *http.Request) {
				scope += "x"
				rw.Header().Set("WWW-Authenticate", `Bearer error="insufficient_scope", scope=`+scope)
				rw.WriteHeader(status)
				_, _ = io.Copy(rw, r.Body)
			}
			w.wantStatus(session, "any", status)
			w.wantSignIns(want...)
		})
	}
}

func TestRejectedTokenIsRefreshed(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		session := w.start()
		w.revoke("access")
		var wg sync.WaitGroup
		for range 8 {
			wg.Go(func() { w.wantStatus(session, "read", 200) })
		}
		wg.Wait()
		w.wantSignIns("read")
		if n := len(w.old.received("/token")); n != 2 {
			t.Errorf("%d token requests, want the code and one refresh", n)
		}
	})
}

func TestOnlyARefusedRefreshSignsInAgain(t *testing.T) {
	for name, tt := range map[string]struct {
		answer       http.HandlerFunc
		configured   bool
		signsInAgain bool
	}{
		"invalid_grant":          {reply(400, object{"error": "invalid_grant"}), false, true},
		"other words for it":     {reply(400, object{"error": "invalid_request", "error_description": "Refresh token expired."}), false, true},
		"a deleted registration": {reply(401, object{"error": "invalid_client"}), false, true},
		"a mistyped secret":      {reply(401, object{"error": "invalid_client"}), true, false},
		"an outage":              {reply(503, object{"error": "temporarily_unavailable"}), false, false},
		"a failing server":       {reply(500, object{"error": "invalid_grant"}), false, false},
		"a rate limit":           {reply(429, object{"error": "invalid_client"}), false, false},
		"a proxy's page":         {reply(403, "Forbidden"), false, false},
	} {
		for cause, end := range map[string]func(*world){
			"expired":  func(*world) { time.Sleep(time.Hour) },
			"rejected": func(w *world) { w.revoke("access") },
		} {
			t.Run(name+"/"+cause, func(t *testing.T) {
				inWorld(t, func(t *testing.T, w *world) {
					if tt.configured {
						w.client.Credentials = []issuer.Credentials{{Issuer: w.old.id(), ClientID: "app", ClientSecret: "s"}}
					}
					session := w.start()
					w.wantStatus(session, "write", 200)
					end(w)
					saves := len(w.saved)
					w.old.routes["/token"] = tt.answer
					w.person = func(context.Context) error { w.old.routes["/token"] = w.serveToken; return nil }
					status, err := w.call(t.Context(), session, "write")
					if tt.signsInAgain {
						if status != 200 {
							t.Errorf("got %d, %v", status, err)
						}
						w.wantSignIns("read", "read write", "read write")
						return
					}
					if err == nil || errors.Is(err, issuer.ErrSignInRequired) || len(w.saved) != saves {
						t.Errorf("got %d, %v, and %d more saves", status, err, len(w.saved)-saves)
					}
					w.old.routes["/token"] = w.serveToken
					w.wantStatus(session, "write", 200)
					w.wantSignIns("read", "read write")
				})
			})
		}
	}
}

func TestEndedSessionWithoutSignIn(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.client.SignIn = nil
		session := w.start()
		w.wantStatus(session, "write", 403)
		w.revoke("")
		w.wantStatus(session, "read", 401)
		time.Sleep(time.Hour)
		_, err := w.call(t.Context(), session, "read")
		if e, ok := errors.AsType[*issuer.Error](err); !ok || e.Code != "invalid_grant" || !errors.Is(err, issuer.ErrSignInRequired) {
			t.Errorf("got %v", err)
		}
	})
}

func TestWhatNeverOpensABrowser(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		session := w.start()
		w.revoke("")
		if status, err := w.send(session, httptest.NewRequest(http.MethodDelete, w.mcp.url+"/mcp", nil), "read", true); status != 401 {
			t.Errorf("DELETE: got %d, %v", status, err)
		}
		time.Sleep(time.Hour)
		if _, err := session.Token(); !errors.Is(err, issuer.ErrSignInRequired) {
			t.Errorf("Token: got %v", err)
		}
		w.wantSignIns("read")
		w.wantStatus(session, "read", 200)
	})
}

func TestStreamedBodyIsSentOnce(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		session := w.start()
		for _, want := range []int{403, 200} {
			if status, err := w.send(session, httptest.NewRequest(http.MethodPost, w.mcp.url+"/mcp", nil), "write", false); status != want {
				t.Errorf("got %d, %v; want %d", status, err, want)
			}
		}
	})
}

func TestRefusalIsBounded(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		session := w.start()
		_, err := w.call(t.Context(), session, strings.Repeat("x", 1<<20+1))
		expect.ErrorWith(t, err, "reading a response with status 403")
	})
}

func TestIssuerChanges(t *testing.T) {
	for name, prepare := range map[string]func(*world){
		"the old one still refreshes": func(*world) {},
		"the old one refuses":         func(w *world) { w.revoke("") },
		"the old one is gone":         func(w *world) { w.old.routes["/token"] = reply(502, nil) },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				session := w.start()
				w.trust(w.other)
				prepare(w)
				w.wantStatus(session, "read", 200)
				tokens := w.other.received("/token")
				if len(w.other.received("/register")) != 1 || len(tokens) != 1 || tokens[0].form().Has("refresh_token") {
					t.Errorf("the new issuer received %v", w.other.received("/"))
				}
				if saved := w.lastSaved(); saved.Issuer != w.other.id() || saved.Registration.ClientSecret != "secret of "+w.other.url {
					t.Errorf("saved %v", saved)
				}
			})
		})
	}
}

func TestOutageCausesOneDiscoveryAMinute(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		session := w.start()
		time.Sleep(time.Hour)
		w.old.routes["/token"] = reply(503, nil)
		for range 12 {
			_, err := w.call(t.Context(), session, "read")
			expect.ErrorWith(t, err, "status 503")
			time.Sleep(10 * time.Second)
		}
		if n := len(w.old.received(metadataPath)) - 1; n != 2 {
			t.Errorf("%d discoveries in two minutes", n)
		}
	})
}

func TestConcurrentRequestsShareASignIn(t *testing.T) {
	for _, answer := range []error{nil, errDeclined} {
		inWorld(t, func(t *testing.T, w *world) {
			session, answered := w.start(), make(chan struct{})
			w.person = func(context.Context) error { <-answered; return answer }
			var wg sync.WaitGroup
			for range 8 {
				wg.Go(func() {
					if status, err := w.call(t.Context(), session, "write"); !errors.Is(err, answer) || err == nil && status != 200 {
						t.Errorf("got %d, %v; the person answered %v", status, err, answer)
					}
				})
			}
			synctest.Wait()
			w.wantStatus(session, "read", 200)
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			if _, err := w.call(ctx, session, "write"); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("a request that stopped waiting: %v", err)
			}
			close(answered)
			wg.Wait()
			w.wantSignIns("read", "read write")
		})
	}
}

func TestWaitingRequestBeginsItsOwnSignIn(t *testing.T) {
	for name, tt := range map[string]struct {
		patience     time.Duration // of the first request
		scope, asked string
	}{
		"for another scope":       {time.Hour, "admin", "admin read write"},
		"when the first gives up": {time.Second, "write", "read write"},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				session := w.start()
				w.person = func(ctx context.Context) error { time.Sleep(time.Minute); return ctx.Err() }
				ctx, cancel := context.WithTimeout(t.Context(), tt.patience)
				defer cancel()
				go func() { _, _ = w.call(ctx, session, "write") }()
				synctest.Wait()
				w.wantStatus(session, tt.scope, 200)
				w.wantSignIns("read", "read write", tt.asked)
			})
		})
	}
}

func TestSignInMustReturnASessionForTheServer(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		var returned *issuer.Session
		w.client.SignIn = func(context.Context, *issuer.Server, ...string) (*issuer.Session, error) { return returned, nil }
		session := w.start()
		_, err := w.call(t.Context(), session, "write")
		expect.ErrorWith(t, err, "no session")
		returned = must(w.signIn(t.Context(), must(w.client.Discover(t.Context(), w.other.url+"/mcp"))(t), "write"))(t)
		if _, err := w.call(t.Context(), session, "write"); !errors.Is(err, issuer.ErrMismatch) {
			t.Errorf("got %v, want ErrMismatch", err)
		}
		w.wantStatus(session, "read", 200)
	})
}
