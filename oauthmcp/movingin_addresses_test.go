package oauthmcp_test

import (
	"net/http"
	"slices"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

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
		adminOK(t, err)
		adminOK(t, parsed.UnsafeClaimsWithoutVerification(&claims))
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
