package oauthmcp

import (
	"crypto"
	"fmt"

	"github.com/gooauthmcp/go-oauthmcp/internal/mistakes"
	"github.com/gooauthmcp/go-oauthmcp/internal/openid"
	"github.com/gooauthmcp/go-oauthmcp/internal/redact"
	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
	"github.com/gooauthmcp/go-oauthmcp/internal/seal"
)

// OpenID lets a client learn who the person is, by OpenID Connect: the scopes openid, email and
// profile, an ID token, and UserInfo. What is shared comes from [User], as it was at approval.
//
// The zero value signs by ES256, with a key that is derived from the first of Config.Keys, and
// publishes the keys of them all.
type OpenID struct {
	// Signer, if set, signs in place of Config.Keys, none of which is then published. It is ECDSA on
	// P-256 (ES256), or RSA of at least 2048 bits (RS256), which some clients insist on. It must be
	// safe for concurrent use. Its error is an outage.
	Signer crypto.Signer
	// PublishedKeys are published too, and verify an id_token_hint. To replace a Signer, list the
	// next one's public key here first, and afterwards the previous one's.
	PublishedKeys []crypto.PublicKey
}

// Format leaves out the keys.
func (o OpenID) Format(f fmt.State, verb rune) {
	redact.Format(f, verb, struct {
		Signer        string
		PublishedKeys int
	}{fmt.Sprintf("%T", o.Signer), len(o.PublishedKeys)})
}

// newOpenIDProvider returns nil unless Config.OpenID is set.
func newOpenIDProvider(m *mistakes.List, c *Config, issuer string, resources *resource.Finder) *openid.Provider {
	if c.OpenID == nil {
		return nil
	}
	if !c.hasBrowserSignIn() {
		m.Add("OpenID", "needs a way for people to sign in; set Authenticator or Providers")
	}
	signer, others, err := c.signingKeys()
	if err != nil {
		m.Check("Keys", err)
		return nil
	}
	provider, err := openid.NewProvider(issuer, signer, append(others, c.OpenID.PublishedKeys...), c.CallTimeout)
	if err != nil {
		m.Check("OpenID.Signer, OpenID.PublishedKeys", err)
		return nil
	}
	for _, res := range resources.All() {
		m.Check("OpenID", provider.CheckResource(res.Scopes.Names))
	}
	for _, t := range resources.Templates() {
		m.Check("OpenID", provider.CheckResource(t.Example().Scopes.Names))
	}
	return provider
}

// signingKeys returns what signs ID tokens, and the public keys that the rest of Keys give.
func (c *Config) signingKeys() (signer crypto.Signer, others []crypto.PublicKey, err error) {
	if c.OpenID.Signer != nil {
		return c.OpenID.Signer, nil, nil
	}
	keys := c.Keys
	if len(keys) == 0 { // which only the memory store allows
		keys = []Key{newKey()}
	}
	for i, key := range keys {
		private, err := seal.SigningKey(c.Issuer, key[:])
		if err != nil {
			return nil, nil, err
		}
		if i == 0 {
			signer = private
		} else {
			others = append(others, private.Public())
		}
	}
	return signer, others, nil
}
