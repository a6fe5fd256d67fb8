package oauthmcp_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// An upstreamGrant is alice's grant, whose upstream token has just expired.
type upstreamGrant struct {
	*ssoWorld
	tokens *testkit.Response
	caller oauthmcp.Principal
}

func withExpiredUpstream(t *testing.T, test func(*testing.T, *upstreamGrant)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := newSSOWorld(t)
		w.sso.TokenLife = 10 * time.Minute
		g := &upstreamGrant{ssoWorld: w, tokens: w.redeem(w.allow())}
		g.caller = w.Call(g.tokens.AccessToken).Principal()
		if err := g.use(w.Server); err != nil || w.sso.refreshing.Load() != 0 {
			t.Fatalf("a new token: %v, after %d refreshes", err, w.sso.refreshing.Load())
		}
		time.Sleep(w.sso.TokenLife)
		test(t, g)
	})
}

// use does on one replica what a tool would: it calls the provider as the person.
func (g *upstreamGrant) use(s *testkit.Server) error {
	ctx := oauthmcp.NewContext(g.T.Context(), g.caller)
	client := s.UpstreamClient(context.WithValue(ctx, oauth2.HTTPClient, g.Net.Client()), "sso")
	resp, err := client.Get(g.sso.Issuer + "/userinfo")
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return errors.New(resp.Status)
	}
	return nil
}

// wantHealthy checks the token and then its successor, which needs the newest refresh token.
func (g *upstreamGrant) wantHealthy(refreshes int32) {
	g.T.Helper()
	for round := range int32(2) {
		if err := g.use(g.Another()); err != nil || g.sso.refreshing.Load() != refreshes+round {
			g.T.Fatalf("round %d: %v, after %d upstream refreshes, want %d", round, err, g.sso.refreshing.Load(), refreshes+round)
		}
		time.Sleep(g.sso.TokenLife)
	}
	g.Call(g.client.Refresh(g.tokens.RefreshToken).OK().AccessToken).OK()
}

// duringRefresh runs f at the provider, before it answers the next refresh.
func (g *upstreamGrant) duringRefresh(f func()) {
	var once sync.Once
	g.sso.atToken = func(w http.ResponseWriter, r *http.Request) {
		once.Do(f)
		g.sso.IdP.ServeHTTP(w, r)
	}
}

func (g *upstreamGrant) wantOutage(err error) {
	g.T.Helper()
	if err == nil || errors.Is(err, oauthmcp.ErrDenied) || errors.Is(err, oauthmcp.ErrNoUpstreamToken) {
		g.T.Fatalf("got %v, want an outage", err)
	}
}

func TestThirtyTwoCallsOnTwoServersRefreshUpstreamOnce(t *testing.T) {
	withExpiredUpstream(t, func(t *testing.T, g *upstreamGrant) {
		g.duringRefresh(func() { time.Sleep(time.Second) })
		g.Store.SetHook(func(_ string, call func() error) error { // so that both read before either writes
			time.Sleep(time.Millisecond)
			return call()
		})
		var wg sync.WaitGroup
		for _, s := range []*testkit.Server{g.Server, g.Another()} {
			s.Mux.Handle("POST /mcp", s.Protect(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if _, err := s.UpstreamToken(r.Context(), "sso"); err != nil {
					t.Error(err)
				}
				w.WriteHeader(http.StatusAccepted)
			})))
			for range 16 {
				wg.Go(func() {
					if got := s.Call(g.tokens.AccessToken).Status; got != http.StatusAccepted {
						t.Errorf("status %d", got)
					}
				})
			}
		}
		wg.Wait()
		g.wantHealthy(1)
	})
}

func TestUpstreamRefreshRacesWithOurOwn(t *testing.T) {
	withExpiredUpstream(t, func(_ *testing.T, g *upstreamGrant) {
		g.duringRefresh(func() { g.tokens = g.client.Refresh(g.tokens.RefreshToken).OK() })
		g.wantHealthy(1)
	})
	// The other way round: our refresh reads the grant, and writes after the upstream one.
	withExpiredUpstream(t, func(t *testing.T, g *upstreamGrant) {
		g.Store.SetHook(func(method string, call func() error) error {
			if method == "SwapGrant" {
				g.Store.SetHook(nil)
				if err := g.use(g.Server); err != nil {
					t.Error(err)
				}
			}
			return call()
		})
		g.tokens = g.client.Refresh(g.tokens.RefreshToken).OK()
		g.wantHealthy(1)
	})
}

func TestUpstreamLeaseOfACrashedHolderRunsOut(t *testing.T) {
	withExpiredUpstream(t, func(_ *testing.T, g *upstreamGrant) {
		doomed := &testkit.Store{Inner: g.Store}
		doomed.SetHook(func(method string, call func() error) error {
			if method == "SwapGrant" {
				doomed.SetHook(testkit.Down)
			}
			return call()
		})
		g.wantOutage(g.use(g.Another(func(c *oauthmcp.Config) { c.Store = doomed })))
		g.wantOutage(g.use(g.Server))
		time.Sleep(10 * time.Second)
		g.wantHealthy(1)
	})
}

func TestUpstreamRefreshWaitsForItsLease(t *testing.T) {
	withExpiredUpstream(t, func(_ *testing.T, g *upstreamGrant) {
		for _, method := range []string{"GetGrant", "SwapGrant"} {
			g.Store.SetHook(ssoFailing(method, false))
			g.wantOutage(g.use(g.Server))
		}
		g.Store.SetHook(nil)
		g.wantHealthy(1)
	})
}

func TestUpstreamWritesThatLandDespiteAnErrorCount(t *testing.T) {
	withExpiredUpstream(t, func(t *testing.T, g *upstreamGrant) {
		g.Store.SetHook(ssoFailing("SwapGrant", true))
		if err := g.use(g.Server); err != nil {
			t.Error(err)
		}
		g.Store.SetHook(nil)
		g.wantHealthy(1)
	})
}

func TestRotatedUpstreamTokenSurvivesAnOutageOfTheStore(t *testing.T) {
	for _, outage := range []time.Duration{time.Second, time.Minute, 5 * time.Minute} {
		t.Run(outage.String(), func(t *testing.T) {
			withExpiredUpstream(t, func(t *testing.T, g *upstreamGrant) {
				g.duringRefresh(func() { g.Store.SetHook(testkit.Down) })
				if err := g.use(g.Server); err != nil {
					t.Errorf("the call that had a good token: %v", err)
				}
				time.Sleep(outage + time.Millisecond)
				g.Store.SetHook(nil)
				g.wantHealthy(1)
			})
		})
	}
}

// The store comes back after the lease has run out, while a try to save the token has yet to time out.
func TestRotatedUpstreamTokenSurvivesAStoreThatHangs(t *testing.T) {
	const outage = 22 * time.Second
	withExpiredUpstream(t, func(t *testing.T, g *upstreamGrant) {
		defer time.Sleep(time.Minute) // for the calls that were abandoned
		back := time.Now().Add(outage)
		g.duringRefresh(func() {
			g.Store.SetHook(func(_ string, call func() error) error {
				if time.Now().Before(back) {
					time.Sleep(time.Minute)
					return testkit.ErrOutage
				}
				return call()
			})
		})
		if err := g.use(g.Server); err != nil {
			t.Errorf("the call that had a good token: %v", err)
		}
		time.Sleep(time.Until(back))
		g.wantHealthy(1)
	})
}

func TestUpstreamTokenThatIsNeverSavedIsLogged(t *testing.T) {
	withExpiredUpstream(t, func(t *testing.T, g *upstreamGrant) {
		g.duringRefresh(func() { g.Store.SetHook(testkit.Down) })
		_ = g.use(g.Server)
		if time.Sleep(16 * time.Minute); !strings.Contains(g.Log(), "could not be saved") {
			t.Errorf("the log has: %s", g.Log())
		}
	})
}

func TestUpstreamRefreshIsSavedAfterItsCallerLeaves(t *testing.T) {
	withExpiredUpstream(t, func(t *testing.T, g *upstreamGrant) {
		ctx, cancel := context.WithCancel(oauthmcp.NewContext(t.Context(), g.caller))
		g.duringRefresh(func() { cancel(); time.Sleep(time.Second) })
		if _, err := g.UpstreamToken(ctx, "sso"); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v, want the context's error", err)
		}
		g.wantHealthy(1)
	})
}

func TestUpstreamOutageEndsNothing(t *testing.T) {
	for name, answer := range map[string]http.HandlerFunc{
		"503":          upstreamError(503, "temporarily_unavailable"),
		"wrong secret": upstreamError(401, "invalid_client"),
		"no token":     testkit.JSON(struct{}{}).ServeHTTP,
		"hang":         func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
	} {
		t.Run(name, func(t *testing.T) {
			withExpiredUpstream(t, func(t *testing.T, g *upstreamGrant) {
				var answered atomic.Bool
				g.sso.atToken = func(w http.ResponseWriter, r *http.Request) {
					if answered.Swap(true) {
						g.sso.IdP.ServeHTTP(w, r)
					} else {
						answer(w, r)
					}
				}
				g.wantOutage(g.use(g.Server))
				start := time.Now()
				if err := g.use(g.Another()); err != nil || time.Since(start) > 0 {
					t.Errorf("the retry: %v, after waiting %v for the lease", err, time.Since(start))
				}
				g.wantHealthy(2)
			})
		})
	}
}

func upstreamError(status int, code string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"error":%q}`, code)
	}
}

func TestUpstreamInvalidGrantEndsThatGrantAlone(t *testing.T) {
	withExpiredUpstream(t, func(t *testing.T, g *upstreamGrant) {
		second := g.redeem(g.allow())
		g.sso.atToken = upstreamError(400, "invalid_grant")
		for range 2 {
			if err := g.use(g.Server); !errors.Is(err, oauthmcp.ErrDenied) {
				t.Errorf("got %v, want ErrDenied", err)
			}
		}
		g.Call(g.tokens.AccessToken).Fails(401, "invalid_token")
		g.client.Refresh(g.tokens.RefreshToken).Fails(400, "invalid_refresh_token")
		g.Call(second.AccessToken).OK()
		if e := g.Events(oauthmcp.EventRevoked); len(e) != 1 || e[0].Reason != "upstream" || e[0].GrantID != g.caller.GrantID {
			t.Errorf("events %+v", e)
		}
	})
}

func TestReplicaWithoutTheProviderEndsNothing(t *testing.T) {
	withExpiredUpstream(t, func(_ *testing.T, g *upstreamGrant) {
		g.wantOutage(g.use(g.Another(func(c *oauthmcp.Config) { c.Providers = c.Providers[1:] })))
		g.wantHealthy(1)
	})
}

// One replica cannot save its token, so another takes over and is refused. By then the save is in.
func TestUpstreamRefusalOfAReplacedTokenEndsNothing(t *testing.T) {
	withExpiredUpstream(t, func(t *testing.T, g *upstreamGrant) {
		cutOff := &testkit.Store{Inner: g.Store}
		g.duringRefresh(func() { cutOff.SetHook(testkit.Down) })
		if err := g.use(g.Another(func(c *oauthmcp.Config) { c.Store = cutOff })); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Minute)
		g.duringRefresh(func() { cutOff.SetHook(nil); time.Sleep(time.Second) })
		g.wantOutage(g.use(g.Server))
		g.wantHealthy(2)
	})
}

func TestUpstreamRefreshDoesNotReviveARevokedGrant(t *testing.T) {
	withExpiredUpstream(t, func(t *testing.T, g *upstreamGrant) {
		g.duringRefresh(func() { g.client.Post("revoke", "token", g.tokens.RefreshToken).OK() })
		if err := g.use(g.Server); !errors.Is(err, oauthmcp.ErrDenied) {
			t.Errorf("got %v, want ErrDenied", err)
		}
		g.Call(g.tokens.AccessToken).Fails(401, "invalid_token")
	})
}

func TestKindsOfUpstreamToken(t *testing.T) {
	for name, tc := range map[string]struct {
		access, refresh string
		life            time.Duration
		want            string
		err             error
	}{
		"none":                    {err: oauthmcp.ErrNoUpstreamToken},
		"never expires":           {access: "first", want: "first"},
		"cannot be refreshed":     {access: "first", life: time.Minute, err: oauthmcp.ErrDenied},
		"refresh does not rotate": {access: "first", refresh: "r", life: time.Minute, want: "by r"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := &scriptedProvider{
					identify: func() (oauthmcp.Identity, error) {
						id := oauthmcp.Identity{Issuer: "https://sso.example", Subject: "alice"}
						if tc.access != "" {
							id.Token = &oauth2.Token{AccessToken: tc.access, RefreshToken: tc.refresh}
						}
						if tc.life > 0 {
							id.Token.Expiry = time.Now().Add(tc.life)
						}
						return id, nil
					},
					refresh: func(old *oauth2.Token) (*oauth2.Token, error) {
						return &oauth2.Token{AccessToken: "by " + old.RefreshToken, Expiry: time.Now().Add(tc.life)}, nil
					},
				}
				w := newSSOWorld(t, p.only)
				ctx := oauthmcp.NewContext(t.Context(), w.Call(w.redeem(w.allow()).AccessToken).Principal())
				for range 2 {
					time.Sleep(time.Hour)
					if got, err := w.UpstreamToken(ctx, "scripted"); !errors.Is(err, tc.err) || (err == nil && (got.AccessToken != tc.want || got.RefreshToken != "")) {
						t.Errorf("got %+v, %v; want %q, %v", got, err, tc.want, tc.err)
					}
				}
			})
		})
	}
	s := testkit.New(t)
	for _, ctx := range []context.Context{t.Context(), oauthmcp.NewContext(t.Context(), s.Call(s.Client().SignIn("alice").AccessToken).Principal())} {
		if _, err := s.UpstreamToken(ctx, "sso"); !errors.Is(err, oauthmcp.ErrNoUpstreamToken) {
			t.Errorf("without a provider: %v", err)
		}
	}
}

func TestUpstreamTokenIsSealedAndNeverSent(t *testing.T) {
	const secret = "upstream-secret-"
	p := &scriptedProvider{identify: func() (oauthmcp.Identity, error) {
		return oauthmcp.Identity{Issuer: "https://sso.example", Subject: "alice", Token: &oauth2.Token{AccessToken: secret + "a", RefreshToken: secret + "r"}}, nil
	}}
	billing := testkit.ErrOutage
	w := newSSOWorld(t, p.only, ssoBilling(&billing))
	retry := w.allow()
	billing = nil
	done := w.Submit(retry, "", "")
	tokens := w.redeem(done)
	call := w.Call(tokens.AccessToken)
	row, err := w.Store.GetGrant(t.Context(), storage.Key{Issuer: testkit.Issuer, ID: call.Principal().GrantID})
	if err != nil {
		t.Fatal(err)
	}
	form, err := base64.RawURLEncoding.DecodeString(retry.Fields.Get("request"))
	if err != nil {
		t.Fatal(err)
	}
	for place, text := range map[string]string{
		"stored grant": string(row.Data), "retry page": retry.Body + string(form), "redirect": fmt.Sprint(done.Header),
		"token response": tokens.Body, "principal": call.Body, "log": w.Log(), "audit trail": fmt.Sprint(w.Events()),
	} {
		if strings.Contains(text, secret) {
			t.Errorf("the %s has the upstream token", place)
		}
	}
	if got, err := w.UpstreamToken(oauthmcp.NewContext(t.Context(), call.Principal()), "scripted"); err != nil || got.AccessToken != secret+"a" {
		t.Errorf("a tool got %v, %v", got, err)
	}
}
