package compat

import (
	"context"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/enterprise/scim"
	"github.com/gooauthmcp/go-oauthmcp/internal/clients"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/upstream"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

type fullStore interface {
	storage.Store
	storage.Directory
}

// held is what clients and administrators had in their hands when the data was recorded.
type held struct {
	RecordedAt time.Time
	// Access and Refresh are tokens, by whose they are.
	Access, Refresh map[string]string

	PublicClientID, ClientID, ClientSecret string
	UpstreamToken, DirectoryID             string
	// These two last only minutes.
	Code, SpentAssertion string
}

// world is the server that the data belongs to. Its tokens last a century, so that the data can be
// opened on engines that keep real time.
type world struct {
	*testkit.Server
	idp, provider *oauthmcptest.IdP
	app           *testkit.Client
}

func newWorld(t *testing.T, dir string, store fullStore) world {
	const century = 100 * 365 * 24 * time.Hour
	tenants := expect.Value(enterprise.Static(expect.Value(enterprise.LoadTenants(filepath.Join(dir, "tenants.json")))...))
	s := testkit.New(t)
	s.Store.Inner = store
	provider := expect.Value(upstream.OIDC(upstream.OIDCConfig{
		ID: "corp", Issuer: "https://login.example", ClientID: "notes", HTTPClient: s.Net.Client(),
	}))
	s = s.Another(func(c *oauthmcp.Config) {
		c.AccessTTL, c.EnterpriseAccessTTL, c.RefreshIdle, c.RefreshGrace = century, century, century, century
		c.Enterprise = &enterprise.Config{Tenants: tenants, Directory: store}
		c.Providers = []oauthmcp.Provider{vouching{provider}}
		login := c.Authenticator
		c.Authenticator = oauthmcp.AuthenticatorFunc(func(w http.ResponseWriter, r *http.Request, in oauthmcp.SignIn) (oauthmcp.User, error) {
			if in.LoginHint == "corp" {
				return oauthmcp.User{}, oauthmcp.UseProvider("corp")
			}
			user, err := login.Authenticate(w, r, in)
			user.Data = []byte("plan \x00\xff of " + user.Subject)
			return user, err
		})
	})
	s.Mux.Handle("/scim/v2/", expect.Value(scim.NewHandler(scim.Config{
		Issuer: s.Issuer(), BaseURL: s.Issuer() + "/scim/v2/", Tenants: tenants, Directory: store, Revoker: s, Logger: s.Config.Logger,
	})))
	doc := testkit.Document()
	doc.GrantTypes = append(clients.DefaultGrantTypes(), clients.JWTBearer)
	w := world{s, s.NewIdP("https://idp.example"), s.NewIdP("https://login.example"), s.Publish(doc)}
	w.provider.TokenLife = century
	return w
}

// vouching confirms everyone and leaves their token as it was stored. The fake that issued the
// recorded tokens is gone, and would refuse them.
type vouching struct{ oauthmcp.Provider }

func (vouching) Refresh(_ context.Context, t *oauth2.Token) (*oauth2.Token, error) {
	return &oauth2.Token{AccessToken: t.AccessToken}, nil
}

func (w world) scim(method, path, body string) *testkit.Response {
	return w.Do(method, w.Issuer()+"/scim/v2/umbrella/"+path, body,
		"Authorization", "Bearer a-scim-token-for-tests", "Content-Type", "application/scim+json")
}

func (w world) upstreamToken(access string) string {
	ctx := oauthmcp.NewContext(context.Background(), w.Call(access).Principal())
	return expect.Value(w.UpstreamToken(ctx, "corp")).AccessToken
}

const scimSchemas = "urn:ietf:params:scim:schemas:core:2.0:"

// fill makes one of everything that can be stored.
func (w world) fill() held {
	h := held{Access: map[string]string{}, Refresh: map[string]string{}}
	keep := func(name string, r *testkit.Response) {
		h.Access[name], h.Refresh[name] = r.OK().AccessToken, r.RefreshToken
	}

	keep("alice, replaced", w.app.SignIn("alice", "scope", "notes:read notes:write"))
	keep("alice", w.app.Refresh(h.Refresh["alice, replaced"], "scope", "notes:write"))
	w.Call(h.Access["alice"]).OK()

	public, confidential := w.Register(""), w.Register(`{"redirect_uris":["http://127.0.0.1:4000/cb"]}`)
	h.PublicClientID, h.ClientID, h.ClientSecret = public.ID, confidential.ID, confidential.Secret
	keep("bob", confidential.SignIn("bob"))
	keep("carol", public.SignIn("carol"))

	// Only a cutoff says that dave's first grant is dead, as after a crash in the middle of revoking.
	keep("dave, revoked", w.app.SignIn("dave"))
	w.Store.SetHook(func(method string, call func() error) error {
		if method == "DeleteGrant" {
			return testkit.ErrOutage
		}
		return call()
	})
	if w.RevokeGrants(context.Background(), oauthmcp.Selector{Subject: "dave"}) == nil {
		w.T.Fatal("the revocation deleted nothing, and reported no error")
	}
	w.Store.SetHook(nil)
	keep("dave", w.app.SignIn("dave"))

	w.provider.SignIn(oauthmcptest.Claims{"sub": "erin", "email": "erin@example.com"})
	keep("erin", w.app.SignIn("", "login_hint", "corp"))
	h.UpstreamToken = w.upstreamToken(h.Access["erin"])

	h.DirectoryID = testkit.Decode[struct{ ID string }](w.scim("POST", "Users",
		`{"schemas":["`+scimSchemas+`User"],"userName":"Grace@example.com","externalId":"g-1","active":true}`).OK()).ID
	w.scim("POST", "Groups", `{"schemas":["`+scimSchemas+`Group"],"displayName":"Editors","members":[{"value":"`+h.DirectoryID+`"}]}`).OK()
	for name, claims := range map[string]oauthmcptest.Claims{
		"frank": {"tenant": "org-1", "roles": []string{"writers", "others"}, "email": "Frank@example.com"},
		"grace": {"tenant": "org-2", "upn": "grace@example.com"},
	} {
		client := w.app
		if name == "grace" {
			client = w.Register(`{"grant_types":["` + clients.JWTBearer + `"]}`)
		}
		claims["sub"], claims["aud"], claims["client_id"] = name, w.Issuer(), client.ID
		assertion := w.idp.Sign("oauth-id-jag+jwt", claims)
		keep(name, client.Post("token", "grant_type", clients.JWTBearer, "assertion", assertion))
		if name == "frank" {
			h.SpentAssertion = "jti-1"
			claims["jti"] = h.SpentAssertion
			client.Post("token", "grant_type", clients.JWTBearer, "assertion", w.idp.Sign("oauth-id-jag+jwt", claims)).OK()
		}
	}
	h.Code, h.RecordedAt = w.app.Code("heidi"), time.Now()
	return h
}

// use checks that all of it still means what it meant.
func (w world) use(t *testing.T, h held) {
	for name, want := range map[string]oauthmcp.Principal{
		"alice, replaced": {Subject: "alice", Scopes: []string{"notes:read", "notes:write"}, Data: []byte("plan \x00\xff of alice")},
		"alice":           {Subject: "alice", Scopes: []string{"notes:write"}, Data: []byte("plan \x00\xff of alice")},
		"dave":            {Subject: "dave", Scopes: []string{"notes:read"}, Data: []byte("plan \x00\xff of dave")},
		"erin":            {Subject: "provider:https://login.example#erin", Scopes: []string{"notes:read"}},
		"frank": {
			Subject: "tenant:initech:https://idp.example#frank", Tenant: "initech",
			Scopes: []string{"notes:read", "notes:write"}, Entitlements: []string{"pro"},
		},
		"grace": {
			Subject: "tenant:umbrella:https://idp.example#grace", Tenant: "umbrella",
			Scopes: []string{"notes:write"}, Entitlements: []string{"team"},
		},
	} {
		got := w.Call(h.Access[name]).Principal()
		if got.Subject != want.Subject || got.Tenant != want.Tenant || string(got.Data) != string(want.Data) ||
			!slices.Equal(got.Scopes, want.Scopes) || !slices.Equal(got.Entitlements, want.Entitlements) {
			t.Errorf("%s is %+v, want %+v", name, got, want)
		}
	}
	w.Call(h.Access["dave, revoked"]).Fails(401, "invalid_token")
	w.app.Refresh(h.Refresh["dave, revoked"]).Fails(400, "invalid_refresh_token")
	if got := w.upstreamToken(h.Access["erin"]); got != h.UpstreamToken {
		t.Errorf("the upstream token is %q, want %q", got, h.UpstreamToken)
	}

	w.Call(w.app.Refresh(h.Refresh["alice, replaced"]).OK().AccessToken).OK()
	w.Call(w.app.Refresh(h.Refresh["alice"]).OK().AccessToken).OK()
	confidential := &testkit.Client{Server: w.Server, ID: h.ClientID, RedirectURI: "http://127.0.0.1:5000/cb"}
	confidential.Refresh(h.Refresh["bob"]).Fails(400, "client_authentication_failed")
	confidential.Secret = h.ClientSecret
	confidential.Refresh(h.Refresh["bob"]).OK()
	confidential.SignIn("bob")
	public := w.Register("")
	if public.ID != h.PublicClientID {
		t.Errorf("registering again gives the ID %s, want %s", public.ID, h.PublicClientID)
	}
	public.Refresh(h.Refresh["carol"]).OK()
	w.useIndexes(t, h)
}

func (w world) useIndexes(t *testing.T, h held) {
	ctx := t.Context()
	for _, sel := range []oauthmcp.Selector{{Subject: "carol"}, {ClientID: h.PublicClientID}, {Tenant: "umbrella"}} {
		var found []oauthmcp.Grant
		for cursor, more := "", true; more; more = cursor != "" {
			page, next, err := w.ListGrants(ctx, sel, cursor)
			if err != nil {
				t.Fatal(err)
			}
			found, cursor = append(found, page...), next
		}
		if len(found) != 1 || found[0].ApprovedAt.Sub(h.RecordedAt).Abs() > time.Minute || (sel.Tenant == "" && found[0].Client.Name != "Jotter") {
			t.Errorf("%+v lists %+v", sel, found)
		}
	}
	if err := w.RevokePerson(ctx, enterprise.Revocation{Tenant: "initech", Issuer: "https://idp.example", Email: "frank@example.com"}); err != nil {
		t.Fatal(err)
	}
	w.Call(h.Access["frank"]).Fails(401, "invalid_token")
	if user := w.scim("GET", "Users?filter=externalId+eq+%22g-1%22", "").OK(); !strings.Contains(user.Body, "Grace@example.com") {
		t.Errorf("the directory has %s", user.Body)
	}
	w.scim("DELETE", "Users/"+h.DirectoryID, "").OK()
	w.Call(h.Access["grace"]).Fails(401, "invalid_token")
}

// useAtOnce checks what lasts only minutes, so the clock must be at h.RecordedAt.
func (w world) useAtOnce(h held) {
	w.Call(w.app.Redeem(h.Code).OK().AccessToken).OK()
	present := func(jti string) *testkit.Response {
		return w.app.Post("token", "grant_type", clients.JWTBearer, "assertion", w.idp.Sign("oauth-id-jag+jwt", oauthmcptest.Claims{
			"sub": "ivan", "tenant": "org-1", "aud": w.Issuer(), "client_id": w.app.ID, "jti": jti,
		}))
	}
	present(h.SpentAssertion).Fails(400, "assertion_replayed")
	present("another").OK()
}
