package upstream_test

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"time"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/upstream"
)

func TestTokenEndpointAnswers(t *testing.T) {
	refusal := func(status int, code string) http.HandlerFunc {
		return reply(status, object{"error": code, "error_description": "AADSTS70008: " + theCode + refreshToken, "error_uri": clientSecret})
	}
	for _, tt := range []struct {
		route           http.HandlerFunc
		redeem, refresh answer
		cause           string
	}{
		{refusal(400, "invalid_grant"), bad, denied, "invalid_grant (AADSTS70008)"},
		{refusal(403, "invalid_grant"), bad, denied, "invalid_grant"},
		{refusal(400, "interaction_required"), bad, denied, "interaction_required"},
		{refusal(400, "consent_required"), bad, denied, "consent_required"},
		{refusal(400, "login_required"), bad, denied, "login_required"},
		{refusal(503, "interaction_required"), outage, outage, "status 503"},
		{refusal(500, "invalid_grant"), outage, outage, "status 500"},
		{refusal(429, "invalid_grant"), outage, outage, "status 429"},
		{refusal(401, "invalid_client"), outage, outage, "invalid_client"},
		{refusal(400, "invalid_request"), outage, outage, "invalid_request"},
		{refusal(400, "access_denied"), outage, outage, "access_denied"},
		{refusal(200, "bad_refresh_token"), outage, denied, "bad_refresh_token"},
		{refusal(400, refreshToken), outage, outage, "an unknown error"},
		{reply(400, theCode), outage, outage, "status 400"},
		{reply(200, object{"refresh_token": refreshToken}), outage, outage, "no access token"},
		{reply(200, object{"access_token": "a", "expires_in": accessToken}), outage, outage, "unreadable"},
		{http.RedirectHandler("https://other.example/token", http.StatusTemporaryRedirect).ServeHTTP, outage, outage, "status 307"},
	} {
		f := newFake(idp)
		f.routes[f.tokenURL] = tt.route
		identify(t, f.oidc(), approval(), tt.redeem, tt.cause)
		_, err := f.oidc().Refresh(t.Context(), &oauth2.Token{RefreshToken: refreshToken})
		wantAnswer(t, err, tt.refresh, tt.cause)
		if n, other := len(f.received(f.tokenURL)), f.received("https://other.example/token"); n != 2 || len(other) > 0 {
			t.Errorf("%s: %d token requests, want 2; %d elsewhere", tt.cause, n, len(other))
		}
	}
}

func TestRefresh(t *testing.T) {
	for sent, want := range map[string]string{"next": "next", "": refreshToken} {
		f := newFake(idp)
		f.routes[f.tokenURL] = reply(200, object{"access_token": "new", "refresh_token": sent})
		old := &oauth2.Token{AccessToken: "old", RefreshToken: refreshToken, Expiry: time.Now().Add(time.Hour)}
		got, err := f.oidc().Refresh(t.Context(), old)
		if err != nil || got.AccessToken != "new" || got.RefreshToken != want {
			t.Fatalf("got %+v, %v; want refresh token %q", got, err, want)
		}
		if form := f.received(f.tokenURL)[0].PostForm.Encode(); form != "grant_type=refresh_token&refresh_token="+refreshToken {
			t.Errorf("form: %s", form)
		}
	}
	for _, token := range []*oauth2.Token{nil, {AccessToken: accessToken}} {
		_, err := newFake(idp).oidc().Refresh(t.Context(), token)
		wantAnswer(t, err, outage, "no refresh token")
	}
}

func TestCancelledRefreshIsAnOutage(t *testing.T) {
	f := newFake(idp)
	ctx, cancel := context.WithCancel(t.Context())
	f.routes[f.tokenURL] = func(http.ResponseWriter, *http.Request) { cancel() }
	_, err := f.oidc().Refresh(ctx, &oauth2.Token{RefreshToken: refreshToken})
	wantAnswer(t, err, outage, "token request")
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want context.Canceled", err)
	}
}

func TestAuthStyle(t *testing.T) {
	for name, tt := range map[string]struct {
		methods []string
		style   oauth2.AuthStyle
		secret  string
		basic   bool
	}{
		"default":       {nil, 0, clientSecret, true},
		"both listed":   {[]string{"client_secret_post", "client_secret_basic"}, 0, clientSecret, true},
		"post listed":   {[]string{"client_secret_post"}, 0, clientSecret, false},
		"configured":    {nil, oauth2.AuthStyleInParams, clientSecret, false},
		"public client": {nil, 0, "", false},
	} {
		f := newFake(idp)
		f.metadata["token_endpoint_auth_methods_supported"] = tt.methods
		c := f.config()
		c.AuthStyle, c.ClientSecret = tt.style, tt.secret
		identify(t, expect.Value(upstream.OIDC(c)), approval(), yes, "")
		r := f.received(f.tokenURL)[0]
		id, secret, basic := r.BasicAuth()
		id, secret = id+r.PostForm.Get("client_id"), secret+r.PostForm.Get("client_secret")
		if basic != tt.basic || id != "app" || secret != tt.secret {
			t.Errorf("%s: basic %t, id %q, secret %q", name, basic, id, secret)
		}
	}
}
