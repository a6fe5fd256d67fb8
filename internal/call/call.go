// Package call runs code that the library does not own, so that a panic or a
// hang becomes an ordinary error, which callers treat as an outage.
package call

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/observe"
)

// Recovered runs f and turns a panic into an error.
func Recovered[T any](f func() (T, error)) (value T, err error) {
	defer func() {
		// The panic's value is not wrapped: a panic must never match a sentinel.
		if p := recover(); p != nil {
			err = observe.Panic.Mark(fmt.Errorf("panic: %v\n%s", p, debug.Stack()))
		}
	}()
	return f()
}

// Ask runs f and returns within timeout, even if f ignores its context. So f
// may outlive the call, and must share no memory that the caller then changes.
// The observer in ctx, if there is one, is told of a call to target.
func Ask[T any](ctx context.Context, target observe.Target, timeout time.Duration, f func(context.Context) (T, error)) (_ T, err error) {
	ctx, span := observe.BeginCall(ctx, target)
	defer func() { span.End(err) }()
	return within(ctx, timeout, f)
}

func within[T any](ctx context.Context, timeout time.Duration, f func(context.Context) (T, error)) (T, error) {
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	var answer struct {
		value T
		err   error
		ready atomic.Bool
	}
	go func() {
		answer.value, answer.err = Recovered(func() (T, error) { return f(limited) })
		answer.ready.Store(true)
		cancel() // which wakes the caller, and saves a channel
	}()
	<-limited.Done()
	if !answer.ready.Load() {
		var zero T
		return zero, fmt.Errorf("no answer: %w", limited.Err())
	}
	return answer.value, answer.err
}

// Tell is [Ask] for a function with no result.
func Tell(ctx context.Context, target observe.Target, timeout time.Duration, f func(context.Context) error) error {
	_, err := Ask(ctx, target, timeout, func(ctx context.Context) (struct{}, error) { return struct{}{}, f(ctx) })
	return err
}

// Get is [Ask] for a call that has no name of its own, such as one that its caller reports.
func Get[T any](ctx context.Context, timeout time.Duration, f func(context.Context) (T, error)) (T, error) {
	return Ask(ctx, observe.Unnamed, timeout, f)
}

// Do is [Get] for a function with no result.
func Do(ctx context.Context, timeout time.Duration, f func(context.Context) error) error {
	return Tell(ctx, observe.Unnamed, timeout, f)
}
