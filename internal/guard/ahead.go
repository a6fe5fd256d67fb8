package guard

import (
	"net/http"
	"net/url"
	"slices"
)

// Ahead guards a handler that may have a guard of its own, and may be reached through one. Each of
// them decides, since middleware between them can change the call, or the context in which the
// host's hooks run. They share only what must not be done twice: spending a DPoP proof, binding a
// session ID, and a rule's check.
func (g *Guard) Ahead(next http.Handler) http.Handler {
	return &Handler{Guard: g, Next: next, isAhead: true}
}

// outerStream returns the stream in which this guard has already let r in, or nil.
func (g *Guard) outerStream(r *http.Request) *stream {
	if outer, ok := r.Context().Value(streamKey{}).(*stream); ok && outer.guard == g {
		return outer
	}
	return nil
}

// isProofSpent reports whether an outer guard has spent the request's DPoP proof. One that the host
// has built from Verify leaves no stream, and only its principal.
func (g *Guard) isProofSpent(r *http.Request, c *call) bool {
	if outer := g.outerStream(r); outer != nil {
		return outer.credential == c.credential && outer.proof != nil && outer.proof.ID == c.proof.ID
	}
	p := FromContext(r.Context())
	return c.isAhead && p != nil && p.Resource != nil && p.GrantID == c.Principal.GrantID && OwnerOf(p) == OwnerOf(c.Principal)
}

// sessionBinder returns the outer stream that binds r's session in this call's place, or nil. That
// stream has checked each ID that r names, for the same owner.
func (g *Guard) sessionBinder(r *http.Request, c *call) *stream {
	outer := g.outerStream(r)
	if outer == nil || (!outer.isAhead && !c.isAhead) || outer.Err() != nil || OwnerOf(outer.principal) != OwnerOf(c.Principal) {
		return nil
	}
	isOther := func(id string) bool { return id != outer.enteredID }
	if slices.ContainsFunc(r.Header[SessionHeader], isOther) {
		return nil
	}
	query, _ := url.ParseQuery(r.URL.RawQuery) // what can be read of it is what a handler finds
	for _, name := range sseParameters {
		if slices.ContainsFunc(query[name], isOther) {
			return nil
		}
	}
	return outer
}
