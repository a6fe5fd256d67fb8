package audit

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"
)

const (
	// A caller waits for the hook for as long as it takes minPace events in each paceInterval.
	minPace      = 10
	paceInterval = time.Second
	// maxBacklog bounds the memory of events that a hook has yet to take.
	maxBacklog = 100_000
)

// A Batch holds a revocation's events back from the hook until access has ended, so that a
// hook that hangs can neither delay nor fail it. It is for one goroutine.
type Batch struct {
	log    *Log
	events []Event
	// done is closed when the hook has had the events that were sent last, which delivered counts.
	done      chan struct{}
	delivered atomic.Int64
	// gaveUp is set once the hook has been too slow to wait for.
	gaveUp bool
}

// NewBatch returns an empty batch.
func (l *Log) NewBatch() *Batch { return &Batch{log: l} }

// Record logs a decision now, and keeps it for [Batch.Deliver].
func (b *Batch) Record(ctx context.Context, e Event, t Type, reason string) {
	e.Type, e.Reason = t, reason
	e.Detail, _ = ctx.Value(revocationReasonKey{}).(string)
	b.log.write(ctx, slog.LevelInfo, string(t), &e, "reason", reason, "detail", e.Detail)
	b.log.Observer.Report(ctx, e.operation(), nil)
	if b.log.Hook == nil {
		return
	}
	// A grant's strings are slices of its whole record, which they would keep in memory.
	for _, text := range []*string{&e.Subject, &e.Tenant, &e.Workspace, &e.Email, &e.DirectoryID, &e.ClientID, &e.Resource} {
		*text = strings.Clone(*text)
	}
	b.events = append(b.events, e)
}

// Len returns how many events are held back.
func (b *Batch) Len() int { return len(b.events) }

// Deliver hands the events to the hook, in order. It waits while the hook keeps pace, but for no
// more than half of the time that ctx has left. Delivery then goes on in the background.
func (b *Batch) Deliver(ctx context.Context) {
	b.Send(ctx)
	b.await(ctx)
}

// Send is [Batch.Deliver], but waits only for the events that were sent before. So a large
// revocation goes on deleting while the hook is told.
func (b *Batch) Send(ctx context.Context) {
	b.await(ctx)
	l, events := b.log, b.events
	b.events = nil
	if len(events) == 0 {
		return
	}
	if l.backlog.Load() > maxBacklog {
		l.Error(ctx, Event{}, "Config.Audit failed", errors.New("it is over 100,000 events behind, so a revocation's events are only in this log"))
		return
	}
	l.backlog.Add(int64(len(events)))
	done := make(chan struct{})
	b.done = done
	go func() {
		defer close(done)
		for _, e := range events {
			l.notify(ctx, e)
			l.backlog.Add(-1)
			b.delivered.Add(1)
		}
	}()
}

func (b *Batch) await(ctx context.Context) {
	if b.done != nil && !b.gaveUp {
		b.delivered.Store(0)
		b.gaveUp = !awaitDelivery(ctx, b.done, &b.delivered)
	}
	b.done = nil
}

// awaitDelivery reports whether done was closed in time.
func awaitDelivery(ctx context.Context, done <-chan struct{}, delivered *atomic.Int64) bool {
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
	}
	for {
		select {
		case <-done:
			return true
		case <-ctx.Done():
			return false
		case <-time.After(paceInterval):
			recent := delivered.Swap(0)
			if recent < minPace {
				return false
			}
		}
	}
}
