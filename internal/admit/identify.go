package admit

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/managed"
)

// identify learns who an external user is, and whether they are a tenant's person.
func (c *check) identify(ctx context.Context, proof Proof) error {
	u := proof.External
	if u == nil {
		return nil
	}
	c.Person, c.member = grant.Person{Issuer: u.Issuer, Subject: u.Subject, Organization: u.Organization}, proof.Member
	var err error
	if u.Tenant != "" {
		err = c.recognizeAtTenantProvider(ctx, u)
	} else if c.member == nil && c.gate.Tenants != nil {
		err = c.recognize(ctx, u)
	}
	if err != nil {
		return err
	}
	if c.member != nil {
		c.Person, c.Principal.Tenant = c.member.Person, c.member.Person.Tenant
		if c.member.GroupsClaimed {
			c.MaxAge = managed.ClaimedGroupsLife
		}
	}
	return nil
}

// recognize sets c.member if a tenant lists the person's provider.
func (c *check) recognize(ctx context.Context, u *ExternalUser) (err error) {
	claimed := grant.Person{Issuer: u.Issuer, Subject: u.Subject, Organization: u.Organization, Email: u.Email}
	c.member, err = c.gate.Tenants.SignedIn(ctx, claimed, u.Claims)
	switch {
	case errors.Is(err, managed.ErrNoOrganization) && !u.OrganizationOptional && !c.gate.Providers[u.Provider].OrganizationOptional:
		// As nobody's person they would be outside their tenant's rules and revocations.
		return catalog.UnknownIdentityProvider.Because(fmt.Errorf(
			"a tenant lists %s by organization, and this sign-in has no 'tenant' claim (Identity.Organization): "+
				"have the provider send it, or set OrganizationOptional on provider %s", u.Issuer, cmp.Or(u.Provider, u.Issuer)))
	case errors.Is(err, catalog.UnknownIdentityProvider):
		return nil
	}
	return err
}

// linkAccount gives an external user their subject: the host's, or else their own.
func (c *check) linkAccount(ctx context.Context, external *ExternalUser) error {
	if external == nil {
		return nil
	}
	u := *external
	u.Tenant = c.Person.Tenant
	var user User
	if c.gate.LinkAccount != nil {
		var err error
		if user, err = c.gate.LinkAccount(ctx, u); err != nil {
			return err
		}
	}
	if err := c.checkLink(user); err != nil {
		return err
	}
	user.EmailVerified = user.EmailVerified && c.mayVouchFor(user.Email)
	p := &c.Principal
	p.Subject, p.Data = cmp.Or(user.Subject, c.Person.OwnSubject()), user.Data
	p.Tenant, p.Workspace = cmp.Or(p.Tenant, user.Tenant), cmp.Or(p.Workspace, user.Workspace)
	c.Name, c.Profile = cmp.Or(user.Name, u.Email, u.Name, u.Subject), profileOf(u.Identity, user)
	if user.Workspace != "" && user.Workspace != p.Workspace { // what was approved for one never opens the other
		return catalog.WorkspaceRefused.Because(errors.New("the credential is for one workspace, and Config.Accounts allows only another"))
	}
	return nil
}
