package oauthmcp_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/issuer"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
)

func publishedMetadata(s *testkit.Server) issuer.Metadata {
	return testkit.Decode[issuer.Metadata](s.Do(http.MethodGet, testkit.Issuer+"/.well-known/oauth-authorization-server", "").OK())
}

func TestAMoveKeepsTheOldIssuersFinalSlash(t *testing.T) {
	const old = testkit.Issuer + "/"
	m := newMove(t, func(c *oauthmcp.Config) { c.Issuer, c.ClientCredentials, c.OpenID = old, true, &oauthmcp.OpenID{} })
	if got := publishedMetadata(m.Server); got.Issuer != old || got.TokenEndpoint != testkit.Issuer+"/oauth/token" {
		t.Errorf("the metadata is %+v", got)
	}
	if got := authorizationServers(m.Server, "/mcp"); !slices.Equal(got, []string{old}) {
		t.Errorf("the resource names %v", got)
	}
	if got := m.Submit(m.client.Authorize("alice"), "decision", "allow").Answer.Get("iss"); got != old {
		t.Errorf("the authorization response has the iss %q", got)
	}
	idToken := func(s *testkit.Server) (claims jwt.Claims) {
		raw := testkit.Decode[struct {
			IDToken string `json:"id_token"`
		}](m.client.At(s).SignIn("alice", "scope", "openid notes:read")).IDToken
		parsed, err := jwt.ParseSigned(raw, []jose.SignatureAlgorithm{jose.ES256})
		expect.NoError(t, err)
		expect.NoError(t, parsed.UnsafeClaimsWithoutVerification(&claims))
		return claims
	}

	signer := m.NewIdP("https://signer.example")
	m.imported(oauthmcp.Client{ID: "machine", GrantTypes: []string{"client_credentials"}, JWKSURI: "https://signer.example/keys"})
	m.PostForm(m.Endpoint("token"), testkit.Params("grant_type", "client_credentials",
		"client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
		"client_assertion", signer.Sign("JWT", oauthmcptest.Claims{"iss": "machine", "sub": "machine", "aud": old}))).OK()

	// Only what clients see has the slash, so grants and subjects outlast it.
	moved, during := m.client.Refresh(m.oldToken()).OK(), idToken(m.Server)
	later := m.Another(func(c *oauthmcp.Config) { c.MovingIn = nil })
	m.client.At(later).Refresh(moved.RefreshToken).OK()
	if after := idToken(later); during.Issuer != old || after.Issuer != testkit.Issuer || after.Subject != during.Subject {
		t.Errorf("an ID token says %+v during the move, and %+v after it", during, after)
	}
}

func TestAssertionsNameTheAddressesThatAMovePublishes(t *testing.T) {
	const old, oldEndpoint = testkit.Issuer + "/", testkit.Issuer + "/oauth2/token"
	moving := func(c *oauthmcp.Config) { c.Issuer, c.MovingIn = old, &oauthmcp.MovingIn{TokenEndpoint: oldEndpoint} }
	wrongAudience := func(t *testing.T, r *testkit.Response) {
		t.Helper()
		if !strings.Contains(r.Description, "aud must be exactly "+old) {
			t.Errorf("got %d %s", r.Status, r.Body)
		}
	}
	atWorkplace(t, func(t *testing.T, w *workplace) {
		w.token("alice", idpClaims{"aud": old})
		wrongAudience(t, w.present(w.jag("alice")))
	}, moving)
	onPlatform(t, func(t *testing.T, p platform) {
		for _, audience := range []string{old, oldEndpoint, p.Endpoint("token")} {
			p.present(p.sign("JWT", idpClaims{"aud": audience})).OK()
		}
		wrongAudience(t, p.present(p.sign("JWT", nil)))
		p.Server = p.Another(func(c *oauthmcp.Config) { c.StrictAudience = true })
		wrongAudience(t, p.present(p.sign("JWT", idpClaims{"aud": oldEndpoint})))
	}, moving)
}

func TestIntrospectionAndHintsFollowTheFinalSlash(t *testing.T) {
	const old = testkit.Issuer + "/"
	s := testkit.New(t, testkit.WithResourceServer, func(c *oauthmcp.Config) {
		c.Issuer, c.MovingIn, c.OpenID = old, &oauthmcp.MovingIn{}, &oauthmcp.OpenID{}
	})
	app := s.Client()
	tokens := app.SignIn("alice", "scope", "openid notes:read", "resource", testkit.Resource)
	if got := testkit.Decode[jwt.Claims](s.ResourceServer().Introspect(tokens.AccessToken).OK()).Issuer; got != old {
		t.Errorf("an introspection has the iss %q", got)
	}
	for _, at := range []*testkit.Server{s, s.Another(func(c *oauthmcp.Config) { c.MovingIn = nil })} {
		at.Seen(app.At(at).Authorize("alice", "id_token_hint", idTokenOf(tokens), "resource", testkit.Resource)).OK()
	}
}

func TestTheMetadataNamesTheOldTokenEndpoint(t *testing.T) {
	for old, want := range map[string]string{
		testkit.Issuer + "/oauth2/token":   testkit.Issuer + "/oauth2/token",
		testkit.Issuer + ".example/token":  testkit.Issuer + "/oauth/token",
		"https://old.example/oauth2/token": testkit.Issuer + "/oauth/token",
	} {
		m := newMove(t, func(c *oauthmcp.Config) { c.MovingIn.TokenEndpoint = old })
		if got := publishedMetadata(m.Server).TokenEndpoint; got != want {
			t.Errorf("%s: got %s, want %s", old, got, want)
		}
	}
}
