package oauthmcp_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/cimd"
	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
)

// linkedTo links everyone who comes from outside to one of the host's users.
func linkedTo(user oauthmcp.User) testkit.Option {
	return func(c *oauthmcp.Config) {
		c.Accounts = oauthmcp.AccountLinkerFunc(func(context.Context, oauthmcp.ExternalUser) (oauthmcp.User, error) { return user, nil })
	}
}

// untilCallback allows a request, and returns the address that the provider sends the browser back to.
func (s *saas) untilCallback(b *oauthmcptest.Browser, resource string) string {
	follow := b.Client.CheckRedirect
	defer func() { b.Client.CheckRedirect = follow }()
	b.Client.CheckRedirect = func(next *http.Request, _ []*http.Request) error {
		if strings.Contains(next.URL.Path, "/callback/") {
			return http.ErrUseLastResponse
		}
		return nil
	}
	return s.allow(s.Open(b, s.app.AuthorizeURL("resource", resource)), "").Header.Get("Location")
}

func TestACustomersProviderVouchesOnlyForThatTenant(t *testing.T) {
	var seen oauthmcp.ExternalUser
	inSaaS(t, func(t *testing.T, s *saas) {
		if p := s.callAt(acmeURL, s.connect("", acmeURL, "").AccessToken).Principal(); p.Subject != aliceAtAcme || p.Tenant != "acme" {
			t.Errorf("the caller is %+v", p)
		}
		if seen.Provider != "sso/acme" || seen.Tenant != "acme" || seen.Email != "alice@acme.example" || seen.EmailVerified {
			t.Errorf("Accounts saw %+v", seen)
		}
		s.wantIn(s.Call(s.connect("", testkit.Resource, "", "login_hint", "acme").AccessToken), "acme", "acme")
		s.Seen(s.allow(s.app.Authorize("", "resource", globexURL, "login_hint", "acme"), "")).Fails(403, "wrong_tenant")
		s.Seen(s.app.Authorize("")).Fails(403, "no_sign_in")
		s.Seen(s.app.Authorize("", "login_hint", "nobody")).Fails(403, "no_sign_in")
		wantText(t, s.Log(), "there is no provider for the tenant")

		// Another customer's administrator names acme's issuer.
		s.change(func(all map[string]*customer) { all["evil"] = &customer{rowID: "3", sso: acmeIssuer, signInOnly: true} })
		p := s.Call(s.connect("", testkit.Resource, "", "login_hint", "evil").AccessToken).Principal()
		if p.Subject != "tenant:evil:"+acmeIssuer+"#alice" || p.Tenant != "evil" || p.Workspace != "evil" {
			t.Errorf("the caller is %+v", p)
		}
	}, func(c *oauthmcp.Config) {
		c.Accounts = oauthmcp.AccountLinkerFunc(func(_ context.Context, u oauthmcp.ExternalUser) (oauthmcp.User, error) {
			seen = u
			return oauthmcp.User{}, nil
		})
	})
}

func TestALinkedSignInReachesOnlyThatTenant(t *testing.T) {
	const plain = testkit.Issuer + "/plain"
	inSaaS(t, func(t *testing.T, s *saas) {
		inAcme, inGlobex := s.connect("dual", testkit.Resource, "acme"), s.connect("dual", testkit.Resource, "globex")
		s.wantIn(s.Call(s.connect("", testkit.Resource, "globex", "login_hint", "acme").AccessToken), "acme", "acme")
		s.Seen(s.allow(s.app.Authorize("", "resource", plain, "login_hint", "acme"), "")).Fails(403, "wrong_tenant")

		b := s.Browser("")
		page := s.Submit(s.Open(b, s.Endpoint("connections")+"?tenant=acme"), "provider", "sso/acme")
		if wantText(t, page.Text(), "Team acme"); strings.Contains(page.Text(), "Team globex") {
			t.Errorf("acme's provider shows another tenant's connection: %s", page.Text())
		}
		s.Submit(page, "disconnect", s.Call(inGlobex.AccessToken).Principal().GrantID)
		s.Submit(page, "disconnect", "all")
		s.Call(inAcme.AccessToken).Fails(401, "invalid_token")
		// That page's "all" is not for the whole account, which signs in in another tab.
		b.Client.Jar.SetCookies(page.URL, []*http.Cookie{{Name: "user", Value: "dual", Path: "/"}})
		s.Seen(s.Submit(page, "disconnect", "all")).Fails(400, "form_expired")
		s.Call(inGlobex.AccessToken).OK()

		ofGlobex := s.app.At(s.Another(linkedTo(oauthmcp.User{Subject: "gina", Tenant: "globex"})))
		s.Seen(s.allow(ofGlobex.Authorize("", "resource", acmeURL), "")).Fails(403, "wrong_tenant")
	}, withoutEnterprise, linkedTo(oauthmcp.User{Subject: "dual"}), func(c *oauthmcp.Config) {
		c.Resources = append(c.Resources, oauthmcp.Resource{URL: plain, Name: "Plain", DisableWorkspaces: true})
	})
}

func TestTheWorkspaceIsChosenAfterTheCallback(t *testing.T) {
	inSaaS(t, func(t *testing.T, s *saas) {
		ask := func() *oauthmcptest.Page { return s.allow(s.app.Authorize("", "resource", acmeURL), "") }
		page := ask()
		if wantText(t, page.Text(), "alice@acme.example", "Sales", "Support"); strings.Contains(page.Text(), "Personal") {
			t.Errorf("a workspace outside the tenant is offered: %s", page.Text())
		}
		page = s.allow(page, "")
		wantText(t, page.Text(), "Choose the workspace")
		s.Store.SetHook(testkit.Down)
		page = s.allow(page, "support")
		s.Seen(page).Fails(503, "unavailable")
		s.Store.SetHook(nil)
		s.wantIn(s.callAt(acmeURL, s.redeem(s.Submit(page, "", "")).AccessToken), "acme", "support")

		s.Seen(s.allow(ask(), "personal")).Fails(403, "workspace_refused")
		page = ask()
		page.Fields.Set("workspace", "sales")
		s.Seen(s.Submit(page, "decision", "deny")).Fails(303, "user_declined")
	}, func(c *oauthmcp.Config) {
		c.WorkspaceResolver = oauthmcp.WorkspaceResolverFunc(func(context.Context, oauthmcp.WorkspaceQuery) ([]oauthmcp.Workspace, error) {
			return []oauthmcp.Workspace{
				{ID: "sales", Name: "Sales", Tenant: "acme"}, {ID: "support", Name: "Support", Tenant: "acme"}, {ID: "personal", Name: "Personal"},
			}, nil
		})
	})
}

func TestChangingACustomersIssuerEndsItsSignInsAndLeaksNoToken(t *testing.T) {
	inSaaS(t, func(t *testing.T, s *saas) {
		tokens, b := s.connect("", acmeURL, ""), s.Browser("")
		caller := s.callAt(acmeURL, tokens.AccessToken).Principal()
		time.Sleep(13 * time.Hour) // so that the provider is asked to confirm
		tokens = s.app.Refresh(tokens.RefreshToken).OK()
		time.Sleep(13 * time.Hour)
		callback := s.untilCallback(b, acmeURL)

		s.Net.Serve("thief.example", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("the new issuer got %s", r.URL) }))
		s.change(func(all map[string]*customer) { all["acme"].sso = "https://thief.example" })
		s.Seen(s.Open(b, callback)).Fails(400, "bad_callback")
		s.app.Refresh(tokens.RefreshToken).Fails(400, "invalid_refresh_token")
		if _, err := s.UpstreamToken(oauthmcp.NewContext(t.Context(), caller), "sso/acme"); err == nil {
			t.Error("the upstream token was renewed")
		}
	}, withoutEnterprise)
}

func TestACustomersProviderThatStopsVouchingOrIsRemovedEndsAccess(t *testing.T) {
	inSaaS(t, func(_ *testing.T, s *saas) {
		acme, globex := s.connect("", acmeURL, ""), s.connect("", globexURL, "")
		s.change(func(all map[string]*customer) { all["acme"].sso = "" })
		s.callAt(acmeURL, acme.AccessToken).Fails(401, "invalid_token")

		time.Sleep(12 * time.Hour)
		s.Net.Drop("idp.globex.example")
		s.app.Refresh(globex.RefreshToken).Fails(503, "provider_unavailable")
		s.NewIdP(globexIssuer) // which knows no refresh token
		s.app.Refresh(globex.RefreshToken).Fails(400, "invalid_refresh_token")
	}, withoutEnterprise)
}

func TestACustomersProviderWorksWithItsManagedAuthorization(t *testing.T) {
	inSaaS(t, func(t *testing.T, s *saas) {
		both := []string{"scope", "notes:read notes:write"}
		browser, jag := s.connect("", acmeURL, "", both...), s.present(s.jag("alice", idpClaims{"resource": acmeURL})).OK()
		if p := s.callAt(acmeURL, browser.AccessToken).Principal(); !slices.Equal(p.Scopes, []string{"notes:read"}) ||
			p.Subject != s.callAt(acmeURL, jag.AccessToken).Principal().Subject {
			t.Errorf("by browser the caller is %+v", p)
		}
		s.postRevocation(s.revocationJWT(), issSubBody(acmeIssuer, "alice")).OK()
		s.callAt(acmeURL, browser.AccessToken).Fails(401, "invalid_token")
		s.callAt(acmeURL, jag.AccessToken).Fails(401, "invalid_token")
		time.Sleep(time.Second)

		// A tenant that lists another issuer is not bypassed, and one that is dropped frees nobody.
		managed := s.connect("", acmeURL, "")
		s.edit("acme", func(t *enterprise.Tenant) { t.IdentityProviders[0].Issuer += "/" })
		s.Seen(s.allow(s.app.Authorize("", "resource", acmeURL), "")).Fails(403, "unknown_identity_provider")
		s.tenants = s.tenants[1:]
		s.app.Refresh(managed.RefreshToken).Fails(400, "unknown_identity_provider")
		s.Seen(s.allow(s.app.Authorize("", "resource", acmeURL), "")).Fails(403, "unknown_identity_provider")
		wantText(t, s.Log(), "TenantProvider.SignInOnly")

		s.change(func(all map[string]*customer) { all["acme"].signInOnly = true })
		s.app.Refresh(managed.RefreshToken).Fails(400, "unknown_identity_provider")
		unmanaged := s.connect("", acmeURL, "", both...)
		s.callToolAt(acmeURL, s.app.Refresh(unmanaged.RefreshToken).OK().AccessToken, "add_note").OK()
		s.tenants = append(s.tenants, workplaceTenant("acme", acmeIssuer))
		time.Sleep(time.Minute)
		s.callAt(acmeURL, unmanaged.AccessToken).Fails(401, "invalid_token")
	})
}

func TestATenantWithRulesButNoListedIssuerIsNotBypassed(t *testing.T) {
	tenant := enterprise.Tenant{ID: "acme", Contract: enterprise.Contract{Tier: "team"}}
	inSaaS(t, func(_ *testing.T, s *saas) {
		s.connect("", acmeURL, "")
		tenant.SCIM = &enterprise.SCIM{}
		s.Seen(s.allow(s.app.Authorize("", "resource", acmeURL), "")).Fails(403, "unknown_identity_provider")
	}, func(c *oauthmcp.Config) {
		c.Enterprise.Tenants = enterprise.TenantResolverFunc(func(context.Context, enterprise.TenantQuery) (enterprise.Tenant, error) { return tenant, nil })
	})
}

func TestOneCustomersSlowProviderHoldsUpNoOtherOnItsSite(t *testing.T) {
	inSaaS(t, func(t *testing.T, s *saas) {
		slow, quick := s.NewIdP("https://slow.sso.example"), s.NewIdP("https://quick.sso.example")
		slow.SignIn(idpClaims{"sub": "mallory"})
		quick.SignIn(idpClaims{"sub": "gina"})
		s.change(func(all map[string]*customer) { all["acme"].sso, all["globex"].sso = slow.Issuer, quick.Issuer })
		b := s.Browser("")
		callback := s.untilCallback(b, acmeURL)
		s.Net.Serve("slow.sso.example", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/token" {
				<-r.Context().Done()
			}
			slow.ServeHTTP(w, r)
		}))
		for range 100 {
			go func() {
				if resp, err := b.Client.Get(callback); err == nil {
					resp.Body.Close()
				}
			}()
		}
		time.Sleep(500 * time.Millisecond)
		began := time.Now()
		s.connect("", globexURL, "")
		if waited := time.Since(began); waited > 0 {
			t.Errorf("the other customer waited %v", waited)
		}
		time.Sleep(time.Minute)
	}, withoutEnterprise)
}

func TestAProviderResolversBadAnswerIsAnOutageThatNamesTheField(t *testing.T) {
	var spoil func(*oauthmcp.TenantProvider)
	inSaaS(t, func(t *testing.T, s *saas) {
		for want, bad := range map[string]func(*oauthmcp.TenantProvider){
			"panic":                   func(*oauthmcp.TenantProvider) { panic(oauthmcp.ErrNoProvider) },
			"ID, Tenant":              func(p *oauthmcp.TenantProvider) { p.Tenant = "globex" },
			`ID: \"a/b\"`:             func(p *oauthmcp.TenantProvider) { p.ID = "a/b" },
			"Issuer: the URL must":    func(p *oauthmcp.TenantProvider) { p.Issuer = "http://idp.example" },
			"Issuer: is shared":       func(p *oauthmcp.TenantProvider) { p.Issuer = "https://accounts.google.com" },
			"Issuer: is the address":  func(p *oauthmcp.TenantProvider) { p.Issuer += "/.well-known/openid-configuration" },
			"Issuer: must have no":    func(p *oauthmcp.TenantProvider) { p.Issuer += "#" },
			"ClientID: is required":   func(p *oauthmcp.TenantProvider) { p.ClientID = "" },
			"ClientSecret:":           func(p *oauthmcp.TenantProvider) { p.ClientSecret += "\n" },
			"MaxUnconfirmed: must no": func(p *oauthmcp.TenantProvider) { p.ConfirmEvery = -1 },
		} {
			spoil = bad
			s.Seen(s.app.Authorize("", "resource", acmeURL)).Fails(503, "unavailable")
			wantText(t, s.Log(), "Config.ProviderResolver", want)
		}
		spoil = func(*oauthmcp.TenantProvider) {}
		s.connect("", acmeURL, "")
		if strings.Contains(s.Log()+fmt.Sprintf("%+v", oauthmcp.TenantProvider{ClientSecret: "shh"}), "shh") {
			t.Error("the client secret was printed")
		}
	}, func(c *oauthmcp.Config) {
		inner := c.ProviderResolver
		c.ProviderResolver = oauthmcp.ProviderResolverFunc(func(ctx context.Context, q oauthmcp.ProviderQuery) (oauthmcp.TenantProvider, error) {
			p, err := inner.ResolveProvider(ctx, q)
			spoil(&p)
			return p, err
		})
	})
}

func TestACustomersProviderIsReachedOnlyAtPublicAddresses(t *testing.T) {
	idp := &oauthmcptest.IdP{}
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		idp.ServeHTTP(w, r)
	}))
	defer server.Close()
	idp.Issuer = server.URL
	for _, allowed := range []bool{false, true} {
		s := testkit.New(t, func(c *oauthmcp.Config) {
			c.Issuer, c.Resources[0].Tenant = "http://localhost", "acme"
			c.Authenticator, c.Network = nil, cimd.Network{AllowLoopback: allowed}
			c.ProviderResolver = oauthmcp.ProviderResolverFunc(func(context.Context, oauthmcp.ProviderQuery) (oauthmcp.TenantProvider, error) {
				return oauthmcp.TenantProvider{ID: "acme", Tenant: "acme", Issuer: idp.Issuer, ClientID: "notes"}, nil
			})
		})
		b := s.Browser("")
		b.Client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
		page := s.Open(b, s.Register("").AuthorizeURL())
		if page.Status == http.StatusOK {
			page = s.Submit(page, "decision", "allow")
		}
		if (page.Status == http.StatusSeeOther) != allowed || (requests.Load() > 0) != allowed {
			t.Errorf("with AllowLoopback %t the page is %d, after %d requests to the provider", allowed, page.Status, requests.Load())
		}
	}
}
