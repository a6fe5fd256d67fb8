package faults

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"net/http"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/enterprise/scim"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/upstream"
	"github.com/gooauthmcp/go-oauthmcp/storage"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

const (
	jwtBearer = "urn:ietf:params:oauth:grant-type:jwt-bearer"
	secret    = "a secret that is long enough"
	scimToken = "the-scim-token-of-globex"
	apiKey    = "a-key-of-the-host"
	// ourID is this server's client ID at the identity providers.
	ourID = "notes"
)

// A world is a server with every feature on, and an injector around all that it depends on.
type world struct {
	*testkit.Server
	injector
	// acme has its groups from the host's hook, and is the upstream provider too. globex has a directory.
	acme, globex *oauthmcptest.IdP
	// signer holds the key of the client "signer".
	signer    *oauthmcptest.IdP
	directory directory
	// denies names the callback that says no.
	denies string
	// shortcut is nil until shortcutReplica is called.
	shortcut *testkit.Server
}

func newWorld(t *testing.T) *world {
	w := &world{}
	w.directory = directory{memory.New(), &w.injector}
	w.Server = testkit.New(t, w.configure(t), w.addProvider(t))
	w.Store.SetHook(w.around)
	w.acme, w.globex, w.signer = w.NewIdP("https://acme.example"), w.NewIdP("https://globex.example"), w.NewIdP("https://signer.example")
	w.acme.SignIn(oauthmcptest.Claims{"sub": "alice", "email": "alice@acme.example"})
	return w
}

// restart empties every cache, so that a request has to make all of its calls.
func (w *world) restart() { *w.Server = *w.Another(w.addProvider(w.T)) }

// shortcutReplica returns a replica that uses the memory store without the wrapper, so its guard takes
// the shortcut. Faults reach only its callbacks. It never restarts, so it keeps what it has cached.
func (w *world) shortcutReplica() *testkit.Server {
	if w.shortcut == nil {
		w.shortcut = w.Another(func(c *oauthmcp.Config) {
			c.Store, c.MovingIn = w.Store.Inner.(*memory.Store), nil // New refuses a move on that store
		})
	}
	return w.shortcut
}

// replicas returns a server for each of the guard's two ways to read a grant.
func (w *world) replicas() []*testkit.Server { return []*testkit.Server{w.Server, w.shortcutReplica()} }

func (w *world) ask(callback string) error { return w.askUntil(context.Background(), callback) }

func (w *world) askUntil(ctx context.Context, callback string) error {
	return w.aroundUntil(ctx, callback, func() error {
		if w.denies == callback {
			return oauthmcp.ErrDenied
		}
		return nil
	})
}

func (w *world) configure(t *testing.T) testkit.Option {
	return func(c *oauthmcp.Config) {
		c.Logger, c.Network.Transport = slog.New(slog.DiscardHandler), w
		c.RememberConsent, c.FirstPartyClients, c.ClientCredentials = true, []string{"own"}, true
		redirects := []string{testkit.RedirectURI}
		c.Clients = []oauthmcp.Client{
			{ID: "own", Name: "Own", RedirectURIs: redirects},
			{ID: "signer", Name: "Signer", RedirectURIs: redirects, JWKSURI: "https://signer.example/keys"},
			{ID: "agent", Name: "Agent", GrantTypes: []string{jwtBearer}},
			{ID: "service", Name: "Service", GrantTypes: []string{jwtBearer, "client_credentials"}, Secrets: []string{secret}},
		}
		cookieLogin := c.Authenticator
		c.Authenticator = oauthmcp.AuthenticatorFunc(func(rw http.ResponseWriter, r *http.Request, in oauthmcp.SignIn) (oauthmcp.User, error) {
			if err := w.askUntil(r.Context(), "Authenticate"); err != nil {
				return oauthmcp.User{}, err
			}
			if len(r.CookiesNamed("user")) == 0 {
				return oauthmcp.User{}, oauthmcp.UseProvider("acme")
			}
			return cookieLogin.Authenticate(rw, r, in)
		})
		c.Entitlements = oauthmcp.EntitlementVerifierFunc(func(context.Context, oauthmcp.Principal) ([]string, error) {
			return nil, w.ask("VerifyEntitlement")
		})
		c.ClientPolicy = oauthmcp.ClientPolicyFunc(func(context.Context, oauthmcp.ClientInfo) error { return w.ask("AllowClient") })
		c.Accounts = oauthmcp.AccountLinkerFunc(func(_ context.Context, u oauthmcp.ExternalUser) (oauthmcp.User, error) {
			return oauthmcp.User{Subject: u.Subject}, w.ask("LinkAccount")
		})
		c.APIKeys = oauthmcp.APIKeyVerifierFunc(func(context.Context, oauthmcp.APIKey) (oauthmcp.Principal, error) {
			return oauthmcp.Principal{Subject: "alice", Scopes: []string{"notes:read"}}, w.ask("VerifyAPIKey")
		})
		c.Audit = func(context.Context, oauthmcp.Event) {
			if err := w.ask("Audit"); err != nil {
				panic(err) // it has no other way to fail
			}
		}
		c.Enterprise = w.enterprise(t)
	}
}

func (w *world) enterprise(t *testing.T) *enterprise.Config {
	tenant := func(id string, rule enterprise.Rule, directory *enterprise.SCIM) enterprise.Tenant {
		rule.Scopes = []string{"notes:read"}
		return enterprise.Tenant{
			ID: id, Contract: enterprise.Contract{ManagedAuthorization: true}, Access: []enterprise.Rule{rule}, SCIM: directory,
			IdentityProviders: []enterprise.IdentityProvider{
				{Issuer: "https://" + id + ".example", ClientID: ourID, AllowPublicClients: true, BackchannelLogout: true},
			},
		}
	}
	tenants, err := enterprise.Static(
		tenant("acme", enterprise.Rule{Group: "staff"}, nil),
		tenant("globex", enterprise.Rule{Everyone: true}, &enterprise.SCIM{TokenSHA256: []string{fmt.Sprintf("%x", sha256.Sum256([]byte(scimToken)))}}),
	)
	if err != nil {
		t.Fatal(err)
	}
	return &enterprise.Config{
		Directory: w.directory,
		Tenants: enterprise.TenantResolverFunc(func(ctx context.Context, q enterprise.TenantQuery) (enterprise.Tenant, error) {
			return inject(&w.injector, "ResolveTenant", func() (enterprise.Tenant, error) { return tenants.ResolveTenant(ctx, q) })
		}),
		Groups: enterprise.GroupResolverFunc(func(context.Context, enterprise.Person) ([]string, error) {
			return inject(&w.injector, "ResolveGroups", func() ([]string, error) {
				if w.denies == "ResolveGroups" {
					return nil, nil
				}
				return []string{"staff"}, nil
			})
		}),
	}
}

func (w *world) addProvider(t testing.TB) testkit.Option {
	return func(c *oauthmcp.Config) {
		provider, err := upstream.OIDC(upstream.OIDCConfig{
			ID: "acme", Issuer: "https://acme.example", ClientID: ourID, ClientSecret: secret, HTTPClient: &http.Client{Transport: w},
		})
		if err != nil {
			t.Fatal(err)
		}
		c.Providers = []oauthmcp.Provider{provider}
	}
}

// RoundTrip carries the server's own requests.
func (w *world) RoundTrip(r *http.Request) (*http.Response, error) {
	var response *http.Response
	err := w.aroundUntil(r.Context(), r.URL.String(), func() (err error) { response, err = w.Net.RoundTrip(r); return err })
	if err != nil {
		return nil, err
	}
	return response, nil
}

// scim sends a request to globex's directory.
func (w *world) scim(method, path, body string) *testkit.Response {
	const base = "https://scim.example/scim/v2/"
	handler, err := scim.NewHandler(scim.Config{
		Issuer: w.Issuer(), BaseURL: base, Tenants: w.Config.Enterprise.Tenants, Directory: w.directory, Revoker: w.Server, Logger: w.Config.Logger,
	})
	if err != nil {
		w.T.Fatal(err)
	}
	w.Net.Serve("scim.example", handler)
	return w.Do(method, base+"globex/"+path, body, "Authorization", "Bearer "+scimToken, "Content-Type", "application/scim+json")
}

func (w *world) client(id string) *testkit.Client {
	c := &testkit.Client{Server: w.Server, ID: id, RedirectURI: testkit.RedirectURI}
	if id == "service" {
		c.Secret = secret
	}
	return c
}

// signIn gets tokens in the shortest way, for the client "own".
func (w *world) signIn(user string) *testkit.Response {
	own := w.client("own")
	return own.Redeem(own.Authorize(user).Answer.Get("code")).OK()
}

// A directory injects faults into the calls that reading and ending access make.
type directory struct {
	storage.Directory
	in *injector
}

func (d directory) PutEntry(ctx context.Context, c storage.Collection, e storage.Entry, members storage.MemberChange) error {
	return d.in.around("PutEntry", func() error { return d.Directory.PutEntry(ctx, c, e, members) })
}

func (d directory) GetEntry(ctx context.Context, c storage.Collection, id string) (storage.Entry, error) {
	return inject(d.in, "GetEntry", func() (storage.Entry, error) { return d.Directory.GetEntry(ctx, c, id) })
}

func (d directory) DeleteEntry(ctx context.Context, c storage.Collection, id string) error {
	return d.in.around("DeleteEntry", func() error { return d.Directory.DeleteEntry(ctx, c, id) })
}

func (d directory) ListEntries(ctx context.Context, c storage.Collection, q storage.EntryQuery) (storage.EntryPage, error) {
	return inject(d.in, "ListEntries", func() (storage.EntryPage, error) { return d.Directory.ListEntries(ctx, c, q) })
}

func (d directory) ListGroupsOf(ctx context.Context, c storage.Collection, id string) ([]storage.Entry, error) {
	return inject(d.in, "ListGroupsOf", func() ([]storage.Entry, error) { return d.Directory.ListGroupsOf(ctx, c, id) })
}
