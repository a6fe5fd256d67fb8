package admit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/managed"
)

// A tenant's own provider is one that the tenant's administrator supplied. It can assert any
// issuer's claims about anyone, so its word holds only inside that tenant.

// ErrProviderGone means that a tenant's own provider has been removed, or now has another issuer
// or another tenant.
var ErrProviderGone = errors.New("the tenant no longer has the provider that the person signed in with")

// recognizeAtTenantProvider makes someone who signed in at a tenant's own provider that tenant's
// person. A tenant with managed authorization must list its issuer, so that a missing or misspelt
// entry does not put its people outside its directory and rules.
func (c *check) recognizeAtTenantProvider(ctx context.Context, u *ExternalUser) (err error) {
	c.Person.Tenant, c.Person.TenantProvider, c.Person.Email = u.Tenant, u.Provider, u.Email
	c.Principal.Tenant = u.Tenant
	if c.gate.Tenants != nil {
		c.member, err = c.gate.Tenants.SignedIn(ctx, c.Person, u.Claims)
	}
	if c.gate.Tenants == nil || errors.Is(err, managed.ErrUnmanaged) {
		c.Person.Unmanaged = true
		return nil
	}
	return err
}

// checkTenantProvider checks that the tenant still has the provider that vouched for the person,
// and has not come under managed authorization since. Otherwise they have to sign in again,
// even if that change is undone.
func (c *check) checkTenantProvider(ctx context.Context) (err error) {
	if c.Person.TenantProvider == "" {
		return nil
	}
	c.tenantProvider, err = c.gate.TenantProvider(ctx, c.Person)
	if err == nil && c.Person.Unmanaged && c.gate.Tenants != nil {
		_, err = c.gate.Tenants.Find(ctx, c.Person)
		switch {
		case errors.Is(err, managed.ErrUnknownTenant) && !c.tenantProvider.SignInOnly:
			// Removing or misspelling a tenant must not free its people of its rules.
			return catalog.UnknownIdentityProvider.Because(fmt.Errorf(
				"%w %s: add it to Config.Enterprise, or set TenantProvider.SignInOnly", managed.ErrUnknownTenant, c.Person.Tenant))
		case errors.Is(err, managed.ErrUnmanaged):
			return nil
		case !catalog.Retryable(err):
			err = ErrProviderGone
		}
	}
	switch {
	case !errors.Is(err, ErrProviderGone):
		return err
	case c.request.Grant != nil:
		return cmp.Or(c.gate.EndGrant(ctx, c.request.Grant, "tenant"), grant.Gone("The organization no longer has the provider at which the person signed in."))
	}
	return ErrStaleProof
}

// checkLink refuses a link to one of the host's accounts that would take a tenant's person outside
// the tenant.
func (c *check) checkLink(user User) error {
	res, p := c.request.Resource, &c.Person
	switch {
	case p.Tenant != "" && cmp.Or(user.Tenant, p.Tenant) != p.Tenant:
		return catalog.WrongTenant.Because(fmt.Errorf("Config.Accounts linked a person of tenant %s to a user of %s", p.Tenant, user.Tenant))
	case p.TenantProvider != "" && user.Subject != "" && res != nil && res.Tenant == "" && !res.HasWorkspaces:
		return catalog.WrongTenant.Because(errors.New("a tenant's own provider vouched for a linked account, " +
			"and the resource has neither a Tenant nor workspaces to keep that sign-in inside the tenant"))
	}
	return nil
}

// mayVouchFor reports whether this sign-in can show that the person holds an address. A tenant's own
// provider can pass for a linked account, whose address would then let it in at a client.
func (c *check) mayVouchFor(email string) bool {
	_, domain, _ := strings.Cut(email, "@")
	return c.Person.TenantProvider == "" ||
		slices.ContainsFunc(c.tenantProvider.EmailDomains, func(own string) bool { return own != "" && strings.EqualFold(own, domain) })
}
