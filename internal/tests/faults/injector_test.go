package faults

import (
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

// hang is longer than the default CallTimeout.
const hang = 6 * time.Second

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

func (in *injector) around(name string, call func() error) error {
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
		time.Sleep(hang)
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
