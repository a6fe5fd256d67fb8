package upstream_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/upstream"
)

const (
	googleIssuer = "https://accounts.google.com"

	tenantA   = "aaaaaaaa-0000-4000-8000-000000000001"
	tenantB   = "bbbbbbbb-0000-4000-8000-000000000002"
	consumers = "9188040d-6c67-4c5b-b112-36a304b66dad"
	anyTenant = "{tenantid}"

	githubIssuer = "https://github.com/login/oauth"
	githubToken  = githubIssuer + "/access_token"
	githubUser   = "https://api.github.com/user"
)

func TestGoogle(t *testing.T) {
	f := newFake(googleIssuer)
	p := expect.Value(upstream.Google(f.app()))
	for iss, hd := range map[string]string{googleIssuer: "example.com", "accounts.google.com": ""} {
		f.set(object{"iss": iss, "hd": hd, "tenant": "other"})
		if got := identify(t, p, approval(googleIssuer), yes, ""); got.Issuer != googleIssuer || got.Organization != hd {
			t.Errorf("iss %s: got %+v", iss, got)
		}
	}
	identify(t, p, approval("accounts.google.com"), bad, "another issuer")
	f.set(object{"iss": "http://accounts.google.com"})
	identify(t, p, approval(), bad, "from issuer")
}

func entraIssuer(tenant string) string {
	return "https://login.microsoftonline.com/" + tenant + "/v2.0"
}

func newEntra(authority, tenant string) *fake {
	f := newFake(entraIssuer(authority))
	f.metadata["issuer"] = entraIssuer(tenant)
	return f
}

func TestEntraTenants(t *testing.T) {
	stated := map[string]string{tenantA: tenantA, "common": anyTenant, "organizations": anyTenant, "consumers": consumers}
	for _, tt := range []struct {
		authority, tid, iss, key, callback string
		cause                              string // empty if accepted
	}{
		{tenantA, tenantA, tenantA, tenantA, tenantA, ""},
		{tenantA, tenantA, tenantA, "", "", ""},
		{tenantA, tenantB, tenantB, anyTenant, "", "tid"},
		{tenantA, tenantA, tenantA, tenantB, "", "signing key"},
		{tenantA, tenantA, tenantA, tenantA, tenantB, "another issuer"},
		{"common", tenantB, tenantB, anyTenant, tenantB, ""},
		{"common", tenantB, tenantB, anyTenant, anyTenant, ""},
		{"common", consumers, consumers, consumers, "", ""},
		{"common", tenantB, tenantB, consumers, "", "signing key"},
		{"common", tenantB, tenantB, "", "", "signing key"},
		{"common", tenantA, tenantB, anyTenant, "", "from issuer"},
		{"common", tenantB, tenantB, anyTenant, tenantA, "from issuer"},
		{"common", tenantB, tenantB, anyTenant, "x", "another issuer"},
		{"common", anyTenant, anyTenant, anyTenant, "", "tid"},
		{"common", "", tenantA, anyTenant, "", "tid"},
		{"organizations", tenantA, tenantA, anyTenant, "", ""},
		{"organizations", consumers, consumers, consumers, "", "tid"},
		{"consumers", consumers, consumers, consumers, "", ""},
		{"consumers", tenantA, tenantA, anyTenant, "", "tid"},
	} {
		f := newEntra(tt.authority, stated[tt.authority])
		f.set(object{"tid": tt.tid, "iss": entraIssuer(tt.iss)})
		if tt.key != "" {
			f.keys[0]["issuer"] = entraIssuer(tt.key)
		}
		callback := approval()
		if tt.callback != "" {
			callback = approval(entraIssuer(tt.callback))
		}
		p := expect.Value(upstream.Entra(strings.ToUpper(tt.authority), f.app()))
		if tt.cause != "" {
			identify(t, p, callback, bad, tt.cause)
		} else if got := identify(t, p, callback, yes, ""); got.Issuer != entraIssuer(tt.tid) || got.Organization != tt.tid {
			t.Errorf("%+v: got %+v", tt, got)
		}
	}
}

func TestEntraEmail(t *testing.T) {
	for claim, want := range map[string]bool{"xms_edov": true, "email_verified": false} {
		f := newEntra(tenantA, tenantA)
		f.set(object{"tid": tenantA, claim: true})
		if got := identify(t, expect.Value(upstream.Entra(tenantA, f.app())), approval(), yes, ""); got.EmailVerified != want {
			t.Errorf("%s: got %+v", claim, got)
		}
	}
}

// form answers as GitHub's token endpoint does, with status 200 whatever happened.
func form(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/x-www-form-urlencoded; charset=utf-8")
		_, _ = io.WriteString(w, body)
	}
}

func newGitHub() *fake {
	f := newFake(githubIssuer)
	f.routes = map[string]http.HandlerFunc{
		githubToken: form("access_token=" + accessToken + "&scope=repo%2Cuser%3Aemail&token_type=bearer"),
		githubUser:  reply(200, object{"id": int64(1)<<53 + 1, "login": "alice", "name": nil, "email": "public@example.com"}),
		githubUser + "/emails": reply(200, []object{
			{"email": "old@example.com", "verified": true},
			{"email": "alice@example.com", "verified": true, "primary": true},
		}),
	}
	return f
}

func TestGitHub(t *testing.T) {
	f, in := newGitHub(), signIn
	p := expect.Value(upstream.GitHub(f.app("repo")))
	in.LoginHint, in.Fresh = "alice", true
	if q := signInQuery(t, p, in); q.Get("scope") != "user:email repo" || q.Get("login") != "alice" || q.Get("prompt") != "select_account" {
		t.Errorf("query: %v", q)
	}
	identify(t, p, approval("https://github.com"), bad, "another issuer")
	identify(t, p, approval(), yes, "")
	got := identify(t, p, approval(githubIssuer), yes, "")
	if got.Issuer != githubIssuer || got.Subject != "9007199254740993" || got.Name != "alice" ||
		got.Email != "alice@example.com" || !got.EmailVerified || !strings.Contains(string(got.Claims), `"login":"alice"`) {
		t.Errorf("got %+v", got)
	}
	if form := f.received(githubToken)[0].PostForm; form.Get("client_secret") != clientSecret || form.Get("code_verifier") != in.Verifier {
		t.Errorf("form: %v", form)
	}
	if got := f.received(githubUser)[0].Header.Get("Authorization"); got != "Bearer "+accessToken {
		t.Errorf("Authorization: %q", got)
	}
}

func TestGitHubErrorsWithStatus200(t *testing.T) {
	for code, want := range map[string]struct{ redeem, refresh answer }{
		"bad_verification_code":        {bad, outage},
		"bad_refresh_token":            {outage, denied},
		"unverified_user_email":        {denied, outage},
		"incorrect_client_credentials": {outage, outage},
		"redirect_uri_mismatch":        {outage, outage},
	} {
		f := newGitHub()
		f.routes[githubToken] = form("error=" + code)
		p := expect.Value(upstream.GitHub(f.app()))
		identify(t, p, approval(), want.redeem, "")
		_, err := p.Refresh(t.Context(), &oauth2.Token{RefreshToken: refreshToken})
		wantAnswer(t, err, want.refresh, code)
	}
}

func TestGitHubAPIFailures(t *testing.T) {
	limited := func(name, value string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set(name, value)
			w.WriteHeader(http.StatusForbidden)
		}
	}
	for _, tt := range []struct {
		path  string
		route http.HandlerFunc
		want  answer
		email string
	}{
		{"", reply(502, nil), outage, ""},
		{"", reply(200, object{"login": "alice"}), outage, ""},
		{"/emails", reply(403, nil), yes, "public@example.com"},
		{"/emails", reply(404, nil), yes, "public@example.com"},
		{"/emails", reply(200, []object{}), yes, "public@example.com"},
		{"/emails", reply(200, []object{{"email": "new@example.com", "primary": true}}), yes, "new@example.com"},
		{"/emails", limited("X-RateLimit-Remaining", "0"), outage, ""},
		{"/emails", limited("Retry-After", "60"), outage, ""},
		{"/emails", reply(500, nil), outage, ""},
		{"/emails", reply(200, object{}), outage, ""},
	} {
		f := newGitHub()
		f.routes[githubUser+tt.path] = tt.route
		if got := identify(t, expect.Value(upstream.GitHub(f.app())), approval(), tt.want, ""); got.Email != tt.email || got.EmailVerified {
			t.Errorf("got %+v, want the unverified address %q", got, tt.email)
		}
	}
}

func TestUsualAPIOrigins(t *testing.T) {
	f := newFake(idp)
	own := f.app()
	own.APIOrigins = []string{"https://api.example"}
	for _, tc := range []struct {
		provider oauthmcp.Provider
		want     string
	}{
		{expect.Value(upstream.GitHub(f.app())), "https://api.github.com https://uploads.github.com"},
		{expect.Value(upstream.Google(f.app())), "https://*.googleapis.com"},
		{expect.Value(upstream.Entra("common", f.app())), "https://graph.microsoft.com"},
		{expect.Value(upstream.OIDC(upstream.OIDCConfig{ID: "sso", Issuer: "https://sso.example/realm", ClientID: "app"})), "https://sso.example"},
		{expect.Value(upstream.OAuth(f.plainConfig())), idp},
		{expect.Value(upstream.GitHub(own)), "https://api.example"},
	} {
		if info := tc.provider.Info(); strings.Join(info.APIOrigins, " ") != tc.want {
			t.Errorf("%s: got %v, want %s", info.ID, info.APIOrigins, tc.want)
		}
	}
}
