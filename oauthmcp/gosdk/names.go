package gosdk

import (
	"context"
	"iter"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gooauthmcp/go-oauthmcp/internal/mcpcall"
	"github.com/gooauthmcp/go-oauthmcp/internal/sdkadapter"
)

// targetOf returns the tool or prompt whose rule applies to req, if any.
func targetOf(req mcp.Request) mcpcall.Call {
	switch p := req.GetParams().(type) {
	case *mcp.CallToolParamsRaw:
		if p != nil {
			return mcpcall.Call{Kind: mcpcall.Tool, Name: p.Name}
		}
	case *mcp.GetPromptParams:
		if p != nil {
			return mcpcall.Call{Kind: mcpcall.Prompt, Name: p.Name}
		}
	case *mcp.CompleteParams:
		if p != nil && p.Ref != nil && p.Ref.Type == "ref/prompt" {
			return mcpcall.Call{Kind: mcpcall.Prompt, Name: p.Ref.Name}
		}
	}
	return mcpcall.Call{}
}

// bareHandler returns the SDK's own handler, under all middleware. It is the same for every
// server, and answers for the server of the request's session.
var bareHandler = sync.OnceValue(func() (bare mcp.MethodHandler) {
	mcp.NewServer(&mcp.Implementation{}, nil).AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		bare = next
		return next
	})
	return bare
})

// names lists what req's server has: first without the host's middleware, which may hide some
// from this caller, and then with it, since it may serve more.
func (l layer) names(ctx context.Context, req mcp.Request) sdkadapter.Names {
	return func(kind mcpcall.Kind) iter.Seq[string] {
		return func(yield func(string) bool) {
			// What SetCacheable says of these lists must not reach the call's own result.
			ctx := context.WithValue(ctx, callKey{}, new(call))
			for _, handler := range []mcp.MethodHandler{bareHandler(), l.next} {
				for cursor, more := "", true; more; more = cursor != "" {
					var page []string
					page, cursor = listPage(ctx, handler, req, kind, cursor)
					for _, name := range page {
						if !yield(name) {
							return
						}
					}
				}
			}
		}
	}
}

// listPage takes a list that fails for an empty one, so that the check fails closed.
func listPage(ctx context.Context, handler mcp.MethodHandler, req mcp.Request, kind mcpcall.Kind, cursor string) (names []string, next string) {
	session, _ := req.GetSession().(*mcp.ServerSession)
	method, list := "tools/list", mcp.Request(&mcp.ListToolsRequest{Session: session, Extra: req.GetExtra(), Params: &mcp.ListToolsParams{Cursor: cursor}})
	if kind == mcpcall.Prompt {
		method, list = "prompts/list", &mcp.ListPromptsRequest{Session: session, Extra: req.GetExtra(), Params: &mcp.ListPromptsParams{Cursor: cursor}}
	}
	result, err := handler(ctx, method, list)
	if err != nil {
		return nil, ""
	}
	switch page := result.(type) {
	case *mcp.ListToolsResult:
		for _, tool := range page.Tools {
			names = append(names, tool.Name)
		}
		next = page.NextCursor
	case *mcp.ListPromptsResult:
		for _, prompt := range page.Prompts {
			names = append(names, prompt.Name)
		}
		next = page.NextCursor
	}
	return names, next
}
