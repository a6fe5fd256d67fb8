package oauthmcp_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// Where token exchange meets customers' providers, workspaces, links, upstream tokens and OpenID.

// exchanging adds resources like the first, and a resource server that may exchange from one for each.
func exchanging(from string, to ...oauthmcp.Resource) testkit.Option {
	return func(c *oauthmcp.Config) {
		server := oauthmcp.Client{ID: testkit.ResourceServerID, Secrets: []string{testkit.ResourceServerSecret}}
		for _, res := range to {
			res.Name, res.Scopes, res.Rules = "Target", c.Resources[0].Scopes, c.Resources[0].Rules
			c.Resources = append(c.Resources, res)
			server.Exchanges = append(server.Exchanges, oauthmcp.Exchange{From: from, To: res.URL, BeyondWorkspace: res.DisableWorkspaces})
		}
		c.Clients = append(c.Clients, server)
	}
}

// A customer's provider can claim any of the host's accounts that is linked to it.
func TestAnExchangeKeepsALinkedSignInInsideItsTenant(t *testing.T) {
	const plain, ofAcme = testkit.Issuer + "/plain", testkit.Issuer + "/acme-only"
	linked := "dual"
	inSaaS(t, func(t *testing.T, s *saas) {
		server, throughAcme := s.ResourceServer(), s.connect("", testkit.Resource, "", "login_hint", "acme").AccessToken
		wantErrorCode(t, server.Exchange(throughAcme, "resource", plain), "wrong_tenant", "invalid_request")
		for _, inside := range []string{testkit.Archive, ofAcme} {
			s.wantIn(s.callAt(inside, server.Exchange(throughAcme, "resource", inside).OK().AccessToken), "acme", "acme")
		}
		server.Exchange(s.connect("dual", testkit.Resource, "acme").AccessToken, "resource", plain).OK()
		linked = ""
		server.Exchange(s.connect("", testkit.Resource, "", "login_hint", "acme").AccessToken, "resource", plain).OK()
	}, withoutEnterprise, exchanging(testkit.Resource,
		oauthmcp.Resource{URL: plain, DisableWorkspaces: true}, oauthmcp.Resource{URL: ofAcme, DisableWorkspaces: true, Tenant: "acme"}, oauthmcp.Resource{URL: testkit.Archive},
	), func(c *oauthmcp.Config) {
		c.Accounts = oauthmcp.AccountLinkerFunc(func(context.Context, oauthmcp.ExternalUser) (oauthmcp.User, error) {
			return oauthmcp.User{Subject: linked}, nil
		})
	})
}

// Nobody has approved that workspace, and its revocations would not reach the subject token.
func TestAnExchangeEntersNoWorkspace(t *testing.T) {
	inSaaS(t, func(t *testing.T, s *saas) {
		server := s.ResourceServer()
		wantErrorCode(t, server.Exchange(s.connect("alice@acme", acmeURL, "").AccessToken), "invalid_subject_token", "invalid_request")
		s.wantIn(s.CallArchive(server.Exchange(s.connect("gina", globexURL, "").AccessToken).OK().AccessToken), "globex", "globex")

		c := s.Config
		c.Resources = slices.Clone(c.Resources)
		c.Resources[1].DisableWorkspaces = true
		if _, err := oauthmcp.New(c); err == nil || !strings.Contains(err.Error(), "Exchanges[0]: could give no token") {
			t.Errorf("an exchange from a resource without workspaces: %v", err)
		}
	}, exchanging(customerTemplate, oauthmcp.Resource{URL: testkit.Archive}), func(c *oauthmcp.Config) {
		c.ResourceResolver = oauthmcp.ResourceResolverFunc(func(_ context.Context, q oauthmcp.ResourceQuery) (oauthmcp.Resource, error) {
			return oauthmcp.Resource{ID: q.Customer, Tenant: q.Customer, DisableWorkspaces: q.Customer == "acme"}, nil
		})
		login := c.Authenticator
		c.Authenticator = oauthmcp.AuthenticatorFunc(func(w http.ResponseWriter, r *http.Request, in oauthmcp.SignIn) (oauthmcp.User, error) {
			user, err := login.Authenticate(w, r, in)
			user.Subject, user.Tenant, _ = strings.Cut(user.Subject, "@")
			return user, err
		})
	})
}

func TestAnExchangeLeavesItsWorkspaceOnlyOnTheHostsWord(t *testing.T) {
	allow := func(x oauthmcp.Exchange) testkit.Option {
		return func(c *oauthmcp.Config) {
			c.Clients = []oauthmcp.Client{{ID: testkit.ResourceServerID, Secrets: []string{testkit.ResourceServerSecret}, Exchanges: []oauthmcp.Exchange{x}}}
		}
	}
	inSaaS(t, func(t *testing.T, s *saas) {
		token := s.connect("dual", testkit.Resource, "acme").AccessToken
		s.ResourceServer().Exchange(token, "resource", acmeURL).Fails(400, "exchange_not_allowed")
		s.ResourceServer().Exchange(s.connect("dual", testkit.Resource, "globex").AccessToken, "resource", globexURL).OK()
		beyond := s.Another(allow(oauthmcp.Exchange{From: testkit.Resource, To: customerTemplate, BeyondWorkspace: true}))
		beyond.ResourceServer().Exchange(token, "resource", acmeURL).OK()

		c := s.Config
		c.Resources = slices.Clone(c.Resources)
		c.Resources[1].DisableWorkspaces = true
		if _, err := oauthmcp.New(c); err == nil || !strings.Contains(err.Error(), "set BeyondWorkspace") {
			t.Errorf("an exchange to a resource without workspaces: %v", err)
		}
	}, allow(oauthmcp.Exchange{From: testkit.Resource, To: customerTemplate}), func(c *oauthmcp.Config) {
		c.ResourceResolver = oauthmcp.ResourceResolverFunc(func(_ context.Context, q oauthmcp.ResourceQuery) (oauthmcp.Resource, error) {
			return oauthmcp.Resource{ID: q.Customer, Tenant: q.Customer, DisableWorkspaces: q.Customer == "acme"}, nil
		})
	})
}

// At a target with no scopes, there is none to lose that would end the token.
func TestAnExchangedTokenEndsWithItsParentsLastScope(t *testing.T) {
	withResourceServer(t, func(_ *testing.T, s *testkit.Server, tokens *testkit.Response) {
		exchanged := s.ResourceServer().Exchange(tokens.AccessToken).OK().AccessToken
		s.Another().CallArchive(exchanged).OK()
		s = s.Another(func(c *oauthmcp.Config) {
			c.Resources[0].Scopes, c.Resources[0].Rules = []oauthmcp.Scope{{Name: "other", Default: true}}, oauthmcp.Rules{}
		})
		s.Call(tokens.AccessToken).Fails(401, "invalid_token")
		s.CallArchive(exchanged).Fails(401, "invalid_token")
	}, func(c *oauthmcp.Config) { c.Resources[1].Scopes, c.Resources[1].Rules = nil, oauthmcp.Rules{} })
}

func TestALinkAddressOutlivesTheExchangedTokenThatAskedForIt(t *testing.T) {
	inLinkWorld(t, func(t *testing.T, w *linkWorld) {
		parent := w.Client().SignIn("alice").AccessToken
		atArchive := func() context.Context {
			caller, _ := oauthmcp.FromContext(toolContext(w.Server, testkit.Archive, w.ResourceServer().Exchange(parent).OK().AccessToken))
			return oauthmcp.NewContext(w.job(""), caller)
		}
		address, unused := w.linkURL(atArchive()), w.linkURL(atArchive())
		time.Sleep(10 * time.Minute)
		w.allow(w.Open(w.Browser("alice"), address))
		running := atArchive()
		w.wantLinked(running, "a-17")

		w.Client().Post("revoke", "token", parent).OK()
		if page := w.Seen(w.Open(w.Browser("alice"), unused)); page.ErrorID() != "link_expired" {
			t.Errorf("after the parent's end, the address gives %d %s", page.Status, page.ErrorID())
		}
		if _, err := w.UpstreamToken(running, "files"); !errors.Is(err, oauthmcp.ErrDenied) {
			t.Errorf("after the parent's end, a running tool gets %v", err)
		}
	}, testkit.WithResourceServer)
}

func TestAnExchangedTokenHasNoUpstreamTokenAndEndsWithTheProvidersWord(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newSSOWorld(t, testkit.WithResourceServer)
		w.sso.TokenLife = 2 * time.Minute
		parent := w.redeem(w.allow()).AccessToken
		exchanged := w.ResourceServer().Exchange(parent).OK().AccessToken
		if _, err := w.UpstreamToken(toolContext(w.Server, testkit.Resource, parent), "sso"); err != nil {
			t.Fatal(err)
		}
		if _, err := w.UpstreamToken(toolContext(w.Server, testkit.Archive, exchanged), "sso"); !errors.Is(err, oauthmcp.ErrNoUpstreamToken) {
			t.Errorf("a tool at the second resource gets %v", err)
		}

		time.Sleep(w.sso.TokenLife)
		w.sso.atToken = upstreamError(400, "invalid_grant")
		if _, err := w.UpstreamToken(toolContext(w.Server, testkit.Resource, parent), "sso"); !errors.Is(err, oauthmcp.ErrDenied) {
			t.Fatalf("got %v, want ErrDenied", err)
		}
		w.CallArchive(exchanged).Fails(401, "invalid_token")
	})
}

func TestAnExchangedTokenHasNoOpenIDScope(t *testing.T) {
	s := testkit.New(t, testkit.WithResourceServer, func(c *oauthmcp.Config) { c.OpenID = &oauthmcp.OpenID{} })
	userInfo := func(token string) *testkit.Response {
		return s.Do(http.MethodGet, s.Endpoint("userinfo"), "", "Authorization", "Bearer "+token)
	}
	parent := s.Client().SignIn("alice", "scope", "openid notes:read").AccessToken
	userInfo(parent).OK()
	r := s.ResourceServer().Exchange(parent, "scope", "openid notes:read").OK()
	if r.Scope != "notes:read" || strings.Contains(r.Body, "id_token") {
		t.Errorf("the response is %s", r.Body)
	}
	userInfo(r.AccessToken).Fails(403, "insufficient_scope")
}
