package guard

import (
	"context"

	"github.com/gooauthmcp/go-oauthmcp/internal/admit"
)

type principalKey struct{}

// NewContext returns a context that carries p.
func NewContext(ctx context.Context, p *admit.Principal) context.Context {
	return context.WithValue(ctx, principalKey{}, p)
}

// FromContext returns the caller, or nil outside the guard. It is shared, and must not be changed.
func FromContext(ctx context.Context) *admit.Principal {
	p, _ := ctx.Value(principalKey{}).(*admit.Principal)
	return p
}
