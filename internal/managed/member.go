package managed

import (
	"context"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
)

// Find returns the person of an earlier sign-in as a member of today's tenant: their own, or for
// someone who had none, whichever now lists their provider. If none does, the error is
// catalog.UnknownIdentityProvider.
func (a *Authority) Find(ctx context.Context, p grant.Person) (*Member, error) {
	trusted, err := a.resolve(ctx, enterprise.TenantQuery{ID: p.Tenant, Issuer: p.Issuer, Tenant: p.Organization})
	if err != nil {
		return nil, err
	}
	return &Member{Person: p, tenant: trusted.tenant, beforeDirectory: p.DirectoryID == ""}, nil
}

// Tenant returns the settings of the member's tenant.
func (m *Member) Tenant() enterprise.Tenant { return m.tenant }

// CheckActive asks the directory or the host whether the person is still there, and applies
// neither the contract nor the rules. It notes in m which user of the directory they are.
func (a *Authority) CheckActive(ctx context.Context, m *Member) error {
	_, err := a.groups(ctx, m)
	return err
}
