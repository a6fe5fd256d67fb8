package guard

import (
	"net/http"

	"github.com/gooauthmcp/go-oauthmcp/internal/admit"
	"github.com/gooauthmcp/go-oauthmcp/internal/httpapi"
	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
)

// A Handler is an MCP server's handler behind a guard.
type Handler struct {
	Guard *Guard
	// Resource, if set, is what every request is for. Otherwise the request chooses.
	Resource *resource.Resource
	Next     http.Handler
	// ChallengesInResults lets a refusal be a tool's result, for a client that needs that.
	ChallengesInResults bool
	// isAhead is set by [Guard.Ahead].
	isAhead bool
}

// ServeHTTP passes a request on, or answers it with a refusal.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	g := h.Guard
	if g.allowsOrigin(r) {
		if r.Method == http.MethodOptions {
			httpapi.AnswerPreflight(w, r, "GET, POST, DELETE")
			return
		}
		if len(r.Header["Origin"]) > 0 {
			httpapi.AllowCrossOrigin(w, r)
		}
	}
	c := call{resource: h.Resource, isAhead: h.isAhead}
	err := g.decide(r, &c)
	if err == nil {
		err = g.run(w, r, &c, h.Next)
	}
	if err == nil {
		return
	}
	refusal := g.refuse(r.Context(), &c, err)
	if h.ChallengesInResults {
		if id := toolChallengeID(r, refusal); id != nil {
			writeToolChallenge(w, id, refusal)
			return
		}
	}
	g.WriteError(w, refusal)
}

// ServeVerified passes on a request whose context has its caller. If a guard of the host's own
// let it in, its session is bound here. After an error nothing has been written.
func (g *Guard) ServeVerified(w http.ResponseWriter, r *http.Request, next http.Handler) error {
	if r.Context().Value(streamKey{}) != nil {
		next.ServeHTTP(w, r)
		return nil
	}
	return g.run(w, r, &call{Result: Result{Principal: FromContext(r.Context())}}, next)
}

// Verify checks the caller and the rules, and no session.
func (g *Guard) Verify(r *http.Request) (*admit.Principal, *Error) {
	c := call{sessionUnchecked: true}
	if err := g.decide(r, &c); err != nil {
		refusal := g.refuse(r.Context(), &c, err)
		if c.tookOverChecks {
			withholdBody(r, refusal)
		}
		return nil, refusal
	}
	c.span.End(nil)
	return c.Principal, nil
}
