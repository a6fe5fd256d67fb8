package managed

import (
	"context"
	"encoding/json"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
)

// SignedIn returns someone who has signed in by browser as a tenant's person. Its no is
// catalog.UnknownIdentityProvider.
func (a *Authority) SignedIn(ctx context.Context, p grant.Person, claims json.RawMessage) (*Member, error) {
	trusted, err := a.resolve(ctx, enterprise.TenantQuery{Issuer: p.Issuer, Tenant: p.Organization})
	if err != nil {
		return nil, err
	}
	return new(a.member(trusted, p, claims)), nil
}
