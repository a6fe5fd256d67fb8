package enterprise

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
)

// Static returns a resolver for a fixed list of tenants, which it copies. It
// reports every mistake in them at once, naming fields as [LoadTenants] does.
//
// An issuer's only entry may leave Tenant empty, and then matches any tenant
// claim. An issuer with several entries needs a different Tenant on each, and no
// two of them may have the same ClientID.
func Static(tenants ...Tenant) (TenantResolver, error) {
	var errs []error
	for _, m := range validate(tenants) {
		errs = append(errs, fmt.Errorf("enterprise: %s: %s", m.path, m.cause))
	}
	if errs != nil {
		return nil, errors.Join(errs...)
	}
	s := static{tenants: map[TenantQuery]*Tenant{}, issuers: map[string]bool{}}
	for _, t := range tenants {
		t := t.clone()
		s.tenants[TenantQuery{ID: t.ID}] = &t
		for _, p := range t.IdentityProviders {
			s.tenants[TenantQuery{Issuer: p.Issuer, Tenant: p.Tenant}] = &t
			s.issuers[p.Issuer] = true
			if p.ClientID != "" {
				s.tenants[TenantQuery{Issuer: p.Issuer, ClientID: p.ClientID}] = &t
			}
		}
	}
	return s, nil
}

type static struct {
	// tenants are indexed by ID, by issuer and tenant claim, and by issuer and client ID.
	tenants map[TenantQuery]*Tenant
	issuers map[string]bool
}

func (s static) ResolveTenant(_ context.Context, q TenantQuery) (Tenant, error) {
	var t *Tenant
	switch {
	case q.ID != "":
		t = s.tenants[TenantQuery{ID: q.ID}]
	case q.ClientID != "":
		t = s.tenants[TenantQuery{Issuer: q.Issuer, ClientID: q.ClientID}]
	default:
		t = cmp.Or(s.tenants[q], s.tenants[TenantQuery{Issuer: q.Issuer}])
		if t == nil && q.Tenant == "" && s.issuers[q.Issuer] {
			return Tenant{}, ErrNoTenantClaim
		}
	}
	if t == nil {
		return Tenant{}, ErrNoTenant
	}
	return *t, nil
}

func (t Tenant) clone() Tenant {
	t.IdentityProviders = slices.Clone(t.IdentityProviders)
	t.Clients = slices.Clone(t.Clients)
	t.Access = slices.Clone(t.Access)
	for i := range t.Access {
		r := &t.Access[i]
		r.Scopes = slices.Clone(r.Scopes)
		r.Entitlements = slices.Clone(r.Entitlements)
		r.Resources = slices.Clone(r.Resources)
	}
	if t.SCIM != nil {
		scim := *t.SCIM
		scim.TokenSHA256 = slices.Clone(scim.TokenSHA256)
		t.SCIM = &scim
	}
	return t
}
