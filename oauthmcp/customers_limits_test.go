package oauthmcp_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/cimd"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
)

func withoutWorkspaces(c *oauthmcp.Config) { c.WorkspaceResolver = nil }

// Validate does no I/O, so none of these addresses is contacted.
func TestValidateRefusesAnIssuerThatTheServerWouldNotReach(t *testing.T) {
	for issuer, want := range map[string]struct{ inProduction, inDevelopment bool }{
		"https://sso.example":   {true, true},
		"http://127.0.0.1:9000": {false, true},
		"https://sso.localhost": {false, true},
		"https://[::1]":         {false, true},
		"https://10.0.0.1":      {},
		"https://sso.internal":  {},
		"https://sso":           {},
		"https://0x7f.1":        {},
	} {
		p := oauthmcp.TenantProvider{ID: "acme", Tenant: "acme", Issuer: issuer, ClientID: "notes"}
		for allowLoopback, ok := range map[bool]bool{false: want.inProduction, true: want.inDevelopment} {
			err := p.Validate(cimd.Network{AllowLoopback: allowLoopback})
			if (err == nil) != ok || (!ok && !strings.Contains(fmt.Sprint(err), "Issuer: must be at a public address")) {
				t.Errorf("%s, with AllowLoopback %t: %v", issuer, allowLoopback, err)
			}
		}
	}
}

func TestAUsersWorkspaceWithoutAResolverIsTheHostsMistake(t *testing.T) {
	inSales := oauthmcp.User{Subject: "alice", Workspace: "acme"}
	inSaaS(t, func(t *testing.T, s *saas) {
		s.connect("alice", testkit.Resource, "")
		s.connect("", acmeURL, "")
		without := s.app.At(s.Another(withoutWorkspaces))
		s.Seen(without.Authorize("alice")).Fails(500, "host_mistake")
		s.Seen(s.allow(without.Authorize("", "resource", acmeURL), "")).Fails(500, "host_mistake")
		wantText(t, s.Log(), "needs Config.WorkspaceResolver")
	}, withoutEnterprise, linkedTo(inSales), func(c *oauthmcp.Config) {
		login := c.Authenticator
		c.Authenticator = oauthmcp.AuthenticatorFunc(func(w http.ResponseWriter, r *http.Request, in oauthmcp.SignIn) (oauthmcp.User, error) {
			_, err := login.Authenticate(w, r, in)
			return inSales, err
		})
	})
}

func TestAWorkspaceThatNoPageAskedForIsIgnored(t *testing.T) {
	inSaaS(t, func(_ *testing.T, s *saas) {
		b := s.Browser("")
		callback := s.untilCallback(b, acmeURL)
		s.Store.SetHook(func(method string, call func() error) error {
			if method == "CreateGrant" {
				return testkit.ErrOutage
			}
			return call()
		})
		tryAgain := s.Open(b, callback)
		s.Seen(tryAgain).Fails(503, "unavailable")
		s.Store.SetHook(nil)
		s.wantIn(s.callAt(acmeURL, s.redeem(s.allow(tryAgain, "posted")).AccessToken), "acme", "")
	}, withoutEnterprise, withoutWorkspaces)
}

func TestAccountsMovesNoCredentialToAnotherWorkspace(t *testing.T) {
	claim := func(c *oauthmcp.Config) { c.OutsideIssuers[0].Claims.Workspace = []string{"team"} }
	options := []testkit.Option{aliceInTwoWorkspaces, claim, linkedTo(oauthmcp.User{Subject: "alice", Workspace: "red"})}
	withEachOutsideKind(t, options, func(t *testing.T, s *testkit.Server, _ *outsideServer, issue outsideIssue) {
		for _, claims := range []oauthmcptest.Claims{nil, {"team": "red"}} {
			if got := s.Call(issue(claims)).Principal().Workspace; got != "red" {
				t.Errorf("with %v the workspace is %q", claims, got)
			}
		}
		s.Call(issue(oauthmcptest.Claims{"team": "blue"})).Fails(403, "workspace_refused")
	})
}

// By browser, only the host's login could send someone to a customer's provider for such a resource.
func TestTheDevicePagesTenantOpensNoResourceThatLacksWorkspaces(t *testing.T) {
	const staff = testkit.Issuer + "/staff"
	inSaaS(t, func(t *testing.T, s *saas) {
		codePage := s.Submit(s.Open(s.Browser(""), s.Endpoint("device")+"?tenant=acme"), "", "")
		s.Seen(s.Type(codePage, s.DeviceClient().StartDevice("resource", staff).UserCode)).Fails(403, "no_sign_in")
		allowDevice(t, s.Server, s.Type(codePage, s.DeviceClient().StartDevice().UserCode))
	}, withoutEnterprise, testkit.DeviceFlow, func(c *oauthmcp.Config) {
		c.Resources = append(c.Resources, oauthmcp.Resource{URL: staff, Name: "Staff", DisableWorkspaces: true})
	})
}

func TestAGrantsResourceIsResolvedOnceWhateverTheAnswer(t *testing.T) {
	inSaaS(t, func(t *testing.T, s *saas) {
		tokens := s.connect("alice", acmeURL, "")
		for _, tc := range []struct {
			change func(map[string]*customer)
			status int
		}{
			{func(all map[string]*customer) { all["acme"].rowID = "3" }, 400},
			{func(all map[string]*customer) { all["acme"].rowID = "1" }, 200},
			{func(all map[string]*customer) { delete(all, "acme") }, 400},
		} {
			s.change(tc.change)
			s.resolved = 0
			if r := s.app.At(s.Another()).Refresh(tokens.RefreshToken); r.Status != tc.status || s.resolved != 1 {
				t.Errorf("the resolver was asked %d times, for %d %s", s.resolved, r.Status, r.Body)
			}
		}
	})
}

func TestANoThatIsOlderThanAGrantDoesNotRefuseIt(t *testing.T) {
	inSaaS(t, func(_ *testing.T, s *saas) {
		slow := s.Another(func(c *oauthmcp.Config) {
			c.ResourceResolver = oauthmcp.ResourceResolverFunc(func(ctx context.Context, q oauthmcp.ResourceQuery) (oauthmcp.Resource, error) {
				defer time.Sleep(time.Second)
				return s.ResolveResource(ctx, q)
			})
		})
		const initech = testkit.Issuer + "/t/initech/mcp"
		go slow.Do(http.MethodPost, initech, "")
		synctest.Wait()
		s.change(func(all map[string]*customer) { all["initech"] = &customer{rowID: "3", members: []string{"alice"}} })
		s.app.At(slow).Refresh(s.connect("alice", initech, "").RefreshToken).OK()
	})
}
