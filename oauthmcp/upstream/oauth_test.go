package upstream_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/upstream"
)

func TestOAuth(t *testing.T) {
	f := newFake(idp)
	var user oauthmcp.Identity
	var failure error
	p := expect.Value(upstream.OAuth(upstream.OAuthConfig{
		ID: "plain", Issuer: idp, RequireIssuer: true, ClientID: "app", ClientSecret: clientSecret,
		Endpoint: oauth2.Endpoint{AuthURL: idp + "/authorize?v=2", TokenURL: f.tokenURL},
		Scopes:   []string{"me"}, Params: map[string]string{"duration": "permanent"},
		User: func(context.Context, *http.Client, *oauth2.Token) (oauthmcp.Identity, error) {
			return user, failure
		},
		HTTPClient: &http.Client{Transport: f},
	}))
	if q := signInQuery(t, p, signIn); q.Get("v")+q.Get("scope")+q.Get("duration")+q.Get("code_challenge_method") != "2mepermanentS256" || q.Has("nonce") {
		t.Errorf("query: %v", q)
	}
	_, err := p.SignInURL(t.Context(), oauthmcp.ProviderSignIn{})
	wantAnswer(t, err, outage, "Verifier")

	identify(t, p, approval(idp), outage, "no Subject")
	user = oauthmcp.Identity{Issuer: "https://other.example", Subject: "7"}
	if got := identify(t, p, approval(idp), yes, ""); got.Issuer != idp || got.Subject != "7" || got.Token.AccessToken != accessToken {
		t.Errorf("got %+v", got)
	}
	identify(t, p, approval(), bad, "no iss")

	failure = fmt.Errorf("GET /me?token=%s failed for %s", url.QueryEscape(accessToken), refreshToken)
	identify(t, p, approval(idp), outage, "GET /me?token=[token] failed")
	failure = &oauthmcp.DeniedError{Reason: "Staff only."}
	_, err = p.Identify(t.Context(), signIn, approval(idp))
	if d, ok := errors.AsType[*oauthmcp.DeniedError](err); !ok || d.Reason != "Staff only." {
		t.Errorf("got %v, want the host's denial", err)
	}
}

func TestConfigurationMistakes(t *testing.T) {
	check := func(_ oauthmcp.Provider, err error) func(...string) {
		return func(causes ...string) {
			t.Helper()
			for _, cause := range causes {
				wantAnswer(t, err, outage, cause)
			}
		}
	}
	check(upstream.OIDC(upstream.OIDCConfig{
		ID: "My IdP", Issuer: "http://idp.example.com", ClientSecret: clientSecret, Scopes: []string{"a b"},
		ScopesFor: map[string][]string{"notes": {""}}, Params: map[string]string{"state": "x"},
	}))(`ID "My IdP"`, "Issuer must use https", "ClientID is empty", `Scopes has "a b"`, `ScopesFor["notes"]`, `must not set "state"`)
	check(upstream.OAuth(upstream.OAuthConfig{Endpoint: oauth2.Endpoint{TokenURL: "http://idp.example.com"}}))(
		`ID ""`, "Issuer is empty", "AuthURL is empty", "TokenURL must use https", "User is nil")
	check(upstream.GitHub(upstream.App{}))("upstream.GitHub", "ClientID is empty", "ClientSecret is empty")
	check(upstream.Google(upstream.App{ClientID: "app"}))("ClientSecret is empty")
	for _, tenant := range []string{"", "contoso.onmicrosoft.com", "{tenantid}"} {
		check(upstream.Entra(tenant, newFake(idp).app()))("must be a directory's ID")
	}
}

func TestInfoNeverChanges(t *testing.T) {
	c := newFake(idp).config()
	c.Scopes, c.ScopesFor = []string{"groups"}, map[string][]string{"notes": {"files"}}
	p := expect.Value(upstream.OIDC(c))
	c.Scopes[0], c.ScopesFor["notes"][0] = "x", "x"
	p.Info().Scopes[0], p.Info().ScopesFor["notes"][0] = "y", "y"
	p.Info().APIOrigins[0] = "y"
	if diff := cmp.Diff(oauthmcp.ProviderInfo{
		ID: "idp", Name: "idp.example.com", Issuer: idp, ClientID: "app", Scopes: []string{"openid", "groups"}, ScopesFor: map[string][]string{"notes": {"files"}},
		APIOrigins: []string{idp},
	}, p.Info()); diff != "" {
		t.Error(diff)
	}
}
