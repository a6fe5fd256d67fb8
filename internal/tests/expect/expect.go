// Package expect has the small checks that tests of every package use. It imports only the standard
// library, so that the packages below testkit can use it too.
package expect

import (
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// NoError stops the test unless err is nil.
func NoError(t testing.TB, err error) {
	if err != nil {
		t.Helper() // only here, so that a benchmark does not measure it
		t.Fatal(err)
	}
}

// Value returns the result of a call that cannot fail, and panics if it has.
func Value[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// ErrorWith fails the test unless err has the text.
func ErrorWith(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

// Eventually waits for another process, which synctest cannot do.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Env returns an environment variable, and skips the test if it is not set.
func Env(t testing.TB, name string) string {
	t.Helper()
	value := os.Getenv(name)
	if value == "" {
		t.Skip(name + " is not set")
	}
	return value
}

// Program returns the path of a program, and skips the test if it is not installed.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		t.Skip(err)
	}
	return path
}
