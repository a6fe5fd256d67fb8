package resource

import (
	"cmp"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
)

// A Finder holds an issuer's resources. A URL or a request only ever chooses among them, and
// its methods return nil if none fits. The zero value is empty. Once the resources are added
// it is safe for concurrent use.
type Finder struct {
	all      []*Resource
	byID     map[string]*Resource
	byOrigin map[string][]*Resource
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

// All returns the resources in the order of the configuration.
func (f *Finder) All() []*Resource { return f.all }

// Only returns the resource, if there is just one.
func (f *Finder) Only() *Resource { return only(f.all) }

func only(list []*Resource) *Resource {
	if len(list) != 1 {
		return nil
	}
	return list[0]
}

// ScopeNames returns every scope that some resource has.
func (f *Finder) ScopeNames() []string {
	var names []string
	for _, res := range f.all {
		names = Union(names, res.Scopes.Names)
	}
	return names
}

// ByID returns the resource that a grant is for.
func (f *Finder) ByID(id string) *Resource { return f.byID[id] }

// ByURL returns the resource that a URL names: in any spelling, or as a bare origin that has
// only that one.
func (f *Finder) ByURL(raw string) *Resource {
	origin, path, ok := Canonical(raw)
	if !ok {
		return nil
	}
	if res := f.byID[origin+path]; res != nil || path != "" {
		return res
	}
	return only(f.byOrigin[origin])
}

// Names reports whether a URL names res.
func (f *Finder) Names(raw string, res *Resource) bool {
	named := f.ByURL(raw)
	return named != nil && named.ID == res.ID
}

// Requested returns the one resource that a request's resource parameters name (RFC 8707 §2),
// or fallback if it has none. A token is never for more than one.
func (f *Finder) Requested(values []string, fallback *Resource) (*Resource, error) {
	var found *Resource
	for _, value := range values {
		res := f.ByURL(value)
		if res == nil || (found != nil && res.ID != found.ID) {
			return nil, catalog.InvalidTarget.Withf("Sent: %.200s", value)
		}
		found = res
	}
	if found == nil && fallback == nil {
		return nil, catalog.InvalidTarget.Withf("This server has several resources, so the request must name one.")
	}
	return cmp.Or(found, fallback), nil
}

// ForRequest returns the resource that a call is for: the one on the request's host whose path
// is the longest prefix of the request's. With a single resource neither matters, so that a
// proxy may rewrite them.
func (f *Finder) ForRequest(r *http.Request) *Resource {
	if res := f.Only(); res != nil {
		return res
	}
	// A router may read a path that is not clean as another resource's.
	prefix := strings.TrimSuffix(r.URL.Path, "/")
	if r.URL.RawPath != "" || (prefix != "" && path.Clean(prefix) != prefix) {
		return nil
	}
	origins := originsOf(r.Host)
	for {
		if len(prefix) <= f.longestPath {
			if res := f.at(origins, prefix); res != nil {
				return res
			}
		}
		lastSlash := strings.LastIndexByte(prefix, '/')
		if lastSlash < 0 {
			return nil
		}
		prefix = prefix[:lastSlash]
	}
}

// At returns the resource that has exactly this path on a request's host or, for an empty path,
// the host's only resource.
func (f *Finder) At(host, path string) *Resource {
	if res := f.Only(); res != nil {
		if path == "" || path == res.Path {
			return res
		}
		return nil
	}
	origins := originsOf(host)
	if res := f.at(origins, path); res != nil || path != "" {
		return res
	}
	return only(slices.Concat(f.byOrigin[origins[0]], f.byOrigin[origins[1]]))
}

// originsOf returns the origins that a Host header can stand for.
func originsOf(host string) [2]string {
	return [2]string{CanonicalOrigin("https", host), CanonicalOrigin("http", host)}
}

func (f *Finder) at(origins [2]string, path string) *Resource {
	for _, origin := range origins {
		// The origins are compared as well, in case a Host header had a slash in it.
		if res := f.byID[origin+path]; res != nil && res.Origin == origin {
			return res
		}
	}
	return nil
}
