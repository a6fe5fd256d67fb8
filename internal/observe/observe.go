// Package observe tells Config.Observe what the server does.
//
// Each request begins an operation, whose context carries the observer on to the calls that the
// request makes. So an endpoint built on httpapi, or a hook run by package call, is observed
// without knowing it. Without an observer every value here is nil, and nothing is allocated.
package observe

import (
	"context"
	"time"
)

// A Kind is a sort of operation. Package oauthmcp documents each.
type Kind string

// The kinds of operation.
const (
	Decision   Kind = "decision"
	Dependency Kind = "dependency"
	Stream     Kind = "stream"
	Event      Kind = "event"
	Admin      Kind = "admin"
)

// An Operation is as in oauthmcp.Operation. Its fields must never hold text from a request,
// because each value becomes a time series.
type Operation struct {
	Kind                           Kind
	Name, Method, Provider, Reason string
}

// An Ending is how an operation ended.
type Ending struct {
	Err       error
	GrantType string
	Duration  time.Duration
}

// An Observer is the host's hook, adapted so that it never panics and never returns nil.
type Observer func(context.Context, Operation) (context.Context, func(Ending))

// A Span is an operation that has begun.
type Span struct {
	observer Observer
	kind     Kind
	began    time.Time
	end      func(Ending)
}

type spanKey struct{}

func spanOf(ctx context.Context) *Span {
	s, _ := ctx.Value(spanKey{}).(*Span)
	return s
}

// Begin starts an operation, and returns the context for its work.
func (o Observer) Begin(ctx context.Context, op Operation) (context.Context, *Span) {
	if o == nil {
		return ctx, nil
	}
	s := &Span{observer: o, kind: op.Kind, began: time.Now()}
	ctx, s.end = o(ctx, op)
	return context.WithValue(ctx, spanKey{}, s), s
}

// Report is for an operation that takes no time.
func (o Observer) Report(ctx context.Context, op Operation, err error) {
	_, s := o.Begin(ctx, op)
	s.End(err)
}

// Attach has the calls that are made with ctx observed, although they are part of no operation.
func (o Observer) Attach(ctx context.Context) context.Context {
	if o == nil {
		return ctx
	}
	return context.WithValue(ctx, spanKey{}, &Span{observer: o})
}

// Within returns the kind of the innermost operation that ctx is for, or "".
func Within(ctx context.Context) Kind {
	if s := spanOf(ctx); s != nil {
		return s.kind
	}
	return ""
}

// BeginCall starts a call to a dependency, for the observer that ctx carries. A call that one
// dependency makes to another without a name is only a part of the first.
func BeginCall(ctx context.Context, t Target) (context.Context, *Span) {
	outer := spanOf(ctx)
	if outer == nil || (outer.kind == Dependency && t == Unnamed) {
		return ctx, nil
	}
	return outer.observer.Begin(ctx, Operation{Kind: Dependency, Name: t.Name, Method: t.Method, Provider: t.Provider})
}

// Fail ends the operation of ctx now, for an endpoint that gives a refusal as a successful response.
func Fail(ctx context.Context, err error) { spanOf(ctx).End(err) }

// End ends the operation, unless it has ended. It is for the goroutine that began it.
func (s *Span) End(err error) { s.EndGrantType("", err) }

// EndGrantType is [Span.End] for a request that may have named one of the server's grant types.
func (s *Span) EndGrantType(grantType string, err error) {
	if s == nil || s.end == nil {
		return
	}
	end := s.end
	s.end = nil
	end(Ending{Err: err, GrantType: grantType, Duration: time.Since(s.began)})
}
