package openid

import (
	"slices"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/internal/digest"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
)

// ClaimNames are all that an ID token or UserInfo can have.
var ClaimNames = []string{"iss", "sub", "aud", "exp", "iat", "auth_time", "nonce", "email", "email_verified", "name"}

// Claims are what a client learns of a person (Core §5.1). One that is not known is left out.
type Claims struct {
	Subject       string `json:"sub"`
	Name          string `json:"name,omitempty"`
	Email         string `json:"email,omitempty"`
	EmailVerified *bool  `json:"email_verified,omitempty"`
}

// Subject returns a person's sub. It is a hash, because a subject may be an email address, or longer
// than the 255 ASCII characters that Core §2 allows. No key goes into it, so none can change it.
func (p *Provider) Subject(subject string, person grant.Person) string {
	issuer := withoutFinalSlash(p.issuer)
	if person.TenantProvider != "" && !strings.HasPrefix(subject, grant.TenantPrefix) {
		// A tenant's own provider has vouched for one of the host's accounts. Its word holds only inside
		// that tenant, so it must not sign anyone in to a client as the whole account.
		return digest.Of("openid sub", issuer, subject, person.Tenant)
	}
	return digest.Of("openid sub", issuer, subject)
}

// withoutFinalSlash returns the part of an issuer that outlasts Config.MovingIn.
func withoutFinalSlash(issuer string) string { return strings.TrimSuffix(issuer, "/") }

// Shared returns the part of a profile that the scopes cover (Core §5.4).
func Shared(profile grant.Profile, scopes []string) grant.Profile {
	if !slices.Contains(scopes, ScopeEmail) {
		profile.Email, profile.EmailVerified = "", false
	}
	if !slices.Contains(scopes, ScopeProfile) {
		profile.Name = ""
	}
	return profile
}

// Claims returns those of a grant that the scopes cover.
func (p *Provider) Claims(g *grant.Grant, scopes []string) Claims {
	profile := Shared(g.OpenID.Profile, scopes)
	claims := Claims{Subject: p.Subject(g.Subject, g.Person), Name: profile.Name, Email: profile.Email}
	if profile.Email != "" {
		claims.EmailVerified = &profile.EmailVerified
	}
	return claims
}
