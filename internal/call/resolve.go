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
		if ctx.Err() != nil {
			var zero T
			return zero, fmt.Errorf("no answer: %w", ctx.Err())
		}
		return value, err
	})
}
