package call

import (
	"context"
	"fmt"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/observe"
)

// Resolve is [Ask] for a host's resolver, whose no signs people out. It drops an answer that comes
// once the context has ended, since a query that was cut short can look like one that found nothing.
func Resolve[T any](ctx context.Context, target observe.Target, timeout time.Duration, f func(context.Context) (T, error)) (T, error) {
	return Ask(ctx, target, timeout, func(ctx context.Context) (T, error) {
		value, err := f(ctx)
		if cause := ended(ctx); cause != nil {
			var zero T
			return zero, fmt.Errorf("no answer: %w", cause)
		}
		return value, err
	})
}

// ended is ctx.Err, but does not wait for the context's timer. A driver that copies the deadline to
// its socket can give up before that fires.
func ended(ctx context.Context) error {
	if deadline, ok := ctx.Deadline(); ok && !time.Now().Before(deadline) {
		return context.DeadlineExceeded
	}
	return ctx.Err()
}
