package audit

import (
	"context"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestTheBacklogOfAHangingHookIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var lines strings.Builder
		var taken atomic.Int64
		recovered := make(chan struct{})
		log := &Log{
			Logger: slog.New(slog.NewTextHandler(&lines, &slog.HandlerOptions{Level: slog.LevelError})), Timeout: time.Hour,
			Hook: func(context.Context, Event) {
				<-recovered
				taken.Add(1)
			},
		}
		batch := log.NewBatch()
		deliver := func(n int) {
			for range n {
				batch.Record(t.Context(), Event{}, Revoked, "admin")
			}
			batch.Deliver(t.Context())
		}
		began := time.Now()
		deliver(maxBacklog)
		deliver(1)
		if waited := time.Since(began); waited != paceInterval || lines.Len() > 0 {
			t.Errorf("it waited %v, and logged %q", waited, lines.String())
		}
		deliver(1)
		if !strings.Contains(lines.String(), "100,000 events behind") {
			t.Errorf("the log does not name the limit: %q", lines.String())
		}
		close(recovered)
		synctest.Wait()
		deliver(1)
		synctest.Wait()
		if got := taken.Load(); got != maxBacklog+2 {
			t.Errorf("the hook took %d events, want all but one", got)
		}
	})
}
