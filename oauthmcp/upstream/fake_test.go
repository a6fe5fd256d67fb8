package upstream_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/upstream"
)

// Each secret has "SECRET" in it, so that one search finds any of them in an error.
const (
	clientSecret = "client-SECRET"
	theCode      = "code-SECRET"
	accessToken  = "access/SECRET"
	refreshToken = "refresh-SECRET"
)

var signIn = oauthmcp.ProviderSignIn{
	RedirectURL: "https://mcp.example.com/oauth/callback/x",
	State:       "the-state", Nonce: "the-nonce", Verifier: "verifier-SECRET",
}

type object = map[string]any

// A fake is a provider that a test can bend. Its routes are URLs without a query.
type fake struct {
	routes   map[string]http.HandlerFunc
	metadata object
	claims   object
	key      jose.JSONWebKey // signs ID tokens
	keys     []object        // published

	discoveryURL, keysURL, tokenURL, userInfoURL string

	mu       sync.Mutex
	requests map[string][]*http.Request
}

func newKey(id string) jose.JSONWebKey {
	return jose.JSONWebKey{KeyID: id, Algorithm: "ES256", Key: expect.Value(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))}
}

func published(key jose.JSONWebKey) (o object) {
	if err := json.Unmarshal(expect.Value(json.Marshal(key.Public())), &o); err != nil {
		panic(err)
	}
	return o
}

func sign(key jose.JSONWebKey, payload []byte) string {
	signer := expect.Value(jose.NewSigner(jose.SigningKey{Algorithm: jose.SignatureAlgorithm(key.Algorithm), Key: key}, nil))
	return expect.Value(expect.Value(signer.Sign(payload)).CompactSerialize())
}

// newFake returns an OpenID Connect provider whose issuer is base.
func newFake(base string) *fake {
	f := &fake{
		key:          newKey("k1"),
		requests:     map[string][]*http.Request{},
		discoveryURL: base + "/.well-known/openid-configuration",
		keysURL:      base + "/keys", tokenURL: base + "/token", userInfoURL: base + "/userinfo",
	}
	f.keys = []object{published(f.key)}
	f.metadata = object{
		"issuer": base, "authorization_endpoint": base + "/authorize", "token_endpoint": f.tokenURL,
		"jwks_uri": f.keysURL, "userinfo_endpoint": f.userInfoURL,
	}
	f.claims = object{
		"iss": base, "sub": "alice", "aud": "app", "nonce": signIn.Nonce, "email": "alice@example.com",
		"iat": time.Now().Unix(), "exp": time.Now().Add(time.Hour).Unix(),
	}
	f.routes = map[string]http.HandlerFunc{
		f.discoveryURL: reply(200, f.metadata),
		f.keysURL:      reply(200, object{"keys": &f.keys}),
		f.tokenURL: func(w http.ResponseWriter, r *http.Request) {
			tokenReply(sign(f.key, expect.Value(json.Marshal(f.claims))))(w, r)
		},
	}
	return f
}

func tokenReply(idToken string) http.HandlerFunc {
	return reply(200, object{"access_token": accessToken, "refresh_token": refreshToken, "expires_in": 3600, "id_token": idToken})
}

func reply(status int, body any) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(body)
	}
}

func (f *fake) serve(w http.ResponseWriter, r *http.Request, url string) {
	_ = r.ParseForm()
	f.mu.Lock()
	f.requests[url] = append(f.requests[url], r)
	f.mu.Unlock()
	if route := f.routes[url]; route != nil {
		route(w, r)
		return
	}
	http.NotFound(w, r)
}

// RoundTrip serves a request in memory, so that the fake can have any name and clock.
func (f *fake) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	f.serve(w, r.Clone(r.Context()), "https://"+r.URL.Host+r.URL.Path)
	return w.Result(), r.Context().Err()
}

func (f *fake) received(url string) []*http.Request {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.requests[url]
}

func (f *fake) app(scopes ...string) upstream.App {
	return upstream.App{ClientID: "app", ClientSecret: clientSecret, Scopes: scopes, HTTPClient: &http.Client{Transport: f}}
}

const idp = "https://idp.example.com"

func (f *fake) config() upstream.OIDCConfig {
	return upstream.OIDCConfig{ID: "idp", Issuer: idp, ClientID: "app", ClientSecret: clientSecret, HTTPClient: &http.Client{Transport: f}}
}

func (f *fake) oidc() oauthmcp.Provider { return expect.Value(upstream.OIDC(f.config())) }

// set changes claims; a nil value removes one.
func (f *fake) set(claims object) {
	for name, value := range claims {
		if f.claims[name] = value; value == nil {
			delete(f.claims, name)
		}
	}
}

func approval(iss ...string) url.Values { return url.Values{"code": {theCode}, "iss": iss} }

func signInQuery(t *testing.T, p oauthmcp.Provider, in oauthmcp.ProviderSignIn) url.Values {
	t.Helper()
	u, err := p.SignInURL(t.Context(), in)
	if err != nil {
		t.Fatal(err)
	}
	return expect.Value(url.Parse(u)).Query()
}

// An answer is how the server reads a provider's error.
type answer string

const (
	yes    answer = "yes"
	denied answer = "denied"
	bad    answer = "bad callback"
	outage answer = "outage"
)

// wantAnswer checks the kind and cause of err, and that it gives away no secret.
func wantAnswer(t *testing.T, err error, want answer, cause string) {
	t.Helper()
	got := outage
	switch isDenied, isBad := errors.Is(err, oauthmcp.ErrDenied), errors.Is(err, oauthmcp.ErrBadCallback); {
	case err == nil:
		got = yes
	case isDenied && isBad:
		got = "both"
	case isDenied:
		got = denied
	case isBad:
		got = bad
	}
	text := fmt.Sprint(err)
	if got != want || !strings.Contains(text, cause) {
		t.Errorf("got %s (%v), want %s with %q", got, err, want, cause)
	}
	if strings.Contains(text, "SECRET") || strings.Contains(text, "eyJ") {
		t.Errorf("the error holds a secret: %v", err)
	}
}

func identify(t *testing.T, p oauthmcp.Provider, callback url.Values, want answer, cause string) oauthmcp.Identity {
	t.Helper()
	identity, err := p.Identify(t.Context(), signIn, callback)
	wantAnswer(t, err, want, cause)
	if err != nil && identity.Subject != "" {
		t.Errorf("an error came with the identity %+v", identity)
	}
	return identity
}
