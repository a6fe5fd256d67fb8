package enterprise_test

import (
	"context"
	"fmt"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
)

// A host keeps its tenants in a database. They all use one issuer, which tells them apart by a claim.
func ExampleTenantResolver() {
	const login = "https://login.example"
	rows := []enterprise.Tenant{{
		ID: "acme", IdentityProviders: []enterprise.IdentityProvider{{Issuer: login, Tenant: "org-1"}},
		ConfirmEvery: time.Hour, MaxUnconfirmed: 8 * time.Hour,
	}}
	resolver := enterprise.TenantResolverFunc(func(_ context.Context, q enterprise.TenantQuery) (enterprise.Tenant, error) {
		if q.Issuer == login && q.Tenant == "" && q.ClientID == "" {
			return enterprise.Tenant{}, enterprise.ErrNoTenantClaim
		}
		for _, t := range rows { // return a failed query's error as it is, and never as ErrNoTenant
			if t.ID == q.ID || (q.Issuer == login && q.ClientID == "" && q.Tenant == t.IdentityProviders[0].Tenant) {
				return t, nil
			}
		}
		return enterprise.Tenant{}, enterprise.ErrNoTenant
	})

	for _, claim := range []string{"org-1", "org-2", ""} {
		tenant, err := resolver.ResolveTenant(context.Background(), enterprise.TenantQuery{Issuer: login, Tenant: claim})
		fmt.Printf("%q %v\n", tenant.ID, err)
	}
	// Output:
	// "acme" <nil>
	// "" enterprise: no such tenant
	// "" enterprise: no such tenant: the issuer is listed only with a tenant claim
}
