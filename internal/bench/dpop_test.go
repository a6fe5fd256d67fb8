package bench

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"net/http"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

// BenchmarkDPoP times the guard with bearer tokens, with DPoP off and on, and with bound tokens.
// The last case is what one ES256 signature check costs by itself.
func BenchmarkDPoP(b *testing.B) {
	start := func(settings *oauthmcp.DPoP) server {
		cfg := defaults(wrappedStore{memory.New()})
		cfg.DPoP = settings
		s, _ := newOAuthMCP(b, cfg)
		return s
	}
	grants := size(2000, 10)
	b.Run("bearer-dpop-off", func(b *testing.B) {
		s := start(nil)
		timeGuard(b, s, s.populate(b, grants))
	})
	b.Run("bearer-dpop-on", func(b *testing.B) {
		s := start(&oauthmcp.DPoP{})
		timeGuard(b, s, s.populate(b, grants))
	})
	b.Run("bound", func(b *testing.B) { timeBoundCalls(b, start(&oauthmcp.DPoP{}), grants) })
	b.Run("signature-alone", timeSignatureCheck)
}

// timeBoundCalls gives each grant a key of its own, and signs the proofs between batches.
func timeBoundCalls(b *testing.B, s server, grants int) {
	keys, all := make([]*testkit.ProofKey, grants), make([]tokens, grants)
	call := func(i int) *http.Request {
		r := newRequest(http.MethodPost, "/mcp", nil)
		r.Header.Set("Authorization", "DPoP "+all[i].Access)
		r.Header.Set("DPoP", keys[i].Proof(http.MethodPost, resource, all[i].Access))
		return r
	}
	for i := range keys {
		keys[i] = testkit.NewProofKey()
		r := s.redeemRequest(s.approve(person(i)))
		r.Header.Set("DPoP", keys[i].Proof(http.MethodPost, r.URL.String(), ""))
		all[i] = readTokens(b, mustServe(b, s, r, http.StatusOK))
		mustServe(b, s, call(i), http.StatusNoContent)
	}
	requests := make([]*http.Request, grants)
	b.ReportAllocs()
	for n := 0; b.Loop(); n++ {
		if n%grants == 0 {
			b.StopTimer()
			for i := range requests {
				requests[i] = call(i)
			}
			b.StartTimer()
		}
		mustServe(b, s, requests[n%grants], http.StatusNoContent)
	}
}

func timeSignatureCheck(b *testing.B) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	expect.NoError(b, err)
	digest := sha256.Sum256([]byte("a proof"))
	signature, err := ecdsa.SignASN1(rand.Reader, key, digest[:])
	expect.NoError(b, err)
	b.ReportAllocs()
	for b.Loop() {
		if !ecdsa.VerifyASN1(&key.PublicKey, digest[:], signature) {
			b.Fatal("the signature does not verify")
		}
	}
}
