package managed

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
)

// ErrUnmanaged goes with catalog.UnknownIdentityProvider if the person's tenant is not known here,
// or has none of the settings of managed authorization.
var ErrUnmanaged = errors.New("the tenant has no managed authorization")

// ErrUnknownTenant goes with [ErrUnmanaged] in the first of those cases.
var ErrUnknownTenant = errors.New("the TenantResolver does not know the tenant")

func isUnmanaged(t enterprise.Tenant) bool {
	return !t.Contract.ManagedAuthorization && t.SCIM == nil && len(t.IdentityProviders)+len(t.Access)+len(t.Clients) == 0
}

// SignedIn returns someone who has signed in by browser as a tenant's person: of p's own tenant, if
// it has one. If no tenant lists their provider, the error is catalog.UnknownIdentityProvider.
func (a *Authority) SignedIn(ctx context.Context, p grant.Person, claims json.RawMessage) (*Member, error) {
	trusted, err := a.resolve(ctx, enterprise.TenantQuery{ID: p.Tenant, Issuer: p.Issuer, Tenant: p.Organization})
	if err != nil {
		return nil, err
	}
	return new(a.member(trusted, p, claims)), nil
}
