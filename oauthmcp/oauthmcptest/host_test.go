package oauthmcptest_test

import (
	"cmp"
	"context"
	"fmt"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/gosdk"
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

func hostHandler(srv *oauthmcp.Server) http.Handler {
	type note struct {
		Author string `json:"author"`
	}
	tools := mcp.NewServer(&mcp.Implementation{Name: "notes"}, nil)
	mcp.AddTool(tools, &mcp.Tool{Name: "add_note"}, func(ctx context.Context, _ *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, note, error) {
		p, _ := oauthmcp.FromContext(ctx)
		return nil, note{p.Subject}, nil
	})
	return gosdk.Handler(srv, tools, nil)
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
