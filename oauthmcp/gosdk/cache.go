package gosdk

import (
	"context"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// AllowSharedCache says that the result of the call in ctx is the same for everyone, so that it
// keeps the cacheScope that the server gave it. Call it in a resource handler, a middleware or
// the SDK's ServerOptions.SetCacheable. Setting "public" is not enough, because the SDK also
// sets that wherever nothing was said.
func AllowSharedCache(ctx context.Context) {
	if c, ok := ctx.Value(callKey{}).(*call); ok {
		c.sharedCache.Store(true)
	}
}

// private returns a result that no cache may give to another user.
func private(result mcp.Result) mcp.Result {
	const scope = "private"
	switch r := result.(type) {
	case *mcp.DiscoverResult:
		return edited(r, func(r *mcp.DiscoverResult) { r.CacheScope = scope })
	case *mcp.ListToolsResult:
		return edited(r, func(r *mcp.ListToolsResult) { r.CacheScope = scope })
	case *mcp.ListPromptsResult:
		return edited(r, func(r *mcp.ListPromptsResult) { r.CacheScope = scope })
	case *mcp.ListResourcesResult:
		return edited(r, func(r *mcp.ListResourcesResult) { r.CacheScope = scope })
	case *mcp.ListResourceTemplatesResult:
		return edited(r, func(r *mcp.ListResourceTemplatesResult) { r.CacheScope = scope })
	case *mcp.ReadResourceResult:
		return edited(r, func(r *mcp.ReadResourceResult) { r.CacheScope = scope })
	}
	return result
}

// edited changes a copy, since a handler may give one result to every caller.
func edited[T any](result *T, edit func(*T)) *T {
	if result == nil {
		return nil
	}
	changed := *result
	edit(&changed)
	return &changed
}
