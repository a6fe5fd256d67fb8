package oauthmcp

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/gooauthmcp/go-oauthmcp/internal/guard"
)

// mountFinalSlashes makes each resource answer with and without a final slash. A redirect would
// not do: the TypeScript SDK follows none in a browser.
//
// The host may add its routes after Mount, and a ServeMux has no pattern that gives way to a later
// one. The next best is a pattern with a method and a host name: it can conflict only with one that
// has that host name too. The spelling without the slash is taken as well, or the mux would redirect
// it to the other wherever the host serves it from a subtree.
func (s *Server) mountFinalSlashes(mux *http.ServeMux) {
	hidden := &hiddenRoutes{mux: mux}
	guarded := s.guard.Ahead(&hidden.copies)
	add := func(address, path string, hosts ...string) {
		u, err := url.Parse(address)
		if err != nil || path == "" { // the error is for a subdomain's placeholder, which no pattern can name
			return
		}
		for _, host := range append(hosts, u.Hostname()) {
			for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodDelete, http.MethodOptions} {
				router := &slashRouter{hidden: hidden, guarded: guarded}
				if ensureRoute(mux, method, host, path, router) {
					ensureRoute(mux, method, host, path+"/", router)
				}
			}
		}
	}
	if res := s.resources.Only(); res != nil { // a proxy on the same machine may rewrite the Host
		add(res.URL, res.Path, "localhost", "127.0.0.1", "::1")
		return
	}
	for _, res := range s.resources.All() {
		add(res.URL, res.Path)
	}
	for _, t := range s.resources.Templates() {
		add(t.URL(), t.Path())
	}
}

// ensureRoute gives h a path, unless mux already has a route for that very path. It reports false if
// the pattern conflicts with another, which a ServeMux tells only by a panic.
func ensureRoute(mux *http.ServeMux, method, host, path string, h http.Handler) (ok bool) {
	u, err := url.Parse(path)
	if err != nil {
		return false
	}
	if _, pattern := mux.Handler(&http.Request{Method: method, Host: host, URL: u}); isExactRoute(pattern, u) {
		return true
	}
	if strings.HasSuffix(path, "/") {
		path += "{$}"
	}
	defer func() { _ = recover() }()
	mux.Handle(method+" "+host+path, h)
	return true
}

// A slashRouter gives a request to the host's route for its path or, if the host has none for just
// that path, to the one for the other spelling. A subtree that has both gets the path as it came, since
// a router below may redirect one spelling to the other. There is one for each method and host name.
type slashRouter struct {
	hidden *hiddenRoutes
	// guarded serves a request whose spelling was changed. The host's route may count on a proxy or on
	// middleware that guards only the route's own spelling.
	guarded http.Handler

	// hidesWildcards is set if the host has a wildcard or a subtree with this method and host name. They
	// are looked for once, since a miss in a ServeMux costs more than the guard does.
	hidesWildcards bool
	looked         sync.Once
}

func (s *slashRouter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.looked.Do(func() { s.hidesWildcards = s.hidden.copyWildcards(r) })
	if h := s.hidden.copyRoutes(r); h != nil && !s.hidesWildcards {
		r.Pattern = r.URL.Path
		h.ServeHTTP(w, r)
		return
	}
	var next http.Handler = &s.hidden.copies
	_, pattern := s.hidden.copies.Handler(r)
	if !isExactRoute(pattern, r.URL) {
		other := withOtherSlash(r)
		s.hidden.copyRoutes(other)
		s.hidden.copyRoute(other) // the host may have had that pattern first
		route, otherPattern := s.hidden.copies.Handler(other)
		// With no route at all it goes on too, for the 405 by which a client learns that there is no stream.
		if isExactRoute(otherPattern, other.URL) || (pattern == "" && strings.HasSuffix(r.URL.Path, "/")) {
			r, pattern = other, otherPattern
			if _, isGuard := route.(*guard.Handler); !isGuard {
				next = s.guarded
			}
		}
	}
	if pattern == "" {
		notFoundOrNotAllowed, _ := s.hidden.mux.Handler(&http.Request{Method: r.Method, URL: r.URL})
		notFoundOrNotAllowed.ServeHTTP(w, r)
		return
	}
	next.ServeHTTP(w, r)
}

// hiddenRoutes are the host's routes that a [slashRouter]'s patterns outrank in mux. A ServeMux cannot
// list its routes, so they are found by asking it about requests that those patterns do not match.
type hiddenRoutes struct {
	mux *http.ServeMux
	// copies chooses among them as mux would have, and copied has a *sync.Once for each pattern.
	copies http.ServeMux
	copied sync.Map
}

// copyRoutes copies the routes for r that lack a host name or a method. It returns the handler if
// that is just one, whose pattern is the path alone, as is usual.
func (h *hiddenRoutes) copyRoutes(r *http.Request) http.Handler {
	handler, anyHost := h.copyRoute(&http.Request{Method: r.Method, URL: r.URL})
	_, anyMethod := h.copyRoute(&http.Request{Method: "OTHER", Host: r.Host, URL: r.URL})
	if anyHost != anyMethod || anyHost != r.URL.Path || strings.Contains(anyHost, "{") {
		return nil
	}
	return handler
}

// copyWildcards copies the routes for both spellings of r's path that have a method and a host name,
// and reports whether there is one. Each has a wildcard in place of some segment, or is a subtree. So
// it also matches the path with that segment changed, or with more added.
func (h *hiddenRoutes) copyWildcards(r *http.Request) (found bool) {
	bare := strings.TrimSuffix(r.URL.EscapedPath(), "/")
	paths := []string{bare + "/%2F/%00"} // a subtree matches a segment that is a slash, and {name} does not
	segments := strings.Split(bare, "/")
	for i := 1; i < len(segments); i++ {
		changed := strings.Join(slices.Replace(slices.Clone(segments), i, i+1, "%00"), "/")
		paths = append(paths, changed, changed+"/")
	}
	for _, path := range paths {
		if u, err := url.Parse(path); err == nil {
			_, pattern := h.copyRoute(&http.Request{Method: r.Method, Host: r.Host, URL: u})
			_, afterMethod, hasMethod := strings.Cut(pattern, " ")
			found = found || (hasMethod && !strings.HasPrefix(afterMethod, "/"))
		}
	}
	return found
}

// copyRoute copies and returns the host's route for r, if it has one.
func (h *hiddenRoutes) copyRoute(r *http.Request) (http.Handler, string) {
	handler, pattern := h.mux.Handler(r)
	_, isRouter := handler.(*slashRouter)
	// For a pattern that is the path and a slash, the mux returns a redirect and not its handler.
	if pattern == "" || isRouter || strings.Count(pattern, "/") > strings.Count(r.URL.EscapedPath(), "/") {
		return nil, ""
	}
	once, ok := h.copied.Load(pattern)
	if !ok {
		once, _ = h.copied.LoadOrStore(pattern, new(sync.Once))
	}
	once.(*sync.Once).Do(func() { h.copies.Handle(pattern, handler) })
	return handler, pattern
}

// isExactRoute reports whether a pattern that matches u is for that very path, and not for a
// subtree above it.
func isExactRoute(pattern string, u *url.URL) bool {
	isSubtree := strings.HasSuffix(pattern, "/") || strings.HasSuffix(pattern, "...}")
	return strings.Count(pattern, "/") == strings.Count(u.EscapedPath(), "/") && (!isSubtree || strings.HasSuffix(u.Path, "/"))
}

func withOtherSlash(r *http.Request) *http.Request {
	toggle := func(path string) string {
		if bare, hadSlash := strings.CutSuffix(path, "/"); hadSlash || path == "" {
			return bare
		}
		return path + "/"
	}
	other := r.Clone(r.Context())
	other.URL.Path, other.URL.RawPath = toggle(r.URL.Path), toggle(r.URL.RawPath)
	return other
}
