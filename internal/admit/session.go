package admit

import "github.com/gooauthmcp/go-oauthmcp/internal/managed"

// noteSession files a tenant's person under their session at the identity provider, since a
// logout token may name nothing else (Back-Channel Logout 1.0 §2.4).
func (c *check) noteSession(u *ExternalUser) {
	if u != nil && c.Person.Tenant != "" {
		c.Person.SessionID = managed.SessionID(u.Claims)
	}
}
