// Package outside verifies the access tokens of authorization servers that the host trusts: JWTs
// by their issuer's key set (RFC 9068), and opaque tokens by introspection (RFC 7662). Both kinds
// then pass the same checks, and one [Mapping] says which claim means what.
//
// It says only whom a token names, and for what. Whether they have access is for package admit.
// A refusal is catalog.InvalidToken, with the reason. Any other error is an outage.
package outside

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/assertion"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/jwks"
	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
	"github.com/gooauthmcp/go-oauthmcp/internal/sliceset"
)

// maxTokenSize has room for a JWT with the 200 groups that Entra may put in one.
const maxTokenSize = 16 << 10

// An Issuer is an oauthmcp.OutsideIssuer that has been checked.
type Issuer struct {
	// ID is the issuer identifier.
	ID string
	// Audience, if set, stands for a resource's URL in the aud claim.
	Audience string
	// Resources, unless empty, are the only ones that take its tokens, as [Issuers.ForURL] names them.
	Resources []string
	Mapping   Mapping
	// ListFirst and OrganizationOptional are the settings of those names.
	ListFirst, OrganizationOptional bool
	// TakesDPoP is set if its tokens may be bound to a DPoP key.
	TakesDPoP bool

	// JWKSURI is empty if the issuer's metadata names it.
	JWKSURI string
	Keys    *jwks.Cache
	// Introspector is nil if the issuer's tokens are all JWTs.
	Introspector *Introspector
}

// Overlaps reports whether two entries would both be asked about one token.
func (i *Issuer) Overlaps(other *Issuer) bool {
	return i.ID == other.ID &&
		(len(i.Resources) == 0 || len(other.Resources) == 0 || len(sliceset.Intersection(i.Resources, other.Resources)) > 0)
}

// isAudience reports whether one value of an aud claim names res (RFC 9068 §4).
func (i *Issuer) isAudience(aud string, res *resource.Resource) bool {
	if aud != "" && aud == i.Audience {
		return true
	}
	origin, path, ok := resource.Canonical(aud)
	return ok && origin+path == res.Address() && !strings.Contains(aud, "?")
}

// Issuers are all that the host trusts. At most one has an Introspector, since an opaque token
// does not say whose it is, and must not be shown to anyone else.
type Issuers []*Issuer

// For returns those whose tokens a resource takes.
func (is Issuers) For(res *resource.Resource) Issuers {
	return is.ForURL(cmp.Or(res.Template, res.Address()))
}

// ForURL is [Issuers.For] for a resource's canonical URL, or a template's as the host wrote it.
func (is Issuers) ForURL(url string) Issuers {
	return slices.DeleteFunc(slices.Clone(is), func(i *Issuer) bool { return len(i.Resources) > 0 && !slices.Contains(i.Resources, url) })
}

// IDs returns their issuer identifiers.
func (is Issuers) IDs() (ids []string) {
	for _, i := range is {
		ids = append(ids, i.ID)
	}
	return ids
}

// Introspects reports whether opaque tokens are taken.
func (is Issuers) Introspects() bool {
	return slices.ContainsFunc(is, func(i *Issuer) bool { return i.Introspector != nil })
}

// IsNamedBy reports whether a credential is a JWT that claims to be from one of them.
func (is Issuers) IsNamedBy(credential string) bool {
	claimed := claimedIssuer(credential)
	return slices.ContainsFunc(is, func(i *Issuer) bool { return i.ID == claimed })
}

// IsOpaque reports whether it may take introspection to tell a credential from junk.
func (is Issuers) IsOpaque(credential string) bool {
	if !is.Introspects() || len(credential) > maxTokenSize {
		return false
	}
	_, err := assertion.Parse(credential)
	return err != nil || claimedIssuer(credential) == ""
}

// Verify returns what a valid access token for res says. A JWT's own iss only chooses among the
// issuers, so one that is not trusted causes no request to anyone.
func (is Issuers) Verify(ctx context.Context, raw string, res *resource.Resource) (*Token, error) {
	if len(raw) > maxTokenSize {
		return nil, catalog.InvalidToken.Withf("It is over the limit of %d KiB.", maxTokenSize>>10)
	}
	claimed := claimedIssuer(raw)
	for _, i := range is.For(res) {
		switch {
		case claimed == i.ID:
			return i.verifyJWT(ctx, raw, res)
		case claimed == "" && i.Introspector != nil:
			return i.introspect(ctx, raw, res)
		}
	}
	if claimed == "" {
		return nil, catalog.InvalidToken.Withf("It is not a JWT with an iss, and this resource takes no opaque outside tokens.")
	}
	var hint string
	if slices.ContainsFunc(is.For(res), func(i *Issuer) bool { return strings.TrimSuffix(i.ID, "/") == strings.TrimSuffix(claimed, "/") }) {
		hint = " (one that it trusts differs only in a final slash)"
	}
	return nil, catalog.InvalidToken.Withf("This resource does not trust its iss: %.200s%s", claimed, hint)
}

// A Token is what a verified access token says.
type Token struct {
	// DPoPKey is the thumbprint of the key that it is bound to, or empty for a bearer token.
	DPoPKey              string
	Issuer               *Issuer
	Subject, ClientID    string
	Organization         string
	Workspace            string
	Email                string
	EmailVerified        bool
	Scopes, Entitlements []string
	// Each time is zero if the token lacks it. A JWT always has ExpiresAt.
	AuthTime, IssuedAt, ExpiresAt time.Time
	// Claims is the JWT's payload, or the introspection response.
	Claims []byte
}
