package main

import (
	"context"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gooauthmcp/go-oauthmcp/examples/internal/demo"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

func notesResource(url string) oauthmcp.Resource {
	return oauthmcp.Resource{
		URL:  url,
		Name: "Notes",
		Scopes: []oauthmcp.Scope{
			{Name: "notes:read", Description: "Read your notes", Default: true},
			{Name: "notes:write", Description: "Add notes", Optional: true},
		},
		Rules: oauthmcp.Rules{Tools: map[string]oauthmcp.Requirement{"add_note": {Scopes: []string{"notes:write"}}}},
	}
}

// newNotesServer returns the one MCP server that all customers share. Its tools take the workspace
// from the principal, and never from the URL or an argument.
func newNotesServer(n *notes) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "notes", Title: "Notes"}, nil)
	demo.AddWhoami(server)
	mcp.AddTool(server, &mcp.Tool{Name: "add_note", Description: "Adds a note."}, n.add)
	return server
}

// notes are kept in this process only: they are not what the example is about.
type notes struct {
	mu          sync.Mutex
	byWorkspace map[string][]string
}

type note struct {
	Text string `json:"text"`
}

func (n *notes) forget(workspace string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.byWorkspace, workspace)
}

func (n *notes) add(ctx context.Context, _ *mcp.CallToolRequest, in note) (*mcp.CallToolResult, note, error) {
	p, _ := oauthmcp.FromContext(ctx)
	n.mu.Lock()
	defer n.mu.Unlock()
	n.byWorkspace[p.Workspace] = append(n.byWorkspace[p.Workspace], in.Text)
	return nil, in, nil
}
