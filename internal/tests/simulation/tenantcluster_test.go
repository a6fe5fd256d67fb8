package simulation

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/enterprise/scim"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
)

// An org has an identity provider, at which its people sign in.
type org string

const (
	// acme is a tenant without a directory.
	acme org = "acme"
	// globex is a tenant with a directory and two identity providers.
	globex org = "globex"
	// social is a provider that belongs to no tenant.
	social org = "social"
)

var orgs = []org{acme, globex, social}

const (
	callTimeout = 5 * time.Second
	// confirmEvery is set by the tenants, and by social's provider.
	confirmEvery = 40 * time.Second

	// agent is the client that presents ID-JAGs.
	agent       = "agent"
	agentSecret = "a-secret-that-is-long-enough"
	jwtBearer   = "urn:ietf:params:oauth:grant-type:jwt-bearer"
	// ourID is this server's client ID at the identity providers.
	ourID     = "notes"
	scimToken = "the-scim-token-of-globex"
)

func (o org) issuer() string       { return "https://" + string(o) + ".example" }
func (o org) secondIssuer() string { return "https://login." + string(o) + ".example" }

// email is the same in every organization, so that a revocation could stray from one to another.
func (p person) email() string { return p.name + "@mail.example" }

func (o *op) issuer() string {
	if o.secondIssuer {
		return o.org.secondIssuer()
	}
	return o.org.issuer()
}

// subject is what the library calls the op's person.
func (o *op) subject() string {
	switch o.org {
	case "":
		return o.name
	case social:
		return "provider:" + o.issuer() + "#" + o.name
	}
	return "tenant:" + string(o.org) + ":" + o.issuer() + "#" + o.name
}

// newTenantCluster has a real CallTimeout, because the lease on an upstream refresh is a multiple of it.
func newTenantCluster(t *testing.T) *cluster {
	c := newCluster(t)
	c.signer = &oauthmcptest.IdP{}
	cfg := &c.config
	cfg.CallTimeout, cfg.EnterpriseAccessTTL = callTimeout, accessTTL
	cfg.Network.Transport = keySets{c.signer}
	cfg.Clients = append(cfg.Clients, oauthmcp.Client{ID: agent, Name: agent, GrantTypes: []string{jwtBearer}, Secrets: []string{agentSecret}})
	cfg.Authenticator = oauthmcp.AuthenticatorFunc(func(_ http.ResponseWriter, r *http.Request, _ oauthmcp.SignIn) (oauthmcp.User, error) {
		return oauthmcp.User{}, oauthmcp.UseProvider(string(opOf(r.Context()).org))
	})
	for _, o := range orgs {
		cfg.Providers = append(cfg.Providers, provider{o})
	}

	directory := &enterprise.SCIM{TokenSHA256: []string{fmt.Sprintf("%x", sha256.Sum256([]byte(scimToken)))}}
	tenants, err := enterprise.Static(tenantOf(acme, nil, acme.issuer()), tenantOf(globex, directory, globex.issuer(), globex.secondIssuer()))
	if err != nil {
		t.Fatal(err)
	}
	resolve := func(ctx context.Context, q enterprise.TenantQuery) (enterprise.Tenant, error) {
		return read(opOf(ctx), theHost, "ResolveTenant", func() (enterprise.Tenant, error) {
			tenant, err := tenants.ResolveTenant(detached, q)
			tenant.Contract.ManagedAuthorization = !opOf(ctx).run.lapsed[org(tenant.ID)]
			return tenant, err
		})
	}
	cfg.Enterprise = &enterprise.Config{Tenants: enterprise.TenantResolverFunc(resolve), Directory: &c.store}
	return c
}

func tenantOf(o org, directory *enterprise.SCIM, issuers ...string) enterprise.Tenant {
	tenant := enterprise.Tenant{
		ID: string(o), Contract: enterprise.Contract{ManagedAuthorization: true}, Access: []enterprise.Rule{{Everyone: true}},
		SCIM: directory, ConfirmEvery: confirmEvery,
	}
	for _, issuer := range issuers {
		tenant.IdentityProviders = append(tenant.IdentityProviders,
			enterprise.IdentityProvider{Issuer: issuer, JWKSURI: issuer + "/keys", ClientID: ourID, BackchannelLogout: true})
	}
	return tenant
}

// keySets answers every request of the server from memory. It does not pause: the servers cache
// the keys from one history to the next, so a seed would not always give the same calls.
type keySets struct{ signer http.Handler }

func (k keySets) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	k.signer.ServeHTTP(w, r)
	return w.Result(), nil
}

func (c *cluster) scimHandler(srv *oauthmcp.Server) http.Handler {
	handler, err := scim.NewHandler(scim.Config{
		Issuer: testkit.Issuer, BaseURL: testkit.Issuer + "/scim/", Tenants: c.config.Enterprise.Tenants,
		Directory: &c.store, Revoker: srv, Logger: c.config.Logger,
	})
	if err != nil {
		c.t.Fatal(err)
	}
	return handler
}
