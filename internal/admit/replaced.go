package admit

import (
	"context"
	"errors"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/managed"
)

// ProviderReplaced reports whether a person's tenant goes on without the identity provider that
// vouched for them. That is not so of a tenant that the host has dropped. Its error is an outage.
func (g *Gate) ProviderReplaced(ctx context.Context, p grant.Person) (bool, error) {
	if p.Tenant == "" {
		return false, nil
	}
	c := check{gate: g, Decision: Decision{Person: p}}
	var err error
	if !p.Unmanaged {
		err = c.findMember(ctx)
	}
	if err == nil {
		err = c.checkTenantProvider(ctx)
	}
	switch {
	case errors.Is(err, ErrStaleProof):
		return true, nil
	case catalog.Retryable(err):
		return false, err
	}
	return errors.Is(err, catalog.UnknownIdentityProvider) && !errors.Is(err, managed.ErrUnmanaged) && !errors.Is(err, managed.ErrUnknownTenant), nil
}
