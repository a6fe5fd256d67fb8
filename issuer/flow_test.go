package issuer_test

import (
	"errors"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/issuer"
)

func TestSignIn(t *testing.T) {
	s, c := newSite(t), newClient()
	c.Credentials = []issuer.Credentials{{Issuer: s.id(), ClientID: "app"}}
	flow := begin(t, c, s)
	if _, err := flow.Finish(t.Context(), s.approval(flow)); err != nil {
		t.Fatal(err)
	}
	query, form := authorizeQuery(flow), s.received("/token")[0].form()
	if diff := cmp.Diff(url.Values{
		"response_type": {"code"}, "client_id": {"app"}, "redirect_uri": {c.RedirectURL}, "scope": {"read"},
		"resource": {s.url + "/mcp"}, "state": query["state"], "code_challenge_method": {"S256"},
		"code_challenge": {oauth2.S256ChallengeFromVerifier(form.Get("code_verifier"))},
	}, query); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(url.Values{
		"grant_type": {"authorization_code"}, "client_id": {"app"}, "redirect_uri": {c.RedirectURL},
		"resource": {s.url + "/mcp"}, "code": {"the-code"}, "code_verifier": form["code_verifier"],
	}, form); diff != "" {
		t.Error(diff)
	}
	_, err := flow.Finish(t.Context(), s.approval(flow))
	expect.ErrorWith(t, err, "has ended")

	s.metadata.ScopesSupported = []string{"offline_access"}
	next := authorizeQuery(begin(t, c, s, "write"))
	if next.Get("scope") != "write offline_access" || next.Get("state") == query.Get("state") || next.Get("code_challenge") == query.Get("code_challenge") {
		t.Errorf("second flow: %v", next)
	}
}

func TestResponseIssuer(t *testing.T) {
	s := newSite(t)
	for _, advertised := range []bool{true, false} {
		s.metadata.AuthorizationResponseIssParameterSupported = advertised
		for _, tt := range []struct {
			iss []string
			ok  bool
		}{
			{[]string{s.url}, true},
			{nil, !advertised},
			{[]string{""}, false},
			{[]string{s.url + "/"}, false},
			{[]string{strings.ToUpper(s.url)}, false},
			{[]string{s.url, "https://a.example"}, false},
		} {
			before := len(s.received("/token"))
			flow := begin(t, newClient(), s)
			callback := s.approval(flow)
			callback["iss"] = tt.iss
			_, err := flow.Finish(t.Context(), callback)
			redeemed := len(s.received("/token")) > before
			if redeemed != tt.ok || (err == nil) != tt.ok || errors.Is(err, issuer.ErrMismatch) == tt.ok {
				t.Errorf("advertised %t, iss %q: redeemed %t, %v", advertised, tt.iss, redeemed, err)
			}

			flow = begin(t, newClient(), s)
			_, err = flow.Finish(t.Context(), url.Values{
				"state": authorizeQuery(flow)["state"], "iss": tt.iss,
				"error": {"access_denied"}, "error_description": {"call this number"},
			})
			_, believed := errors.AsType[*issuer.Error](err)
			if believed != tt.ok || strings.Contains(err.Error(), "call this number") != tt.ok {
				t.Errorf("advertised %t, iss %q: error callback gave %v", advertised, tt.iss, err)
			}
		}
	}
}

// A hostile server sends the browser to an honest one, and waits for the code.
func TestMixUp(t *testing.T) {
	honest, hostile := newSite(t), newSite(t)
	hostile.metadata.AuthorizationEndpoint = honest.metadata.AuthorizationEndpoint
	hostile.metadata.AuthorizationResponseIssParameterSupported = false
	flow := begin(t, newClient(), hostile)
	callback := honest.approval(flow)
	if _, err := flow.Finish(t.Context(), callback); !errors.Is(err, issuer.ErrMismatch) {
		t.Errorf("got %v, want ErrMismatch", err)
	}
	callback.Del("iss")
	_, err := flow.Finish(t.Context(), callback)
	expect.ErrorWith(t, err, "has ended")
	if got := append(hostile.received("/token"), honest.received("/token")...); len(got) > 0 {
		t.Errorf("the code was sent: %v", got)
	}
}

func TestStrayCallbackLeavesFlowWaiting(t *testing.T) {
	s := newSite(t)
	flow := begin(t, newClient(), s)
	state := authorizeQuery(flow).Get("state")
	for _, stray := range [][]string{nil, {""}, {"other"}, {state, state}} {
		callback := s.approval(flow)
		callback["state"] = stray
		if _, err := flow.Finish(t.Context(), callback); !errors.Is(err, issuer.ErrMismatch) {
			t.Errorf("state %q: got %v, want ErrMismatch", stray, err)
		}
	}
	if _, err := flow.Finish(t.Context(), s.approval(flow)); err != nil || len(s.received("/token")) != 1 {
		t.Errorf("got %v after %d token requests", err, len(s.received("/token")))
	}
}

func TestCallbackNeedsOneCode(t *testing.T) {
	s := newSite(t)
	for _, code := range [][]string{nil, {""}, {"a", "b"}} {
		flow := begin(t, newClient(), s)
		callback := s.approval(flow)
		callback["code"] = code
		_, err := flow.Finish(t.Context(), callback)
		expect.ErrorWith(t, err, "exactly one code")
	}
}

func TestTokenEndpointFailures(t *testing.T) {
	s, other := newSite(t), newSite(t)
	working := s.routes["/token"]
	for _, tt := range []struct {
		status    int
		body      object
		cause     string
		retryable bool
	}{
		{400, object{"error": "invalid_grant"}, `"invalid_grant"`, false},
		{200, object{"access_token": "a", "token_type": "DPoP"}, "not Bearer", false},
		{503, object{"error": "temporarily_unavailable"}, `"temporarily_unavailable"`, true},
		{500, object{"error": "invalid_grant"}, "status 500", true},
		{502, object{"echo": "the-code"}, "status 502", true},
		{307, nil, "status 307", true},
	} {
		s.routes["/token"] = reply(tt.status, tt.body)
		if tt.status == 307 {
			s.routes["/token"] = redirect(other.url + "/token")
		}
		before := len(s.received("/token"))
		flow := begin(t, newClient(), s)
		_, err := flow.Finish(t.Context(), s.approval(flow))
		expect.ErrorWith(t, err, tt.cause)
		if n := len(s.received("/token")) - before; n != 1 || strings.Contains(err.Error(), "the-code") {
			t.Errorf("%s: %d requests, error %v", tt.cause, n, err)
		}
		s.routes["/token"] = working
		if _, err := flow.Finish(t.Context(), s.approval(flow)); (err == nil) != tt.retryable {
			t.Errorf("%s: trying again gave %v", tt.cause, err)
		}
	}
	if got := other.received("/"); len(got) > 0 {
		t.Errorf("the redirect was followed: %v", got)
	}
}

// expiring is a token that x/oauth2 already counts as expired.
func expiring(refresh string) object {
	return object{"access_token": "old", "refresh_token": refresh, "expires_in": 1}
}

func TestRefresh(t *testing.T) {
	s, other := newSite(t), newSite(t)
	s.routes["/token"] = reply(200, expiring("r1"))
	session := signIn(t, newClient(), s)

	s.routes["/token"] = redirect(other.url + "/token")
	_, err := session.Token()
	expect.ErrorWith(t, err, "status 307")
	for _, next := range []string{"", "r2"} {
		s.routes["/token"] = reply(200, expiring(next))
		if _, err := session.Token(); err != nil {
			t.Fatal(err)
		}
	}
	s.routes["/token"] = reply(200, object{"access_token": "new", "expires_in": 3600})
	var wg sync.WaitGroup
	for range 16 {
		wg.Go(func() {
			if token, err := session.Token(); err != nil || token.AccessToken != "new" {
				t.Errorf("got %v, %v", token, err)
			}
		})
	}
	wg.Wait()

	var got []url.Values
	for _, r := range s.received("/token")[1:] {
		got = append(got, r.form())
	}
	form := func(token string) url.Values {
		return url.Values{"grant_type": {"refresh_token"}, "refresh_token": {token}, "resource": {s.url + "/mcp"}}
	}
	if diff := cmp.Diff([]url.Values{form("r1"), form("r1"), form("r1"), form("r2")}, got); diff != "" {
		t.Error(diff)
	}
	if got := other.received("/"); len(got) > 0 {
		t.Errorf("the redirect was followed: %v", got)
	}
}

func TestExpiryWithoutRefreshToken(t *testing.T) {
	s := newSite(t)
	s.routes["/token"] = reply(200, expiring(""))
	_, err := signIn(t, newClient(), s).Token()
	expect.ErrorWith(t, err, "sign in again")
	if e, ok := errors.AsType[*issuer.Error](err); !ok || e.Code != "invalid_grant" || !errors.Is(err, issuer.ErrSignInRequired) {
		t.Errorf("%v cannot be told from an outage", err)
	}
}

func TestTokenGoesOnlyToItsServer(t *testing.T) {
	s, other := newSite(t), newSite(t)
	hc := signIn(t, newClient(), s).HTTPClient()
	for _, u := range []string{other.url + "/mcp", s.url + "/mcp2", s.url + "/mcp/../token", s.url} {
		if _, err := hc.Post(u, "text/plain", strings.NewReader("x")); !errors.Is(err, issuer.ErrMismatch) {
			t.Errorf("%s: got %v, want ErrMismatch", u, err)
		}
	}
	s.routes["/mcp"] = redirect(other.url + "/mcp")
	resp, err := hc.Get(s.url + "/mcp?a=b")
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if got := s.received("/mcp")[1].authorization; got != "Bearer access" || len(other.received("/")) > 0 {
		t.Errorf("the server got %q, and the other one %v", got, other.received("/"))
	}
}
