package openid

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/internal/sliceset"
	"github.com/gooauthmcp/go-oauthmcp/internal/token"
)

// The scopes (Core §3.1.2.1 and §5.4).
const (
	ScopeOpenID  = "openid"
	ScopeEmail   = "email"
	ScopeProfile = "profile"
)

// Scopes returns those that p offers: none, if it is nil.
func (p *Provider) Scopes() []string {
	if p == nil {
		return nil
	}
	return []string{ScopeOpenID, ScopeEmail, ScopeProfile}
}

// Choose returns the scopes that a client gets for asking, beside those of a resource. The
// configuration's resources have been checked, but a customer's may have scopes that rule these out.
func (p *Provider) Choose(requested string, resourceScopes, clientScopes []string) []string {
	scopes := ForClient(Within(p.Scopes(), strings.Fields(requested)), clientScopes)
	if len(scopes) == 0 || p.CheckResource(resourceScopes) != nil {
		return nil
	}
	return scopes
}

// Within returns the scopes that limit has too. Without openid, the others count for nothing.
func Within(scopes, limit []string) []string {
	if !slices.Contains(scopes, ScopeOpenID) || !slices.Contains(limit, ScopeOpenID) {
		return nil
	}
	return sliceset.Intersection(scopes, limit)
}

// ForClient applies a client's Scopes, where empty means no limit.
func ForClient(scopes, clientScopes []string) []string {
	if len(clientScopes) == 0 {
		return scopes
	}
	return Within(scopes, clientScopes)
}

// CheckResource returns an error if p's scopes cannot be in one token with those of a resource.
func (p *Provider) CheckResource(scopes []string) error {
	own := p.Scopes()
	for _, name := range own {
		if slices.Contains(scopes, name) {
			return fmt.Errorf("a resource has a scope of its own called %q; rename that", name)
		}
	}
	if len(strings.Join(append(own, scopes...), " ")) > token.MaxScopeSize {
		return fmt.Errorf("a resource's scopes and OpenID's have over %d bytes in all; shorten the resource's", token.MaxScopeSize)
	}
	return nil
}
