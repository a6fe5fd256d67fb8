package compat

import (
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/go-jose/go-jose/v4"

	"github.com/gooauthmcp/go-oauthmcp/internal/seal"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// TestStoredFeatures opens the recorded grants of customers, of moving in and of OpenID, and goes on
// from pages that were open. It runs at the moment at which every bubble begins, as the recording did.
func TestStoredFeatures(t *testing.T) {
	const file, heldFile = "testdata/features/records.json", "testdata/features/held.json"
	synctest.Test(t, func(t *testing.T) {
		if _, err := os.Stat(file); err != nil && filepath.Clean(*record) == filepath.Dir(file) {
			store, dump := openRecords(t, "")
			writeJSON(t, heldFile, newProduct(t, store).fill())
			dump(file)
		}
		store, _ := openRecords(t, file)
		newProduct(t, store).use(readJSON[heldByCustomers](t, heldFile))
	})
}

const (
	teamsURL    = testkit.Issuer + "/teams/mcp"
	customerURL = testkit.Issuer + "/t/acme/mcp"
	oldToken    = "a refresh token of the old server"
)

// A product is a server with the features that the first release lacked. Only teamsURL has workspaces.
type product struct {
	*testkit.Server
	t   *testing.T
	app *testkit.Client
}

func newProduct(t *testing.T, store storage.Store, more ...testkit.Option) product {
	s := testkit.New(t, withCustomers, testkit.DeviceFlow, func(c *oauthmcp.Config) {
		c.OpenID = &oauthmcp.OpenID{}
		c.MovingIn = &oauthmcp.MovingIn{OldTokens: oauthmcp.OldTokenVerifierFunc(func(_ context.Context, old oauthmcp.OldToken) (oauthmcp.OldGrant, error) {
			return oauthmcp.OldGrant{ClientID: old.ClientID, User: oauthmcp.User{Subject: "mona"}, Scopes: []string{"notes:read"}, Resource: testkit.Resource}, nil
		})}
	})
	s.Store.Inner = store
	s.NewIdP("https://sso.example").SignIn(oauthmcptest.Claims{"sub": "sam"})
	s = s.Another(more...).Linkable("files")
	return product{s, t, s.DeviceClient()}
}

func withCustomers(c *oauthmcp.Config) {
	teams := c.Resources[0]
	c.Resources[0].DisableWorkspaces = true
	template := c.Resources[0]
	teams.URL, template.URL = teamsURL, testkit.Issuer+"/t/{customer}/mcp"
	c.Resources = append(c.Resources, teams, template)
	c.ResourceResolver = oauthmcp.ResourceResolverFunc(func(context.Context, oauthmcp.ResourceQuery) (oauthmcp.Resource, error) {
		return oauthmcp.Resource{ID: "customer-1", Tenant: "acme"}, nil
	})
	c.WorkspaceResolver = oauthmcp.WorkspaceResolverFunc(func(context.Context, oauthmcp.WorkspaceQuery) ([]oauthmcp.Workspace, error) {
		return []oauthmcp.Workspace{{ID: "sales", Name: "Sales"}, {ID: "support", Name: "Support"}}, nil
	})
	c.ProviderResolver = oauthmcp.ProviderResolverFunc(func(context.Context, oauthmcp.ProviderQuery) (oauthmcp.TenantProvider, error) {
		return oauthmcp.TenantProvider{ID: "acme", Tenant: "acme", Issuer: "https://sso.example", ClientID: "notes"}, nil
	})
	login := c.Authenticator
	c.Authenticator = oauthmcp.AuthenticatorFunc(func(w http.ResponseWriter, r *http.Request, in oauthmcp.SignIn) (oauthmcp.User, error) {
		if len(r.CookiesNamed("user")) == 0 {
			return oauthmcp.User{}, oauthmcp.UseProvider("")
		}
		user, err := login.Authenticate(w, r, in)
		switch user.Subject {
		case "tina":
			user.Tenant = "acme"
		case "olga":
			user.Name, user.Email, user.EmailVerified = "Olga", "olga@example.com", true
		}
		return user, err
	})
}

// heldByCustomers is what clients and browsers had when a product's data was recorded.
type heldByCustomers struct {
	// Tokens are by the feature that their grant has.
	Tokens map[string]tokenResponse
	// OpenIDSubject is the sub that the client has filed olga under.
	OpenIDSubject string

	Consent, DeviceConsent, AtProvider, Connections openPage
	DeviceCode, LinkURL                             string
}

type tokenResponse struct {
	Access  string `json:"access_token"`
	Refresh string `json:"refresh_token"`
	IDToken string `json:"id_token,omitempty"`
}

// An openPage is where a browser was, with its cookies and the fields of its form.
type openPage struct {
	URL     string
	Cookies string
	Fields  url.Values `json:",omitempty"`
}

var issuerURL = expect.Value(url.Parse(testkit.Issuer))

func leaveOpen(b *oauthmcptest.Browser, address string, fields url.Values) openPage {
	var cookies []string
	for _, c := range b.Client.Jar.Cookies(issuerURL) {
		cookies = append(cookies, c.String())
	}
	return openPage{address, strings.Join(cookies, "; "), fields}
}

func (p product) allow(page openPage) *testkit.Response {
	page.Fields.Set("decision", "allow")
	return p.PostForm(page.URL, page.Fields, "Cookie", page.Cookies, "Origin", testkit.Issuer)
}

func (p product) callAt(resource, token string) *testkit.Response {
	return p.Do(http.MethodPost, resource, "", "Authorization", "Bearer "+token)
}

type userInfo struct {
	Sub, Name, Email string
	EmailVerified    bool `json:"email_verified"`
}

func (p product) userInfo(token string) userInfo {
	return testkit.Decode[userInfo](p.callAt(p.Endpoint("userinfo"), token).OK())
}

func (p product) linkedToken() error {
	_, err := p.UpstreamToken(oauthmcp.NewContext(p.t.Context(), oauthmcp.Principal{Subject: "lena"}), "files", "read")
	return err
}

func (p product) fill() heldByCustomers {
	h := heldByCustomers{Tokens: map[string]tokenResponse{}}
	choice := p.app.Authorize("walt", "resource", teamsURL)
	choice.Fields.Set("workspace", "support")
	for feature, r := range map[string]*testkit.Response{
		"workspace":           p.app.Redeem(p.Submit(choice, "decision", "allow").Answer.Get("code")),
		"host-named tenant":   p.app.SignIn("tina"),
		"resolved resource":   p.app.SignIn("tina", "resource", customerURL),
		"customer's provider": p.app.SignIn("", "resource", customerURL),
		"moved in":            p.app.Refresh(oldToken),
		"OpenID":              p.app.SignIn("olga", "scope", "openid email profile notes:read", "nonce", "n-1"),
	} {
		h.Tokens[feature] = testkit.Decode[tokenResponse](r.OK())
	}
	h.OpenIDSubject = p.userInfo(h.Tokens["OpenID"].Access).Sub

	b := p.Browser("tina")
	page := p.Open(b, p.app.AuthorizeURL("resource", customerURL))
	h.Consent = leaveOpen(b, page.URL.String(), page.Fields)

	b, device := p.Browser("dora"), p.app.StartDevice()
	page = p.Type(p.Open(b, device.VerificationURI), device.UserCode)
	h.DeviceConsent, h.DeviceCode = leaveOpen(b, page.URL.String(), page.Fields), device.DeviceCode

	b = p.Browser("")
	page = p.Open(b, p.app.AuthorizeURL("resource", customerURL))
	h.AtProvider = leaveOpen(b, p.allow(leaveOpen(b, page.URL.String(), page.Fields)).Header.Get("Location"), nil)

	b, connections := p.Browser(""), p.Endpoint("connections")+"?tenant=acme"
	p.Submit(p.Open(b, connections), "provider", "sso/acme")
	h.Connections = leaveOpen(b, connections, nil)

	required, ok := errors.AsType[*oauthmcp.LinkRequiredError](p.linkedToken())
	if !ok {
		p.t.Fatal("no link is required")
	}
	h.LinkURL = required.URL
	return h
}

// use checks that all of it still means what it meant.
func (p product) use(h heldByCustomers) {
	p.useGrants(h)
	p.usePages(h)
	p.useOpenID(h)

	// Only the mark keeps an old token from making another grant.
	moved := h.Tokens["moved in"]
	p.app.Post("revoke", "token", moved.Refresh).OK()
	p.app.Refresh(oldToken).Fails(400, "invalid_refresh_token")
	p.app.Refresh(oldToken + ", unused").OK()

	for sel, want := range map[oauthmcp.Selector]int{{Workspace: "support"}: 1, {Subject: "tina", Tenant: "acme"}: 3, {Tenant: "acme"}: 5} {
		if grants, _, err := p.ListGrants(p.t.Context(), sel, ""); len(grants) != want || err != nil {
			p.t.Errorf("%+v lists %d grants, want %d: %v", sel, len(grants), want, err)
		}
	}
	expect.NoError(p.t, p.RevokeGrants(p.t.Context(), oauthmcp.Selector{Subject: "walt", Workspace: "support"}))
	p.callAt(teamsURL, h.Tokens["workspace"].Access).Fails(401, "invalid_token")
}

const sam = "tenant:acme:https://sso.example#sam"

func (p product) useGrants(h heldByCustomers) {
	type facts struct {
		Subject, Tenant, Workspace, Resource string
		Format                               seal.Format
	}
	for feature, want := range map[string]facts{
		"workspace":           {"walt", "", "support", teamsURL, seal.Format2},
		"host-named tenant":   {"tina", "acme", "", testkit.Resource, seal.Format2},
		"resolved resource":   {"tina", "acme", "", customerURL, seal.Format2},
		"customer's provider": {sam, "acme", "", customerURL, seal.Format2},
		"moved in":            {"mona", "", "", testkit.Resource, seal.Format1},
		"OpenID":              {"olga", "", "", testkit.Resource, seal.Format1},
	} {
		verify := func(token string) {
			c := p.callAt(want.Resource, token).Principal()
			row := expect.Value(p.Store.GetGrant(p.t.Context(), storage.Key{Issuer: testkit.Issuer, ID: c.GrantID}))
			if got := (facts{c.Subject, c.Tenant, c.Workspace, c.Resource, seal.Format(row.Data[0])}); got != want {
				p.t.Errorf("%s: got %+v, want %+v", feature, got, want)
			}
		}
		verify(h.Tokens[feature].Access)
		verify(p.app.Refresh(h.Tokens[feature].Refresh).OK().AccessToken)
	}
}

func (p product) usePages(h heldByCustomers) {
	for _, fields := range []url.Values{h.Consent.Fields, h.DeviceConsent.Fields, expect.Value(url.Parse(h.LinkURL)).Query()} {
		if sealed := expect.Value(base64.RawURLEncoding.DecodeString(fields.Get("request"))); seal.Format(sealed[0]) != seal.Format2 {
			p.t.Errorf("the first release could open %v", fields)
		}
	}
	connects := func(subject, resource string, tokens *testkit.Response) {
		p.t.Helper()
		if c := p.callAt(resource, tokens.OK().AccessToken).Principal(); c.Subject != subject {
			p.t.Errorf("the caller is %+v, want %s", c, subject)
		}
	}
	redirect := func(r *testkit.Response) *url.URL { return expect.Value(url.Parse(r.Header.Get("Location"))) }
	connects("tina", customerURL, p.app.Redeem(redirect(p.allow(h.Consent)).Query().Get("code")))

	p.allow(h.DeviceConsent)
	connects("dora", testkit.Resource, testkit.Device{Client: p.app, DeviceCode: h.DeviceCode}.Poll())

	callback := redirect(p.Do(http.MethodGet, h.AtProvider.URL, ""))
	answer := redirect(p.Do(http.MethodGet, callback.String(), "", "Cookie", h.AtProvider.Cookies))
	connects(sam, customerURL, p.app.Redeem(answer.Query().Get("code")))

	if page := p.Do(http.MethodGet, h.Connections.URL, "", "Cookie", h.Connections.Cookies).OK(); !strings.Contains(page.Body, "Jotter") {
		p.t.Errorf("the connections page lists nothing: %s", page.Body)
	}

	p.FollowLink("lena", h.LinkURL)
	expect.NoError(p.t, p.linkedToken())
}

// useOpenID checks that neither a person's sub nor the key that is derived for ID tokens has changed.
func (p product) useOpenID(h heldByCustomers) {
	tokens := h.Tokens["OpenID"]
	if got, want := p.userInfo(tokens.Access), (userInfo{h.OpenIDSubject, "Olga", "olga@example.com", true}); got != want {
		p.t.Errorf("UserInfo is %+v, want %+v", got, want)
	}
	keys := testkit.Decode[jose.JSONWebKeySet](p.Do(http.MethodGet, p.Endpoint("openid/jwks"), "").OK())
	_, err := expect.Value(jose.ParseSignedCompact(tokens.IDToken, []jose.SignatureAlgorithm{jose.ES256})).Verify(keys)
	expect.NoError(p.t, err)
}
