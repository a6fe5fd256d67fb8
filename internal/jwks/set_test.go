package jwks

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-jose/go-jose/v4"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
)

func newKey() *ecdsa.PrivateKey { return expect.Value(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

// jwk returns the public half of key as JSON, with more members if given.
func jwk(key crypto.Signer, id string, members ...string) string {
	data := expect.Value(json.Marshal(jose.JSONWebKey{Key: key.Public(), KeyID: id}))
	return strings.Join(append([]string{string(data[:len(data)-1])}, members...), ",") + "}"
}

func setOf(keys ...string) []byte { return []byte(`{"keys":[` + strings.Join(keys, ",") + `]}`) }

func signWith(key jose.SigningKey, options *jose.SignerOptions) *jose.JSONWebSignature {
	signed := expect.Value(expect.Value(jose.NewSigner(key, options)).Sign([]byte("payload")))
	return expect.Value(jose.ParseSignedCompact(expect.Value(signed.CompactSerialize()), []jose.SignatureAlgorithm{key.Algorithm}))
}

func sign(key crypto.Signer, algorithm jose.SignatureAlgorithm, id string) *jose.JSONWebSignature {
	return signWith(jose.SigningKey{Algorithm: algorithm, Key: jose.JSONWebKey{Key: key, KeyID: id}}, nil)
}

func TestEveryAlgorithm(t *testing.T) {
	rsaKey := expect.Value(rsa.GenerateKey(rand.Reader, 2048))
	p256 := newKey()
	p384 := expect.Value(ecdsa.GenerateKey(elliptic.P384(), rand.Reader))
	p521 := expect.Value(ecdsa.GenerateKey(elliptic.P521(), rand.Reader))
	ed := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	set := expect.Value(ParseSet(setOf(jwk(rsaKey, ""), jwk(p256, ""), jwk(p384, ""), jwk(p521, ""), jwk(ed, ""))))
	rs256Only := expect.Value(ParseSet(setOf(jwk(rsaKey, "", `"alg":"RS256"`))))

	others := map[jose.SignatureAlgorithm]crypto.Signer{jose.ES256: p256, jose.ES384: p384, jose.ES512: p521, jose.EdDSA: ed}
	for _, algorithm := range Algorithms {
		key, ok := others[algorithm]
		if !ok {
			key = rsaKey
		}
		jws := sign(key, algorithm, "")
		if payload, err := set.Verify(jws); err != nil || string(payload) != "payload" {
			t.Errorf("%s: %q, %v", algorithm, payload, err)
		}
		if _, err := rs256Only.Verify(jws); (err == nil) != (algorithm == jose.RS256) {
			t.Errorf("%s with a key for RS256: %v", algorithm, err)
		}
	}
}

func TestVerifyPicksKeys(t *testing.T) {
	a, b, c, stranger := newKey(), newKey(), newKey(), newKey()
	published := setOf(jwk(a, "a"), jwk(b, "b"), jwk(c, "b"))
	set := expect.Value(ParseSet(published))
	twice := sign(a, jose.ES256, "a")
	twice.Signatures = append(twice.Signatures, twice.Signatures[0])
	tests := []struct {
		name string
		jws  *jose.JSONWebSignature
		want error
	}{
		{"by id", sign(a, jose.ES256, "a"), nil},
		{"an id that two keys share", sign(c, jose.ES256, "b"), nil},
		{"no id", sign(b, jose.ES256, ""), nil},
		{"another key's id", sign(a, jose.ES256, "b"), ErrSignature},
		{"unknown id", sign(a, jose.ES256, "z"), ErrSignature},
		{"unknown key", sign(stranger, jose.ES256, ""), ErrSignature},
		{"key in the header", signWith(jose.SigningKey{Algorithm: jose.ES256, Key: stranger}, &jose.SignerOptions{EmbedJWK: true}), ErrSignature},
		{"HMAC", signWith(jose.SigningKey{Algorithm: jose.HS256, Key: published}, nil), ErrSignature},
		{"two signatures", twice, ErrSignature},
		{"no signature", &jose.JSONWebSignature{}, ErrSignature},
		{"nil", nil, ErrSignature},
	}
	for _, tt := range tests {
		if _, err := set.Verify(tt.jws); !errors.Is(err, tt.want) {
			t.Errorf("%s: got %v, want %v", tt.name, err, tt.want)
		}
	}
}

func rsaOfBits(bits int) string {
	n := bytes.Repeat([]byte{0xff}, bits/8)
	return fmt.Sprintf(`{"kty":"RSA","e":"AQAB","n":%q}`, base64.RawURLEncoding.EncodeToString(n))
}

func TestUnusableKeysAreSkipped(t *testing.T) {
	key := newKey()
	for entry, usable := range map[string]bool{
		jwk(key, "", `"use":"sig"`, `"alg":"ES256"`, `"key_ops":["verify"]`): true,
		jwk(key, "", `"x5c":["junk"]`, `"x5t":"!"`, `"use":null,"d":null`):   true,
		jwk(key, "", `"USE":"enc"`):                                          true,
		rsaOfBits(2048):                                                      true,
		rsaOfBits(4096):                                                      true,
		rsaOfBits(2040):                                                      false,
		rsaOfBits(4104):                                                      false,
		jwk(key, "", `"use":"enc"`):                                          false,
		jwk(key, "", `"key_ops":["deriveKey"]`):                              false,
		jwk(key, "", `"alg":"RS256"`):                                        false,
		jwk(key, "", `"kid":7`):                                              false,
		`{"kty":"EC","crv":"P-256","x":"AA","y":"AA"}`:                       false,
		jwk(key, "", `"use":"enc"`, `"use":"sig"`):                           false,
		`{"kty":"future"}`:                                                   false,
		`null`:                                                               false,
	} {
		if _, err := ParseSet(setOf(entry)); usable && err != nil || !usable && !errors.Is(err, ErrNoKeys) {
			t.Errorf("%.200s: %v", entry, err)
		}
		if _, err := expect.Value(ParseSet(setOf(entry, jwk(key, "k")))).Verify(sign(key, jose.ES256, "k")); err != nil {
			t.Errorf("%.200s spoiled its neighbour: %v", entry, err)
		}
	}
}

func TestParseSetRefusals(t *testing.T) {
	key := newKey()
	good := jwk(key, "k")
	padded := func(size int) []byte { return fmt.Appendf(nil, "%-*s", size, setOf(good)) }
	tests := []struct {
		data []byte
		want string // empty if accepted
	}{
		{append([]byte("\uFEFF"), setOf(good)...), ""},
		{setOf(good, string(expect.Value(json.Marshal(jose.JSONWebKey{Key: key})))), "private"},
		{setOf(good, `{"kty":"oct","k":"AAAA"}`), "symmetric"},
		{setOf(good, `{"kty":"RSA","use":"enc","p":"AAAA"}`), "private"},
		{setOf(slices.Repeat([]string{good}, 100)...), ""},
		{setOf(slices.Repeat([]string{good}, 101)...), "more than 100 keys"},
		{padded(256 << 10), ""},
		{padded(256<<10 + 1), "256 KiB"},
		{setOf(good, `{"kty":"oct","kty":"EC"}`), "symmetric"},
		{setOf(good, `7`), "array of objects"},
		{[]byte(`{"keys":[],"keys":[` + good + `]}`), "each member once"},
		{setOf(), "no usable"},
		{[]byte(good), `"keys"`},
		{[]byte(`{"KEYS":[` + good + `]}`), `"keys"`},
		{[]byte(`{"keys":` + strings.Repeat("[", 100_000) + strings.Repeat("]", 100_000) + `}`), `"keys"`},
	}
	for _, tt := range tests {
		_, err := ParseSet(tt.data)
		if (err == nil) != (tt.want == "") || err != nil && !strings.Contains(err.Error(), tt.want) {
			t.Errorf("%.80s: got %v, want %q", tt.data, err, tt.want)
		}
	}
}

func FuzzParseSet(f *testing.F) {
	f.Add(setOf(jwk(newKey(), "k", `"use":"sig"`), rsaOfBits(2048)))
	f.Add(setOf(jwk(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), "", `"alg":"EdDSA"`)))
	f.Add(setOf(`{"kty":"oct","k":"AAAA"}`, `null`))
	// No input can hold these keys, so none may verify their signatures.
	foreign := []*jose.JSONWebSignature{
		sign(newKey(), jose.ES256, ""),
		sign(expect.Value(rsa.GenerateKey(rand.Reader, 2048)), jose.RS256, ""),
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		set, err := ParseSet(data)
		if (err == nil) != (len(set.keys) > 0) || len(set.keys) > maxKeys {
			t.Fatalf("%d keys, %v", len(set.keys), err)
		}
		for _, k := range set.keys {
			if jwk := (jose.JSONWebKey{Key: k.public}); !jwk.IsPublic() {
				t.Fatalf("kept a %T", k.public)
			}
		}
		for _, jws := range foreign {
			if _, err := set.Verify(jws); !errors.Is(err, ErrSignature) {
				t.Fatalf("a foreign signature: %v", err)
			}
		}
	})
}

func TestOneSignatureIsTriedWithFewKeys(t *testing.T) {
	signer := newKey()
	for _, tt := range []struct {
		othersID, headerID string
		others             int
		want               error
	}{
		{"a", "a", 9, nil},
		{"a", "a", 10, ErrSignature},
		{"b", "", 9, nil},
		{"b", "", 10, ErrSignature},
		{"b", "a", maxKeys - 1, nil},
	} {
		keys := append(slices.Repeat([]string{jwk(newKey(), tt.othersID)}, tt.others), jwk(signer, "a"))
		if _, err := expect.Value(ParseSet(setOf(keys...))).Verify(sign(signer, jose.ES256, tt.headerID)); !errors.Is(err, tt.want) {
			t.Errorf("%+v: got %v", tt, err)
		}
	}
}
