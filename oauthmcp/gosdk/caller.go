package gosdk

import (
	"context"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gooauthmcp/go-oauthmcp/internal/sdkadapter"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// TokenInfo is all that the SDK carries from an HTTP request to the call in it, so the
// request's context travels in TokenInfo.Extra.
const requestKey = "github.com/gooauthmcp/go-oauthmcp"

// A carried context hides its contents from anything that prints or encodes a TokenInfo.
type carried func() context.Context

// MarshalJSON keeps a TokenInfo encodable.
func (carried) MarshalJSON() ([]byte, error) { return []byte("null"), nil }

var (
	placeholderHeader = http.Header{"Authorization": {"Bearer verified"}}
	bearerOptions     = &auth.RequireBearerTokenOptions{AllowMissingExpiration: true}
)

type adapterKey struct{}

// carry returns the context in which the SDK serves an HTTP request.
func carry(ctx context.Context, adapter *sdkadapter.Adapter) context.Context {
	// The request may have been made in process, by a tool.
	ctx = context.WithValue(context.WithValue(ctx, callKey{}, nil), adapterKey{}, adapter)
	if p, signedIn := oauthmcp.FromContext(ctx); signedIn {
		return withTokenInfo(ctx, p)
	}
	return ctx
}

// withTokenInfo puts a TokenInfo in ctx. Only the SDK's own middleware can do that, and it
// would answer an outage with 500, so it is run on a stand-in request that cannot fail.
func withTokenInfo(ctx context.Context, p oauthmcp.Principal) (result context.Context) {
	info := &auth.TokenInfo{
		UserID: p.Subject,
		Scopes: p.Scopes,
		Extra:  map[string]any{requestKey: carried(func() context.Context { return ctx })},
	}
	verified := func(context.Context, string, *http.Request) (*auth.TokenInfo, error) { return info, nil }
	capture := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { result = r.Context() })
	auth.RequireBearerToken(verified, bearerOptions)(capture).ServeHTTP(nil, (&http.Request{Header: placeholderHeader}).WithContext(ctx))
	return result
}

// httpContext returns the context of the HTTP request that brought req, or nil if nobody was
// signed in on it.
func httpContext(req mcp.Request) context.Context {
	if extra := req.GetExtra(); extra != nil && extra.TokenInfo != nil {
		if get, ok := extra.TokenInfo.Extra[requestKey].(carried); ok {
			return get()
		}
	}
	return nil
}

// callerOf returns the caller of req's own HTTP request. The context is that of its session's
// first, whose caller counts only if anonymous.
func callerOf(session context.Context, req mcp.Request) oauthmcp.Principal {
	if request := httpContext(req); request != nil {
		p, _ := oauthmcp.FromContext(request)
		return p
	}
	if p, signedIn := oauthmcp.FromContext(session); !signedIn {
		return p
	}
	return oauthmcp.Principal{}
}
