package dpop

import (
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
	"github.com/gooauthmcp/go-oauthmcp/internal/weborigin"
)

// A Target reports whether a normalized URL is the one that a request was sent to. Behind a proxy
// the request itself does not say, so the origin always comes from the configuration.
type Target func(origin, path string) bool

// At is the target of an endpoint that has these public URLs.
func At(urls ...string) Target {
	return func(origin, path string) bool {
		return slices.ContainsFunc(urls, func(address string) bool {
			wantOrigin, wantPath, ok := normalize(address)
			return ok && origin == wantOrigin && path == wantPath
		})
	}
}

// AtResource is the target of a call to a resource, which may be to a path below it or beside it.
func AtResource(res *resource.Resource, r *http.Request) Target {
	return func(origin, path string) bool {
		sent := cleanPath(r.URL.Path)
		if _, unchanged := below(res.Path, sent); unchanged || path == sent {
			return origin == res.Origin && path == sent
		}
		// A proxy or a router has rewritten the resource's path, and left only what follows it.
		rest, ok := below(res.Path, path)
		return ok && origin == res.Origin && strings.HasSuffix(sent, rest)
	}
}

// below returns what follows base in path, if path is base or is below it.
func below(base, path string) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(path, base)
	return rest, ok && (rest == "" || rest[0] == '/')
}

func (t Target) matches(htu string) bool {
	origin, path, ok := normalize(htu)
	return ok && t(origin, path)
}

// normalize drops a URL's query and fragment, and applies RFC 3986 §6.2.2 and §6.2.3, as
// RFC 9449 §4.3 asks.
func normalize(address string) (origin, path string, ok bool) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.User != nil {
		return "", "", false
	}
	return weborigin.Of(u), cleanPath(u.Path), true
}

// cleanPath also drops a final slash, which makes no difference to a resource.
func cleanPath(p string) string { return strings.TrimSuffix(path.Clean("/"+p), "/") }
