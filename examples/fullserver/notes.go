package main

import (
	"context"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gooauthmcp/go-oauthmcp/examples/internal/demo"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/gosdk"
)

const version = "1.0.0"

func notesResource(url string) oauthmcp.Resource {
	return oauthmcp.Resource{
		URL:  url,
		Name: "Notes",
		Scopes: []oauthmcp.Scope{
			{Name: "notes:read", Description: "Read your notes", Default: true},
			{Name: "notes:write", Description: "Add notes", Optional: true},
		},
		Rules: oauthmcp.Rules{Tools: map[string]oauthmcp.Requirement{
			"add_note":     {Scopes: []string{"notes:write"}},
			"export_notes": {Scopes: []string{"notes:read"}, Entitlements: []string{"pro"}},
		}},
		Card: oauthmcp.ServerCard{Version: version, Description: "Keeps short notes."},
	}
}

// publicDiscovery lets a client connect and list the tools. It signs in at its first call.
func publicDiscovery() map[string]oauthmcp.Requirement {
	public := oauthmcp.Requirement{Public: true}
	return map[string]oauthmcp.Requirement{
		"server/discover": public, "initialize": public, "notifications/initialized": public, "tools/list": public,
	}
}

// newNotesServer returns the MCP server. Its tools check no scope or entitlement, because the guard
// applies the resource's Rules before a call reaches them.
func newNotesServer() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "notes", Title: "Notes", Version: version}, nil)
	server.AddReceivingMiddleware(gosdk.FilterTools)
	n := &notes{bySubject: map[string][]string{}}
	demo.AddWhoami(server)
	mcp.AddTool(server, &mcp.Tool{Name: "add_note", Description: "Adds a note."}, n.add)
	mcp.AddTool(server, &mcp.Tool{Name: "export_notes", Description: "Returns all of your notes."}, n.export)
	return server
}

// notes are kept in this process only: they are not what the example is about.
type notes struct {
	mu        sync.Mutex
	bySubject map[string][]string
}

type note struct {
	Text string `json:"text"`
}

func (n *notes) add(ctx context.Context, _ *mcp.CallToolRequest, in note) (*mcp.CallToolResult, note, error) {
	p, _ := oauthmcp.FromContext(ctx)
	n.mu.Lock()
	defer n.mu.Unlock()
	n.bySubject[p.Subject] = append(n.bySubject[p.Subject], in.Text)
	return nil, in, nil
}

type export struct {
	Notes []string `json:"notes"`
}

func (n *notes) export(ctx context.Context, _ *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, export, error) {
	p, _ := oauthmcp.FromContext(ctx)
	n.mu.Lock()
	defer n.mu.Unlock()
	return nil, export{append([]string{}, n.bySubject[p.Subject]...)}, nil
}
