package link

import (
	"context"
	"errors"
	"slices"

	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
)

// adoptPerson files a link that was made by the host's login under who its owner is at their
// tenant's identity provider, if an older link or a grant knows that. Otherwise that provider's
// revocations and the tenant's directory would not reach it.
func (a *Accounts) adoptPerson(ctx context.Context, link *grant.Grant, older []*grant.Grant) error {
	if link.Person.Issuer != "" || link.HostTenant == "" {
		return nil
	}
	source, err := a.findPerson(ctx, link, older)
	if source == nil {
		return err
	}
	// The source's cutoffs are from before any revocation that should have ended it.
	link.Person, link.HostTenant = source.Person, ""
	link.Person.Groups, link.Person.SessionID = nil, ""
	link.Cutoffs = link.Cutoffs.WithPersonOf(source.Cutoffs)
	return nil
}

// findPerson returns an older link or a grant of the same tenant's person, or nil. It passes over
// those from an identity provider that has been replaced, which can no longer speak for anyone,
// and those that are revoked but still stored, whose cutoffs would end the new link at once.
func (a *Accounts) findPerson(ctx context.Context, link *grant.Grant, older []*grant.Grant) (*grant.Grant, error) {
	var replaced []grant.Person // so that each provider is looked up once
	knows := func(g *grant.Grant) (bool, error) {
		p := g.Person
		if p.Tenant != link.HostTenant || slices.ContainsFunc(replaced, func(r grant.Person) bool {
			return r.Issuer == p.Issuer && r.Organization == p.Organization && r.TenantProvider == p.TenantProvider && r.Unmanaged == p.Unmanaged
		}) {
			return false, nil
		}
		isReplaced, err := a.Gate.ProviderReplaced(ctx, p)
		if isReplaced {
			replaced = append(replaced, p)
		}
		if isReplaced || err != nil {
			return false, err
		}
		err = a.Grants.CheckCutoffs(ctx, g.Owner(), g.Cutoffs)
		if errors.Is(err, grant.ErrGone) {
			return false, nil
		}
		return err == nil, err
	}
	for _, g := range older {
		if ok, err := knows(g); ok {
			return g, nil
		} else if err != nil {
			return nil, err
		}
	}
	for g, err := range a.Grants.All(ctx, grant.BySubject(link.Subject)) {
		ok := false
		if err == nil {
			ok, err = knows(g)
		}
		if ok {
			return g, nil
		} else if err != nil && !errors.Is(err, grant.ErrUnreadable) {
			return nil, err
		}
	}
	return nil, nil
}
