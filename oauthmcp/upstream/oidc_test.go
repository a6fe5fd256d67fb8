package upstream_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/upstream"
)

func TestSignInOverLoopback(t *testing.T) {
	server := httptest.NewUnstartedServer(nil)
	base := "http://" + server.Listener.Addr().String()
	f := newFake(base)
	server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { f.serve(w, r, base+r.URL.Path) })
	server.Start()
	defer server.Close()
	f.set(object{"name": "Alice", "email_verified": true, "tenant": "acme", "hd": "other", "auth_time": 1700000000})
	p := expect.Value(upstream.OIDC(upstream.OIDCConfig{ID: "idp", Issuer: base, ClientID: "app", ClientSecret: clientSecret}))

	in := signIn
	in.Scopes, in.LoginHint = []string{"email", "files"}, "alice"
	if diff := cmp.Diff(url.Values{
		"response_type": {"code"}, "client_id": {"app"}, "redirect_uri": {in.RedirectURL}, "state": {in.State},
		"scope": {"openid email profile files"}, "nonce": {in.Nonce}, "login_hint": {"alice"},
		"code_challenge": {oauth2.S256ChallengeFromVerifier(in.Verifier)}, "code_challenge_method": {"S256"},
	}, signInQuery(t, p, in)); diff != "" {
		t.Error(diff)
	}

	got := identify(t, p, approval(base), yes, "")
	if got.Token == nil || got.Token.AccessToken != accessToken || got.Token.RefreshToken != refreshToken || got.Token.Expiry.IsZero() {
		t.Errorf("token: %+v", got.Token)
	}
	got.Token = nil
	if diff := cmp.Diff(oauthmcp.Identity{
		Issuer: base, Subject: "alice", Organization: "acme", Email: "alice@example.com", EmailVerified: true,
		Name: "Alice", SignedInAt: time.Unix(1700000000, 0), Claims: expect.Value(json.Marshal(f.claims)),
	}, got); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(url.Values{
		"grant_type": {"authorization_code"}, "code": {theCode}, "code_verifier": {in.Verifier}, "redirect_uri": {in.RedirectURL},
	}, f.received(f.tokenURL)[0].PostForm); diff != "" {
		t.Error(diff)
	}
}

func TestOfflineAndFresh(t *testing.T) {
	custom := func(params map[string]string) oauthmcp.Provider {
		c := newFake(idp).config()
		c.Params = params
		return expect.Value(upstream.OIDC(c))
	}
	google := expect.Value(upstream.Google(newFake(googleIssuer).app()))
	entra := expect.Value(upstream.Entra(tenantA, newEntra(tenantA, tenantA).app()))
	const base, offline = "scope=openid+email+profile", "scope=openid+email+profile+offline_access"
	for i, tt := range []struct {
		p              oauthmcp.Provider
		offline, fresh bool
		want           string
	}{
		{custom(nil), false, false, base},
		{custom(nil), true, false, "prompt=consent&" + offline},
		{custom(nil), false, true, "max_age=0&prompt=login&" + base},
		{custom(nil), true, true, "max_age=0&prompt=login+consent&" + offline},
		{custom(map[string]string{"prompt": "", "audience": "api"}), true, false, "audience=api&" + offline},
		{google, false, false, base},
		{google, true, false, "access_type=offline&prompt=consent&" + base},
		{google, true, true, "access_type=offline&prompt=consent+select_account&" + base},
		{entra, true, false, offline},
		{entra, true, true, "max_age=0&prompt=login&" + offline},
	} {
		in := signIn
		if in.Fresh = tt.fresh; tt.offline {
			in.Scopes = []string{"offline_access"}
		}
		query := signInQuery(t, tt.p, in)
		for _, name := range []string{"response_type", "client_id", "redirect_uri", "state", "nonce", "code_challenge", "code_challenge_method"} {
			query.Del(name)
		}
		if got := query.Encode(); got != tt.want {
			t.Errorf("%d: got %s, want %s", i, got, tt.want)
		}
	}
}

func TestCallbackIssuer(t *testing.T) {
	for _, advertised := range []bool{true, false} {
		for _, tt := range []struct {
			iss []string
			ok  bool
		}{
			{[]string{idp}, true},
			{nil, !advertised},
			{[]string{""}, false},
			{[]string{idp + "/"}, false},
			{[]string{"https://example.com"}, false},
			{[]string{idp, "https://example.com"}, false},
		} {
			f := newFake(idp)
			f.metadata["authorization_response_iss_parameter_supported"] = advertised
			p, refusal := f.oidc(), url.Values{"error": {"access_denied"}, "iss": tt.iss}
			if tt.ok {
				identify(t, p, approval(tt.iss...), yes, "")
				identify(t, p, refusal, denied, "")
				continue
			}
			identify(t, p, approval(tt.iss...), bad, "iss")
			identify(t, p, refusal, bad, "iss")
			if len(f.received(f.tokenURL)) > 0 {
				t.Errorf("iss %q: the code was redeemed", tt.iss)
			}
		}
	}
}

func TestCallbackErrors(t *testing.T) {
	f := newFake(idp)
	for query, want := range map[string]answer{
		"error=access_denied&code=c":                  denied,
		"error=login_required":                        denied,
		"error=user_cancelled_authorize":              denied,
		"error=user_cancelled_login":                  denied,
		"error=temporarily_unavailable":               outage,
		"error=server_error&error_description=SECRET": outage,
		"error=invalid_scope":                         outage,
		"error=SECRET":                                outage,
		"":                                            bad,
		"code=":                                       bad,
		"code=a&code=b":                               bad,
	} {
		identify(t, f.oidc(), expect.Value(url.ParseQuery(query)), want, "")
	}
	if len(f.received(f.tokenURL)) > 0 {
		t.Error("a code was redeemed")
	}
}

func TestDiscoveryFailuresAreOutagesAndNotKept(t *testing.T) {
	with := func(name string, value any) http.HandlerFunc {
		m := newFake(idp).metadata
		m[name] = value
		return reply(200, m)
	}
	for cause, route := range map[string]http.HandlerFunc{
		"status 503":                       reply(503, nil),
		"status 302":                       http.RedirectHandler("https://other.example/elsewhere", http.StatusFound).ServeHTTP,
		"not a discovery document":         reply(200, "text"),
		"must match exactly":               with("issuer", idp+"/"),
		"token_endpoint must use https":    with("token_endpoint", "http://idp.example.com/token"),
		"jwks_uri is empty":                with("jwks_uri", ""),
		"userinfo_endpoint must use https": with("userinfo_endpoint", "http://localhost/userinfo"),
		"must not have a fragment":         with("authorization_endpoint", idp+"/authorize?a#b"),
		"256 KiB":                          with("padding", strings.Repeat("x", 256<<10)),
	} {
		f := newFake(idp)
		p, working := f.oidc(), f.routes[f.discoveryURL]
		if len(f.requests) > 0 {
			t.Fatal("OIDC made a request")
		}
		f.routes[f.discoveryURL] = route
		_, err := p.SignInURL(t.Context(), signIn)
		wantAnswer(t, err, outage, cause)
		_, err = p.Refresh(t.Context(), &oauth2.Token{RefreshToken: refreshToken})
		wantAnswer(t, err, outage, cause)
		identify(t, p, approval(), outage, cause)
		f.routes[f.discoveryURL] = working
		identify(t, p, approval(), yes, "")
	}
}

func TestDiscoveryIsSharedAndRenewed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFake(idp)
		f.routes[f.discoveryURL] = func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(time.Second)
			reply(200, f.metadata)(w, r)
		}
		p := f.oidc()
		for _, step := range []struct {
			wait    time.Duration
			fetches int
		}{{0, 1}, {59 * time.Minute, 1}, {time.Minute, 2}} {
			time.Sleep(step.wait)
			var wg sync.WaitGroup
			for range 16 {
				wg.Go(func() {
					_, err := p.SignInURL(t.Context(), signIn)
					wantAnswer(t, err, yes, "")
				})
			}
			wg.Wait()
			if got := len(f.received(f.discoveryURL)); got != step.fetches {
				t.Errorf("%d fetches, want %d", got, step.fetches)
			}
		}
	})
}

func TestUserInfo(t *testing.T) {
	for name, tt := range map[string]struct {
		route    http.HandlerFunc
		want     answer
		email    string
		verified bool
	}{
		"verified":        {reply(200, object{"sub": "alice", "email": "a@example.com", "email_verified": true}), yes, "a@example.com", true},
		"not verified":    {reply(200, object{"sub": "alice", "email": "a@example.com", "iss": "x", "tenant": "x"}), yes, "a@example.com", false},
		"another subject": {reply(200, object{"sub": "bob", "email": "b@example.com"}), bad, "", false},
		"another API's":   {reply(401, nil), yes, "", false},
		"signed":          {func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Type", "application/jwt") }, yes, "", false},
		"down":            {reply(503, accessToken), outage, "", false},
		"not an object":   {reply(200, accessToken), outage, "", false},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFake(idp)
			f.set(object{"email": nil, "email_verified": true})
			f.routes[f.userInfoURL] = tt.route
			got := identify(t, f.oidc(), approval(), tt.want, "")
			if got.Email != tt.email || got.EmailVerified != tt.verified || got.Organization != "" {
				t.Errorf("got %+v", got)
			}
			var claims struct{ Iss, Email string }
			if tt.want == yes && (json.Unmarshal(got.Claims, &claims) != nil || claims.Iss != idp || claims.Email != tt.email) {
				t.Errorf("claims: %s", got.Claims)
			}
			if got := f.received(f.userInfoURL)[0].Header.Get("Authorization"); got != "Bearer "+accessToken {
				t.Errorf("Authorization: %q", got)
			}
		})
	}
}
