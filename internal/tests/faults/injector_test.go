package faults

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
)

// A mode is one way for a call to go wrong.
type mode struct {
	name string
	// lands is set if the call takes effect, and only its reply is lost.
	lands bool
	// lasts is set if every later call of the request fails too.
	lasts         bool
	panics, hangs bool
}

var modes = []mode{
	{name: "fails"},
	{name: "fails for good", lasts: true},
	{name: "loses its reply", lands: true},
	{name: "loses its reply and fails for good", lands: true, lasts: true},
	{name: "panics", panics: true},
	{name: "hangs", hangs: true},
}

const (
	// callTimeout is the default CallTimeout, within which a request with a call that hangs is answered.
	callTimeout = 5 * time.Second
	// hang ends only so that the test can.
	hang = 30 * time.Minute
)

// A fault breaks one of the calls that a request makes when all is well.
type fault struct {
	mode
	calls []string
	index int
}

func (f fault) call() string   { return f.calls[f.index] }
func (f fault) String() string { return fmt.Sprintf("%d %s %s", f.index, f.call(), f.name) }

// isRemote reports whether a call is an HTTP request, which is named by its URL.
func isRemote(call string) bool { return strings.HasPrefix(call, "https://") }

// An injector is around every call that leaves the library.
type injector struct {
	mu    sync.Mutex
	fault *fault
	calls []string
}

// during runs a request with a fault, or none, and returns the calls that it made.
func (in *injector) during(f *fault, request func()) []string {
	in.set(f)
	request()
	return in.set(nil)
}

func (in *injector) set(f *fault) (calls []string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	calls, in.fault, in.calls = in.calls, f, nil
	return calls
}

// around is for a call that ignores its context, so the library has to abandon it when it hangs.
func (in *injector) around(name string, call func() error) error {
	return in.aroundUntil(context.Background(), name, call)
}

// aroundUntil is for a call that the library cannot abandon. It hangs until ctx ends.
func (in *injector) aroundUntil(ctx context.Context, name string, call func() error) error {
	in.mu.Lock()
	f, index := in.fault, len(in.calls)
	in.calls = append(in.calls, name)
	in.mu.Unlock()

	switch {
	case f == nil || index < f.index || index > f.index && !f.lasts:
		return call()
	case index > f.index:
	case f.lands:
		_ = call()
	case f.panics:
		panic(testkit.ErrOutage)
	case f.hangs:
		select {
		case <-time.After(hang):
		case <-ctx.Done():
		}
	}
	return testkit.ErrOutage
}

func inject[T any](in *injector, name string, call func() (T, error)) (T, error) {
	var value, zero T
	if err := in.around(name, func() (err error) { value, err = call(); return err }); err != nil {
		return zero, err
	}
	return value, nil
}
