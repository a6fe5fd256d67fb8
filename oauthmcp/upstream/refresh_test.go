package upstream_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/upstream"
)

func (f *fake) plainConfig() upstream.OAuthConfig {
	return upstream.OAuthConfig{
		ID: "idp", Issuer: idp, ClientID: "app", ClientSecret: clientSecret, HTTPClient: &http.Client{Transport: f},
		Endpoint: oauth2.Endpoint{AuthURL: idp + "/authorize", TokenURL: f.tokenURL},
		User: func(context.Context, *http.Client, *oauth2.Token) (oauthmcp.Identity, error) {
			return oauthmcp.Identity{Subject: "alice"}, nil
		},
	}
}

func TestDeadRefreshTokenIsToldFromAnOutage(t *testing.T) {
	const claimed = "Refresh token is invalid or has already been claimed by another client."
	for name, tc := range map[string]struct {
		status            int
		code, description string
		want              answer
	}{
		"Dex, expired":          {400, "invalid_request", "Refresh token expired.", denied},
		"Dex, claimed":          {400, "invalid_request", claimed, denied},
		"Dex, naming the token": {400, "invalid_request", "clientID app refresh token (ID 7) is invalid or has already been claimed by another client.", denied},
		"Google":                {400, "admin_policy_enforced", "", denied},
		"Auth0":                 {403, "mfa_required", "", denied},
		"GitHub's server":       {200, "bad_refresh_token", "The refresh token passed is incorrect or expired.", denied},
		"Slack":                 {200, "invalid_refresh_token", "", denied},
		"unlisted code":         {400, "refresh_token_expired", "", denied},
		"unlisted description":  {401, "unauthorized", "The refresh_token has been revoked", denied},
		"advice to sign in":     {400, "invalid_request", "Refresh token expired: authenticate again", denied},
		"the person's password": {400, "invalid_grant", "The user's credentials have changed", denied},
		"the host's code":       {400, "E1042", "", denied},

		"Dex, failing":           {500, "invalid_request", claimed, outage},
		"the host's code, busy":  {429, "E1042", "", outage},
		"malformed request":      {400, "invalid_request", "No refresh token is found in request.", outage},
		"wrong secret":           {401, "invalid_client", "Invalid refresh token for this client", outage},
		"Auth0, wrong secret":    {401, "access_denied", "Unauthorized", outage},
		"GitHub, wrong secret":   {200, "incorrect_client_credentials", "", outage},
		"Slack, wrong secret":    {200, "bad_client_secret", "", outage},
		"secret, as a bad grant": {400, "invalid_grant", "Invalid client credentials", outage},
		"secret, as a bad token": {400, "invalid_refresh_token", "The client_secret does not match", outage},
		"failing, with a 400":    {400, "server_error", "Could not check whether the refresh token is revoked", outage},
		"either may be wrong":    {400, "invalid_request", "Invalid refresh token or client secret", outage},
		"grant type not set up":  {400, "unsupported_grant_type", "Unknown refresh_token grant", outage},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFake(idp)
			f.routes[f.tokenURL] = reply(tc.status, object{"ok": false, "error": tc.code, "error_description": tc.description})
			openID, plain := f.config(), f.plainConfig()
			openID.InvalidGrantErrors, plain.InvalidGrantErrors = []string{"E1042"}, []string{"E1042"}
			for _, p := range []oauthmcp.Provider{expect.Value(upstream.OIDC(openID)), expect.Value(upstream.OAuth(plain))} {
				_, err := p.Refresh(t.Context(), &oauth2.Token{RefreshToken: refreshToken})
				wantAnswer(t, err, tc.want, "the token endpoint answered")
			}
		})
	}
}

func TestInvalidGrantErrorsCannotNameAWrongSecret(t *testing.T) {
	c := newFake(idp).config()
	c.InvalidGrantErrors = []string{"invalid_client"}
	if _, err := upstream.OIDC(c); err == nil || !strings.Contains(err.Error(), `InvalidGrantErrors must not have "invalid_client"`) {
		t.Errorf("got %v", err)
	}
}

func TestOfflineAccessIsAskedForWhereItIsListed(t *testing.T) {
	for name, tc := range map[string]struct{ listed, disabled, identifyOnly, want bool }{
		"listed":           {listed: true, want: true},
		"not listed":       {},
		"disabled":         {listed: true, disabled: true},
		"connections page": {listed: true, identifyOnly: true},
	} {
		f := newFake(idp)
		if tc.listed {
			f.metadata["scopes_supported"] = []string{"openid", "offline_access"}
		}
		c, in := f.config(), signIn
		c.DisableOfflineAccess, in.IdentifyOnly = tc.disabled, tc.identifyOnly
		q := signInQuery(t, expect.Value(upstream.OIDC(c)), in)
		if strings.Contains(q.Get("scope"), "offline_access") != tc.want || (q.Get("prompt") == "consent") != tc.want {
			t.Errorf("%s: %v", name, q)
		}
	}

	const directory = "11111111-2222-3333-4444-555555555555"
	f := newFake("https://login.microsoftonline.com/" + directory + "/v2.0")
	f.metadata["scopes_supported"] = []string{"openid", "offline_access"}
	if q := signInQuery(t, expect.Value(upstream.Entra(directory, f.app())), signIn); !strings.Contains(q.Get("scope"), "offline_access") || q.Has("prompt") {
		t.Errorf("Entra: %v", q)
	}
}
