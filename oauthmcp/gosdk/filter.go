package gosdk

import (
	"context"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// FilterTools is a receiving middleware that lists only the tools that the caller could be
// allowed, and marks the list as private so that no cache shares it:
//
//	mcpServer.AddReceivingMiddleware(gosdk.FilterTools)
//
// A tool that only takes a sign-in or a step-up stays listed, since calling it is how a client
// learns to ask.
func FilterTools(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		result, err := next(ctx, method, req)
		list, ok := result.(*mcp.ListToolsResult)
		if err != nil || !ok {
			return result, err
		}
		caller, filtered := callerOf(ctx, req), *list
		filtered.Tools = slices.DeleteFunc(slices.Clone(list.Tools), func(t *mcp.Tool) bool { return !caller.CouldCallTool(t.Name) })
		filtered.CacheScope = "private"
		return &filtered, nil
	}
}
