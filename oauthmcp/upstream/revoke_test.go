package upstream_test

import (
	"testing"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/upstream"
)

func revoke(t *testing.T, p oauthmcp.Provider, token *oauth2.Token, want answer, cause string) {
	t.Helper()
	wantAnswer(t, p.(oauthmcp.TokenRevoker).RevokeToken(t.Context(), token), want, cause)
}

func TestRevokeByDiscovery(t *testing.T) {
	const endpoint = idp + "/revoke"
	both, accessOnly := &oauth2.Token{AccessToken: accessToken, RefreshToken: refreshToken}, &oauth2.Token{AccessToken: accessToken}
	f := newFake(idp)
	revoke(t, f.oidc(), both, yes, "") // it lists no endpoint
	f.metadata["revocation_endpoint"] = "http://idp.example.com/revoke"
	identify(t, f.oidc(), approval(), yes, "")
	revoke(t, f.oidc(), both, outage, "revocation_endpoint must use https")

	f.metadata["revocation_endpoint"], f.routes[endpoint] = endpoint, reply(200, nil)
	inBody := f.config()
	inBody.AuthStyle = oauth2.AuthStyleInParams
	revoke(t, f.oidc(), both, yes, "")
	revoke(t, expect.Value(upstream.OIDC(inBody)), accessOnly, yes, "")
	first, second := f.received(endpoint)[0], f.received(endpoint)[1]
	if _, secret, _ := first.BasicAuth(); secret != clientSecret || first.PostForm.Encode() != "token="+refreshToken+"&token_type_hint=refresh_token" {
		t.Errorf("with HTTP Basic: %v", first.PostForm)
	}
	if form := second.PostForm; second.Header.Get("Authorization") != "" || form.Get("client_secret") != clientSecret || form.Get("token") != accessToken {
		t.Errorf("in the body: %v", form)
	}
	f.routes[endpoint] = reply(503, refreshToken)
	revoke(t, f.oidc(), both, outage, "status 503")
}

func TestRevokeAtSlack(t *testing.T) {
	const endpoint = "https://slack.com/api/auth.revoke"
	f, token := newSlack(true, true), &oauth2.Token{AccessToken: accessToken, RefreshToken: refreshToken}
	f.routes[endpoint] = reply(200, object{"ok": true})
	revoke(t, expect.Value(upstream.SlackBot(f.app("commands"))), token, yes, "")
	person := expect.Value(upstream.Slack(f.app("chat:write")))
	revoke(t, person, token, yes, "")
	if got := f.received(endpoint); len(got) != 2 || got[0].Header.Get("Authorization") != "Bearer "+refreshToken {
		t.Errorf("%d requests, want the person's two tokens and not the bot's", len(got))
	}
	f.routes[endpoint] = reply(200, object{"ok": false, "error": "invalid_auth"})
	revoke(t, person, token, outage, "auth.revoke")
}

func TestGoogleLinkAsksForARefreshToken(t *testing.T) {
	in := signIn
	in.ForLink = true
	if q := signInQuery(t, expect.Value(upstream.Google(newFake(googleIssuer).app())), in); q.Get("access_type") != "offline" || q.Get("prompt") != "consent" {
		t.Errorf("query: %v", q)
	}
}

func TestOnlyA401FromTheProviderMakesATokenDead(t *testing.T) {
	for status, want := range map[int]answer{200: yes, 401: denied, 403: outage, 503: outage} {
		f, github := newFake(idp), newGitHub()
		f.routes[f.userInfoURL], github.routes[githubUser] = reply(status, object{}), reply(status, object{"id": 7})
		for _, p := range []oauthmcp.Provider{f.oidc(), expect.Value(upstream.GitHub(github.app()))} {
			wantAnswer(t, p.(oauthmcp.TokenChecker).CheckToken(t.Context(), &oauth2.Token{AccessToken: accessToken}), want, "")
		}
	}
}
