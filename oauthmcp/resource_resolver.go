package oauthmcp

import (
	"context"
	"errors"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/call"
	"github.com/gooauthmcp/go-oauthmcp/internal/observe"
	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
)

// A ResourceResolver gives each customer an MCP server URL of its own, while the server runs. It
// is asked about the URLs that fit a template in Config.Resources, such as
// "https://example.com/t/{customer}/mcp" or "https://{customer}.example.com/mcp".
//
// A resource is cached for EntitlementTTL, ErrNoResource for 5 seconds, and any other error never. A
// request for a new grant asks again, unless many are doing so.
type ResourceResolver interface {
	// ResolveResource returns the customer's resource, or ErrNoResource. It needs an ID and a
	// Tenant, and its empty fields are the template's. Any other error, and a resource that
	// [New] would refuse, is an outage.
	ResolveResource(ctx context.Context, q ResourceQuery) (Resource, error)
}

// ResourceResolverFunc makes a function a [ResourceResolver].
type ResourceResolverFunc func(ctx context.Context, q ResourceQuery) (Resource, error)

// ResolveResource calls f.
func (f ResourceResolverFunc) ResolveResource(ctx context.Context, q ResourceQuery) (Resource, error) {
	return f(ctx, q)
}

// ErrNoResource is a [ResourceResolver]'s answer for a URL that is no customer's.
var ErrNoResource = errors.New("oauthmcp: no such resource")

// A ResourceQuery asks whose a URL is. Anyone can have sent it.
type ResourceQuery struct {
	// URL has its host in lower case, and no default port or final slash.
	URL string
	// Template is the URL in Config.Resources that it fits, and Customer is what stands in the
	// placeholder: ASCII letters, digits and "._~@+,=-".
	Template, Customer string
}

// resourcesHook adapts the host's resolver to the finder.
func resourcesHook(resolver ResourceResolver, timeout time.Duration) func(context.Context, resource.Query) (resource.Answer, error) {
	return func(ctx context.Context, q resource.Query) (resource.Answer, error) {
		r, err := call.Resolve(ctx, observe.ResourceResolver, timeout, func(ctx context.Context) (Resource, error) {
			return resolver.ResolveResource(ctx, ResourceQuery{URL: q.URL, Template: q.Template, Customer: q.Name})
		})
		if errors.Is(err, ErrNoResource) {
			return resource.Answer{}, resource.ErrUnknown
		}
		return resource.Answer{ID: r.ID, Config: r.config(), HasRules: !r.Rules.isZero(), DisableWorkspaces: r.DisableWorkspaces}, err
	}
}
