package bench

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/modelcontextprotocol/go-sdk/auth"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
)

type claims struct {
	jwt.Claims
	ClientID string   `json:"client_id"`
	Scope    string   `json:"scope"`
	Groups   []string `json:"groups,omitempty"`
}

// newSigner returns a new ES256 key, and a function that signs claims for half an hour.
func newSigner(tb testing.TB, typ jose.ContentType) (*ecdsa.PublicKey, func(claims) string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	expect.NoError(tb, err)
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: key}, new(jose.SignerOptions).WithType(typ))
	expect.NoError(tb, err)
	return &key.PublicKey, func(c claims) string {
		c.ID, c.IssuedAt, c.Expiry = rand.Text(), jwt.NewNumericDate(time.Now()), jwt.NewNumericDate(time.Now().Add(30*time.Minute))
		signed, err := jwt.Signed(signer).Claims(c).Serialize()
		expect.NoError(tb, err)
		return signed
	}
}

// startJWT wires the official SDK's middleware to a key that it already has. It is only a
// guard: the token endpoint here hands back the code, which is the token.
func startJWT(tb testing.TB) (server, func()) {
	key, sign := newSigner(tb, "at+jwt")
	verify := func(_ context.Context, token string, _ *http.Request) (*auth.TokenInfo, error) {
		parsed, err := jwt.ParseSigned(token, []jose.SignatureAlgorithm{jose.ES256})
		var c claims
		if err != nil || parsed.Claims(key, &c) != nil || c.Validate(jwt.Expected{Issuer: issuer, AnyAudience: jwt.Audience{resource}}) != nil {
			return nil, auth.ErrInvalidToken
		}
		return &auth.TokenInfo{UserID: c.Subject, Scopes: strings.Fields(c.Scope), Expiration: c.Expiry.Time()}, nil
	}
	mux := http.NewServeMux()
	mux.Handle("/mcp", auth.RequireBearerToken(verify, nil)(admitted))
	mux.HandleFunc("POST /oauth/token", func(w http.ResponseWriter, r *http.Request) {
		expect.NoError(tb, json.NewEncoder(w).Encode(tokens{Access: r.FormValue("code")}))
	})
	return server{mux, clientID, func(subject string) string {
		return sign(claims{Claims: jwt.Claims{Issuer: issuer, Subject: subject, Audience: jwt.Audience{resource}}, ClientID: clientID, Scope: scope})
	}}, func() {}
}
