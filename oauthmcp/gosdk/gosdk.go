// Package gosdk serves a server of the official MCP Go SDK behind the guard:
//
//	mux.Handle("/mcp", srv.Protect(gosdk.Handler(srv, mcpServer, nil)))
//
// In every middleware and every tool, prompt and resource handler, oauthmcp.FromContext then
// returns the caller of that very request. Without this package a stateful server's tools would
// see the context of their session's first request, with the scopes that it had then.
//
// [HandlerFor] does the same for a server per request or per tenant, and [SignInPerTool] adds
// what ChatGPT needs.
package gosdk

import (
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/guard"
	"github.com/gooauthmcp/go-oauthmcp/internal/sdkadapter"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// Handler returns the SDK's streamable HTTP handler for server, to be wrapped in
// srv.Protect. It also:
//
//   - cancels a running call whose caller loses access, even after its client has hung up;
//   - marks what a signed-in caller lists or reads as private, unless [AllowSharedCache] is called;
//   - refuses the tools or prompts that have no rule, while a rule names one that server lacks;
//   - turns an [oauthmcp.LinkRequiredError] into URL-mode elicitation, for a client that has it;
//   - ends a session after Config.SessionIdleTimeout, unless opts has a SessionTimeout;
//   - declares srv's extensions among the server's capabilities;
//   - replaces the SDK's localhost protection, which refuses a proxy on the same machine,
//     with one that knows the resource's host.
func Handler(srv *oauthmcp.Server, server *mcp.Server, opts *mcp.StreamableHTTPOptions) http.Handler {
	return newHandler(sdkadapter.New(srv), func(*http.Request) *mcp.Server { return server }, opts)
}

// HandlerFor is [Handler] for a host that chooses or builds a server for each request, perhaps
// by the caller that oauthmcp.FromContext finds in the request's context. Since its servers may
// differ, a rule for a tool or prompt that one of them lacks is only logged.
//
// It calls getServer for every request. As in the SDK, nil gets 400, and a session stays with
// the server that it began on.
func HandlerFor(srv *oauthmcp.Server, getServer func(*http.Request) *mcp.Server, opts *mcp.StreamableHTTPOptions) http.Handler {
	adapter := sdkadapter.New(srv)
	adapter.ServersDiffer = true
	return newHandler(adapter, getServer, opts)
}

func newHandler(adapter *sdkadapter.Adapter, getServer func(*http.Request) *mcp.Server, opts *mcp.StreamableHTTPOptions) http.Handler {
	var options mcp.StreamableHTTPOptions
	if opts != nil {
		options = *opts
	}
	if options.Stateless || options.SessionTimeout != 0 {
		adapter.Idle.Timeout = 0
	}
	checksHost := !options.DisableLocalhostProtection
	options.DisableLocalhostProtection = true
	layeredServer := func(r *http.Request) *mcp.Server {
		server := getServer(r)
		if server != nil {
			server.AddReceivingMiddleware(stayOutermost)
		}
		return server
	}
	next := mcp.NewStreamableHTTPHandler(layeredServer, &options)

	return adapter.Handler("gosdk.Handler", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if checksHost && sdkadapter.MayBeRebound(r) {
			adapter.Server.WriteError(w, r, catalog.OriginNotAllowed.Withf("Its Host is neither this resource's nor a local one."))
			return
		}
		session := r.Header.Get(guard.SessionHeader)
		defer adapter.Idle.Use(r.Context(), session, nil)()
		r = r.WithContext(carry(r.Context(), adapter))
		if session != "" && !options.Stateless {
			// The SDK asks for a server only when a session begins, and it may have gained middleware since.
			layeredServer(r)
		}
		next.ServeHTTP(w, r)
	}))
}
