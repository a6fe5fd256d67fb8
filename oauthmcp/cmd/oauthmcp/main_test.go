package main

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// call runs the program, and checks its exit status.
func call(t *testing.T, status int, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, errOut strings.Builder
	if got := run(t.Context(), args, &out, &errOut); got != status {
		t.Fatalf("%q exited with %d, want %d:\n%s%s", args, got, status, &out, &errOut)
	}
	return out.String(), errOut.String()
}

func wantText(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("want %q in:\n%s", want, got)
	}
}

func TestUsage(t *testing.T) {
	for _, c := range commands {
		list, _ := call(t, 0, "help")
		wantText(t, list, c.name)
		help, _ := call(t, 0, c.name, "-help")
		wantText(t, help, c.summary)
	}
	for _, args := range [][]string{{}, {"nonsense"}, {"keygen", "extra"}, {"keygen", "-x"}, {"keygen", "-o"}, {"keygen", "-o", ""}, {"copy-store", "sqlite:a"}} {
		stdout, stderr := call(t, 2, args...)
		if wantText(t, stderr, "Usage:"); stdout != "" {
			t.Errorf("%q printed %q", args, stdout)
		}
	}
}

func TestKeygenPrintsANewKey(t *testing.T) {
	first, _ := call(t, 0, "keygen")
	second, _ := call(t, 0, "keygen")
	if _, err := oauthmcp.ParseKey(first); err != nil || first == second {
		t.Errorf("got %q and %q: %v", first, second, err)
	}
}

func TestKeygenWritesAPrivateFileAndNeverReplacesOne(t *testing.T) {
	path := filepath.Join(t.TempDir(), "oauth.key")
	if stdout, stderr := call(t, 0, "keygen", "-o", path); stdout+stderr != "" {
		t.Errorf("it printed %q", stdout+stderr)
	}
	info, err := os.Stat(path)
	expect.NoError(t, err)
	if runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the mode is %v", info.Mode())
	}
	key, err := oauthmcp.KeyFromFile(path)
	expect.NoError(t, err)

	_, stderr := call(t, 1, "keygen", "-o", path)
	wantText(t, stderr, "exists")
	if again, err := oauthmcp.KeyFromFile(path); err != nil || again != key {
		t.Errorf("the key changed: %v", err)
	}
}
