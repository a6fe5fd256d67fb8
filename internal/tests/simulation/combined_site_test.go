package simulation_test

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/enterprise/scim"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/simulation"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/upstream"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

const (
	entitlementTTL = 6 * time.Second
	template       = testkit.Issuer + "/t/{customer}/mcp"

	scimPath, scimToken = "/scim/", "the-scim-token-of-acme"
	// agent is the client that presents ID-JAGs.
	agent, agentSecret = "agent", "a-secret-that-is-long-enough"
	jwtBearer          = "urn:ietf:params:oauth:grant-type:jwt-bearer"

	// acme has managed authorization and a directory, and its provider's access tokens are taken too.
	// globex has only a provider. vendor is an outside issuer that is no customer's, and files a service to link.
	acme, globex, vendor, platform, files = "acme", "globex", "vendor", "platform", "files"

	jotter, scribe, theirClient, publisher = "jotter", "scribe", "their-client", "publisher"
	machine                                = "client:" + publisher
)

var (
	people     = []string{"alice", "bob"}
	customers  = []string{acme, globex}
	workspaces = []string{"acme/red", "acme/blue", "globex/green"}
)

func issuerOf(name string) string  { return "https://" + name + ".example" }
func urlOf(customer string) string { return strings.Replace(template, "{customer}", customer, 1) }
func tenantOf(workspace string) string {
	tenant, _, _ := strings.Cut(workspace, "/")
	return tenant
}

// A site is a host with every feature on. Its hooks answer from the model's own tables, and trust
// whoever vouches for a name, so all that keeps customers apart is the library.
type site struct {
	*model
	// mu guards the tables that hooks read, since a stream is checked at any time.
	mu       sync.Mutex
	replicas [2]*testkit.Server
	// streaming is one more replica, for streams alone. Its store has no wrapper.
	streaming *testkit.Server
	idps      map[string]*oauthmcptest.IdP
	oldTokens map[string]oauthmcp.OldGrant
	// userIDs are acme's SCIM ids, by subject.
	userIDs map[string]string
}

func newSite(t *testing.T) *site {
	s := &site{model: newModel(), idps: map[string]*oauthmcptest.IdP{}, oldTokens: map[string]oauthmcp.OldGrant{}, userIDs: map[string]string{}}
	plain := memory.New()
	store := simulation.Stepped(plain)
	first := testkit.New(t, testkit.WithResourceServer, testkit.WithDPoP, testkit.DeviceFlow, s.withCustomers(t, store), s.withOtherWaysIn(t))
	first.Store.Inner = store
	for _, name := range []string{acme, globex, vendor, platform, files} {
		s.idps[name] = first.NewIdP(issuerOf(name))
	}
	s.idps[files].TokenLife = 20 * time.Second // so that fetches refresh it
	s.replicas = [...]*testkit.Server{first, first.Another()}
	for _, replica := range s.replicas {
		handler, err := scim.NewHandler(scim.Config{
			Issuer: testkit.Issuer, BaseURL: testkit.Issuer + scimPath, Tenants: first.Config.Enterprise.Tenants,
			Directory: store, Revoker: replica.Server, Logger: first.Config.Logger,
		})
		if err != nil {
			t.Fatal(err)
		}
		replica.Mux.Handle(scimPath, handler)
	}
	s.streaming = first.Another(func(c *oauthmcp.Config) { c.Store, c.MovingIn = plain, nil })
	return s
}

func (s *site) edit(tables func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	tables()
}

func (s *site) withCustomers(t *testing.T, directory simulation.Store) testkit.Option {
	tenants, err := enterprise.Static(enterprise.Tenant{
		ID: acme, Contract: enterprise.Contract{ManagedAuthorization: true},
		IdentityProviders: []enterprise.IdentityProvider{{Issuer: issuerOf(acme), JWKSURI: issuerOf(acme) + "/keys"}},
		Access:            []enterprise.Rule{{Everyone: true, Scopes: []string{"notes:read"}}},
		SCIM:              &enterprise.SCIM{TokenSHA256: []string{fmt.Sprintf("%x", sha256.Sum256([]byte(scimToken)))}},
	})
	if err != nil {
		t.Fatal(err)
	}
	return func(c *oauthmcp.Config) {
		c.Logger, c.Audit, c.EntitlementTTL = slog.New(slog.DiscardHandler), nil, entitlementTTL
		perCustomer := c.Resources[0]
		perCustomer.URL = template
		c.Resources = append(c.Resources, perCustomer)
		c.ResourceResolver, c.WorkspaceResolver, c.ProviderResolver, c.Accounts = s, s, s, s
		c.Enterprise = &enterprise.Config{Tenants: tenants, Directory: directory}
		server := &c.Clients[0]
		server.Introspects, server.ChecksDPoP, server.ChecksAudience = append(server.Introspects, template), true, true
		server.Exchanges = append(server.Exchanges, oauthmcp.Exchange{From: template, To: testkit.Archive})
		login := c.Authenticator
		c.Authenticator = oauthmcp.AuthenticatorFunc(func(w http.ResponseWriter, r *http.Request, in oauthmcp.SignIn) (oauthmcp.User, error) {
			if len(r.CookiesNamed("user")) == 0 {
				return oauthmcp.User{}, oauthmcp.UseTenantProvider(cmp.Or(in.LoginHint, in.Tenant))
			}
			return login.Authenticate(w, r, in)
		})
	}
}

func (s *site) withOtherWaysIn(t *testing.T) testkit.Option {
	return func(c *oauthmcp.Config) {
		linkable, err := upstream.OIDC(upstream.OIDCConfig{
			ID: files, Issuer: issuerOf(files), ClientID: "notes", HTTPClient: c.Network.Transport.(*testkit.Network).Client(),
		})
		if err != nil {
			t.Fatal(err)
		}
		c.LinkProviders, c.OpenID, c.MovingIn = []oauthmcp.Provider{linkable}, &oauthmcp.OpenID{}, &oauthmcp.MovingIn{OldTokens: s}
		for _, name := range []string{acme, vendor} {
			c.OutsideIssuers = append(c.OutsideIssuers, oauthmcp.OutsideIssuer{Issuer: issuerOf(name), Claims: oauthmcp.ClaimMapping{Workspace: []string{"workspace"}}})
		}
		for _, id := range []string{jotter, scribe} {
			c.Clients = append(c.Clients, oauthmcp.Client{
				ID: id, Name: id, RedirectURIs: []string{testkit.RedirectURI},
				GrantTypes: []string{"authorization_code", "refresh_token", oauthmcp.GrantTypeDeviceCode},
			})
		}
		c.Clients = append(c.Clients,
			oauthmcp.Client{ID: publisher, Workload: &oauthmcp.Workload{Issuer: issuerOf(platform), Subject: publisher}},
			oauthmcp.Client{ID: agent, GrantTypes: []string{jwtBearer}, Secrets: []string{agentSecret}},
		)
	}
}

func (s *site) ResolveResource(_ context.Context, q oauthmcp.ResourceQuery) (oauthmcp.Resource, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return oauthmcp.Resource{ID: fmt.Sprint(q.Customer, s.rows[q.URL]), Tenant: q.Customer}, nil
}

func (s *site) ResolveWorkspaces(_ context.Context, q oauthmcp.WorkspaceQuery) (found []oauthmcp.Workspace, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range s.workspacesOf(q.Subject, "") {
		found = append(found, oauthmcp.Workspace{ID: id, Tenant: tenantOf(id), MembershipID: fmt.Sprint(s.departures[[2]string{q.Subject, id}])})
	}
	return found, nil
}

func (s *site) ResolveProvider(_ context.Context, q oauthmcp.ProviderQuery) (oauthmcp.TenantProvider, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, customer := range customers {
		if id := fmt.Sprint(customer, s.providers[customer]); q.ID == id || q.Tenant == customer {
			return oauthmcp.TenantProvider{ID: id, Tenant: customer, Issuer: issuerOf(customer), ClientID: "notes", SignInOnly: true}, nil
		}
	}
	return oauthmcp.TenantProvider{}, oauthmcp.ErrNoProvider
}

func (*site) LinkAccount(_ context.Context, u oauthmcp.ExternalUser) (oauthmcp.User, error) {
	var claims struct{ Team string } // only an ID-JAG has one
	err := json.Unmarshal(u.Claims, &claims)
	return oauthmcp.User{Subject: u.Subject, Workspace: claims.Team}, err
}

func (s *site) VerifyOldToken(_ context.Context, t oauthmcp.OldToken) (oauthmcp.OldGrant, error) {
	if g, ok := s.oldTokens[t.RefreshToken]; ok {
		return g, nil
	}
	return oauthmcp.OldGrant{}, oauthmcp.ErrDenied
}
