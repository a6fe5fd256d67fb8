package mcpgo

import (
	"context"
	"crypto/rand"
	"encoding/json"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/gooauthmcp/go-oauthmcp/internal/audit"
	"github.com/gooauthmcp/go-oauthmcp/internal/call"
)

// An internalKey is in the context of the adapter's own requests.
type internalKey struct{}

func isInternal(ctx context.Context) bool { return ctx.Value(internalKey{}) != nil }

// params are those of the adapter's own requests.
type params struct {
	TaskID string     `json:"taskId,omitempty"`
	Cursor mcp.Cursor `json:"cursor,omitempty"`
}

// call makes a request in process, for the caller in ctx. The SDK has no other way to reach a
// task, or a tool that runs only as one.
func (h *handler) call(ctx context.Context, method mcp.MCPMethod, p params) mcp.JSONRPCMessage {
	message, _ := json.Marshal(mcp.JSONRPCRequest{ // it holds only strings
		JSONRPC: mcp.JSONRPC_VERSION, ID: mcp.NewRequestId(rand.Text()), Request: mcp.Request{Method: string(method)}, Params: p,
	})
	var response mcp.JSONRPCMessage
	h.surviveHooks(ctx, func() { response = h.server.HandleMessage(context.WithValue(ctx, internalKey{}, true), message) })
	return response
}

// surviveHooks runs f, which runs the host's hooks where net/http would not recover their panic.
func (h *handler) surviveHooks(ctx context.Context, f func()) {
	_, err := call.Recovered(func() (struct{}, error) {
		f()
		return struct{}{}, nil
	})
	if err != nil {
		h.adapter.Guard.Audit.Error(ctx, audit.Event{}, "a hook of the MCP server failed", err)
	}
}

// resultOf returns the zero T for an error.
func resultOf[T any](message mcp.JSONRPCMessage) T {
	response, _ := message.(mcp.JSONRPCResponse)
	result, _ := response.Result.(T)
	return result
}
