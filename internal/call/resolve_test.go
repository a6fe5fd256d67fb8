package call_test

import (
	"context"
	"errors"
	"io"
	"testing"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/call"
	"github.com/gooauthmcp/go-oauthmcp/internal/observe"
)

// A lateTimer is a context whose timer has yet to fire, whatever its deadline.
type lateTimer struct {
	context.Context
	deadline time.Time
}

func (c lateTimer) Deadline() (time.Time, bool) { return c.deadline, true }

func TestResolveDropsAnAnswerAfterTheDeadline(t *testing.T) {
	for left, want := range map[time.Duration]error{time.Hour: io.EOF, 0: context.DeadlineExceeded} {
		ctx := lateTimer{t.Context(), time.Now().Add(left)}
		_, err := call.Resolve(ctx, observe.Unnamed, time.Minute, func(context.Context) (int, error) { return 0, io.EOF })
		if !errors.Is(err, want) {
			t.Errorf("with %v left: got %v, want %v", left, err, want)
		}
	}
}
