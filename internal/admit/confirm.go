package admit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
)

const (
	defaultConfirmEvery = 12 * time.Hour
	// defaultMaxUnconfirmed is for people who have no tenant.
	defaultMaxUnconfirmed = 30 * 24 * time.Hour
)

// A Confirmer asks a grant's provider whether it still vouches for the person.
type Confirmer interface {
	// Confirm refreshes g's upstream token, unless another caller has just done so, and updates g.
	// If the provider refuses, it ends the grant and returns grant.ErrGone.
	Confirm(ctx context.Context, g *grant.Grant) error
}

// A Provider is what admission needs of an oauthmcp.ProviderInfo.
type Provider struct {
	ConfirmEvery, MaxUnconfirmed time.Duration
	OrganizationOptional         bool
	// These are for a tenant's own provider, as in oauthmcp.TenantProvider.
	EmailDomains []string
	SignInOnly   bool
}

// confirmation keeps access only while the provider at which the person signed in keeps vouching
// for them.
func (c *check) confirmation(ctx context.Context) error {
	g := c.request.Grant
	if c.request.Way.skips(Confirmation) || !g.ThroughProvider() {
		return nil
	}
	if err := c.checkStillNoTenant(ctx, g); err != nil {
		return err
	}
	u := g.Upstream
	confirmEvery, maxUnconfirmed := c.confirmationTimes(u.Provider)
	age := time.Since(time.UnixMilli(u.ConfirmedAt))
	_, configured := c.provider(u.Provider)
	switch {
	case u.RefreshToken != "" && age < confirmEvery:
		return nil
	case u.RefreshToken != "":
		return c.gate.Confirmer.Confirm(ctx, g)
	case u.ConfirmedAt == 0:
		return c.gate.Grants.StartUnconfirmed(ctx, g)
	case age < maxUnconfirmed:
		return nil
	case u.Provider != "" && !configured:
		// A replica that has the provider may allow the grant a longer life.
		return catalog.ProviderUnavailable.Because(fmt.Errorf("the grant's provider, %q, is not in Config.Providers", u.Provider))
	}
	return cmp.Or(c.gate.EndGrant(ctx, g, "unconfirmed"), grant.Gone("Its sign-in is too old, and its provider cannot be asked to confirm it."))
}

// checkStillNoTenant ends a grant from before a tenant listed the person's provider, which that
// tenant's rules and revocations would never reach. The person signs in again, as the tenant's.
func (c *check) checkStillNoTenant(ctx context.Context, g *grant.Grant) error {
	if c.gate.Tenants == nil || g.Person.Tenant != "" {
		return nil
	}
	_, err := c.gate.Tenants.Find(ctx, g.Person)
	if errors.Is(err, catalog.UnknownIdentityProvider) {
		return nil
	} else if err != nil {
		return err
	}
	return cmp.Or(c.gate.EndGrant(ctx, g, "tenant"), grant.Gone("Its sign-in is from before an organization took over the person's provider."))
}

// provider returns the settings of the provider that the person signed in with.
func (c *check) provider(id string) (p Provider, configured bool) {
	if c.Person.TenantProvider != "" {
		return c.tenantProvider, true
	}
	p, configured = c.gate.Providers[id]
	return p, configured
}

// confirmationTimes returns how often the person is confirmed, and how long a grant lasts that
// cannot be. Where both the tenant and the provider have set a time, the shorter holds.
func (c *check) confirmationTimes(providerID string) (confirmEvery, maxUnconfirmed time.Duration) {
	p, _ := c.provider(providerID)
	if c.Person.Tenant == "" {
		return cmp.Or(p.ConfirmEvery, defaultConfirmEvery), cmp.Or(p.MaxUnconfirmed, defaultMaxUnconfirmed)
	}
	var tenant enterprise.Tenant
	if c.member != nil {
		tenant = c.member.Tenant()
	}
	confirmEvery = cmp.Or(shorter(tenant.ConfirmEvery, p.ConfirmEvery), defaultConfirmEvery)
	return confirmEvery, cmp.Or(shorter(tenant.MaxUnconfirmed, p.MaxUnconfirmed), confirmEvery)
}

// limitUnconfirmed caps a new grant that has no upstream refresh token, so that its tokens and its
// listings show when it will end.
func (c *check) limitUnconfirmed(u *ExternalUser) {
	if u == nil || u.Provider == "" || (u.Token != nil && u.Token.RefreshToken != "") {
		return
	}
	_, maxUnconfirmed := c.confirmationTimes(u.Provider)
	c.MaxAge = shorter(c.MaxAge, maxUnconfirmed)
}

// shorter returns the shorter of the times that are set, or zero if neither is.
func shorter(a, b time.Duration) time.Duration {
	if a > 0 && b > 0 {
		return min(a, b)
	}
	return max(a, b, 0)
}
