package oauthmcp_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/enterprise/scim"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/storage"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

// underContext is a transport whose requests all have one context, so that a test can hang up.
type underContext struct {
	ctx  context.Context
	next http.RoundTripper
}

func (u underContext) RoundTrip(r *http.Request) (*http.Response, error) {
	return u.next.RoundTrip(r.WithContext(u.ctx))
}

// sendUnder sends a request that hangs up when ctx ends, and returns its status.
func sendUnder(ctx context.Context, s *testkit.Server, method, address, body string, headers ...string) int {
	req := httptest.NewRequestWithContext(ctx, method, address, strings.NewReader(body))
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	recorder := httptest.NewRecorder()
	s.Mux.ServeHTTP(recorder, req)
	return recorder.Code
}

// shortPages lists few grants at a time, as any store may.
type shortPages struct{ storage.Store }

func (s shortPages) ListGrants(ctx context.Context, q storage.GrantQuery) (storage.GrantPage, error) {
	q.Limit = min(q.Limit, 100)
	return s.Store.ListGrants(ctx, q)
}

func TestDisconnectAllSurvivesAHangUp(t *testing.T) {
	s := testkit.New(t, func(c *oauthmcp.Config) { c.Store = shortPages{c.Store} })
	c := s.Client()
	for range 250 {
		c.SignIn("alice")
	}
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	browser := s.Browser("alice")
	browser.Client.Transport = underContext{ctx, s}
	page := s.Open(browser, s.Endpoint("connections"))
	s.Store.SetHook(func(method string, call func() error) error {
		if method == "DeleteGrant" {
			hangUp()
		}
		return call()
	})
	s.Submit(page, "disconnect", "all")
	wantConnections(t, openConnections(s, "alice"), 0)
	if got := s.Events(oauthmcp.EventRevoked); len(got) != 250 {
		t.Errorf("%d events for 250 grants", len(got))
	}
}

func TestGlobalRevocationSurvivesAHangUp(t *testing.T) {
	w := newWorkplace(t)
	token := w.token("alice")
	ctx, hangUp := context.WithCancel(t.Context())
	hangUp()
	sendUnder(ctx, w.Another(), http.MethodPost, w.Endpoint("global-revocation"), opaqueBody("alice"), "Authorization", "Bearer "+w.revocationJWT())
	w.Call(token).Fails(401, "invalid_token")
}

func TestAHangUpIsNotLoggedAsAnOutage(t *testing.T) {
	// Each case sends a request, and calls stall when the store or a callback is asked.
	type stall func() error
	onStore := func(s *testkit.Server, stall stall) {
		s.Store.SetHook(func(string, func() error) error { return stall() })
	}
	for name, send := range map[string]func(context.Context, *testkit.Server, stall) int{
		"the store, at the guard": func(ctx context.Context, s *testkit.Server, stall stall) int {
			token := s.Client().SignIn("alice").AccessToken
			onStore(s, stall)
			return sendUnder(ctx, s, http.MethodGet, testkit.Resource, "", "Authorization", "Bearer "+token)
		},
		"the store, at the token endpoint": func(ctx context.Context, s *testkit.Server, stall stall) int {
			c := s.Client()
			form := testkit.Params("grant_type", "refresh_token", "client_id", c.ID, "refresh_token", c.SignIn("alice").RefreshToken)
			onStore(s, stall)
			return sendUnder(ctx, s, http.MethodPost, s.Endpoint("token"), form.Encode(), "Content-Type", "application/x-www-form-urlencoded")
		},
		"the store, on a page": func(ctx context.Context, s *testkit.Server, stall stall) int {
			onStore(s, stall)
			return sendUnder(ctx, s, http.MethodGet, s.Client().AuthorizeURL(), "", "Cookie", "user=alice")
		},
		"the Authenticator": func(ctx context.Context, s *testkit.Server, stall stall) int {
			s = s.Another(func(c *oauthmcp.Config) {
				c.Authenticator = oauthmcp.AuthenticatorFunc(func(http.ResponseWriter, *http.Request, oauthmcp.SignIn) (oauthmcp.User, error) {
					return oauthmcp.User{}, stall()
				})
			})
			return sendUnder(ctx, s, http.MethodGet, s.Client().AuthorizeURL(), "")
		},
		"the APIKeyVerifier": func(ctx context.Context, s *testkit.Server, stall stall) int {
			s = s.Another(func(c *oauthmcp.Config) {
				c.APIKeys = oauthmcp.APIKeyVerifierFunc(func(context.Context, oauthmcp.APIKey) (oauthmcp.Principal, error) {
					return oauthmcp.Principal{}, stall()
				})
			})
			return sendUnder(ctx, s, http.MethodGet, testkit.Resource, "", "Authorization", "Bearer some-api-key")
		},
		"the TenantResolver, for SCIM": func(ctx context.Context, s *testkit.Server, stall stall) int {
			handler, err := scim.NewHandler(scim.Config{
				Issuer: testkit.Issuer, BaseURL: testkit.Issuer + "/scim/v2/", Directory: memory.New(), Revoker: s, Logger: s.Config.Logger,
				Tenants: enterprise.TenantResolverFunc(func(context.Context, enterprise.TenantQuery) (enterprise.Tenant, error) {
					return enterprise.Tenant{}, stall()
				}),
			})
			if err != nil {
				s.T.Fatal(err)
			}
			s.Mux.Handle("/scim/v2/", handler)
			return sendUnder(ctx, s, http.MethodGet, testkit.Issuer+"/scim/v2/acme/Users", "", "Authorization", "Bearer token")
		},
	} {
		for _, hangsUp := range []bool{true, false} {
			t.Run(fmt.Sprint(name, "/", hangsUp), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					s := testkit.New(t)
					ctx, hangUp := context.WithCancel(t.Context())
					defer hangUp()
					status := send(ctx, s, func() error {
						if hangsUp {
							hangUp()
						}
						return testkit.ErrOutage
					})
					if isError := strings.Contains(s.Log(), "level=ERROR"); status != 503 || isError == hangsUp {
						t.Errorf("status %d, and the log:\n%s", status, s.Log())
					}
				})
			})
		}
	}
}
