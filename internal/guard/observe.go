package guard

import (
	"context"
	"net/http"

	"github.com/gooauthmcp/go-oauthmcp/internal/observe"
)

// decide is [Guard.authorize], as an operation that ends when the call is refused or let in.
func (g *Guard) decide(r *http.Request, c *call) error {
	if g.Audit.Observer == nil {
		return g.authorize(r, c)
	}
	// The MCP server keeps the host's context, so that its own spans are not children of this one.
	observed := r.WithContext(g.beginDecision(r.Context(), c, "guard"))
	defer func() { r.Body = observed.Body }()
	return g.authorize(observed, c)
}

func (g *Guard) beginDecision(ctx context.Context, c *call, name string) context.Context {
	c.observed, c.span = g.Audit.Observer.Begin(ctx, observe.Operation{Kind: observe.Decision, Name: name})
	return c.observed
}

// beginStream reports a request that has been let in.
func (s *stream) beginStream(isListener bool) *observe.Span {
	op := observe.Operation{Kind: observe.Stream, Name: "call"}
	if isListener {
		op.Name = "listener"
	}
	_, span := s.guard.Audit.Observer.Begin(s.parent, op)
	return span
}

// endStream reports that the handler has returned, and why if the guard made it.
func (s *stream) endStream(span *observe.Span) {
	if lost := s.lost.Load(); lost != nil {
		span.End(lost.cause.Failure)
	} else {
		span.End(nil)
	}
}
