package dpop

import (
	"net/http"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/httpapi"
)

// A Checker checks the proofs that come with access tokens. It is nil where DPoP is off, and then
// takes bearer tokens only.
type Checker struct {
	// Window is how far a proof's iat may be from now.
	Window time.Duration
	spent  *replayCache
}

// NewChecker returns a checker that remembers at most cacheSize proofs.
func NewChecker(window time.Duration, cacheSize int) *Checker {
	return &Checker{Window: window, spent: newReplayCache(cacheSize)}
}

// Algorithms returns those that a proof may be signed with, for the metadata.
func (c *Checker) Algorithms() []string {
	if c == nil {
		return nil
	}
	return algorithmNames()
}

// AccessToken returns the credential of an "Authorization: DPoP" header (RFC 9449 §7.1).
func AccessToken(r *http.Request) (string, bool) { return httpapi.Credential(r, Scheme) }

// Confirm checks that a request may use its genuine access token, which is bound to the key with
// that thumbprint or, if that is empty, to none. It returns the proof to [Checker.Spend], which is
// nil for a bearer token. The proof's age is as of receivedAt, so that a slow store or issuer
// cannot make it too old.
func (c *Checker) Confirm(r *http.Request, receivedAt time.Time, accessToken, thumbprint string, target Target) (*Proof, error) {
	_, usesScheme := AccessToken(r)
	switch {
	case thumbprint == "" && !usesScheme:
		return nil, nil
	case thumbprint == "":
		return nil, catalog.InvalidToken.Withf("It is bound to no key, so it must be sent by the Bearer scheme.")
	case !usesScheme || c == nil: // RFC 9449 §7.2
		return nil, SentAsBearer()
	}
	return Verify(r, Expected{Target: target, AccessToken: accessToken, Thumbprint: thumbprint, ReceivedAt: receivedAt, Window: c.Window})
}

// SentAsBearer is the refusal of a bound token that came without the DPoP scheme.
func SentAsBearer() error { return catalog.KeyNotProven.Withf("It was sent as a bearer token.") }

// Spend refuses a proof that this replica has accepted before (RFC 9449 §11.1). It is for a caller
// who has passed admission, and counts the proof against them. A nil proof is no error.
func (c *Checker) Spend(proof *Proof, from Sender) error {
	if proof == nil {
		return nil
	}
	return c.spent.add(proof.Thumbprint+proof.ID, from, proof.IssuedAt.Add(c.Window))
}

// Release undoes a successful [Checker.Spend], for a request that was put off and so never ran.
func (c *Checker) Release(proof *Proof, from Sender) {
	c.spent.remove(proof.Thumbprint+proof.ID, from, proof.IssuedAt.Add(c.Window))
}
