package oauthmcp_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

var (
	supportScopes, engineerScopes = []string{"notes:read"}, []string{"notes:read", "notes:write"}
	engineerEntitlements          = []string{"pro"}
)

func TestTenantScopesOnlyNarrow(t *testing.T) {
	w := newWorkplace(t)
	for _, tt := range []struct{ group, asserted, requested, want string }{
		{"engineering", "", "", "notes:read notes:write"},
		{"support", "", "", "notes:read"},
		{"support", "notes:read notes:write", "notes:read notes:write", "notes:read"},
		{"engineering", "notes:write", "", "notes:write"},
		{"engineering", "", "notes:write offline_access", "notes:write"},
		{"engineering", "notes:read", "notes:read notes:write", "notes:read"},
		{"engineering", "notes:read", "notes:write", ""},
		{"engineering", "", "unknown", ""},
	} {
		claims := idpClaims{"groups": tt.group}
		if tt.asserted != "" {
			claims["scope"] = tt.asserted
		}
		r := w.present(w.jag("alice", claims), "scope", tt.requested)
		if tt.want == "" {
			r.Fails(400, "invalid_scope")
		} else if seen := strings.Join(w.Call(r.OK().AccessToken).Principal().Scopes, " "); r.Scope != tt.want || seen != tt.want {
			t.Errorf("%+v: granted %q, and the tool saw %q", tt, r.Scope, seen)
		}
	}

	limited := w.Another(func(c *oauthmcp.Config) {
		c.Clients = slices.Clone(c.Clients)
		c.Clients[0].Scopes = supportScopes
	})
	if r := presentJAG(w.agent.At(limited), w.jag("alice")).OK(); r.Scope != "notes:read" {
		t.Errorf("a client that is limited to notes:read got %q", r.Scope)
	}
}

func TestTenantRulesAddUp(t *testing.T) {
	w := newWorkplace(t)
	w.edit("acme", func(t *enterprise.Tenant) {
		t.IdentityProviders[0].GroupsClaim = "https://acme.example/roles"
		t.Access = []enterprise.Rule{
			{Everyone: true, Scopes: []string{"notes:read", "of:another:resource"}},
			{Group: "editors", Scopes: []string{"notes:write"}, Entitlements: []string{"pro"}},
			{Group: "engineering", Entitlements: []string{"pro", "beta"}},
		}
	})
	w.wantAccess(w.token("alice"), supportScopes, nil) // the claim "groups" no longer counts

	// More groups than a grant can hold.
	roles := []string{"engineering", "editors"}
	for i := range 1500 {
		roles = append(roles, fmt.Sprintf("00000000-0000-0000-0000-%012d", i))
	}
	w.wantAccess(w.token("alice", idpClaims{"https://acme.example/roles": roles}), engineerScopes, []string{"beta", "pro"})
}

func TestTodaysTenantHoldsAtTheGuard(t *testing.T) {
	for _, tt := range []struct {
		name   string
		change func(*enterprise.Tenant)
		id     string
	}{
		{"a tier without managed authorization", func(t *enterprise.Tenant) { t.Contract.ManagedAuthorization = false }, "no_contract"},
		{"lapsed contract", func(t *enterprise.Tenant) { t.Contract.Expires = time.Now().Add(time.Minute) }, "no_contract"},
		{"rule removed", func(t *enterprise.Tenant) { t.Access = t.Access[1:] }, "no_matching_rule"},
		{"client dropped", func(t *enterprise.Tenant) { t.Clients = []string{"desktop"} }, "client_not_approved"},
		{"provider replaced", func(t *enterprise.Tenant) { t.IdentityProviders[0].Issuer = "https://new.example" }, "unknown_identity_provider"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			atWorkplace(t, func(_ *testing.T, w *workplace) {
				token, other := w.token("alice"), w.usedToken(w.globex.Sign(jagType, jagClaims("alice")))
				w.edit("acme", tt.change)
				time.Sleep(time.Minute)
				w.Call(token).Fails(403, tt.id)
				w.present(w.jag("alice")).Fails(400, tt.id)
				w.Call(other).OK()

				w.edit("acme", func(t *enterprise.Tenant) {
					*t = workplaceTenant("acme", acmeIssuer)
					t.Contract.Expires = time.Now().Add(6 * time.Second)
				})
				time.Sleep(5 * time.Second)
				w.Call(token).OK()
				w.token("alice")
			})
		})
	}
}

func TestChangedRuleNarrowsALiveTokenButNeverWidensIt(t *testing.T) {
	atWorkplace(t, func(_ *testing.T, w *workplace) {
		alice, bob := w.token("alice"), w.token("bob", idpClaims{"groups": "support"})
		w.edit("acme", func(t *enterprise.Tenant) { t.Access[0].Group, t.Access[1].Group = "support", "engineering" })
		time.Sleep(time.Minute)
		w.wantAccess(alice, supportScopes, nil)
		w.wantAccess(bob, supportScopes, engineerEntitlements)
	})
}

func TestTenantOutageAtTheGuard(t *testing.T) {
	for _, name := range []string{"resolver", "groups"} {
		var down atomic.Bool
		atWorkplace(t, func(_ *testing.T, w *workplace) {
			token := w.token("alice")
			down.Store(true)
			w.Call(token).OK()
			time.Sleep(time.Minute)
			w.Call(token).Fails(503, "unavailable")
			down.Store(false)
			w.Call(token).OK()
		}, breakableHooks(func(_ context.Context, dependency string) error {
			if dependency == name && down.Load() {
				return testkit.ErrOutage
			}
			return nil
		}))
	}
}

func TestGroupResolverReplacesTheClaim(t *testing.T) {
	groups := map[enterprise.Person][]string{}
	atWorkplace(t, func(_ *testing.T, w *workplace) {
		w.present(w.jag("alice")).Fails(400, "no_matching_rule")
		alice := enterprise.Person{Tenant: "acme", Issuer: acmeIssuer, Subject: "alice", Email: "alice@example.com"}
		groups[alice] = []string{"engineering"}
		token := w.token("alice", idpClaims{"groups": nil})
		w.wantAccess(token, engineerScopes, engineerEntitlements)
		groups[alice] = []string{"support"}
		time.Sleep(time.Minute)
		w.wantAccess(token, supportScopes, nil)
	}, func(c *oauthmcp.Config) {
		c.Enterprise.Groups = enterprise.GroupResolverFunc(func(_ context.Context, p enterprise.Person) ([]string, error) { return groups[p], nil })
	})
}

func TestAssertedGroupsLastTwelveHoursAtMost(t *testing.T) {
	atWorkplace(t, func(t *testing.T, w *workplace) {
		r := w.present(w.jag("alice")).OK()
		if r.ExpiresIn != 12*60*60 {
			t.Errorf("expires_in %d, want 12 hours", r.ExpiresIn)
		}
		time.Sleep(12 * time.Hour)
		w.Call(r.AccessToken).Fails(401, "invalid_token")
	}, func(c *oauthmcp.Config) { c.EnterpriseAccessTTL = 24 * time.Hour })
}

func TestVerifierHasTheLastWordOnATenantsPerson(t *testing.T) {
	w := newWorkplace(t, func(c *oauthmcp.Config) {
		c.Entitlements = oauthmcp.EntitlementVerifierFunc(func(_ context.Context, p oauthmcp.Principal) ([]string, error) {
			if p.Subject != aliceAtAcme {
				return nil, oauthmcp.ErrDenied
			}
			return append(p.Entitlements, p.Tenant), nil
		})
	})
	w.wantAccess(w.token("alice"), engineerScopes, []string{"pro", "acme"})
	w.present(w.jag("bob")).Fails(400, "not_entitled")
}

func TestSharedAndSeveralIdentityProviders(t *testing.T) {
	w := newWorkplace(t)
	shared := w.NewIdP("https://login.shared.example")
	for _, id := range []string{"acme", "globex"} {
		w.edit(id, func(t *enterprise.Tenant) {
			t.IdentityProviders = append(t.IdentityProviders, enterprise.IdentityProvider{Issuer: shared.Issuer, Tenant: id + "-7f", ClientID: "shared-" + id})
		})
	}
	at := func(tenant any) string { return shared.Sign(jagType, jagClaims("alice", idpClaims{"tenant": tenant})) }
	w.present(at(nil)).Fails(400, "unknown_identity_provider")
	w.present(at("initech-7f")).Fails(400, "unknown_identity_provider")

	tokens := map[string]string{
		aliceAtAcme: w.token("alice", idpClaims{"tenant": "globex-7f"}), // acme's own provider cannot speak for globex
		"tenant:globex:" + globexIssuer + "#alice":  w.usedToken(w.globex.Sign(jagType, jagClaims("alice"))),
		"tenant:acme:" + shared.Issuer + "#alice":   w.usedToken(at("acme-7f")),
		"tenant:globex:" + shared.Issuer + "#alice": w.usedToken(at("globex-7f")),
	}
	for want, token := range tokens {
		if p := w.Call(token).Principal(); p.Subject != want || !strings.HasPrefix(want, "tenant:"+p.Tenant+":") {
			t.Errorf("subject %q of tenant %q, want %q", p.Subject, p.Tenant, want)
		}
	}

	const body = `{"sub_id":{"format":"email","email":"alice@example.com"}}`
	order := func(tenant any) string {
		return shared.Sign("JWT", w.revocationClaims(idpClaims{"sub": "shared-acme", "tenant": tenant}))
	}
	w.postRevocation(order("globex-7f"), body).Fails(401, "revocation_unauthenticated")
	w.postRevocation(order(nil), body).OK()
	for subject, token := range tokens {
		if ended := w.Call(token).Status == 401; ended != strings.HasPrefix(subject, "tenant:acme:") {
			t.Errorf("%s: ended is %v", subject, ended)
		}
	}
}

func TestLooseTenantResolverAdmitsNobodyElse(t *testing.T) {
	w := newWorkplace(t, func(c *oauthmcp.Config) {
		c.Enterprise.Tenants = enterprise.TenantResolverFunc(func(context.Context, enterprise.TenantQuery) (enterprise.Tenant, error) {
			return workplaceTenant("acme", acmeIssuer), nil
		})
	})
	w.present(w.globex.Sign(jagType, jagClaims("alice"))).Fails(400, "unknown_identity_provider")
	w.token("alice")
}

func TestAssertionsAndSeveralResources(t *testing.T) {
	const wiki, acmeOnly = testkit.Issuer + "/wiki", "https://acme.mcp.example.com/mcp"
	w := newWorkplace(t, func(c *oauthmcp.Config) {
		scopes := c.Resources[0].Scopes
		c.Resources = append(c.Resources,
			oauthmcp.Resource{URL: wiki, Name: "Wiki", Scopes: scopes},
			oauthmcp.Resource{URL: acmeOnly, Name: "Acme", Scopes: scopes, Tenant: "acme"})
	})
	callAt := func(resource string, r *testkit.Response) *testkit.Response {
		return w.Do(http.MethodGet, resource, "", "Authorization", "Bearer "+r.OK().AccessToken)
	}

	open, both := w.jag("alice", idpClaims{"resource": nil}), w.jag("alice", idpClaims{"resource": []string{testkit.Resource, wiki}})
	for _, assertion := range []string{open, both} {
		w.present(assertion).Fails(400, "invalid_target")
		callAt(wiki, w.present(assertion, "resource", wiki)).OK()
	}
	w.present(both, "resource", acmeOnly).Fails(400, "invalid_target")
	callAt(wiki, w.present(w.jag("alice"))).Fails(401, "invalid_token")

	own := idpClaims{"resource": acmeOnly}
	callAt(acmeOnly, w.present(w.jag("alice", own))).OK()
	w.present(w.globex.Sign(jagType, jagClaims("alice", own))).Fails(400, "wrong_tenant")
	// The guard refuses too, once a resource has become a tenant's.
	stranger := w.usedToken(w.globex.Sign(jagType, jagClaims("alice")))
	claimed := w.Another(func(c *oauthmcp.Config) { c.Resources[0].Tenant = "acme" })
	claimed.Call(stranger).Fails(403, "wrong_tenant")
	claimed.Call(w.token("alice")).OK()

	w.edit("acme", func(t *enterprise.Tenant) { t.Access[0].Resources = []string{wiki + "/"} })
	w.present(w.jag("alice")).Fails(400, "no_matching_rule")
	w.wantAccess(w.token("alice", idpClaims{"groups": []string{"engineering", "support"}}), supportScopes, nil)
	if p := callAt(wiki, w.present(open, "resource", wiki)).Principal(); !slices.Equal(p.Scopes, engineerScopes) {
		t.Errorf("scopes at the wiki: %q", p.Scopes)
	}
}

func TestLinkingATenantsPersonToAnAccount(t *testing.T) {
	var asked oauthmcp.ExternalUser
	w := newWorkplace(t, func(c *oauthmcp.Config) {
		c.Accounts = oauthmcp.AccountLinkerFunc(func(_ context.Context, u oauthmcp.ExternalUser) (oauthmcp.User, error) {
			switch asked = u; u.Subject {
			case "alice":
				return oauthmcp.User{Subject: "account-1", Data: []byte("host data")}, nil
			case "carol":
				return oauthmcp.User{}, oauthmcp.ErrDenied
			case "dave":
				return oauthmcp.User{Subject: aliceAtAcme}, nil
			}
			return oauthmcp.User{}, nil
		})
	})
	linked := w.token("alice", idpClaims{"email_verified": true, "aud_sub": "account-1"})
	if asked.Tenant != "acme" || asked.Issuer != acmeIssuer || asked.Email != "alice@example.com" || !asked.EmailVerified ||
		!strings.Contains(string(asked.Claims), `"aud_sub":"account-1"`) {
		t.Errorf("the linker was asked about %+v", asked)
	}
	if p := w.Call(linked).Principal(); p.Subject != "account-1" || p.Tenant != "acme" || string(p.Data) != "host data" {
		t.Errorf("caller %+v", p)
	}
	if p := w.Call(w.token("bob", idpClaims{"email_verified": "false"})).Principal(); p.Subject != "tenant:acme:"+acmeIssuer+"#bob" || asked.EmailVerified {
		t.Errorf("caller %+v, from %+v", p, asked)
	}
	w.present(w.jag("carol")).Fails(400, "sign_in_refused")
	w.present(w.jag("dave")).Fails(500, "host_mistake")

	// The provider ends what it vouched for, and not what the account's own login did.
	own := w.Client().SignIn("account-1").AccessToken
	w.postRevocation(w.revocationJWT(), issSubBody(acmeIssuer, "alice")).OK()
	w.Call(linked).Fails(401, "invalid_token")
	w.Call(own).OK()
}

func TestEnterpriseShowsOnlyWhenSwitchedOn(t *testing.T) {
	w := newWorkplace(t)
	off := w.Another(func(c *oauthmcp.Config) { c.Enterprise, c.Clients = nil, nil })
	for s, want := range map[*testkit.Server]bool{w.Server: true, off: false} {
		metadata := s.Do(http.MethodGet, testkit.Issuer+"/.well-known/oauth-authorization-server", "").OK().Body
		for _, text := range []string{jagGrantType, "urn:ietf:params:oauth:grant-profile:id-jag", s.Endpoint("global-revocation")} {
			if strings.Contains(metadata, text) != want {
				t.Errorf("on is %v, but not so for %s in %s", want, text, metadata)
			}
		}
		if strings.Contains(metadata, "acme") {
			t.Errorf("the metadata gives a tenant away: %s", metadata)
		}
		if declared := slices.Contains(s.Extensions(), "io.modelcontextprotocol/enterprise-managed-authorization"); declared != want {
			t.Errorf("on is %v, but the extensions are %q", want, s.Extensions())
		}
	}
	presentJAG(w.agent.At(off), w.jag("alice")).Fails(400, "unsupported_grant_type")
	off.Call(w.token("alice")).Fails(403, "no_contract")
	off.Mux.Handle("/by-hand", off.GlobalRevocationHandler())
	off.Do(http.MethodPost, testkit.Issuer+"/by-hand", "{}").Fails(404, "not_found")
}
