package upstream_test

import (
	"encoding/json"
	"net/http"
	"runtime"
	"slices"
	"strconv"
	"testing"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/upstream"
)

func TestJSONLabelledAsTextIsReadAsJSON(t *testing.T) {
	labelled := func(label string, status int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", label)
			w.WriteHeader(status)
			_, _ = w.Write([]byte(body))
		}
	}
	for _, label := range []string{"text/plain; charset=utf-8", "application/x-www-form-urlencoded"} {
		for _, tt := range []struct {
			status          int
			body            string
			redeem, refresh answer
		}{
			{200, ` {"access_token":"a&b","token_type":"bearer"}`, yes, yes},
			{200, `access_token=a%26b&token_type=bearer`, yes, yes},
			{400, `{"error":"invalid_grant"}`, bad, denied},
			{400, `error=invalid_grant`, bad, denied},
			{200, `null`, outage, outage},
		} {
			f := newFake(idp)
			f.routes[f.tokenURL] = labelled(label, tt.status, tt.body)
			p := expect.Value(upstream.OAuth(f.plainConfig()))
			if got := identify(t, p, approval(), tt.redeem, ""); tt.redeem == yes && got.Token.AccessToken != "a&b" {
				t.Errorf("%s: got %+v", tt.body, got.Token)
			}
			_, err := p.Refresh(t.Context(), &oauth2.Token{RefreshToken: refreshToken})
			wantAnswer(t, err, tt.refresh, "")
		}
	}
}

func TestGroupsThatOnlyUserInfoHas(t *testing.T) {
	for name, tt := range map[string]struct {
		scopes       []string
		signed, info object
		want         answer
		groups       []string
		calls        int
	}{
		"thin ID token":   {[]string{"email", "groups"}, nil, object{"sub": "alice"}, yes, []string{"staff"}, 1},
		"signed groups":   {[]string{"email", "groups"}, object{"groups": []string{"eng"}}, object{"sub": "alice"}, yes, []string{"eng"}, 0},
		"not wanted":      {[]string{"email"}, nil, object{"sub": "alice"}, yes, nil, 0},
		"another subject": {[]string{"email", "groups"}, nil, object{"sub": "bob"}, bad, nil, 1},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFake(idp)
			f.set(tt.signed)
			tt.info["groups"], tt.info["email"], tt.info["email_verified"] = []string{"staff"}, "other@example.com", true
			f.routes[f.userInfoURL] = reply(200, tt.info)
			c := f.config()
			c.Scopes = tt.scopes
			got := identify(t, expect.Value(upstream.OIDC(c)), approval(), tt.want, "")
			var claims struct {
				Groups   []string
				Email    string
				Verified bool `json:"email_verified"`
			}
			_ = json.Unmarshal(got.Claims, &claims) // a refusal has none
			if !slices.Equal(claims.Groups, tt.groups) || len(f.received(f.userInfoURL)) != tt.calls {
				t.Errorf("claims %s after %d calls", got.Claims, len(f.received(f.userInfoURL)))
			}
			if tt.want == yes && (got.Email != "alice@example.com" || claims.Email != got.Email || got.EmailVerified || claims.Verified) {
				t.Errorf("UserInfo overruled the signed address: %s", got.Claims)
			}
		})
	}
}

func TestEntraWritesVerifiedAsOne(t *testing.T) {
	for value, want := range map[any]bool{"1": true, 1: true, "True": true, "0": false, 0: false, "": false, nil: false} {
		f := newEntra(tenantA, tenantA)
		f.set(object{"tid": tenantA, "xms_edov": value})
		if got := identify(t, expect.Value(upstream.Entra(tenantA, f.app())), approval(), yes, ""); got.EmailVerified != want {
			t.Errorf("xms_edov %#v: verified is %t", value, got.EmailVerified)
		}
	}
}

func TestGitHubSecondaryRateLimitIsAnOutage(t *testing.T) {
	for message, want := range map[string]answer{
		"You have exceeded a secondary rate limit. Please wait a few minutes before you try again.": outage,
		"Resource not accessible by integration":                                                    yes,
	} {
		f := newGitHub()
		f.routes[githubUser+"/emails"] = func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("X-RateLimit-Remaining", "4999")
			reply(403, object{"message": message})(w, r)
		}
		identify(t, expect.Value(upstream.GitHub(f.app())), approval(), want, "")
	}
}

func TestOfflineAccessThatTheHostNames(t *testing.T) {
	cognito := []string{"openid", "email", "phone", "profile"}
	for name, tt := range map[string]struct {
		listed       []string
		named, force bool
		want         string
	}{
		"Cognito would refuse it": {cognito, true, false, "openid email"},
		"the host insists":        {cognito, false, true, "openid email offline_access"},
		"B2C lists only openid":   {[]string{"openid"}, true, false, "openid email offline_access"},
		"nothing is listed":       {nil, true, false, "openid email offline_access"},
	} {
		f := newFake(idp)
		f.metadata["scopes_supported"] = tt.listed
		c := f.config()
		if c.Scopes, c.ForceOfflineAccess = []string{"email"}, tt.force; tt.named {
			c.Scopes = append(c.Scopes, "offline_access")
		}
		if got := signInQuery(t, expect.Value(upstream.OIDC(c)), signIn).Get("scope"); got != tt.want {
			t.Errorf("%s: got %q, want %q", name, got, tt.want)
		}
	}
	_, err := upstream.OIDC(upstream.OIDCConfig{ID: "idp", Issuer: idp, ClientID: "app", ForceOfflineAccess: true, DisableOfflineAccess: true})
	wantAnswer(t, err, outage, "both set")
}

const b2cIssuer = "https://contoso.b2clogin.com/" + tenantA + "/v2.0/"

func newB2C() *fake {
	f := newFake("https://contoso.b2clogin.com/contoso.onmicrosoft.com/b2c_1_signin/v2.0")
	f.metadata["issuer"], f.metadata["scopes_supported"] = b2cIssuer, []string{"openid"}
	f.set(object{"iss": b2cIssuer, "email": nil, "emails": []string{"alice@example.com"}})
	return f
}

func TestDiscoveryAwayFromTheIssuer(t *testing.T) {
	f := newB2C()
	c := f.config()
	c.Issuer, c.DiscoveryURL, c.Scopes = b2cIssuer, f.discoveryURL, []string{"profile"}
	identify(t, expect.Value(upstream.OIDC(c)), approval(), yes, "")
	c.Issuer = "https://contoso.b2clogin.com/" + tenantB + "/v2.0/"
	identify(t, expect.Value(upstream.OIDC(c)), approval(), outage, "must match exactly")
	c.DiscoveryURL = "http://contoso.b2clogin.com/metadata"
	_, err := upstream.OIDC(c)
	wantAnswer(t, err, outage, "DiscoveryURL must use https")
}

func TestAzureB2C(t *testing.T) {
	f := newB2C()
	p := expect.Value(upstream.AzureB2C(upstream.B2CPolicy{Tenant: "Contoso", TenantID: tenantA, Name: "B2C_1_signin"}, f.app()))
	if q := signInQuery(t, p, signIn); q.Get("scope") != "openid app offline_access" || q.Has("prompt") {
		t.Errorf("query: %v", q)
	}
	if got := identify(t, p, approval(), yes, ""); got.Issuer != b2cIssuer || got.Email != "alice@example.com" || got.EmailVerified {
		t.Errorf("got %+v", got)
	}
	_, err := upstream.AzureB2C(upstream.B2CPolicy{Tenant: "contoso.onmicrosoft.com", TenantID: tenantA, Name: "B2C_1_signin"}, f.app())
	wantAnswer(t, err, outage, `such as "contoso"`)
}

func TestSalesforce(t *testing.T) {
	const login = "https://login.salesforce.com"
	f := newFake(login)
	f.set(object{"sub": login + "/id/00D1/0051"})
	p := expect.Value(upstream.Salesforce(login+"/", f.app("api")))
	if got := signInQuery(t, p, signIn).Get("scope"); got != "openid email profile api offline_access" {
		t.Errorf("scope: %s", got)
	}
	if got := identify(t, p, approval(), yes, ""); got.Issuer != login || got.Organization != "00D1" {
		t.Errorf("got %+v", got)
	}
	_, err := upstream.Salesforce("login.salesforce.com", f.app())
	wantAnswer(t, err, outage, "is not an origin")
}

func TestGitHubEnterprise(t *testing.T) {
	for origin, api := range map[string]string{
		"https://github.example.com": "https://github.example.com/api/v3",
		"https://acme.ghe.com":       "https://api.acme.ghe.com",
	} {
		f, tokenURL := newGitHub(), origin+"/login/oauth/access_token"
		f.routes = map[string]http.HandlerFunc{
			tokenURL: f.routes[githubToken], api + "/user": f.routes[githubUser], api + "/user/emails": f.routes[githubUser+"/emails"],
		}
		p := expect.Value(upstream.GitHubEnterprise(origin, f.app()))
		if got := identify(t, p, approval(), yes, ""); got.Issuer != origin+"/login/oauth" || !got.EmailVerified {
			t.Errorf("got %+v", got)
		}
		f.routes[tokenURL] = form("error=bad_refresh_token")
		_, err := p.Refresh(t.Context(), &oauth2.Token{RefreshToken: refreshToken})
		wantAnswer(t, err, denied, "bad_refresh_token")
	}
	for origin, cause := range map[string]string{"https://github.com": "use upstream.GitHub", "https://github.example.com/api/v3": "not an origin"} {
		_, err := upstream.GitHubEnterprise(origin, newGitHub().app())
		wantAnswer(t, err, outage, cause)
	}
}

func TestAuthTimeOfZeroIsUnknown(t *testing.T) {
	for seconds, known := range map[int]bool{0: false, 1700000000: true} {
		f := newFake(idp)
		f.set(object{"auth_time": seconds})
		if got := identify(t, f.oidc(), approval(), yes, "").SignedInAt; got.IsZero() == known {
			t.Errorf("auth_time %d is read as %v", seconds, got)
		}
	}
}

func TestKeysOfManyIssuersShareTheLimits(t *testing.T) {
	for _, tt := range []struct {
		others int
		want   answer
		cause  string
	}{{9, yes, ""}, {10, bad, "none of the provider's keys"}, {100, outage, "more than 100 keys"}} {
		f := newFake(idp)
		for i := range tt.others {
			other := published(newKey(f.key.KeyID))
			other["issuer"] = strconv.Itoa(i)
			f.keys = slices.Insert(f.keys, 0, other)
		}
		identify(t, f.oidc(), approval(), tt.want, tt.cause)
	}
}

func TestLongListsInMetadataAreNotKept(t *testing.T) {
	f := newFake(idp)
	long := make([]string, 40_000)
	f.metadata["scopes_supported"], f.metadata["token_endpoint_auth_methods_supported"] = long, long
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // the second empties sync.Pools
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	providers, before := make([]oauthmcp.Provider, 10), heap()
	for i := range providers {
		providers[i] = f.oidc()
		signInQuery(t, providers[i], signIn)
	}
	if each := (heap() - before) / len(providers); each > 100<<10 {
		t.Errorf("each provider keeps %d bytes", each)
	}
	runtime.KeepAlive(providers)
}
