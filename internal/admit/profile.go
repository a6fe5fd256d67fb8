package admit

import (
	"cmp"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/display"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
)

// MaxEmailSize fits any email address (RFC 5321 §4.5.3.1).
const MaxEmailSize = 320

// Profile returns what OpenID Connect may share of one of the host's users.
func (u User) Profile() grant.Profile {
	p := grant.Profile{Name: display.Name(u.Name), Email: u.Email, EmailVerified: u.EmailVerified && u.Email != ""}
	if u.SignedInAt.Unix() > 0 { // some hosts give the Unix epoch for an unknown time
		p.SignedInAt = min(u.SignedInAt.UnixMilli(), time.Now().UnixMilli())
	}
	return p
}

// profileOf is [User.Profile] for someone from outside, with the host's account for them, if any.
// Only the host can call an address verified: an issuer can claim any that it likes.
func profileOf(id Identity, account User) grant.Profile {
	account.Name, account.SignedInAt = cmp.Or(account.Name, id.Name), id.SignedInAt
	if account.Email == "" && len(id.Email) <= MaxEmailSize {
		account.Email, account.EmailVerified = id.Email, false
	}
	return account.Profile()
}
