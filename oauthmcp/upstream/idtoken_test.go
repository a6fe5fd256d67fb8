package upstream_test

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/upstream"
)

func TestIDTokenClaims(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		now := time.Now().Unix()
		for _, tt := range []struct {
			claims object
			cause  string // empty if accepted
		}{
			{object{"iss": idp + "/"}, "from issuer"},
			{object{"iss": nil, "ISS": idp}, "from issuer"},
			{object{"sub": ""}, "lacks sub"},
			{object{"sub": 1}, "malformed"},
			{object{"exp": nil}, "lacks sub, exp"},
			{object{"iat": nil}, "or iat"},
			{object{"aud": []string{"app"}, "azp": "app"}, ""},
			{object{"aud": []string{"project", "app"}}, ""},
			{object{"aud": "project"}, "does not name this client"},
			{object{"aud": []string{"app", "other"}, "azp": "app"}, "TrustedAudiences"},
			{object{"azp": "other"}, "azp"},
			{object{"nonce": "other"}, "nonce"},
			{object{"nonce": nil}, "nonce"},
			{object{"exp": now - 60, "nbf": now + 60, "iat": now + 60, "auth_time": now + 60}, ""},
			{object{"exp": now - 61}, "(exp)"},
			{object{"nbf": now + 61}, "(nbf)"},
			{object{"iat": now + 61}, "(iat)"},
			{object{"auth_time": now + 61}, "auth_time"},
			{object{"tenant": object{}, "name": 1, "email_verified": "maybe"}, ""},
		} {
			f := newFake(idp)
			f.set(tt.claims)
			c, want := f.config(), bad
			c.TrustedAudiences = []string{"project"}
			if tt.cause == "" {
				want = yes
			}
			identify(t, expect.Value(upstream.OIDC(c)), approval(), want, tt.cause)
		}
	})
}

func TestEmailVerified(t *testing.T) {
	for claim, want := range map[any]bool{true: true, "true": true, false: false, "false": false, nil: false} {
		f := newFake(idp)
		f.set(object{"email_verified": claim})
		if got := identify(t, f.oidc(), approval(), yes, ""); got.EmailVerified != want || !got.SignedInAt.IsZero() {
			t.Errorf("email_verified %#v: got %+v", claim, got)
		}
	}
}

func TestNonceIsRequired(t *testing.T) {
	f, in := newFake(idp), signIn
	in.Nonce = ""
	f.set(object{"nonce": nil})
	_, err := f.oidc().SignInURL(t.Context(), in)
	wantAnswer(t, err, outage, "Nonce")
	_, err = f.oidc().Identify(t.Context(), in, approval())
	wantAnswer(t, err, bad, "nonce")
}

func TestIDTokenSignature(t *testing.T) {
	f := newFake(idp)
	rsaKey := jose.JSONWebKey{KeyID: "rsa", Algorithm: "RS256", Key: expect.Value(rsa.GenerateKey(rand.Reader, 2048))}
	f.keys = append(f.keys, published(rsaKey), object{"kty": "future", "issuer": "x"})
	payload, encode := expect.Value(json.Marshal(f.claims)), base64.RawURLEncoding.EncodeToString
	for _, tt := range []struct {
		token string
		want  answer
		cause string
	}{
		{sign(f.key, payload), yes, ""},
		{sign(rsaKey, payload), yes, ""},
		{sign(newKey("k1"), payload), bad, "signature"},
		{sign(newKey("unknown"), payload), bad, "signature"},
		{sign(jose.JSONWebKey{Algorithm: "HS256", Key: []byte(strings.Repeat(clientSecret, 3))}, payload), bad, "signed with one of"},
		{encode([]byte(`{"alg":"none"}`)) + "." + encode(payload) + ".", bad, "signed with one of"},
		{sign(f.key, append([]byte(`{"sub":"bob",`), payload[1:]...)), bad, "malformed"},
		{"", bad, "no ID token"},
	} {
		f.routes[f.tokenURL] = tokenReply(tt.token)
		identify(t, f.oidc(), approval(), tt.want, tt.cause)
	}
}

func TestKeySetOutageSpendsNoCode(t *testing.T) {
	for cause, route := range map[string]http.HandlerFunc{
		"status 503":            reply(503, nil),
		"status 404":            reply(404, nil),
		"must be a JSON object": reply(200, "text"),
		"no usable signing key": reply(200, object{"keys": []object{}}),
		"private or symmetric":  reply(200, object{"keys": []object{{"kty": "oct", "k": "AA"}}}),
	} {
		f := newFake(idp)
		p, working := f.oidc(), f.routes[f.keysURL]
		f.routes[f.keysURL] = route
		identify(t, p, approval(), outage, cause)
		if len(f.received(f.tokenURL)) > 0 {
			t.Errorf("%s: the code was spent", cause)
		}
		f.routes[f.keysURL] = working
		identify(t, p, approval(), yes, "")
	}
}

func TestKeyRotation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFake(idp)
		p, working := f.oidc(), f.routes[f.keysURL]
		identify(t, p, approval(), yes, "")

		f.routes[f.keysURL] = reply(503, nil)
		identify(t, p, approval(), yes, "")
		f.key = newKey("k2")
		identify(t, p, approval(), outage, "status 503")

		f.routes[f.keysURL], f.keys = working, []object{published(f.key)}
		identify(t, p, approval(), yes, "")

		f.keys = []object{published(newKey("k3"))}
		time.Sleep(5 * time.Minute)
		identify(t, p, approval(), bad, "signature")
	})
}

func TestKeyPublishedDuringAFetch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFake(idp)
		p := f.oidc()
		identify(t, p, approval(), yes, "")

		// Each key set is chosen at once, and takes a second to arrive.
		publish := f.routes[f.keysURL]
		f.routes[f.keysURL] = func(w http.ResponseWriter, r *http.Request) {
			publish(w, r)
			time.Sleep(time.Second)
		}
		var wg sync.WaitGroup
		for _, id := range []string{"k2", "k3"} {
			f.key = newKey(id)
			f.keys = append(f.keys, published(f.key))
			wg.Go(func() { identify(t, p, approval(), yes, "") })
			synctest.Wait()
		}
		wg.Wait()
	})
}
