package demo

import (
	"context"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// AddWhoami adds a tool that shows what the guard knows of the caller.
func AddWhoami(server *mcp.Server) {
	mcp.AddTool(server, &mcp.Tool{Name: "whoami", Description: "Says who is calling."}, whoami)
}

type caller struct {
	Subject      string   `json:"subject"`
	Tenant       string   `json:"tenant"`
	Workspace    string   `json:"workspace,omitempty"`
	ClientID     string   `json:"client_id"`
	Actor        string   `json:"actor,omitempty"`
	Scopes       []string `json:"scopes"`
	Entitlements []string `json:"entitlements"`
}

func whoami(ctx context.Context, _ *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, caller, error) {
	p, _ := oauthmcp.FromContext(ctx)
	return nil, caller{p.Subject, p.Tenant, p.Workspace, p.ClientID, p.Actor, append([]string{}, p.Scopes...), append([]string{}, p.Entitlements...)}, nil
}
