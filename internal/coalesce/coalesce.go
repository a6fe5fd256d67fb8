// Package coalesce lets concurrent writes of one kind share a commit, which is most of what a
// small write costs. The stores use it for the deletions of a large revocation.
package coalesce

import (
	"context"
	"sync"

	"github.com/gooauthmcp/go-oauthmcp/internal/call"
)

// maxBatch keeps one transaction short.
const maxBatch = 1000

// A Queue sends one batch at a time. The zero value is ready to use.
type Queue[T any] struct {
	mu sync.Mutex
	// batches has the one that is being sent, and then those that wait.
	batches []*batch[T]
}

type batch[T any] struct {
	items []T
	// callers counts those who still wait for it. When the last gives up, it is cancelled.
	callers int
	ctx     context.Context
	cancel  context.CancelFunc
	done    chan struct{}
	err     error
}

// Do returns what send makes of a batch that has item in it, or else the error of ctx, and then
// the item may still be sent. A lone item goes out at once, and others as soon as the batch
// before them has ended. Every caller must pass the same send.
func (q *Queue[T]) Do(ctx context.Context, item T, send func(context.Context, []T) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	b := q.join(ctx, item, send)
	select {
	case <-b.done:
		return b.err
	case <-ctx.Done():
		q.leave(b)
		return ctx.Err()
	}
}

func (q *Queue[T]) join(ctx context.Context, item T, send func(context.Context, []T) error) *batch[T] {
	q.mu.Lock()
	defer q.mu.Unlock()
	n := len(q.batches)
	if n < 2 || q.batches[n-1].callers == 0 || len(q.batches[n-1].items) == maxBatch {
		b := &batch[T]{done: make(chan struct{})}
		b.ctx, b.cancel = context.WithCancel(context.WithoutCancel(ctx))
		q.batches = append(q.batches, b)
	}
	b := q.batches[len(q.batches)-1]
	b.items = append(b.items, item)
	b.callers++
	if n == 0 {
		go q.run(b, send)
	}
	return b
}

func (q *Queue[T]) leave(b *batch[T]) {
	q.mu.Lock()
	defer q.mu.Unlock()
	b.callers--
	if b.callers == 0 {
		b.cancel()
	}
}

// run sends batches until none is left.
func (q *Queue[T]) run(b *batch[T], send func(context.Context, []T) error) {
	for b != nil {
		// A driver runs the host's hooks, and here nobody else could recover.
		_, b.err = call.Recovered(func() (struct{}, error) { return struct{}{}, send(b.ctx, b.items) })
		b.cancel()
		close(b.done)
		b = q.next()
	}
}

func (q *Queue[T]) next() *batch[T] {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.batches = q.batches[1:]
	if len(q.batches) == 0 {
		q.batches = nil
		return nil
	}
	return q.batches[0]
}
