package oauthmcp_test

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/seal"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

const confirmDay = 24 * time.Hour

// A confirmSetup says how alice signs in.
type confirmSetup struct {
	// tenant, if set, edits acme, which then lists her provider. Her groups come from the host.
	tenant func(*enterprise.Tenant)
	// provider, if set, edits the provider's settings.
	provider func(*oauthmcp.ProviderInfo)
	// token, if set, replaces the one that the provider gave.
	token  func(*oauth2.Token) *oauth2.Token
	config testkit.Option
}

func asAcme(*enterprise.Tenant) {}

func withoutRefreshToken(t *oauth2.Token) *oauth2.Token {
	return &oauth2.Token{AccessToken: t.AccessToken}
}

// A confirmWorld is alice's grant through a provider that rotates its refresh tokens. No access
// token expires during a test, neither ours nor the provider's.
type confirmWorld struct {
	*ssoWorld
	tenants []enterprise.Tenant
	tokens  *testkit.Response
}

func (w *confirmWorld) ResolveTenant(ctx context.Context, q enterprise.TenantQuery) (enterprise.Tenant, error) {
	resolver, err := enterprise.Static(w.tenants...)
	if err != nil {
		return enterprise.Tenant{}, err
	}
	return resolver.ResolveTenant(ctx, q)
}

func (w *confirmWorld) listProvider(edit func(*enterprise.Tenant)) {
	w.tenants = []enterprise.Tenant{{
		ID: "acme", Contract: enterprise.Contract{ManagedAuthorization: true},
		IdentityProviders: []enterprise.IdentityProvider{{Issuer: "https://sso.example"}},
		Access:            []enterprise.Rule{{Everyone: true, Scopes: []string{"notes:read"}}},
	}}
	edit(&w.tenants[0])
}

func withConfirmWorld(t *testing.T, setup confirmSetup, test func(*testing.T, *confirmWorld)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &confirmWorld{}
		if setup.tenant != nil {
			w.listProvider(setup.tenant)
		}
		w.ssoWorld = newSSOWorld(t, func(c *oauthmcp.Config) {
			c.AccessTTL, c.EnterpriseAccessTTL = 80*confirmDay, 80*confirmDay
			c.Providers[0] = editedProvider{c.Providers[0], setup}
			c.Enterprise = &enterprise.Config{Tenants: w, Directory: memory.New(), Groups: enterprise.GroupResolverFunc(
				func(context.Context, enterprise.Person) ([]string, error) { return nil, nil })}
			if setup.config != nil {
				setup.config(c)
			}
		})
		w.sso.TokenLife = 80 * confirmDay
		w.tokens = w.redeem(w.allow())
		test(t, w)
	})
}

type editedProvider struct {
	oauthmcp.Provider
	setup confirmSetup
}

func (p editedProvider) Info() oauthmcp.ProviderInfo {
	info := p.Provider.Info()
	if p.setup.provider != nil {
		p.setup.provider(&info)
	}
	return info
}

func (p editedProvider) Identify(ctx context.Context, in oauthmcp.ProviderSignIn, callback url.Values) (oauthmcp.Identity, error) {
	id, err := p.Provider.Identify(ctx, in, callback)
	if err == nil && p.setup.token != nil {
		id.Token = p.setup.token(id.Token)
	}
	return id, err
}

// wantAccess uses the grant both ways, and checks how often the provider has been asked so far.
func (w *confirmWorld) wantAccess(refreshes int32) {
	w.T.Helper()
	w.Call(w.tokens.AccessToken).OK()
	w.tokens = w.client.Refresh(w.tokens.RefreshToken).OK()
	if got := w.sso.refreshing.Load(); got != refreshes {
		w.T.Fatalf("%d upstream refreshes, want %d", got, refreshes)
	}
}

// wantEnded checks the reason too, unless that is empty.
func (w *confirmWorld) wantEnded(reason string) {
	w.T.Helper()
	w.client.Refresh(w.tokens.RefreshToken).Fails(400, "invalid_refresh_token")
	w.Call(w.tokens.AccessToken).Fails(401, "invalid_token")
	if e := w.Events(oauthmcp.EventRevoked); reason != "" && (len(e) != 1 || e[0].Reason != reason) {
		w.T.Errorf("events %+v, want one for %q", e, reason)
	}
}

// makeOlder rewrites the grant as a release without confirmations would have stored it.
func (w *confirmWorld) makeOlder() {
	w.T.Helper()
	keys, err := seal.NewRing(testkit.Issuer, [][]byte{testkit.Key[:]})
	if err != nil {
		w.T.Fatal(err)
	}
	grants := &grant.Manager{Issuer: testkit.Issuer, Keys: keys, Store: w.Store}
	g, err := grants.Load(w.T.Context(), w.Call(w.tokens.AccessToken).Principal().GrantID)
	if err == nil {
		_, err = grants.Update(w.T.Context(), g, func(g *grant.Grant) bool {
			g.Upstream.ConfirmedAt, g.NotAfter, g.ExpiresAt = 0, 0, time.Now().Add(90*confirmDay).UnixMilli()
			if g.Upstream.AccessToken == "" {
				g.Upstream.Provider = ""
			}
			return true
		})
	}
	if err != nil {
		w.T.Fatal(err)
	}
}

func TestProviderConfirmsAPersonUntilTheyLeave(t *testing.T) {
	tenantSets := func(d time.Duration) func(*enterprise.Tenant) {
		return func(t *enterprise.Tenant) { t.ConfirmEvery = d }
	}
	providerSets := func(p *oauthmcp.ProviderInfo) { p.ConfirmEvery = 2 * time.Hour }
	for name, tc := range map[string]struct {
		confirmSetup
		every time.Duration
	}{
		"no tenant":               {confirmSetup{}, 12 * time.Hour},
		"tenant":                  {confirmSetup{tenant: asAcme}, 12 * time.Hour},
		"tenant's interval":       {confirmSetup{tenant: tenantSets(confirmDay)}, confirmDay},
		"provider's interval":     {confirmSetup{provider: providerSets}, 2 * time.Hour},
		"tenant's is the shorter": {confirmSetup{tenant: tenantSets(time.Hour), provider: providerSets}, time.Hour},
		"tenant's is the longer":  {confirmSetup{tenant: tenantSets(confirmDay), provider: providerSets}, 2 * time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			withConfirmWorld(t, tc.confirmSetup, func(_ *testing.T, w *confirmWorld) {
				for round := range int32(3) {
					time.Sleep(tc.every - time.Minute)
					w.wantAccess(round)
					time.Sleep(time.Minute)
					w.wantAccess(round + 1)
				}
				w.sso.atToken = upstreamError(400, "invalid_grant")
				time.Sleep(tc.every)
				w.wantEnded("upstream")
			})
		})
	}
}

func TestGrantWithoutAnUpstreamRefreshTokenEnds(t *testing.T) {
	for name, tc := range map[string]struct {
		confirmSetup
		life time.Duration
	}{
		"no tenant":         {confirmSetup{}, 30 * confirmDay},
		"tenant":            {confirmSetup{tenant: asAcme}, 12 * time.Hour},
		"tenant's interval": {confirmSetup{tenant: func(t *enterprise.Tenant) { t.ConfirmEvery = time.Hour }}, time.Hour},
		"tenant's limit":    {confirmSetup{tenant: func(t *enterprise.Tenant) { t.MaxUnconfirmed = 7 * confirmDay }}, 7 * confirmDay},
		"provider's limit":  {confirmSetup{provider: func(p *oauthmcp.ProviderInfo) { p.MaxUnconfirmed = 60 * confirmDay }}, 60 * confirmDay},
	} {
		t.Run(name, func(t *testing.T) {
			tc.token = withoutRefreshToken
			withConfirmWorld(t, tc.confirmSetup, func(t *testing.T, w *confirmWorld) {
				if got := time.Duration(w.tokens.ExpiresIn) * time.Second; got != tc.life {
					t.Errorf("the token lasts %v, want %v", got, tc.life)
				}
				time.Sleep(tc.life - time.Minute)
				w.wantAccess(0)
				time.Sleep(time.Minute)
				w.wantEnded("")
			})
		})
	}
}

func TestOlderGrantIsConfirmedAtItsFirstUse(t *testing.T) {
	withConfirmWorld(t, confirmSetup{}, func(_ *testing.T, w *confirmWorld) {
		w.makeOlder()
		time.Sleep(time.Minute)
		w.wantAccess(1)
		time.Sleep(time.Hour)
		w.wantAccess(1)
	})
}

func TestClockOfAnOlderGrantStartsAtItsFirstUse(t *testing.T) {
	for _, token := range []func(*oauth2.Token) *oauth2.Token{withoutRefreshToken, func(*oauth2.Token) *oauth2.Token { return nil }} {
		withConfirmWorld(t, confirmSetup{token: token}, func(_ *testing.T, w *confirmWorld) {
			w.makeOlder()
			w.tokens = w.client.Refresh(w.tokens.RefreshToken).OK() // for tokens without the cap
			w.makeOlder()
			time.Sleep(40 * confirmDay)
			w.wantAccess(0)
			time.Sleep(30*confirmDay - time.Minute)
			w.wantAccess(0)
			time.Sleep(time.Minute)
			w.wantEnded("unconfirmed")
		})
	}
}

func TestOutageOfAConfirmationEndsNothing(t *testing.T) {
	for name, answer := range map[string]http.HandlerFunc{
		"503":          upstreamError(503, "temporarily_unavailable"),
		"wrong secret": upstreamError(401, "invalid_client"),
		"wrong secret, called a bad grant": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusBadRequest)
			_, _ = io.WriteString(w, `{"error":"invalid_grant","error_description":"Client authentication failed"}`)
		},
		"hang": func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
	} {
		t.Run(name, func(t *testing.T) {
			withConfirmWorld(t, confirmSetup{tenant: asAcme}, func(_ *testing.T, w *confirmWorld) {
				down := make(chan struct{})
				w.sso.atToken = func(rw http.ResponseWriter, r *http.Request) {
					select {
					case <-down:
						w.sso.IdP.ServeHTTP(rw, r)
					default:
						answer(rw, r)
					}
				}
				time.Sleep(40 * confirmDay)
				w.Call(w.tokens.AccessToken).Fails(503, "provider_unavailable")
				w.client.Refresh(w.tokens.RefreshToken).Fails(503, "provider_unavailable")
				close(down)
				w.wantAccess(3)
			})
		})
	}
}

func TestReplicaWithoutTheProviderCannotConfirm(t *testing.T) {
	longer := func(p *oauthmcp.ProviderInfo) { p.MaxUnconfirmed = 60 * confirmDay }
	for refreshes, setup := range []confirmSetup{{provider: longer, token: withoutRefreshToken}, {}} {
		withConfirmWorld(t, setup, func(_ *testing.T, w *confirmWorld) {
			time.Sleep(40 * confirmDay)
			lacking := w.Another(func(c *oauthmcp.Config) { c.Providers = c.Providers[1:] })
			lacking.Call(w.tokens.AccessToken).Fails(503, "provider_unavailable")
			w.wantAccess(int32(refreshes))
		})
	}
}

func TestReplicasConfirmOnce(t *testing.T) {
	withConfirmWorld(t, confirmSetup{}, func(t *testing.T, w *confirmWorld) {
		time.Sleep(12 * time.Hour)
		w.Store.SetHook(func(_ string, call func() error) error { // so that all read before any writes
			time.Sleep(time.Millisecond)
			return call()
		})
		var wg sync.WaitGroup
		for _, s := range []*testkit.Server{w.Server, w.Another(), w.Another()} {
			for range 4 {
				wg.Go(func() {
					if r := s.Call(w.tokens.AccessToken); r.Status != http.StatusOK {
						t.Errorf("a call: %s", r.Body)
					}
				})
				wg.Go(func() {
					if r := w.client.At(s).Refresh(w.tokens.RefreshToken); r.Status != http.StatusOK {
						t.Errorf("a refresh: %s", r.Body)
					}
				})
			}
		}
		wg.Wait()
		w.wantAccess(1)
		time.Sleep(12 * time.Hour)
		w.wantAccess(2) // which needs the rotated token
	})
}

func TestConfirmationSurvivesAnOutageOfTheStore(t *testing.T) {
	withConfirmWorld(t, confirmSetup{}, func(_ *testing.T, w *confirmWorld) {
		time.Sleep(12 * time.Hour)
		w.sso.atToken = func(rw http.ResponseWriter, r *http.Request) {
			w.Store.SetHook(testkit.Down)
			w.sso.IdP.ServeHTTP(rw, r)
		}
		w.client.Refresh(w.tokens.RefreshToken).Fails(503, "unavailable")
		time.Sleep(time.Minute)
		w.sso.atToken = nil
		w.Store.SetHook(nil)
		w.wantAccess(1)
		time.Sleep(12 * time.Hour)
		w.wantAccess(2)
	})
}

func TestConfirmationDoesNotExtendClaimedGroups(t *testing.T) {
	withConfirmWorld(t, confirmSetup{
		tenant: func(t *enterprise.Tenant) { t.ConfirmEvery = time.Hour },
		config: func(c *oauthmcp.Config) { c.Enterprise.Groups = nil },
	}, func(_ *testing.T, w *confirmWorld) {
		time.Sleep(12*time.Hour - time.Minute)
		w.wantAccess(1)
		time.Sleep(time.Minute)
		w.wantEnded("")
	})
}

func TestGrantFromBeforeItsTenantEnds(t *testing.T) {
	for name, claim := range map[string]string{"whole issuer": "", "one organization": "org-1"} {
		t.Run(name, func(t *testing.T) {
			withConfirmWorld(t, confirmSetup{}, func(t *testing.T, w *confirmWorld) {
				w.sso.SignIn(oauthmcptest.Claims{"sub": "alice", "tenant": "org-1"})
				w.tokens = w.redeem(w.allow())
				w.listProvider(func(t *enterprise.Tenant) { t.IdentityProviders[0].Tenant = "org-2" })
				w.wantAccess(0)

				w.listProvider(func(t *enterprise.Tenant) { t.IdentityProviders[0].Tenant = claim })
				time.Sleep(time.Minute)
				w.wantEnded("tenant")
				if got := w.subject(w.allow()); got != "tenant:acme:https://sso.example#alice" {
					t.Errorf("she is now %s", got)
				}
			})
		})
	}
}

func TestStreamEndsWithItsConfirmationOrItsClient(t *testing.T) {
	for name, tc := range map[string]struct {
		policy, refresh bool
		after           time.Duration
	}{
		"provider refuses":     {refresh: true, after: 12 * time.Hour},
		"ClientPolicy refuses": {policy: true, after: time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			var refused atomic.Bool
			withConfirmWorld(t, confirmSetup{config: func(c *oauthmcp.Config) {
				c.ClientPolicy = oauthmcp.ClientPolicyFunc(func(context.Context, oauthmcp.ClientInfo) error {
					if refused.Load() {
						return oauthmcp.ErrDenied
					}
					return nil
				})
			}}, func(t *testing.T, w *confirmWorld) {
				if tc.refresh {
					w.sso.atToken = upstreamError(400, "invalid_grant")
				}
				var lasted time.Duration
				w.Mux.Handle("GET /mcp", w.Protect(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
					refused.Store(tc.policy)
					began := time.Now()
					select {
					case <-r.Context().Done():
					case <-time.After(confirmDay):
					}
					lasted = time.Since(began)
				})))
				w.Do(http.MethodGet, testkit.Resource, "", "Authorization", "Bearer "+w.tokens.AccessToken)
				if (lasted - tc.after).Abs() > time.Minute {
					t.Errorf("the stream lasted %v, want %v", lasted, tc.after)
				}
				w.Call(w.tokens.AccessToken).Fails(401, "invalid_token")
			})
		})
	}
}

func TestConnectionsPageAsksTheTenant(t *testing.T) {
	for refusal, change := range map[string]func(*confirmWorld){
		"unknown_identity_provider": func(w *confirmWorld) { w.tenants = nil },
		"not_in_directory": func(w *confirmWorld) {
			w.tenants[0].SCIM = &enterprise.SCIM{TokenSHA256: []string{strings.Repeat("1", 64)}}
		},
	} {
		t.Run(refusal, func(t *testing.T) {
			withConfirmWorld(t, confirmSetup{tenant: asAcme}, func(t *testing.T, w *confirmWorld) {
				b, address := w.Browser(""), w.Endpoint("connections")
				page := w.Submit(w.Open(b, address), "provider", "sso")
				if !strings.Contains(page.Text(), "Last used") {
					t.Fatalf("a member sees: %s", page.Text())
				}
				change(w)
				w.Seen(w.Submit(page, "disconnect", "all")).Fails(403, refusal)
				if len(w.Events(oauthmcp.EventRevoked)) != 0 {
					t.Error("a connection was ended")
				}
				// The session has ended, so the page offers a sign-in.
				again := w.Submit(w.Open(b, address), "provider", "sso")
				if refusal == "not_in_directory" {
					w.Seen(again).Fails(403, refusal)
				} else if !strings.Contains(again.Text(), "No application is connected") {
					t.Errorf("with no tenant she sees: %s", again.Text())
				}
			})
		})
	}
}
