package oauthmcptest_test

import (
	"cmp"
	"context"
	"fmt"
	"net/http"

	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

func hostConfig() oauthmcp.Config {
	return oauthmcp.Config{
		Issuer: "https://mcp.example.com",
		Resources: []oauthmcp.Resource{{
			URL: "https://mcp.example.com/mcp", Name: "Notes",
			Scopes: []oauthmcp.Scope{{Name: "notes:read", Default: true}, {Name: "notes:write"}},
			Rules:  oauthmcp.Rules{Tools: map[string]oauthmcp.Requirement{"add_note": {Scopes: []string{"notes:write"}}}},
		}},
	}
}

func acmeProvider(issuer string) oauthmcp.ProviderResolverFunc {
	return func(_ context.Context, q oauthmcp.ProviderQuery) (oauthmcp.TenantProvider, error) {
		if cmp.Or(q.ID, q.Tenant) != "acme" {
			return oauthmcp.TenantProvider{}, oauthmcp.ErrNoProvider
		}
		return oauthmcp.TenantProvider{ID: "acme", Tenant: "acme", Issuer: issuer, ClientID: "notes"}, nil
	}
}

func echoWorkspace(*oauthmcp.Server) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p, _ := oauthmcp.FromContext(r.Context())
		fmt.Fprint(w, p.Tenant, " ", p.Workspace)
	})
}
