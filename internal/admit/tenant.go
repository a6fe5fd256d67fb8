package admit

import (
	"context"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/managed"
	"github.com/gooauthmcp/go-oauthmcp/internal/sliceset"
)

// resourceTenantIfKnown runs resourceTenant early, for a principal who already has a tenant. The
// others may still get one from their account or their workspace.
func (c *check) resourceTenantIfKnown() error {
	if c.Principal.Tenant == "" {
		return nil
	}
	return c.resourceTenant()
}

func (c *check) resourceTenant() error {
	if c.request.Way.skips(ResourceTenant) {
		return nil
	}
	if owner := c.request.Resource.Tenant; owner != "" && owner != c.Principal.Tenant {
		return catalog.WrongTenant
	}
	return nil
}

// tenantRules checks that a tenant's person is still its member, and narrows them to the scopes
// and entitlements of their groups. One answer of the directory serves both steps.
func (c *check) tenantRules(ctx context.Context) error {
	if c.request.Way.skips(Membership) || c.Person.Tenant == "" {
		return nil
	}
	if err := c.checkTenantProvider(ctx); err != nil || c.Person.Unmanaged {
		return err
	}
	if err := c.findMember(ctx); err != nil {
		return err
	}
	c.TenantAccessTTL = c.member.Tenant().AccessTTL
	if c.request.Way.skips(TenantRules) {
		err := c.gate.Tenants.CheckActive(ctx, c.member)
		c.Person = c.member.Person
		return err
	}
	access, err := c.tenantAccess(ctx)
	if err != nil {
		return err
	}
	p, scopes := &c.Principal, &c.request.Resource.Scopes
	p.Entitlements, p.Obtainable = access.Entitlements, scopes.Within(p.Obtainable, access.Scopes)
	p.Scopes = sliceset.Intersection(p.Scopes, p.Obtainable)
	if scopes.LostAll(c.request.Scope, p.Scopes) {
		return ErrNoScope
	}
	return nil
}

// findMember checks that the person's tenant still lists their identity provider.
func (c *check) findMember(ctx context.Context) (err error) {
	switch {
	case c.gate.Tenants == nil:
		return catalog.NoContract // the host has switched managed authorization off
	case c.member == nil:
		c.member, err = c.gate.Tenants.Find(ctx, c.Person)
	}
	return err
}

func (c *check) tenantAccess(ctx context.Context) (managed.Access, error) {
	finder, res := c.gate.Resources, c.request.Resource
	asked := managed.Request{ClientID: c.request.Client.ID, IsResource: func(url string) bool {
		return finder.Names(url, res) || (res.IsResolved() && url == res.Template)
	}}
	if c.request.Way == OutsideToken { // the token's client must not pass for one of this server's clients
		asked.ClientID = c.Person.Issuer + "#" + asked.ClientID
	}
	asked.Unproven = c.request.Client.Unproven
	asked.NoClient = c.request.Way == LinkedAccount && asked.ClientID == ""
	access, err := c.gate.Tenants.Decide(ctx, c.member, asked)
	c.Person = c.member.Person // which now has its directory user
	return access, err
}
