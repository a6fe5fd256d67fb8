package oidc

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/safehttp"
)

// A cache holds one fetched value, and never a failure. The zero value is empty.
type cache[T any] struct {
	flights safehttp.Flights[T]
	latest  atomic.Pointer[fetched[T]]
}

type fetched[T any] struct {
	value T
	at    time.Time
}

// get returns the value if it is younger than maxAge, and otherwise fetches it.
func (c *cache[T]) get(ctx context.Context, maxAge time.Duration, fetch func(context.Context) (T, error)) (T, error) {
	if latest := c.latest.Load(); latest != nil && time.Since(latest.at) < maxAge {
		return latest.value, nil
	}
	return c.flights.Do(ctx, "", func(ctx context.Context) (T, error) {
		value, err := fetch(ctx)
		if err == nil {
			c.latest.Store(&fetched[T]{value, time.Now()})
		}
		return value, err
	})
}
