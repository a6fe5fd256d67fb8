package testkit

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
)

// WithDPoP turns DPoP on.
func WithDPoP(c *oauthmcp.Config) { c.DPoP = &oauthmcp.DPoP{} }

// A ProofKey signs DPoP proofs. It uses the standard library alone, so that it shares no mistake
// with the server, and can write proofs that no JOSE library would.
type ProofKey struct {
	Algorithm string
	// JWK has just the members that its thumbprint covers.
	JWK  map[string]string
	Sign func(input []byte) []byte
}

var base64URL = base64.RawURLEncoding.EncodeToString

// NewProofKey returns a new key for ES256.
func NewProofKey() *ProofKey { return NewECProofKey("ES256", elliptic.P256(), crypto.SHA256) }

// NewECProofKey returns a new key for an ECDSA algorithm.
func NewECProofKey(algorithm string, curve elliptic.Curve, hash crypto.Hash) *ProofKey {
	private := expect.Value(ecdsa.GenerateKey(curve, rand.Reader))
	point := expect.Value(private.PublicKey.Bytes())[1:]
	size := len(point) / 2
	jwk := map[string]string{"kty": "EC", "crv": curve.Params().Name, "x": base64URL(point[:size]), "y": base64URL(point[size:])}
	return &ProofKey{algorithm, jwk, func(input []byte) []byte {
		digest := hash.New()
		digest.Write(input)
		r, s, err := ecdsa.Sign(rand.Reader, private, digest.Sum(nil))
		if err != nil {
			panic(err)
		}
		return append(r.FillBytes(make([]byte, size)), s.FillBytes(make([]byte, size))...)
	}}
}

// NamedProofKey returns an Ed25519 key, which is always the same for one name.
func NamedProofKey(name string) *ProofKey {
	seed := sha256.Sum256([]byte(name))
	private := ed25519.NewKeyFromSeed(seed[:])
	jwk := map[string]string{"kty": "OKP", "crv": "Ed25519", "x": base64URL(private.Public().(ed25519.PublicKey))}
	return &ProofKey{"Ed25519", jwk, func(input []byte) []byte { return ed25519.Sign(private, input) }}
}

// Thumbprint follows RFC 7638. encoding/json sorts the members.
func (k *ProofKey) Thumbprint() string { return hashOf(expect.Value(json.Marshal(k.JWK))) }

// Proof returns a new proof for a request, and for its access token unless that is empty.
func (k *ProofKey) Proof(method, url, accessToken string) string {
	return k.ProofWith(method, url, accessToken, nil, nil)
}

// ProofWith is [ProofKey.Proof] with changes to the header and the claims. A nil value removes a member.
func (k *ProofKey) ProofWith(method, url, accessToken string, header, claims oauthmcptest.Claims) string {
	usual := oauthmcptest.Claims{"jti": rand.Text(), "htm": method, "htu": url, "iat": time.Now().Unix()}
	if accessToken != "" {
		usual["ath"] = hashOf([]byte(accessToken))
	}
	input := encodeChanged(oauthmcptest.Claims{"typ": "dpop+jwt", "alg": k.Algorithm, "jwk": k.JWK}, header) + "." + encodeChanged(usual, claims)
	return input + "." + base64URL(k.Sign([]byte(input)))
}

func encodeChanged(members, changes oauthmcptest.Claims) string {
	maps.Copy(members, changes)
	maps.DeleteFunc(members, func(_ string, value any) bool { return value == nil })
	return base64URL(expect.Value(json.Marshal(members)))
}

func hashOf(data []byte) string {
	sum := sha256.Sum256(data)
	return base64URL(sum[:])
}

// With returns the same client, sending a new proof by key with each form that it posts.
func (c *Client) With(key *ProofKey) *Client {
	return c.Sending(func(url string) []string { return []string{key.Proof(http.MethodPost, url, "")} })
}

// Sending returns the same client, sending these DPoP headers with each form that it posts.
func (c *Client) Sending(proofs func(url string) []string) *Client {
	changed := *c
	changed.proofs = proofs
	return &changed
}

func (c *Client) proofHeaders(url string) []string {
	if c.proofs == nil {
		return nil
	}
	return dpopHeaders(c.proofs(url))
}

func dpopHeaders(proofs []string) (headers []string) {
	for _, proof := range proofs {
		headers = append(headers, "DPoP", proof)
	}
	return headers
}

// CallWith is [Server.Call] by the DPoP scheme, with a new proof by key.
func (s *Server) CallWith(key *ProofKey, token string) *Response {
	return s.CallSending(token, key.Proof(http.MethodPost, s.Config.Resources[0].URL, token))
}

// CallSending is [Server.Call] by the DPoP scheme, with these DPoP headers.
func (s *Server) CallSending(token string, proofs ...string) *Response {
	const body = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"whoami"}}`
	headers := append(dpopHeaders(proofs), "Content-Type", "application/json", "Authorization", "DPoP "+token)
	return s.Do(http.MethodPost, s.Config.Resources[0].URL, body, headers...)
}
