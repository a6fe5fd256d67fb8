package gosdk

import (
	"context"
	"reflect"
	"sync/atomic"
	"weak"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gooauthmcp/go-oauthmcp/internal/guard"
	"github.com/gooauthmcp/go-oauthmcp/internal/sdkadapter"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// A layer is the adapter's receiving middleware.
type layer struct{ next mcp.MethodHandler }

// layerCode tells a layer's handler from any other: functions cannot be compared, but their code can.
var layerCode = reflect.ValueOf(layer{}.handle).Pointer()

// stayOutermost adds a layer unless one is already outermost. It is applied at every request,
// since a middleware outside the layer would see the caller of its session's first request.
func stayOutermost(next mcp.MethodHandler) mcp.MethodHandler {
	if reflect.ValueOf(next).Pointer() == layerCode {
		return next
	}
	return layer{next}.handle
}

// A call is what the outermost layer puts in the context of one MCP request.
type call struct {
	// sharedCache is set by [AllowSharedCache].
	sharedCache atomic.Bool
}

type callKey struct{}

func (l layer) handle(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
	adapter, _ := ctx.Value(adapterKey{}).(*sdkadapter.Adapter)
	if adapter == nil || ctx.Value(callKey{}) != nil {
		return l.next(ctx, method, req) // it came by another transport, or through an outer layer
	}
	if session, ok := req.GetSession().(*mcp.ServerSession); ok && session.InitializeParams() == nil {
		adapter.Idle.Opened(ctx, session.ID(), closer(session))
	}
	c, caller := new(call), callerOf(ctx, req)
	ctx = oauthmcp.NewContext(context.WithValue(ctx, callKey{}, c), caller)
	if request := httpContext(req); request != nil {
		// A client's hanging up is left to the SDK, which may let the call run on.
		var stop func()
		ctx, stop = guard.Watch(ctx, request)
		defer stop()
	}
	if err := adapter.CheckRules(ctx, targetOf(req), l.names(ctx, req)); err != nil {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: err.Error()}
	}

	result, err := l.askingForLinks(ctx, adapter, method, req)
	if err != nil {
		return result, err
	}
	switch r := result.(type) {
	case *mcp.InitializeResult:
		r.Capabilities = declare(adapter, r.Capabilities)
	case *mcp.DiscoverResult:
		r.Capabilities = declare(adapter, r.Capabilities)
	}
	if caller.Subject != "" && !c.sharedCache.Load() {
		result = private(result)
	}
	return withSchemes(ctx, result), nil
}

// closer does not keep alive a session that has ended in another way, nor with it its server.
func closer(session *mcp.ServerSession) func() {
	ref := weak.Make(session)
	return func() {
		if open := ref.Value(); open != nil {
			_ = open.Close() // there is nobody to tell
		}
	}
}

func declare(adapter *sdkadapter.Adapter, capabilities *mcp.ServerCapabilities) *mcp.ServerCapabilities {
	var c mcp.ServerCapabilities
	if capabilities != nil {
		c = *capabilities
	}
	c.Extensions = adapter.Declare(c.Extensions)
	return &c
}
