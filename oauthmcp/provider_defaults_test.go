package oauthmcp_test

import (
	"context"
	"strings"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/upstream"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

// newWithProvider returns what New says to a provider and a linker.
func newWithProvider(t *testing.T, p oauthmcp.Provider, accounts oauthmcp.AccountLinker) error {
	t.Helper()
	var cfg oauthmcp.Config
	testkit.New(t, func(c *oauthmcp.Config) { cfg = *c })
	cfg.Providers, cfg.Accounts = []oauthmcp.Provider{p}, accounts
	_, err := oauthmcp.New(cfg)
	return err
}

func TestPublicProviderNeedsAccounts(t *testing.T) {
	app := upstream.App{ClientID: "notes", ClientSecret: "secret"}
	check := func(name string, public bool) func(oauthmcp.Provider, error) {
		return func(p oauthmcp.Provider, err error) {
			if err != nil {
				t.Fatal(err)
			}
			err = newWithProvider(t, p, nil)
			if (err != nil) != public || (public && !strings.Contains(err.Error(), "oauthmcp.Everyone")) {
				t.Errorf("%s without Accounts: %v", name, err)
			}
			if err := newWithProvider(t, p, oauthmcp.Everyone); err != nil {
				t.Errorf("%s for everyone: %v", name, err)
			}
		}
	}
	check("GitHub", true)(upstream.GitHub(app))
	check("Google", true)(upstream.Google(app))
	for _, tenant := range []string{"common", "organizations", "consumers", "9188040d-6c67-4c5b-b112-36a304b66dad"} {
		check(tenant, true)(upstream.Entra(tenant, app))
	}
	check("one directory", false)(upstream.Entra("11111111-2222-3333-4444-555555555555", app))
	check("GitLab", true)(upstream.OIDC(upstream.OIDCConfig{ID: "sso", Issuer: "https://gitlab.com", ClientID: "notes"}))
	check("a company's own", false)(upstream.OIDC(upstream.OIDCConfig{ID: "sso", Issuer: "https://sso.example", ClientID: "notes"}))

	w := newSSOWorld(t, func(c *oauthmcp.Config) { c.Accounts = oauthmcp.Everyone })
	if got := w.subject(w.allow()); got != ssoAlice {
		t.Errorf("Everyone let her in as %s", got)
	}
}

func TestAPIOriginsAreChecked(t *testing.T) {
	for origin, valid := range map[string]bool{
		"https://api.example/": true, "https://*.api.example": true, "http://127.0.0.1:8080": true,
		"api.example": false, "http://api.example": false, "https://api.example/v1": false, "https://*.com": false, "https://a*.example": false,
	} {
		p, err := upstream.OIDC(upstream.OIDCConfig{ID: "sso", Issuer: "https://sso.example", ClientID: "notes", APIOrigins: []string{origin}})
		if err != nil {
			t.Fatal(err)
		}
		if err := newWithProvider(t, p, nil); (err == nil) != valid || (!valid && !strings.Contains(err.Error(), "APIOrigins")) {
			t.Errorf("%s: %v", origin, err)
		}
	}
}

func TestProviderCredentialsAreOneLine(t *testing.T) {
	for want, app := range map[string]upstream.App{
		`ClientID has the character "\n"`:     {ClientID: "notes\n", ClientSecret: "hunter2"},
		`ClientSecret has the character "\r"`: {ClientID: "notes", ClientSecret: "hunter2\r"},
		`ID "sso\n"`:                          {ID: "sso\n", ClientID: "notes", ClientSecret: "hunter2"},
	} {
		_, preset := upstream.GitHub(app)
		_, openID := upstream.OIDC(upstream.OIDCConfig{ID: app.ID, ClientID: app.ClientID, ClientSecret: app.ClientSecret})
		_, plain := upstream.OAuth(upstream.OAuthConfig{ID: app.ID, ClientID: app.ClientID, ClientSecret: app.ClientSecret})
		for _, err := range []error{preset, openID, plain} {
			if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("got %v, want %s", err, want)
			}
		}
	}
}

func TestLimitsOfSubjectAndLoginHint(t *testing.T) {
	w := newSSOWorld(t)
	for _, sub := range []string{strings.Repeat("s", 513), "a\x00b"} {
		w.sso.SignIn(oauthmcptest.Claims{"sub": sub})
		w.Seen(w.allow()).Fails(400, "bad_callback")
	}
	logNames(t, w.Server, "sub is over the limit of 512 bytes")
	w.sso.SignIn(oauthmcptest.Claims{"sub": strings.Repeat("s", 512)})
	hint := strings.Repeat("h", 320)
	w.redeem(w.allow("login_hint", hint))
	if got := w.sso.asked.Load().Get("login_hint"); got != hint {
		t.Errorf("the provider got the hint %q", got)
	}
	page := w.client.Authorize("", "login_hint", hint+"h")
	if told := page.Text() + page.Answer.Get("error_description"); !strings.Contains(told, "login_hint is over the limit of 320 bytes") {
		t.Errorf("a longer hint: %s", told)
	}
}

// tenantsAtOneIssuer lists the provider for each ID, with that ID as its tenant claim.
func tenantsAtOneIssuer(t *testing.T, ids ...string) enterprise.TenantResolver {
	t.Helper()
	var tenants []enterprise.Tenant
	for _, id := range ids {
		tenants = append(tenants, enterprise.Tenant{
			ID: id, Contract: enterprise.Contract{ManagedAuthorization: true},
			IdentityProviders: []enterprise.IdentityProvider{{Issuer: "https://sso.example", Tenant: id}},
			Access:            []enterprise.Rule{{Everyone: true, Scopes: []string{"notes:read"}}},
		})
	}
	resolver, err := enterprise.Static(tenants...)
	if err != nil {
		t.Fatal(err)
	}
	return resolver
}

func TestSignInWithoutTheTenantClaimIsRefused(t *testing.T) {
	static := tenantsAtOneIssuer(t, "acme")
	byIssuerAlone := enterprise.TenantResolverFunc(func(ctx context.Context, _ enterprise.TenantQuery) (enterprise.Tenant, error) {
		return static.ResolveTenant(ctx, enterprise.TenantQuery{ID: "acme"})
	})
	for _, resolver := range []enterprise.TenantResolver{static, byIssuerAlone} {
		managed := func(c *oauthmcp.Config) {
			c.Enterprise = &enterprise.Config{Tenants: resolver, Directory: memory.New()}
		}
		w := newSSOWorld(t, managed)
		if page := w.allow(); page.Answer.Has("code") {
			t.Error("she got a code without the claim")
		}
		logNames(t, w.Server, "unknown_identity_provider", "'tenant' claim")
		for claim, want := range map[string]string{"acme": "tenant:acme:https://sso.example#alice", "unlisted": ssoAlice} {
			w.sso.SignIn(oauthmcptest.Claims{"sub": "alice", "tenant": claim})
			if got := w.subject(w.allow()); got != want {
				t.Errorf("with the claim %s she is %s", claim, got)
			}
		}

		w = newSSOWorld(t, managed, func(c *oauthmcp.Config) {
			c.Providers[0] = editedProvider{c.Providers[0], confirmSetup{provider: func(p *oauthmcp.ProviderInfo) { p.OrganizationOptional = true }}}
		})
		if got := w.subject(w.allow()); got != ssoAlice {
			t.Errorf("where the claim is optional she is %s", got)
		}
	}
	google, err := upstream.Google(upstream.App{ClientID: "notes", ClientSecret: "secret"})
	if err != nil || !google.Info().OrganizationOptional {
		t.Errorf("Google's personal accounts would be refused: %v", err)
	}
}

func TestLinkingByTenantKeepsNamesakesApart(t *testing.T) {
	w := newSSOWorld(t, func(c *oauthmcp.Config) {
		c.Enterprise = &enterprise.Config{Tenants: tenantsAtOneIssuer(t, "acme", "globex")}
		c.Accounts = oauthmcp.AccountLinkerFunc(func(_ context.Context, u oauthmcp.ExternalUser) (oauthmcp.User, error) {
			return oauthmcp.User{Subject: strings.Join([]string{u.Tenant, u.Issuer, u.Subject}, " ")}, nil
		})
	})
	for _, tenant := range []string{"acme", "globex"} {
		w.sso.SignIn(oauthmcptest.Claims{"sub": "alice", "tenant": tenant})
		if got := w.subject(w.allow()); got != tenant+" https://sso.example alice" {
			t.Errorf("%s's alice is %s", tenant, got)
		}
	}
}
