package oauthmcp_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

func TestNewRefusesAProviderResolverThatNoSignInReaches(t *testing.T) {
	type config = oauthmcp.Config
	base := testkit.New(t).Config
	for name, tc := range map[string]struct {
		change func(*config)
		ok     bool
	}{
		"nothing names a tenant": {func(*config) {}, false},
		"the login does":         {func(c *config) { c.Authenticator = base.Authenticator }, true},
		"the resource does":      {func(c *config) { c.Resources[0].Tenant = "acme" }, true},
		"a customer's URL does":  {func(c *config) { c.Resources[0].URL, c.ResourceResolver = customerTemplate, &saas{} }, true},
	} {
		cfg := base
		cfg.Authenticator, cfg.ProviderResolver, cfg.Resources = nil, &saas{}, []oauthmcp.Resource{{URL: testkit.Resource, Name: "Notes"}}
		tc.change(&cfg)
		if _, err := oauthmcp.New(cfg); (err == nil) != tc.ok || !tc.ok && !strings.Contains(fmt.Sprint(err), "\nProviderResolver: ") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestTheLogNamesTheSettingThatACustomersSignInLacks(t *testing.T) {
	onLoopback := oauthmcp.ProviderResolverFunc(func(context.Context, oauthmcp.ProviderQuery) (oauthmcp.TenantProvider, error) {
		return oauthmcp.TenantProvider{ID: "acme", Tenant: "acme", Issuer: "http://127.0.0.1", ClientID: "notes"}, nil // refused by its spelling
	})
	for want, resolver := range map[string]oauthmcp.ProviderResolver{"needs Config.ProviderResolver": nil, "Config.Network.AllowLoopback": onLoopback} {
		s := testkit.New(t, func(c *oauthmcp.Config) {
			c.ProviderResolver = resolver
			c.Authenticator = oauthmcp.AuthenticatorFunc(func(http.ResponseWriter, *http.Request, oauthmcp.SignIn) (oauthmcp.User, error) {
				return oauthmcp.User{}, oauthmcp.UseTenantProvider("acme")
			})
		})
		page := s.Client().Authorize("")
		if page.Status < 500 || !strings.Contains(s.Log(), want) {
			t.Errorf("the page is %d, and the log lacks %q:\n%s", page.Status, want, s.Log())
		}
	}
}

func TestSomeoneWhoLeftOneWorkspaceIsNotToldThatTheyHaveNone(t *testing.T) {
	inSaaS(t, func(t *testing.T, s *saas) {
		token, page := s.connect("dual", testkit.Resource, "acme").AccessToken, s.app.Authorize("dual")
		s.change(func(customers map[string]*customer) { customers["acme"].members = nil })
		time.Sleep(2 * time.Minute)
		r := s.callAt(testkit.Resource, token)
		if body := r.Body; r.Status != http.StatusUnauthorized || !strings.Contains(body, "is not in the workspace") || strings.Contains(body, "has no workspace") {
			t.Errorf("%d %s", r.Status, body)
		}

		refused := s.allow(page, "acme")
		s.Seen(refused).Fails(403, "workspace_refused")
		if wantText(t, refused.Text(), "cannot connect that workspace", "Start again"); strings.Contains(refused.Text(), "has no workspace") {
			t.Error(refused.Text())
		}
		s.wantIn(s.Call(s.connect("dual", testkit.Resource, "").AccessToken), "globex", "globex")
	})
}
