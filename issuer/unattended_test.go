package issuer_test

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"net/url"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/google/go-cmp/cmp"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/issuer"
)

func newKey(t *testing.T) crypto.Signer {
	return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
}

func TestSignInAsClient(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.old.metadata = issuer.Metadata{Issuer: w.old.id(), TokenEndpoint: w.old.url + "/token", GrantTypesSupported: []string{"client_credentials"}}
		w.client.Credentials = []issuer.Credentials{{Issuer: w.old.id(), ClientID: "job", ClientSecret: "s"}}
		_, err := w.client.Begin(t.Context(), w.discover())
		expect.ErrorWith(t, err, "S256")

		w.client.RedirectURL = ""
		session := must(w.client.SignInAsClient(t.Context(), w.discover()))(t)
		w.wantStatus(session, "write", 200)
		time.Sleep(time.Hour)
		must(session.Token())(t)
		w.revoke("")
		w.wantStatus(session, "write", 200)

		var got []url.Values
		for _, r := range w.old.received("/token") {
			got = append(got, r.form())
		}
		form := func(scope string) url.Values {
			return url.Values{"grant_type": {"client_credentials"}, "scope": {scope}, "resource": {w.mcp.url + "/mcp"}}
		}
		if diff := cmp.Diff([]url.Values{form("read"), form("read write"), form("read write"), form("read write")}, got); diff != "" || len(w.saved) > 0 {
			t.Errorf("saved %v; %s", w.saved, diff)
		}

		w.trust(w.other)
		_, err = w.call(t.Context(), session, "read")
		expect.ErrorWith(t, err, `needs Credentials with a ClientSecret or a Key for "https://other.example"`)
		if got := w.other.received("/token"); len(got) > 0 {
			t.Errorf("the other issuer received %v", got)
		}
		w.wantSignIns()
	})
}

func TestKeyAuthenticatesEveryTokenRequest(t *testing.T) {
	for algorithm, key := range map[jose.SignatureAlgorithm]crypto.Signer{jose.ES256: newKey(t), jose.RS256: must(rsa.GenerateKey(rand.Reader, 2048))(t)} {
		inWorld(t, func(t *testing.T, w *world) {
			w.client.Credentials = []issuer.Credentials{{Issuer: w.old.id(), ClientID: "app", Key: key, KeyID: "k1"}}
			session := w.start()
			w.revoke("access")
			w.wantStatus(session, "read", 200)
			must(w.client.SignInAsClient(t.Context(), w.discover()))(t)

			ids := map[string]bool{}
			for _, r := range w.old.received("/token") {
				assertion := must(jwt.ParseSigned(r.form().Get("client_assertion"), []jose.SignatureAlgorithm{algorithm}))(t)
				var claims jwt.Claims
				err := errors.Join(assertion.Claims(key.Public(), &claims), claims.Validate(jwt.Expected{Issuer: "app", Subject: "app"}))
				if err != nil || !cmp.Equal(claims.Audience, jwt.Audience{w.old.url}) || claims.Expiry == nil || assertion.Headers[0].KeyID != "k1" {
					t.Errorf("%s: %+v, %v", algorithm, claims, err)
				}
				ids[claims.ID] = true
			}
			if len(ids) != 3 {
				t.Errorf("%s: the assertions' IDs are %v, want three", algorithm, ids)
			}
		})
	}
}

func TestUnusableKey(t *testing.T) {
	for cause, credentials := range map[string]issuer.Credentials{
		"Key must be a P-256 key": {Key: must(ecdsa.GenerateKey(elliptic.P384(), rand.Reader))(t)},
		"at least 2048 bits":      {Key: must(rsa.GenerateKey(rand.Reader, 1024))(t)},
		"or an RSA key":           {Key: ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))},
		"with a ClientSecret":     {Key: newKey(t), ClientSecret: "s"},
		"another AuthMethod":      {Key: newKey(t), AuthMethod: "none"},
		"have no key":             {ClientSecret: "s", AuthMethod: "private_key_jwt"},
		"a ClientSecret or a Key": {},
	} {
		w := newWorld(t)
		credentials.Issuer, credentials.ClientID = w.old.id(), "job"
		w.client.Credentials = []issuer.Credentials{credentials}
		_, err := w.client.SignInAsClient(t.Context(), w.discover())
		expect.ErrorWith(t, err, cause)
	}
}

const idJAG = "urn:ietf:params:oauth:token-type:id-jag"

// identityProvider makes the world's other issuer the person's identity provider.
func (w *world) identityProvider() issuer.IdentityProvider {
	w.client.Credentials = []issuer.Credentials{{Issuer: w.old.id(), ClientID: "app"}}
	w.other.routes["/token"] = reply(200, object{"access_token": "the-jag", "token_type": "N_A", "issued_token_type": idJAG})
	return issuer.IdentityProvider{
		Credentials: issuer.Credentials{Issuer: w.other.id(), ClientID: "app-at-idp"},
		IDToken:     func(context.Context) (string, error) { return "id-token-" + time.Now().UTC().Format("15"), nil },
	}
}

func TestSignInWithIDJAG(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		idp := w.identityProvider()
		session := must(w.client.SignInWithIDJAG(t.Context(), w.discover(), idp))(t)
		time.Sleep(time.Hour)
		must(session.Token())(t)
		if diff := cmp.Diff(url.Values{
			"grant_type": {"urn:ietf:params:oauth:grant-type:token-exchange"}, "client_id": {"app-at-idp"},
			"requested_token_type": {idJAG}, "audience": {w.old.url}, "resource": {w.mcp.url + "/mcp"}, "scope": {"read"},
			"subject_token": {"id-token-01"}, "subject_token_type": {"urn:ietf:params:oauth:token-type:id_token"},
		}, w.other.received("/token")[1].form()); diff != "" {
			t.Error(diff)
		}
		if diff := cmp.Diff(url.Values{
			"grant_type": {"urn:ietf:params:oauth:grant-type:jwt-bearer"}, "client_id": {"app"},
			"assertion": {"the-jag"}, "resource": {w.mcp.url + "/mcp"},
		}, w.old.received("/token")[1].form()); diff != "" {
			t.Error(diff)
		}
	})
}

func TestNothingButAnIDJAGReachesTheIssuer(t *testing.T) {
	for cause, change := range map[string]func(*world, *issuer.IdentityProvider){
		"issued a token of type": func(w *world, _ *issuer.IdentityProvider) { w.other.routes["/token"] = w.serveToken },
		`answered "access_denied"`: func(w *world, _ *issuer.IdentityProvider) {
			w.other.routes["/token"] = reply(400, object{"error": "access_denied"})
		},
		"is for issuer":     func(w *world, _ *issuer.IdentityProvider) { w.other.metadata = w.old.metadata },
		"needs Credentials": func(w *world, _ *issuer.IdentityProvider) { w.client.Credentials = nil },
		"IDToken is nil":    func(_ *world, idp *issuer.IdentityProvider) { idp.IDToken = nil },
		"ClientID is empty": func(_ *world, idp *issuer.IdentityProvider) { idp.Credentials.ClientID = "" },
		"IDToken: signed out": func(_ *world, idp *issuer.IdentityProvider) {
			idp.IDToken = func(context.Context) (string, error) { return "", errors.New("signed out") }
		},
	} {
		w := newWorld(t)
		idp := w.identityProvider()
		change(w, &idp)
		_, err := w.client.SignInWithIDJAG(t.Context(), w.discover(), idp)
		expect.ErrorWith(t, err, cause)
		if got := w.old.received("/token"); len(got) > 0 {
			t.Errorf("%s: the issuer received %v", cause, got)
		}
	}
}
