package resource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/sliceset"
)

// A Finder holds an issuer's resources. A URL or a request only ever chooses among them, and its
// methods return nil if none fits. Their errors are the resolver's outages. The zero value is
// empty. Once the resources are added it is safe for concurrent use.
type Finder struct {
	// Resolver is needed if there are templates.
	Resolver *Resolver

	all       []*Resource
	byID      map[string]*Resource
	byOrigin  map[string][]*Resource
	templates []*Template
	// longestPath bounds the work of matching a request's path.
	longestPath int
}

// Add adds a resource, unless a request could not tell it from an earlier one. Behind a proxy
// a request has no scheme, so the host or the path must differ.
func (f *Finder) Add(res *Resource) error {
	if f.byID == nil {
		f.byID, f.byOrigin = map[string]*Resource{}, map[string][]*Resource{}
	}
	for _, scheme := range []string{"https://", "http://"} {
		if f.byID[scheme+res.Host()+res.Path] != nil {
			return fmt.Errorf("%q has the host and path of an earlier resource", res.URL)
		}
	}
	f.all = append(f.all, res)
	f.byID[res.ID] = res
	f.byOrigin[res.Origin] = append(f.byOrigin[res.Origin], res)
	f.longestPath = max(f.longestPath, len(res.Path))
	return nil
}

// AddTemplate is [Finder.Add] for a template. A URL that fits several belongs to the first.
func (f *Finder) AddTemplate(t *Template) error {
	if slices.ContainsFunc(f.templates, func(earlier *Template) bool { return earlier.example.ID == t.example.ID }) {
		return fmt.Errorf("%q has the host and path of an earlier resource", t.URL())
	}
	f.templates = append(f.templates, t)
	f.longestPath = max(f.longestPath, len(t.example.Path)+maxSegmentSize)
	return nil
}

// All returns the resources that are in the configuration, in its order.
func (f *Finder) All() []*Resource { return f.all }

// Templates returns the templates, in the order of the configuration.
func (f *Finder) Templates() []*Template { return f.templates }

// Only returns the resource, if there can be just one.
func (f *Finder) Only() *Resource {
	if len(f.all) != 1 || len(f.templates) > 0 {
		return nil
	}
	return f.all[0]
}

// ScopeNames returns every scope that some resource or template has.
func (f *Finder) ScopeNames() []string {
	return f.unionOf(func(res *Resource) []string { return res.Scopes.Names })
}

// unionOf joins a list of each configured resource and template.
func (f *Finder) unionOf(list func(*Resource) []string) []string {
	var names []string
	for _, res := range f.all {
		names = sliceset.Union(names, list(res))
	}
	for _, t := range f.templates {
		names = sliceset.Union(names, list(t.example))
	}
	return names
}

// Configured returns the resource in the configuration that a URL names: in any spelling, or as a
// bare origin that has only that one.
func (f *Finder) Configured(raw string) *Resource { return f.matchURL(raw).Resource }

// MayServe reports whether a URL names a resource in the configuration, or fits a template.
func (f *Finder) MayServe(raw string) bool { return f.matchURL(raw).found() }

// ByID returns the resource that a grant is for.
func (f *Finder) ByID(ctx context.Context, id string) (*Resource, error) {
	address, _, resolved := strings.Cut(id, "#")
	if !resolved {
		return f.byID[id], nil
	}
	if f.Resolver == nil { // an outage, since another replica may have the setting
		return nil, errors.New("the grant is for a customer's resource, and Config.ResourceResolver is not set")
	}
	m := f.matchAddress(address)
	if m.Template == nil {
		return nil, nil
	}
	return f.Resolver.findByID(ctx, m, id)
}

// Names reports whether a URL names res.
func (f *Finder) Names(raw string, res *Resource) bool {
	return f.matchURL(raw).address() == res.Address()
}

// Requested returns the one resource that a request's resource parameters name (RFC 8707 §2),
// or fallback if it has none. A token is never for more than one.
func (f *Finder) Requested(ctx context.Context, values []string, fallback *Resource) (*Resource, error) {
	return f.requested(ctx, values, fallback, caller{wantsGrant: true})
}

// RequestedByClient is [Finder.Requested] for a client that has authenticated, whom strangers
// must not be able to hold up.
func (f *Finder) RequestedByClient(ctx context.Context, values []string, fallback *Resource) (*Resource, error) {
	return f.requested(ctx, values, fallback, caller{wantsGrant: true, isClient: true})
}

func (f *Finder) requested(ctx context.Context, values []string, fallback *Resource, from caller) (*Resource, error) {
	if len(values) == 0 && fallback == nil {
		return nil, catalog.InvalidTarget.Withf("This server has several resources, so the request must name one.")
	} else if len(values) == 0 {
		return fallback, nil
	}
	named := f.matchURL(values[0])
	for _, value := range values[1:] {
		if f.matchURL(value).address() != named.address() {
			return nil, catalog.InvalidTarget.Withf("Sent: %.200s", value)
		}
	}
	if fallback != nil && named.address() == fallback.Address() {
		return fallback, nil
	}
	res, err := f.resolve(ctx, named, from)
	if res == nil {
		return nil, cmp.Or[error](err, catalog.InvalidTarget.Withf("Sent: %.200s", values[0]))
	}
	return res, nil
}

// ForRequest returns the resource that a call is for: the one on the request's host whose path
// is the longest prefix of the request's. With a single resource neither matters, so that a
// proxy may rewrite them.
func (f *Finder) ForRequest(r *http.Request) (*Resource, error) {
	if res := f.Only(); res != nil {
		return res, nil
	}
	// A router may read a path that is not clean as another resource's.
	prefix := strings.TrimSuffix(r.URL.Path, "/")
	if r.URL.RawPath != "" || (prefix != "" && path.Clean(prefix) != prefix) {
		return nil, nil
	}
	origins := originsOf(r.Host)
	for {
		if len(prefix) <= f.longestPath {
			if m := f.matchPath(origins, prefix); m.found() {
				return f.resolve(r.Context(), m, caller{request: r})
			}
		}
		if slices.ContainsFunc(f.templates, func(t *Template) bool { return t.hasBadName(origins, prefix) }) {
			return nil, nil // and not the resource above it, whose token would reach the customers' handler
		}
		lastSlash := strings.LastIndexByte(prefix, '/')
		if lastSlash < 0 {
			return nil, nil
		}
		prefix = prefix[:lastSlash]
	}
}

// At returns the resource that has exactly this path on a request's host or, for an empty path,
// the host's only resource.
func (f *Finder) At(ctx context.Context, host, path string) (*Resource, error) {
	return f.resolve(ctx, f.MatchAt(host, path), caller{})
}

func (f *Finder) resolve(ctx context.Context, m Match, from caller) (*Resource, error) {
	if m.Template == nil {
		return m.Resource, nil
	}
	return f.Resolver.find(ctx, m, from)
}
