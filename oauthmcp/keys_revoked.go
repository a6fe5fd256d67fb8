package oauthmcp

import (
	"fmt"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/mistakes"
	"github.com/gooauthmcp/go-oauthmcp/internal/seal"
)

// newKeyCheck returns nil for a made-up key, which no other replica could be given.
func newKeyCheck(m *mistakes.List, c *Config) *grant.KeyCheck {
	var revoked []seal.KeyID
	for i, entry := range c.RevokedKeys {
		field := fmt.Sprintf("RevokedKeys[%d]", i)
		id, ok := revokedKeyID(c.Issuer, entry)
		if !ok {
			m.Add(field, "is neither a key's fingerprint, which the log gives as 8 hex digits, nor a key in base64")
		}
		for j, key := range c.Keys {
			if held, _ := fingerprint(c.Issuer, key); ok && held == id {
				m.Add(field, "is also Keys[%d]; replace that key with a new one", j)
			}
		}
		revoked = append(revoked, id)
	}
	if len(c.Keys) == 0 {
		return nil
	}
	return grant.NewKeyCheck(revoked)
}

func revokedKeyID(issuer, entry string) (id seal.KeyID, ok bool) {
	if key, err := ParseKey(entry); err == nil {
		return fingerprint(issuer, key)
	}
	err := id.UnmarshalText([]byte(strings.TrimSpace(entry)))
	return id, err == nil
}

func fingerprint(issuer string, key Key) (id seal.KeyID, ok bool) {
	ring, err := seal.NewRing(issuer, [][]byte{key[:]})
	if err != nil {
		return id, false
	}
	return ring.Current(), true
}
