package jwks

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"regexp"
	"testing"

	"github.com/go-jose/go-jose/v4"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
)

func TestPaddedKeysVerify(t *testing.T) {
	for _, tt := range []struct {
		key              crypto.Signer
		algorithm        jose.SignatureAlgorithm
		members, padding string
	}{
		{expect.Value(rsa.GenerateKey(rand.Reader, 2048)), jose.RS256, "n", "=="},
		{newKey(), jose.ES256, "[xy]", "="},
	} {
		plain := jwk(tt.key, "a")
		padded := regexp.MustCompile(`("`+tt.members+`":"[^"]+)"`).ReplaceAllString(plain, "${1}"+tt.padding+`"`)
		set, err := ParseSet(setOf(padded))
		if err != nil || padded == plain {
			t.Fatalf("%s: %v", padded, err)
		}
		if _, err := set.Verify(sign(tt.key, tt.algorithm, "a")); err != nil {
			t.Errorf("%s: %v", tt.algorithm, err)
		}
	}
}
