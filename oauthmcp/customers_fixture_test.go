package oauthmcp_test

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
)

const (
	customerTemplate = testkit.Issuer + "/t/{customer}/mcp"
	acmeURL          = testkit.Issuer + "/t/acme/mcp"
	globexURL        = testkit.Issuer + "/t/globex/mcp"
)

// A customer is one tenant with one workspace, whose IDs are its name.
type customer struct {
	rowID   string
	members []string
	scopes  []string
	// membership is the MembershipID of all its members.
	membership string
	// sso is its provider's issuer, if it has one.
	sso        string
	signInOnly bool
}

// A saas serves /mcp and a URL for each customer. alice is in acme, gina in globex, and dual in
// both. Each customer has a provider, which someone who is not signed in is sent to.
type saas struct {
	*workplace
	app *testkit.Client

	customersMu sync.Mutex
	customers   map[string]*customer
	// resolved counts the calls of ResolveResource.
	resolved int
}

func inSaaS(t *testing.T, f func(*testing.T, *saas), options ...testkit.Option) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := &saas{customers: map[string]*customer{
			"acme":   {rowID: "1", members: []string{"alice", "dual"}, sso: acmeIssuer},
			"globex": {rowID: "2", members: []string{"gina", "dual"}, sso: globexIssuer},
		}}
		s.workplace = newWorkplace(t, append([]testkit.Option{s.configure}, options...)...)
		s.app = s.Client()
		s.acme.SignIn(idpClaims{"sub": "alice", "email": "alice@acme.example", "email_verified": true, "groups": []string{"support"}})
		s.globex.SignIn(idpClaims{"sub": "gina", "groups": []string{"support"}})
		f(t, s)
	})
}

func (s *saas) configure(c *oauthmcp.Config) {
	c.Resources[0].Scopes[1].CheckedByHandler = false
	c.Resources[0].Rules.Tools = map[string]oauthmcp.Requirement{"add_note": {Scopes: []string{"notes:write"}}}
	template := c.Resources[0]
	template.URL = customerTemplate
	c.Resources = append(c.Resources, template)
	c.ResourceResolver, c.WorkspaceResolver, c.ProviderResolver = s, s, s
	login := c.Authenticator
	c.Authenticator = oauthmcp.AuthenticatorFunc(func(w http.ResponseWriter, r *http.Request, in oauthmcp.SignIn) (oauthmcp.User, error) {
		if hint := in.LoginHint; hint != "" {
			return oauthmcp.User{}, oauthmcp.UseTenantProvider(hint)
		} else if len(r.CookiesNamed("user")) == 0 {
			return oauthmcp.User{}, oauthmcp.UseProvider("")
		}
		return login.Authenticate(w, r, in)
	})
}

func withoutEnterprise(c *oauthmcp.Config) { c.Enterprise, c.Clients = nil, nil }

// change edits the host's database.
func (s *saas) change(f func(customers map[string]*customer)) {
	s.customersMu.Lock()
	defer s.customersMu.Unlock()
	f(s.customers)
}

func (s *saas) ResolveResource(_ context.Context, q oauthmcp.ResourceQuery) (oauthmcp.Resource, error) {
	s.customersMu.Lock()
	defer s.customersMu.Unlock()
	s.resolved++
	if c := s.customers[q.Customer]; c != nil {
		return oauthmcp.Resource{ID: c.rowID, Tenant: q.Customer}, nil
	}
	return oauthmcp.Resource{}, oauthmcp.ErrNoResource
}

// ResolveWorkspaces ignores q.ID, as a careless host would.
func (s *saas) ResolveWorkspaces(_ context.Context, q oauthmcp.WorkspaceQuery) (found []oauthmcp.Workspace, _ error) {
	s.customersMu.Lock()
	defer s.customersMu.Unlock()
	for name, c := range s.customers {
		if name == q.SSOTenant || slices.Contains(c.members, q.Subject) {
			found = append(found, oauthmcp.Workspace{ID: name, Name: "Team " + name, Tenant: name, Scopes: c.scopes, MembershipID: c.membership})
		}
	}
	slices.SortFunc(found, func(a, b oauthmcp.Workspace) int { return cmp.Compare(a.ID, b.ID) })
	return found, nil
}

func (s *saas) ResolveProvider(_ context.Context, q oauthmcp.ProviderQuery) (oauthmcp.TenantProvider, error) {
	s.customersMu.Lock()
	defer s.customersMu.Unlock()
	name := cmp.Or(q.ID, q.Tenant)
	if c := s.customers[name]; c != nil && c.sso != "" {
		return oauthmcp.TenantProvider{ID: name, Tenant: name, Issuer: c.sso, ClientID: "notes-at-" + name, ClientSecret: "shh", SignInOnly: c.signInOnly}, nil
	}
	return oauthmcp.TenantProvider{}, oauthmcp.ErrNoProvider
}

// allow presses Allow, with a workspace chosen unless that is empty.
func (s *saas) allow(page *oauthmcptest.Page, workspace string) *oauthmcptest.Page {
	s.T.Helper()
	if workspace != "" {
		page.Fields.Set("workspace", workspace)
	}
	return s.Submit(page, "decision", "allow")
}

func (s *saas) redeem(page *oauthmcptest.Page) *testkit.Response {
	s.T.Helper()
	if !page.Answer.Has("code") {
		s.T.Fatalf("no code: %d %s %v", page.Status, page.Text(), page.Answer)
	}
	return s.app.Redeem(page.Answer.Get("code")).OK()
}

// connect signs a user in, or with none goes through the customer's provider.
func (s *saas) connect(user, resource, workspace string, more ...string) *testkit.Response {
	s.T.Helper()
	return s.redeem(s.allow(s.app.Authorize(user, append([]string{"resource", resource}, more...)...), workspace))
}

func (s *saas) callAt(resource, token string) *testkit.Response {
	return s.callToolAt(resource, token, "whoami")
}

func (s *saas) callToolAt(resource, token, tool string) *testkit.Response {
	headers := []string{"Content-Type", "application/json"}
	if token != "" {
		headers = append(headers, "Authorization", "Bearer "+token)
	}
	return s.Do(http.MethodPost, resource, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"`+tool+`"}}`, headers...)
}

func (s *saas) wantIn(r *testkit.Response, tenant, workspace string) {
	s.T.Helper()
	if p := r.Principal(); p.Tenant != tenant || p.Workspace != workspace {
		s.T.Errorf("the caller is in tenant %q and workspace %q, want %q and %q", p.Tenant, p.Workspace, tenant, workspace)
	}
}
