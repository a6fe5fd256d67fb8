// Package mcpgo serves a server of github.com/mark3labs/mcp-go behind the guard:
//
//	mux.Handle("/mcp", srv.Protect(mcpgo.Handler(srv, mcpServer)))
//
// That SDK keeps clients apart by their session IDs. Without this package, all who have no
// session could list, read and cancel each other's tasks, and a task would outlive its
// owner's access.
package mcpgo

import (
	"context"
	"errors"
	"net/http"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/sdkadapter"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// Handler returns the SDK's streamable HTTP handler for mcpServer, to be wrapped in srv.Protect.
// It adds to mcpServer's hooks, which the SDK allows only before that server is in use. It also:
//
//   - shows a task, and its notifications, only to the subject, tenant, workspace and resource that
//     began it;
//   - cancels a task whose caller loses access;
//   - refuses the tools or prompts that have no rule, while a rule names one that mcpServer lacks;
//   - turns a tool's [oauthmcp.LinkRequiredError] into URL-mode elicitation, for a client that has it;
//   - ends a session after Config.SessionIdleTimeout;
//   - declares srv's extensions among the server's capabilities;
//   - lets a proxy on the same machine keep the resource's host.
func Handler(srv *oauthmcp.Server, mcpServer *server.MCPServer, opts ...server.StreamableHTTPOption) http.Handler {
	if mcpServer.GetHooks() == nil {
		server.WithHooks(&server.Hooks{})(mcpServer)
	}
	h := &handler{
		adapter: sdkadapter.New(srv), server: mcpServer, hooks: mcpServer.GetHooks(),
		next: server.NewStreamableHTTPServer(mcpServer, opts...),
	}
	h.addHooks()
	mcpServer.Use(h.askForLinks)
	return h.adapter.Handler("mcpgo.Handler", h)
}

type handler struct {
	adapter *sdkadapter.Adapter
	server  *server.MCPServer
	hooks   *server.Hooks
	next    http.Handler
	tasks   tasks
}

// A handlerKey is in the context of the requests that a handler serves. Its hooks see others
// too: those of another transport, and of every server that shares them.
type handlerKey struct{}

func (h *handler) serves(ctx context.Context) bool {
	if calledOn := server.ServerFromContext(ctx); calledOn != nil && calledOn != h.server {
		return false // a tool has called another server in process
	}
	return ctx.Value(handlerKey{}) == h
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if h.server.GetHooks() != h.hooks {
		h.adapter.Server.WriteError(w, r, catalog.HostMistake.Because(errors.New(
			"the MCP server's hooks were replaced after mcpgo.Handler; add to its GetHooks() instead")))
		return
	}
	ctx := context.WithValue(r.Context(), handlerKey{}, h)
	if !sdkadapter.MayBeRebound(r) {
		// The SDK refuses a public Host by this address. Its options for that check still work.
		ctx = context.WithValue(ctx, http.LocalAddrContextKey, nil)
	}
	h.serveSession(w, r.WithContext(ctx))
}

func (h *handler) addHooks() {
	h.hooks.AddOnRequestInitialization(h.checkRules)
	h.hooks.AddOnRegisterSession(func(ctx context.Context, session server.ClientSession) {
		if id := session.SessionID(); h.serves(ctx) {
			h.adapter.Idle.Opened(ctx, id, func() { h.endSession(id) })
		}
	})
	h.hooks.AddBeforeAny(func(ctx context.Context, _ any, _ mcp.MCPMethod, request any) {
		if !h.serves(ctx) || isInternal(ctx) {
			return
		}
		switch r := request.(type) {
		case *mcp.CallToolRequest:
			// MCP 2025-11-25, Tasks: a server that declares none runs such a call as usual. The
			// SDK would start a task that nothing can cancel.
			if r.Params.Task != nil && !h.supportsTasks(ctx) {
				r.Params.Task = nil
			}
		case *mcp.GetTaskRequest:
			h.tasks.hideIfForeign(ctx, &r.Params.TaskId)
		case *mcp.TaskResultRequest:
			h.tasks.hideIfForeign(ctx, &r.Params.TaskId)
		case *mcp.CancelTaskRequest:
			h.tasks.hideIfForeign(ctx, &r.Params.TaskId)
		}
	})
	// This one goes first, so that a task is watched even if a hook of the host's panics.
	h.hooks.OnSuccess = append([]server.OnSuccessHookFunc{h.onSuccess}, h.hooks.OnSuccess...)
}

func (h *handler) onSuccess(ctx context.Context, _ any, _ mcp.MCPMethod, _, result any) {
	if !h.serves(ctx) || isInternal(ctx) {
		return
	}
	switch r := result.(type) {
	case *mcp.InitializeResult:
		r.Capabilities.Extensions = h.adapter.Declare(r.Capabilities.Extensions)
	case *mcp.DiscoverResult:
		r.Capabilities.Extensions = h.adapter.Declare(r.Capabilities.Extensions)
	case *mcp.CreateTaskResult:
		h.tasks.add(ctx, r.Task)
		h.watchTask(ctx, r.Task.TaskId)
	case *mcp.ListTasksResult:
		h.keepOwnTasks(ctx, r)
	}
}
