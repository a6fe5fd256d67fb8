package safehttp

import (
	"context"

	"golang.org/x/sync/singleflight"

	"github.com/gooauthmcp/go-oauthmcp/internal/call"
)

// Flights lets concurrent callers share one fetch. The zero value is ready.
type Flights[T any] struct{ shared, reserve singleflight.Group }

// Do runs fetch, or waits for the one in progress for key. A caller that gives up
// does not cancel it for the others, so fetch must have its own timeout.
func (f *Flights[T]) Do(ctx context.Context, key string, fetch func(context.Context) (T, error)) (T, error) {
	var zero T
	if err := ctx.Err(); err != nil {
		return zero, err
	}
	// A stranger can ask for the same key, and that fetch waits behind other strangers'.
	group := &f.shared
	if hasReserve(ctx) {
		group = &f.reserve
	}
	done := group.DoChan(key, func() (any, error) {
		return call.Recovered(func() (T, error) { return fetch(context.WithoutCancel(ctx)) })
	})
	select {
	case result := <-done:
		return result.Val.(T), result.Err
	case <-ctx.Done():
		return zero, ctx.Err()
	}
}
