package oauthmcp_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

func TestNoWorkspaceIsRefusedOneIsShownAndSeveralAreChosenFrom(t *testing.T) {
	inSaaS(t, func(t *testing.T, s *saas) {
		s.Seen(s.app.Authorize("nobody")).Fails(403, "no_workspace")

		one := s.app.Authorize("alice")
		if wantText(t, one.Text(), "Team acme"); strings.Contains(one.Body, `name="workspace"`) {
			t.Error("the only workspace is asked for")
		}
		s.wantIn(s.Call(s.redeem(s.allow(one, "")).AccessToken), "acme", "acme")

		several := s.app.Authorize("dual")
		wantText(t, several.Text(), "Team acme", "Team globex")
		again := s.allow(several, "")
		wantText(t, again.Text(), "Choose the workspace")
		s.wantIn(s.Call(s.redeem(s.allow(again, "globex")).AccessToken), "globex", "globex")
		s.Seen(s.Submit(s.app.Authorize("dual"), "decision", "deny")).Fails(303, "user_declined")
		wantText(t, s.Open(s.Browser("dual"), s.Endpoint("connections")).Text(), "Team globex")
	})
}

func TestThePostedWorkspaceIsCheckedAgain(t *testing.T) {
	inSaaS(t, func(_ *testing.T, s *saas) {
		for _, forged := range []string{"globex", "unknown", "a\x00b", strings.Repeat("a", 200)} {
			s.Seen(s.allow(s.app.Authorize("alice"), forged)).Fails(403, "workspace_refused")
		}
		s.Seen(s.allow(s.app.Authorize("dual", "resource", acmeURL), "globex")).Fails(403, "workspace_refused")

		// The press is for the one that was shown, and not for the one that is now the only one.
		page := s.app.Authorize("alice")
		s.change(func(all map[string]*customer) { all["acme"].members, all["globex"].members = nil, []string{"alice"} })
		s.Seen(s.allow(page, "")).Fails(403, "workspace_refused")
		s.wantIn(s.Call(s.connect("alice", testkit.Resource, "").AccessToken), "globex", "globex")
	})
}

func TestLeavingAWorkspaceEndsAccessToItAlone(t *testing.T) {
	inSaaS(t, func(t *testing.T, s *saas) {
		acme, globex := s.connect("dual", testkit.Resource, "acme"), s.connect("dual", testkit.Resource, "globex")
		stream := openGuardedStream(t, s.Server, acme.AccessToken)
		s.change(func(all map[string]*customer) { all["acme"].members = nil })
		s.app.Refresh(acme.RefreshToken).Fails(400, "workspace_refused")
		time.Sleep(time.Minute + time.Second)
		s.Call(acme.AccessToken).Fails(401, "invalid_token")
		if stream.Err() == nil {
			t.Error("the stream is still open")
		}
		s.Call(s.app.Refresh(globex.RefreshToken).OK().AccessToken).OK()
	})
}

func TestAWorkspacesScopesLimitItsGrants(t *testing.T) {
	inSaaS(t, func(t *testing.T, s *saas) {
		both := []string{"scope", "notes:read notes:write"}
		earlier := s.connect("alice", testkit.Resource, "", both...)
		s.CallTool(earlier.AccessToken, "add_note").OK()
		s.change(func(all map[string]*customer) { all["acme"].scopes = []string{"notes:read"} })
		time.Sleep(time.Minute)
		for _, tokens := range []*testkit.Response{earlier, s.connect("alice", testkit.Resource, "", both...)} {
			if p := s.Call(tokens.AccessToken).Principal(); !slices.Equal(p.Scopes, []string{"notes:read"}) {
				t.Errorf("the scopes are %q", p.Scopes)
			}
		}
		s.Seen(s.app.Authorize("alice", "scope", "notes:write")).Fails(403, "workspace_refused")
	})
}

func TestConsentIsSkippedOnlyWithoutAChoiceAndForTheSameWorkspace(t *testing.T) {
	inSaaS(t, func(t *testing.T, s *saas) {
		s.connect("alice", testkit.Resource, "")
		s.wantIn(s.Call(s.redeem(s.app.Authorize("alice")).AccessToken), "acme", "acme")
		s.connect("dual", testkit.Resource, "acme")
		own := &testkit.Client{Server: s.Server, ID: "own", RedirectURI: testkit.RedirectURI}
		if !own.Authorize("alice").Answer.Has("code") {
			t.Error("the host's own client needs consent for the only workspace")
		}
		s.change(func(all map[string]*customer) {
			all["acme"].members, all["globex"].members = []string{"dual"}, []string{"alice", "dual"}
		})
		for name, page := range map[string]string{
			"several": s.app.Authorize("dual").Text(), "first party": own.Authorize("dual").Text(), "another": s.app.Authorize("alice").Text(),
		} {
			if !strings.Contains(page, "Team globex") {
				t.Errorf("%s: consent was not asked: %s", name, page)
			}
		}
	}, func(c *oauthmcp.Config) {
		c.RememberConsent, c.FirstPartyClients = true, []string{"own"}
		c.Clients = append(c.Clients, oauthmcp.Client{ID: "own", RedirectURIs: []string{testkit.RedirectURI}})
	})
}

func TestAHostsConsentPageWithoutTheChoiceIsFollowedByTheBuiltInOne(t *testing.T) {
	inSaaS(t, func(t *testing.T, s *saas) {
		page := s.app.Authorize("dual")
		wantText(t, page.Text(), "[{acme Team acme} {globex Team globex}]")
		s.wantIn(s.Call(s.redeem(s.allow(s.allow(page, ""), "acme")).AccessToken), "acme", "acme")
		s.wantIn(s.Call(s.connect("dual", testkit.Resource, "globex").AccessToken), "globex", "globex")
	}, func(c *oauthmcp.Config) {
		c.Pages.Consent = func(w io.Writer, p oauthmcp.ConsentPage) error {
			_, err := fmt.Fprintf(w, `%v<form action="%s"><input name="request" value="%s"></form>`, p.Workspaces, p.Form.Action, p.Form.Hidden.Get("request"))
			return err
		}
	})
}

func TestACredentialWithoutAWorkspaceTakesTheOnlyOneOrIsRefused(t *testing.T) {
	const secret = "a-secret-of-the-robot"
	inSaaS(t, func(t *testing.T, s *saas) {
		before := s.Another(func(c *oauthmcp.Config) { c.WorkspaceResolver = nil })
		old := s.app.At(before)
		alice, dual, gina := old.SignIn("alice"), old.SignIn("dual"), old.SignIn("gina")
		time.Sleep(time.Second)
		if err := s.RevokeGrants(t.Context(), oauthmcp.Selector{Tenant: "globex"}); err != nil {
			t.Fatal(err)
		}
		s.Call(gina.AccessToken).Fails(401, "invalid_token") // her workspace's tenant was revoked since
		s.Call(dual.AccessToken).Fails(401, "invalid_token")
		s.app.Refresh(dual.RefreshToken).Fails(400, "workspace_not_chosen")
		s.wantIn(s.Call(alice.AccessToken), "acme", "acme")

		s.change(func(all map[string]*customer) { all["globex"].members = []string{"alice", "dual", "client:robot"} })
		alice = s.app.Refresh(alice.RefreshToken).OK() // the grant has kept it
		s.wantIn(s.Call(alice.AccessToken), "acme", "acme")
		old.Refresh(alice.RefreshToken).Fails(503, "unavailable")
		if err := s.RevokeGrants(t.Context(), oauthmcp.Selector{Workspace: "acme"}); err != nil {
			t.Fatal(err)
		}
		s.app.Refresh(alice.RefreshToken).Fails(400, "invalid_refresh_token")

		time.Sleep(time.Second)
		s.wantIn(s.Call("key dual acme"), "acme", "acme")
		s.wantIn(s.Call("key client:robot"), "globex", "globex")
		s.Call("key dual").Fails(403, "workspace_not_chosen")
		s.Call("key gina acme").Fails(403, "workspace_refused")
		s.wantIn(s.Call(s.token("carol")), "acme", "acme")
		robot := &testkit.Client{Server: s.Server, ID: "robot", Secret: secret}
		s.wantIn(s.Call(robot.Post("token", "grant_type", "client_credentials", "resource", testkit.Resource).OK().AccessToken), "globex", "globex")
	}, func(c *oauthmcp.Config) {
		c.ClientCredentials = true
		c.Clients = append(c.Clients, oauthmcp.Client{ID: "robot", Secrets: []string{secret}, GrantTypes: []string{"client_credentials"}})
		c.APIKeys = oauthmcp.APIKeyVerifierFunc(func(_ context.Context, k oauthmcp.APIKey) (oauthmcp.Principal, error) {
			words := append(strings.Fields(k.Key), "")
			return oauthmcp.Principal{Subject: words[1], Workspace: words[2], Scopes: []string{"notes:read"}}, nil
		})
	})
}

func TestAWorkspaceResolversBadAnswerIsAnOutage(t *testing.T) {
	var answer []oauthmcp.Workspace
	var failure error
	inSaaS(t, func(t *testing.T, s *saas) {
		for want, bad := range map[string][]oauthmcp.Workspace{
			"[0].ID": {{}}, "[1].ID": {{ID: "a"}, {ID: "a"}}, "[0].Tenant": {{ID: "a", Tenant: "a b"}}, "10,000": make([]oauthmcp.Workspace, 10_001),
			"[0].MembershipID": {{ID: "a", MembershipID: strings.Repeat("m", 129)}},
		} {
			answer = bad
			s.Seen(s.app.Authorize("alice")).Fails(503, "unavailable")
			wantText(t, s.Log(), "Config.WorkspaceResolver", want)
		}
		answer, failure = nil, &oauthmcp.DeniedError{Reason: "Create a team first."}
		wantText(t, s.Seen(s.app.Authorize("alice")).Fails(403, "no_workspace").Body, "Create a team first.")

		answer, failure = nil, nil
		for i := range 500 {
			answer = append(answer, oauthmcp.Workspace{ID: fmt.Sprintf(`"%d"`, i), Name: "<b>"})
		}
		page := s.app.Authorize("alice")
		if strings.Count(page.Body, "&lt;b&gt;") != 500 {
			t.Errorf("not every name is shown as text: %.2000s", page.Body)
		}
		s.wantIn(s.Call(s.redeem(s.allow(page, `"499"`)).AccessToken), "", `"499"`)
	}, func(c *oauthmcp.Config) {
		c.WorkspaceResolver = oauthmcp.WorkspaceResolverFunc(func(context.Context, oauthmcp.WorkspaceQuery) ([]oauthmcp.Workspace, error) {
			return answer, failure
		})
	})
}

func TestAUserOrAClientCanNameATenant(t *testing.T) {
	inSaaS(t, func(t *testing.T, s *saas) {
		alice := s.connect("alice@acme", acmeURL, "")
		s.wantIn(s.callAt(acmeURL, alice.AccessToken), "acme", "")
		s.Seen(s.allow(s.app.Authorize("alice@acme", "resource", globexURL), "")).Fails(403, "wrong_tenant")
		s.Seen(s.allow(s.app.Authorize("alice@", "resource", acmeURL), "")).Fails(403, "wrong_tenant")
		s.Seen(s.app.Authorize("alice@a b", "resource", acmeURL)).Fails(500, "host_mistake")

		settings := oauthmcp.Client{Tenant: "acme", GrantTypes: []string{"client_credentials", "authorization_code"}, RedirectURIs: []string{testkit.RedirectURI}}
		stored, err := s.CreateClient(t.Context(), settings)
		if err != nil {
			t.Fatal(err)
		}
		secret, err := s.RotateClientSecret(t.Context(), stored.ID)
		if err != nil {
			t.Fatal(err)
		}
		robot := &testkit.Client{Server: s.Server, ID: stored.ID, Secret: secret, RedirectURI: testkit.RedirectURI}
		machine := robot.Post("token", "grant_type", "client_credentials", "resource", acmeURL).OK()
		s.wantIn(s.callAt(acmeURL, machine.AccessToken), "acme", "")
		robot.Post("token", "grant_type", "client_credentials", "resource", globexURL).Fails(400, "wrong_tenant")
		s.Seen(s.allow(robot.Authorize("bob@", "resource", acmeURL), "")).Fails(403, "wrong_tenant")
		if _, err := s.CreateClient(t.Context(), oauthmcp.Client{Tenant: "acme", RedirectURIs: settings.RedirectURIs}); !strings.Contains(fmt.Sprint(err), "Client.Tenant") {
			t.Errorf("a tenant without client_credentials: %v", err)
		}

		if err := s.RevokeGrants(t.Context(), oauthmcp.Selector{Tenant: "acme"}); err != nil {
			t.Fatal(err)
		}
		s.callAt(acmeURL, alice.AccessToken).Fails(401, "invalid_token")
		s.callAt(acmeURL, machine.AccessToken).Fails(401, "invalid_token")
	}, withoutEnterprise, func(c *oauthmcp.Config) {
		login := c.Authenticator
		c.WorkspaceResolver, c.ClientCredentials = nil, true
		c.Authenticator = oauthmcp.AuthenticatorFunc(func(w http.ResponseWriter, r *http.Request, in oauthmcp.SignIn) (oauthmcp.User, error) {
			user, err := login.Authenticate(w, r, in)
			user.Subject, user.Tenant, _ = strings.Cut(user.Subject, "@")
			return user, err
		})
	})
}

func TestEveryCombinationOfASelectorPicksJustItsGrants(t *testing.T) {
	type made struct {
		oauthmcp.Selector
		client *testkit.Client
		tokens *testkit.Response
	}
	only := func(sel oauthmcp.Selector, fields int) oauthmcp.Selector {
		for i, field := range []*string{&sel.Subject, &sel.ClientID, &sel.Tenant, &sel.Workspace} {
			if fields&(1<<i) == 0 {
				*field = ""
			}
		}
		return sel
	}
	for fields := 1; fields < 16; fields++ {
		for _, losesDeletions := range []bool{false, true} {
			inSaaS(t, func(t *testing.T, s *saas) {
				connect := func(c *testkit.Client, user, workspace string) made {
					code := s.allow(c.Authorize(user), workspace).Answer.Get("code")
					return made{oauthmcp.Selector{Subject: user, ClientID: c.ID, Tenant: workspace[:1], Workspace: workspace}, c, c.Redeem(code).OK()}
				}
				all := []made{
					connect(s.app, "alice", "a1"), connect(s.app, "bob", "a1"), connect(s.Register(""), "alice", "a1"),
					connect(s.app, "alice", "a2"), connect(s.app, "alice", "b1"),
				}
				sel, picked := only(all[0].Selector, fields), 0
				listed, _, err := s.ListGrants(t.Context(), sel, "")
				if err != nil {
					t.Fatal(err)
				}
				s.Store.SetHook(func(method string, call func() error) error {
					if losesDeletions && method == "DeleteGrant" {
						return nil
					}
					return call()
				})
				if err := s.RevokeGrants(t.Context(), sel); err != nil {
					t.Fatal(err)
				}
				for _, g := range all {
					ended := g.client.Refresh(g.tokens.RefreshToken).Status != http.StatusOK
					if want := only(g.Selector, fields) == sel; ended != want {
						t.Errorf("%+v, for %+v: ended is %t", sel, g.Selector, ended)
					} else if want {
						picked++
					}
				}
				if revoked := s.Events(oauthmcp.EventRevoked); len(listed) != picked || len(revoked) != picked {
					t.Errorf("%+v listed %d and deleted %d, want %d", sel, len(listed), len(revoked), picked)
				}
				s.app.Refresh(connect(s.app, "alice", "a1").tokens.RefreshToken).OK() // nobody is banned
			}, func(c *oauthmcp.Config) {
				c.WorkspaceResolver = oauthmcp.WorkspaceResolverFunc(func(context.Context, oauthmcp.WorkspaceQuery) ([]oauthmcp.Workspace, error) {
					return []oauthmcp.Workspace{{ID: "a1", Tenant: "a"}, {ID: "a2", Tenant: "a"}, {ID: "b1", Tenant: "b"}}, nil
				})
			})
		}
	}
}

// The release opens only format 1, and would ignore a field that it does not know.
func TestOnlyWhatNarrowsAccessIsSealedInFormat2(t *testing.T) {
	inSaaS(t, func(t *testing.T, s *saas) {
		format := func(resource string, tokens *testkit.Response) byte {
			id := s.callAt(resource, tokens.AccessToken).Principal().GrantID
			row, err := s.Store.GetGrant(t.Context(), storage.Key{Issuer: testkit.Issuer, ID: id})
			if err != nil {
				t.Fatal(err)
			}
			return row.Data[0]
		}
		const plain = testkit.Issuer + "/plain"
		for resource, want := range map[string]byte{plain: 1, testkit.Resource: 2, acmeURL: 2} {
			page := s.app.Authorize("alice", "resource", resource)
			form, err := base64.RawURLEncoding.DecodeString(page.Fields.Get("request"))
			if err != nil {
				t.Fatal(err)
			}
			if got := format(resource, s.redeem(s.allow(page, ""))); got != want || form[0] != want {
				t.Errorf("%s: the grant has format %d and the form %d, want %d", resource, got, form[0], want)
			}
		}
	}, func(c *oauthmcp.Config) {
		c.Resources = append(c.Resources, oauthmcp.Resource{URL: testkit.Issuer + "/plain", Name: "Plain", DisableWorkspaces: true})
	})
}
