package safehttp

import "context"

type reserveKey struct{}

// WithReserve marks work for a caller who has shown a right to the URLs that it will fetch, such
// as a grant of the client that they describe. That work has slots, flights and room in caches
// of its own, so that no number of strangers' URLs can delay it or evict what it needs.
func WithReserve(ctx context.Context) context.Context {
	return context.WithValue(ctx, reserveKey{}, true)
}

// A split is one T for strangers, and another for work that [WithReserve] has marked.
type split[T any] struct{ shared, reserve T }

func (s split[T]) of(ctx context.Context) T {
	if hasReserve(ctx) {
		return s.reserve
	}
	return s.shared
}

func hasReserve(ctx context.Context) bool { return ctx.Value(reserveKey{}) != nil }
