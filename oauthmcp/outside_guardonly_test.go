package oauthmcp_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

// authorizationServers returns those in the metadata of the resource at a path.
func authorizationServers(s *testkit.Server, path string) []string {
	return testkit.Decode[struct {
		Servers []string `json:"authorization_servers"`
	}](s.Do(http.MethodGet, testkit.Issuer+"/.well-known/oauth-protected-resource"+path, "").OK()).Servers
}

func TestResourceMetadataListsEveryIssuer(t *testing.T) {
	const second = "https://second.example/"
	for name, tc := range map[string]struct {
		option testkit.Option
		want   []string
	}{
		"ours first": {func(*oauthmcp.Config) {}, []string{testkit.Issuer, outsideURL, second}},
		"ListFirst":  {func(c *oauthmcp.Config) { c.OutsideIssuers[1].ListFirst = true }, []string{second, testkit.Issuer, outsideURL}},
		"guard only": {asGuardOnly, []string{outsideURL, second}},
	} {
		s, _ := trustOutside(t, func(c *oauthmcp.Config) {
			c.OutsideIssuers = append(c.OutsideIssuers, oauthmcp.OutsideIssuer{Issuer: second})
		}, tc.option)
		if got := authorizationServers(s, "/mcp"); !slices.Equal(got, tc.want) {
			t.Errorf("%s: got %v, want %v", name, got, tc.want)
		}
		manual := s.Do(http.MethodGet, testkit.Issuer+"/auth.md", "").OK().Body
		if !strings.Contains(manual, second) || strings.Contains(manual, s.Endpoint("token")) != slices.Contains(tc.want, testkit.Issuer) {
			t.Errorf("%s: auth.md is %s", name, manual)
		}
	}
}

func TestAGuardAloneServesNoAuthorizationServer(t *testing.T) {
	s, o := trustOutside(t, asGuardOnly)
	s.Call(o.jwt(nil)).OK()
	challenge := s.Call("").Fails(http.StatusUnauthorized, "missing_token").Header.Get("WWW-Authenticate")
	if !strings.Contains(challenge, testkit.Issuer+"/.well-known/oauth-protected-resource/mcp") {
		t.Errorf("the challenge is %s", challenge)
	}
	wantInvalidToken(t, s.Call(testkit.New(t).Client().SignIn("alice").AccessToken), "")

	var paths []string
	for _, r := range s.Routes() {
		paths = append(paths, r.Path)
	}
	want := []string{resourceWellKnown, resourceWellKnown + "/mcp", resourceWellKnown + "/mcp/", "/auth.md", "/mcp/server-card", "/oauth/errors"}
	if paths = slices.Compact(slices.Sorted(slices.Values(paths))); !slices.Equal(paths, want) {
		t.Errorf("the routes are %v", paths)
	}
	for i, h := range []http.Handler{
		s.MetadataHandler(), s.AuthorizeHandler(), s.CallbackHandler(), s.ConnectionsHandler(), s.TokenHandler(), s.RevokeHandler(), s.RegisterHandler(),
	} {
		w := httptest.NewRecorder()
		if h.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil)); w.Code != http.StatusNotFound || !strings.Contains(w.Body.String(), "issues no tokens") {
			t.Errorf("handler %d answers %d %s", i, w.Code, w.Body)
		}
	}
}

func TestAGuardAloneSaysWhatItLacks(t *testing.T) {
	s, _ := trustOutside(t, asGuardOnly)
	ctx, sel := t.Context(), oauthmcp.Selector{Subject: outsideAlice}
	_, _, listErr := s.ListGrants(ctx, sel, "")
	_, createErr := s.CreateClient(ctx, oauthmcp.Client{})
	_, rotateErr := s.RotateClientSecret(ctx, "app")
	_, _, linksErr := s.ListLinks(ctx, sel, "")
	for want, errs := range map[string][]error{
		"set Config.Store": {
			listErr, linksErr, s.RevokeGrants(ctx, sel), s.RevokeGrant(ctx, strings.Repeat("0", 32)),
			s.RevokePerson(ctx, enterprise.Revocation{Tenant: "acme", Issuer: outsideURL, Subject: "alice"}),
		},
		"has no clients": {
			createErr, rotateErr, s.ImportClient(ctx, oauthmcp.Client{ID: "app"}), s.RetireClientSecret(ctx, "app"), s.DeleteClient(ctx, "app"),
		},
	} {
		for i, err := range errs {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("call %d returned %v, want %q", i, err, want)
			}
		}
	}
}

func TestAGuardAloneKeepsRevocationsInMemoryOnlyOnLoopback(t *testing.T) {
	for origin, refused := range map[string]bool{testkit.Issuer: true, "http://127.0.0.1:8080": false} {
		_, err := oauthmcp.New(oauthmcp.Config{
			Issuer: origin, Store: memory.New(), Resources: []oauthmcp.Resource{{URL: origin + "/mcp", Name: "Notes"}},
			OutsideIssuers: []oauthmcp.OutsideIssuer{{Issuer: outsideURL}},
		})
		if (err != nil) != refused || (refused && !strings.Contains(err.Error(), "is the memory store")) {
			t.Errorf("%s: got %v", origin, err)
		}
	}
}

func TestNewChecksOutsideIssuers(t *testing.T) {
	type config = oauthmcp.Config
	type outside = oauthmcp.OutsideIssuer
	first := func(change func(*outside)) testkit.Option { return func(c *config) { change(&c.OutsideIssuers[0]) } }
	add := func(i outside) testkit.Option {
		return func(c *config) { c.OutsideIssuers = append(c.OutsideIssuers, i) }
	}
	introspection := func(in oauthmcp.Introspection) testkit.Option {
		return first(func(i *outside) { i.Introspection = &in })
	}
	archive := func(c *config) {
		c.Resources = append(c.Resources, oauthmcp.Resource{URL: testkit.Issuer + "/archive", Name: "Archive"})
	}
	audience := first(func(i *outside) { i.Audience = "api://notes" })
	only := func(urls ...string) testkit.Option { return first(func(i *outside) { i.Resources = urls }) }
	policy := func(c *config) {
		c.ClientPolicy = oauthmcp.ClientPolicyFunc(func(context.Context, oauthmcp.ClientInfo) error { return nil })
	}
	noLogin := func(c *config) { c.Authenticator = nil }
	keys := func(c *config) { c.APIKeys = new(keyTable) }
	google, second := add(outside{Issuer: "https://accounts.google.com"}), outside{Issuer: "https://second.example"}
	introspecting := second
	introspecting.Introspection = &oauthmcp.Introspection{Endpoint: second.Issuer, ClientID: "id", ClientSecret: "secret"}

	type options = []testkit.Option
	for _, tc := range []struct {
		want      string
		bad, good options
	}{
		{"OutsideIssuers[1].Issuer", options{add(outside{Issuer: "second.example"})}, options{add(second)}},
		{"OutsideIssuers[1].Issuer", options{add(outside{Issuer: "http://second.example"})}, options{add(outside{Issuer: "http://127.0.0.1:9"})}},
		{"use MovingIn", options{add(outside{Issuer: testkit.Issuer})}, options{add(outside{Issuer: testkit.Issuer}), asGuardOnly}},
		{"listed twice", options{add(outside{Issuer: outsideURL})}, nil},
		{"not one organization's", options{add(oauthmcp.EntraIssuer("https://login.microsoftonline.com/common/v2.0", "api"))}, nil},
		{"Accounts: is nil", options{google}, options{google, func(c *config) { c.Accounts = oauthmcp.Everyone }}},
		{"OutsideIssuers[0].JWKSURI", options{first(func(i *outside) { i.JWKSURI = "http://keys.example" })}, nil},
		{"OutsideIssuers[0].Audience", options{first(func(i *outside) { i.Audience = "api\n" })}, options{audience}},
		{"is required with an Audience", options{archive, audience}, options{archive, audience, only("*")}},
		{"is not in Config.Resources", options{only(testkit.Issuer)}, options{only(testkit.Resource)}},
		{"nobody could get a token for", options{archive, only(testkit.Resource), asGuardOnly}, options{archive, only(testkit.Resource)}},
		{"Introspection.Endpoint", options{introspection(oauthmcp.Introspection{ClientID: "id", ClientSecret: "secret"})}, nil},
		{"needs a ClientID and a ClientSecret", options{introspection(oauthmcp.Introspection{Endpoint: outsideURL, ClientID: "id"})}, nil},
		{"only one may be asked", options{withIntrospection, add(introspecting)}, options{add(introspecting)}},
		{"APIKeyHeader: is required", options{withIntrospection, keys}, options{keys}},
		{"ClientPolicy: is not asked", options{policy, asGuardOnly}, options{policy}},
		{"Issuer: ", options{noLogin, func(c *config) { c.Issuer = "" }}, options{noLogin}},
		{"Store: is required", options{asGuardOnly, func(c *config) { c.ClientCredentials = true }}, options{asGuardOnly}},
	} {
		trustOutside(t, tc.good...)
		s, _ := trustOutside(t)
		for _, option := range tc.bad {
			option(&s.Config)
		}
		if _, err := oauthmcp.New(s.Config); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("got %v, want %q", err, tc.want)
		}
	}
}
