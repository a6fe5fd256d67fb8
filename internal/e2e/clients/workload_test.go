package clients_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// These are replayed: they have the members that each platform documents, with values of this
// test's own, and are signed here. No platform runs.
const (
	kubernetesIssuer = "https://kubernetes.default.svc.cluster.local"
	kubernetesHeader = `{"alg":"RS256","kid":"rsa"}`
	kubernetesClaims = `{"aud":["AUDIENCE"],"exp":HOUR,"iat":NOW,"iss":"` + kubernetesIssuer + `","jti":"0b0e8f0c-6c1d-4f0a-9a43-5d1f6f2f7a10",
		"kubernetes.io":{"namespace":"notes","node":{"name":"node-1","uid":"7f3c2b1a-1111-4222-8333-444455556666"},
			"pod":{"name":"indexer-5c9d7","uid":"2a6e9d40-7777-4888-9999-000011112222"},
			"serviceaccount":{"name":"indexer","uid":"c4d5e6f7-3333-4444-a555-666677778888"}},
		"nbf":NOW,"sub":"system:serviceaccount:notes:indexer"}`

	gitHubIssuer = "https://token.actions.githubusercontent.com"
	gitHubHeader = `{"typ":"JWT","alg":"RS256","x5t":"dGh1bWJwcmludA","kid":"rsa"}`
	gitHubClaims = `{"jti":"5e1c7a52-90aa-4bbb-8ccc-0123456789ab","sub":"repo:acme@4101/notes@9002:ref:refs/heads/main","aud":"AUDIENCE",
		"ref":"refs/heads/main","ref_type":"branch","ref_protected":"true","sha":"0123456789abcdef0123456789abcdef01234567",
		"repository":"acme/notes","repository_id":"9002","repository_owner":"acme","repository_owner_id":"4101","repository_visibility":"private",
		"actor":"release-bot","actor_id":"77","run_id":"5550001","run_number":"12","run_attempt":"1","runner_environment":"github-hosted",
		"workflow":"Publish","head_ref":"","base_ref":"","event_name":"push",
		"job_workflow_ref":"acme/notes/.github/workflows/publish.yml@refs/heads/main","iss":"` + gitHubIssuer + `","nbf":NOW,"exp":MINUTES,"iat":NOW}`

	spiffeHeader = `{"alg":"ES256","kid":"ec","typ":"JWT"}`
	spiffeClaims = `{"aud":["AUDIENCE"],"exp":MINUTES,"iat":NOW,"sub":"spiffe://example.org/notes/indexer"}`
)

var base64URL = base64.RawURLEncoding.EncodeToString

// documents answers requests from memory, by URL.
type documents map[string]string

func (d documents) RoundTrip(r *http.Request) (*http.Response, error) {
	text, ok := d[r.URL.String()]
	if !ok {
		return nil, fmt.Errorf("there is no %s", r.URL)
	}
	return &http.Response{
		StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(text)), Request: r,
	}, nil
}

func TestReplayedWorkloadTokens(t *testing.T) {
	t.Parallel()
	rsaKey, err := rsa.GenerateKey(rand.Reader, 2048)
	expect.NoError(t, err)
	ecKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	expect.NoError(t, err)
	point, err := ecKey.PublicKey.Bytes()
	expect.NoError(t, err)
	keySet := fmt.Sprintf(`{"keys":[{"use":"sig","kty":"RSA","kid":"rsa","alg":"RS256","n":%q,"e":"AQAB"}]}`, base64URL(rsaKey.N.Bytes()))
	bundle := fmt.Sprintf(`{"keys":[{"use":"x509-svid","kty":"RSA","n":%q,"e":"AQAB"},{"use":"jwt-svid","kty":"EC","kid":"ec","crv":"P-256","x":%q,"y":%q}],
		"spiffe_sequence":1,"spiffe_refresh_hint":300}`, base64URL(rsaKey.N.Bytes()), base64URL(point[1:33]), base64URL(point[33:]))

	var resource string
	srv := serveIssuer(t, "", func(c *oauthmcp.Config) {
		resource = c.Resources[0].URL
		c.Network.Transport = documents{
			gitHubIssuer + "/.well-known/openid-configuration": `{"issuer":"` + gitHubIssuer + `","jwks_uri":"` + gitHubIssuer + `/.well-known/jwks"}`,
			gitHubIssuer + "/.well-known/jwks":                 keySet,
		}
		c.Clients = []oauthmcp.Client{
			{ID: "pod", Workload: &oauthmcp.Workload{Issuer: kubernetesIssuer, JWKS: keySet, Claims: map[string]string{"/kubernetes.io/namespace": "notes"}}},
			{ID: "action", Workload: &oauthmcp.Workload{Issuer: gitHubIssuer, Claims: map[string]string{"repository_id": "9002", "ref": "refs/heads/main"}}},
			{ID: "svid", Workload: &oauthmcp.Workload{Subject: "spiffe://example.org/notes/indexer", JWKS: bundle}},
		}
	})
	in := func(d time.Duration) string { return strconv.FormatInt(time.Now().Add(d).Unix(), 10) }
	fill := strings.NewReplacer("AUDIENCE", srv.Issuer(), "NOW", in(0), "MINUTES", in(5*time.Minute), "HOUR", in(time.Hour))
	sign := func(header, claims string) string {
		input := base64URL([]byte(header)) + "." + base64URL([]byte(fill.Replace(claims)))
		sum := sha256.Sum256([]byte(input))
		if strings.Contains(header, "RS256") {
			signature, err := rsaKey.Sign(rand.Reader, sum[:], crypto.SHA256)
			expect.NoError(t, err)
			return input + "." + base64URL(signature)
		}
		r, s, err := ecdsa.Sign(rand.Reader, ecKey, sum[:])
		expect.NoError(t, err)
		return input + "." + base64URL(slices.Concat(r.FillBytes(make([]byte, 32)), s.FillBytes(make([]byte, 32))))
	}

	m := startMachine(t, srv.Issuer())
	for _, c := range []struct {
		client, header, claims string
		// neighbours are pairs of old and new text, each of which makes the token someone else's.
		neighbours []string
	}{
		{"pod", kubernetesHeader, kubernetesClaims, []string{`"namespace":"notes"`, `"namespace":"default"`, "AUDIENCE", kubernetesIssuer}},
		{"action", gitHubHeader, gitHubClaims, []string{"9002", "9003", "refs/heads/main", "refs/pull/7/merge", "AUDIENCE", "https://github.com/acme"}},
		{"svid", spiffeHeader, spiffeClaims, []string{"/indexer", "/indexer/child", "example.org", "example.net"}},
	} {
		present := func(claims string) machineAnswer {
			return m.send(jwtBearerGrant, c.client, "", map[string]string{"assertion": sign(c.header, claims), "resource": resource})
		}
		answer, call := present(c.claims), httptest.NewRequest(http.MethodGet, resource, nil)
		call.Header.Set("Authorization", "Bearer "+answer.AccessToken)
		if caller, err := srv.Verify(call); err != nil || caller.Subject != "client:"+c.client {
			t.Errorf("%s: after %q the caller is %+v, %v", c.client, answer.Error, caller, err)
		}
		for pair := range slices.Chunk(c.neighbours, 2) {
			if got := present(strings.ReplaceAll(c.claims, pair[0], pair[1])); got.Error != "invalid_grant" {
				t.Errorf("%s with %s: got %q, want invalid_grant", c.client, pair[1], got.Error)
			}
		}
	}
	// A key for X.509 certificates signs no JWT.
	forged := sign(`{"alg":"RS256"}`, spiffeClaims)
	if got := m.send(jwtBearerGrant, "svid", "", map[string]string{"assertion": forged}); got.Error != "invalid_grant" {
		t.Errorf("a JWT-SVID under the bundle's X.509 key: got %q", got.Error)
	}
}
