package call

import (
	"context"
	"errors"
	"log/slog"
)

// FailureLevel returns the level at which to log that a request got no answer from a call.
// ERROR is for an outage: anyone can hang up, which cancels ctx and with it the call.
func FailureLevel(ctx context.Context, cause error) slog.Level {
	switch {
	case !errors.Is(ctx.Err(), context.Canceled), errors.Is(cause, context.DeadlineExceeded):
		return slog.LevelError
	case errors.Is(cause, context.Canceled):
		return slog.LevelInfo
	}
	return slog.LevelWarn // a driver or a hook may put the cancellation in its own words
}
