package oauthmcp_test

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
)

const (
	acmeIssuer   = "https://idp.acme.example"
	globexIssuer = "https://idp.globex.example"
	aliceAtAcme  = "tenant:acme:" + acmeIssuer + "#alice"

	jagGrantType = "urn:ietf:params:oauth:grant-type:jwt-bearer"
	jagType      = "oauth-id-jag+jwt"
)

type idpClaims = oauthmcptest.Claims

// A workplace is a server with the tenants acme and globex, each with an identity provider.
type workplace struct {
	*testkit.Server
	acme, globex *oauthmcptest.IdP
	// agent has a secret, and desktop is public.
	agent, desktop *testkit.Client

	mu      sync.Mutex
	tenants []enterprise.Tenant
}

func workplaceTenant(id, issuer string) enterprise.Tenant {
	return enterprise.Tenant{
		ID:       id,
		Contract: enterprise.Contract{Tier: "enterprise", ManagedAuthorization: true},
		IdentityProviders: []enterprise.IdentityProvider{{
			Issuer: issuer, JWKSURI: issuer + "/keys", ClientID: "notes-at-" + id, AllowPublicClients: true, BackchannelLogout: true,
		}},
		Access: []enterprise.Rule{
			{Group: "engineering", Scopes: []string{"notes:read", "notes:write"}, Entitlements: []string{"pro"}},
			{Group: "support", Scopes: []string{"notes:read"}},
		},
	}
}

func newWorkplace(t *testing.T, options ...testkit.Option) *workplace {
	t.Helper()
	w := &workplace{tenants: []enterprise.Tenant{workplaceTenant("acme", acmeIssuer), workplaceTenant("globex", globexIssuer)}}
	const secret = "a-secret-of-the-agent"
	w.Server = testkit.New(t, append([]testkit.Option{func(c *oauthmcp.Config) {
		c.Enterprise = &enterprise.Config{Tenants: w}
		c.Clients = []oauthmcp.Client{
			{ID: "agent", Secrets: []string{secret}, GrantTypes: []string{jagGrantType}},
			{ID: "desktop", GrantTypes: []string{jagGrantType}},
		}
	}}, options...)...)
	w.acme, w.globex = w.NewIdP(acmeIssuer), w.NewIdP(globexIssuer)
	w.agent = &testkit.Client{Server: w.Server, ID: "agent", Secret: secret}
	w.desktop = &testkit.Client{Server: w.Server, ID: "desktop"}
	return w
}

// atWorkplace runs f in a bubble, where time passes only by sleeping.
func atWorkplace(t *testing.T, f func(*testing.T, *workplace), options ...testkit.Option) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { f(t, newWorkplace(t, options...)) })
}

func (w *workplace) ResolveTenant(ctx context.Context, q enterprise.TenantQuery) (enterprise.Tenant, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	resolver, err := enterprise.Static(w.tenants...)
	if err != nil {
		w.T.Error(err)
		return enterprise.Tenant{}, err
	}
	return resolver.ResolveTenant(ctx, q)
}

// edit changes a tenant's settings, as the host's database would.
func (w *workplace) edit(id string, change func(*enterprise.Tenant)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change(&w.tenants[slices.IndexFunc(w.tenants, func(t enterprise.Tenant) bool { return t.ID == id })])
}

func mergeClaims(claims idpClaims, changes ...idpClaims) idpClaims {
	for _, change := range changes {
		maps.Copy(claims, change)
	}
	return claims
}

// jagClaims are those of an engineer who uses the agent.
func jagClaims(sub string, changes ...idpClaims) idpClaims {
	return mergeClaims(idpClaims{
		"sub": sub, "email": sub + "@example.com", "groups": []string{"engineering"},
		"aud": testkit.Issuer, "resource": testkit.Resource, "client_id": "agent",
	}, changes...)
}

// jag returns an assertion from acme's provider.
func (w *workplace) jag(sub string, changes ...idpClaims) string {
	return w.acme.Sign(jagType, jagClaims(sub, changes...))
}

func presentJAG(c *testkit.Client, assertion string, more ...string) *testkit.Response {
	return c.Post("token", append([]string{"grant_type", jagGrantType, "assertion", assertion}, more...)...)
}

func (w *workplace) present(assertion string, more ...string) *testkit.Response {
	return presentJAG(w.agent, assertion, more...)
}

// token returns an access token for one of acme's people, which the guard has already seen.
func (w *workplace) token(sub string, changes ...idpClaims) string {
	w.T.Helper()
	return w.usedToken(w.jag(sub, changes...))
}

func (w *workplace) usedToken(assertion string) string {
	w.T.Helper()
	token := w.present(assertion).OK().AccessToken
	w.Call(token).OK()
	return token
}

func (w *workplace) wantAccess(token string, scopes, entitlements []string) {
	w.T.Helper()
	if p := w.Call(token).Principal(); !slices.Equal(p.Scopes, scopes) || !slices.Equal(p.Entitlements, entitlements) {
		w.T.Errorf("scopes %q and entitlements %q, want %q and %q", p.Scopes, p.Entitlements, scopes, entitlements)
	}
}

// revocationClaims are those that Okta sends for acme.
func (w *workplace) revocationClaims(changes ...idpClaims) idpClaims {
	return mergeClaims(idpClaims{
		"sub": "notes-at-acme", "aud": w.Endpoint("global-revocation"), "nbf": time.Now().Add(-5 * time.Minute).Unix(),
	}, changes...)
}

func (w *workplace) revocationJWT(changes ...idpClaims) string {
	return w.acme.Sign("global-token-revocation+jwt", w.revocationClaims(changes...))
}

func (w *workplace) postRevocation(bearer, body string) *testkit.Response {
	return w.Do(http.MethodPost, w.Endpoint("global-revocation"), body, "Content-Type", "application/json", "Authorization", "Bearer "+bearer)
}

func issSubBody(issuer, sub string) string {
	body, _ := json.Marshal(idpClaims{"sub_id": idpClaims{"format": "iss_sub", "iss": issuer, "sub": sub}})
	return string(body)
}

func logoutClaims(changes ...idpClaims) idpClaims {
	return mergeClaims(idpClaims{
		"sub": "alice", "aud": "notes-at-acme", "events": idpClaims{"http://schemas.openid.net/event/backchannel-logout": idpClaims{}},
	}, changes...)
}

func (w *workplace) postLogout(token string) *testkit.Response {
	return w.PostForm(w.Endpoint("backchannel-logout"), testkit.Params("logout_token", token))
}
