package mcpgo

import (
	"context"
	"encoding/json"
	"iter"
	"maps"
	"slices"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/gooauthmcp/go-oauthmcp/internal/guard"
	"github.com/gooauthmcp/go-oauthmcp/internal/mcpcall"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// FilterTools is a tool filter that lists only the tools that the caller could be allowed:
//
//	server.NewMCPServer("notes", "1.0.0", server.WithToolFilter(mcpgo.FilterTools))
//
// A tool that only takes a sign-in or a step-up stays listed, since calling it is how a client
// learns to ask.
func FilterTools(ctx context.Context, tools []mcp.Tool) []mcp.Tool {
	if isInternal(ctx) {
		return tools
	}
	caller, _ := oauthmcp.FromContext(ctx)
	return slices.DeleteFunc(slices.Clone(tools), func(t mcp.Tool) bool { return !caller.CouldCallTool(t.Name) })
}

// checkRules refuses a call whose rule may have been misspelt.
func (h *handler) checkRules(ctx context.Context, _, message any) error {
	if !h.serves(ctx) || isInternal(ctx) {
		return nil
	}
	res := guard.FromContext(ctx).Resource
	if res == nil || len(res.Rules.Tools)+len(res.Rules.Prompts) == 0 {
		return nil
	}
	body, _ := message.(json.RawMessage)
	calls, err := mcpcall.Parse(nil, body)
	if err != nil {
		return err
	}
	return h.adapter.CheckRules(ctx, calls[0].Call, func(kind mcpcall.Kind) iter.Seq[string] {
		if kind == mcpcall.Prompt {
			return maps.Keys(h.server.ListPrompts())
		}
		return h.toolNames(ctx)
	})
}

// toolNames yields the server's plain tools, and then all that the caller can list, which adds
// task tools and those of the session.
func (h *handler) toolNames(ctx context.Context) iter.Seq[string] {
	return func(yield func(string) bool) {
		for name := range h.server.ListTools() {
			if !yield(name) {
				return
			}
		}
		for cursor, more := mcp.Cursor(""), true; more; more = cursor != "" {
			page := resultOf[mcp.ListToolsResult](h.call(ctx, mcp.MethodToolsList, params{Cursor: cursor}))
			for _, tool := range page.Tools {
				if !yield(tool.Name) {
					return
				}
			}
			cursor = page.NextCursor
		}
	}
}
