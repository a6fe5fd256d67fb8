package recipes

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/storage"
	"github.com/gooauthmcp/go-oauthmcp/storage/sqlite"
)

func on(store storage.Store) testkit.Option { return func(c *oauthmcp.Config) { c.Store = store } }

func openSQLite(t *testing.T, dir string) *sqlite.Store {
	store := expect.Value(sqlite.Open(t.Context(), filepath.Join(dir, "oauth.db")))
	t.Cleanup(func() { store.Close() })
	return store
}

// runFromManual runs, in dir, the line of docs/backups.md that matches pattern from its start.
func runFromManual(t *testing.T, dir, pattern string, env ...string) {
	t.Helper()
	line := regexp.MustCompile(`(?m)^` + pattern + `.*$`).Find(expect.Value(os.ReadFile("../../../docs/backups.md")))
	if line == nil {
		t.Fatalf("the manual has no line like %q", pattern)
	}
	command := exec.CommandContext(t.Context(), expect.Program(t, "sh"), "-c", string(line))
	command.Dir, command.Env = dir, append(os.Environ(), env...)
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", line, err, output)
	}
}
