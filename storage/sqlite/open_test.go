package sqlite

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
)

// rawExec runs statements on the file as another program would.
func rawExec(t *testing.T, path, statements string) {
	t.Helper()
	db, err := sql.Open("sqlite", path)
	expect.NoError(t, err)
	_, err = db.ExecContext(t.Context(), statements)
	expect.NoError(t, errors.Join(err, db.Close()))
}

func TestOddPathsArePrivateAndPersist(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has neither these names nor file modes")
	}
	for _, name := range []string{"a b.db", "a?mode=memory", "a#b", "100%41", "file:a.db", "żółć'\"&;\\.db"} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			s := openAt(t, name)
			expect.NoError(t, s.CreateGrant(t.Context(), grant(1), nil))
			for _, suffix := range []string{"", "-wal", "-shm"} {
				info, err := os.Stat(name + suffix)
				expect.NoError(t, err)
				if info.Mode().Perm() != 0o600 {
					t.Errorf("%s has mode %v, want 0600", info.Name(), info.Mode())
				}
			}
			expect.NoError(t, s.Close())
			_, err := openAt(t, name).GetGrant(t.Context(), key(1))
			expect.NoError(t, err)
		})
	}
}

func TestOpenRefuses(t *testing.T) {
	newer, foreign, text := tempFile(t), tempFile(t), tempFile(t)
	expect.NoError(t, openAt(t, newer).Close())
	rawExec(t, newer, fmt.Sprint("PRAGMA user_version = ", len(migrations)+1))
	rawExec(t, foreign, "CREATE TABLE notes (text)")
	expect.NoError(t, os.WriteFile(text, bytes.Repeat([]byte("notes\n"), 100), 0o600))

	for path, want := range map[string]string{
		"":          "must name a file",
		":memory:":  "use package memory",
		t.TempDir(): "is a directory",
		newer:       fmt.Sprintf("schema version %d, and this release knows only up to %d", len(migrations)+1, len(migrations)),
		foreign:     "another application's database",
		text:        "not a database",

		filepath.Join(t.TempDir(), "missing", "oauth.db"): "missing",
	} {
		before, _ := os.ReadFile(path)
		if _, err := Open(t.Context(), path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Open(%q) = %v, want an error with %q", path, err, want)
		}
		if after, _ := os.ReadFile(path); !bytes.Equal(before, after) {
			t.Errorf("Open(%q) changed a file that it refused", path)
		}
	}
}

func TestOpenContextCoversOnlyTheOpening(t *testing.T) {
	path := tempFile(t)
	ctx, cancel := context.WithCancel(t.Context())
	s, err := Open(ctx, path)
	expect.NoError(t, err)
	defer s.Close()
	cancel()
	expect.NoError(t, s.CreateGrant(t.Context(), grant(1), nil))
	if _, err := Open(ctx, path); !errors.Is(err, context.Canceled) {
		t.Errorf("Open with an ended context = %v", err)
	}
}

func TestMigrationIsAllOrNothing(t *testing.T) {
	path := tempFile(t)
	s := openAt(t, path)
	expect.NoError(t, s.CreateGrant(t.Context(), grant(1), nil))
	expect.NoError(t, s.Close())

	steps := append(slices.Clone(migrations), migration{sql: "ALTER TABLE grants ADD COLUMN note TEXT"})
	if err := migrate(t.Context(), path, append(steps, migration{sql: "nonsense"})); err == nil {
		t.Fatal("a broken migration succeeded")
	}
	expect.NoError(t, openAt(t, path).Close())
	for range 2 { // the step would fail if it ran twice
		expect.NoError(t, migrate(t.Context(), path, steps))
	}
	db, err := openDB(path, 1)
	expect.NoError(t, err)
	defer db.Close()
	var id string
	expect.NoError(t, db.QueryRowContext(t.Context(), "SELECT id FROM grants WHERE note IS NULL").Scan(&id))
	if id != key(1).ID {
		t.Errorf("the migrated grant has ID %q", id)
	}
}

func TestMigratingBeforeDeploying(t *testing.T) {
	path := tempFile(t)
	expect.NoError(t, openAt(t, path).Close())
	next := append(slices.Clone(migrations), migration{sql: "ALTER TABLE grants ADD COLUMN note TEXT", onlyAdds: true})
	for range 2 { // the step would fail if it ran twice
		expect.NoError(t, migrate(t.Context(), path, next))
	}
	restarted := openAt(t, path)
	expect.NoError(t, restarted.CreateGrant(t.Context(), grant(1), nil))
	var version int
	expect.NoError(t, restarted.writer.db.QueryRowContext(t.Context(), "PRAGMA user_version").Scan(&version))
	if version != 1 {
		t.Errorf("the first release sees version %d, and would not start", version)
	}
	expect.NoError(t, restarted.Close())

	expect.NoError(t, migrate(t.Context(), path, append(next, migration{sql: "ALTER TABLE grants DROP COLUMN note"})))
	if err := migrate(t.Context(), path, next); err == nil || !strings.Contains(err.Error(), "upgrade go-oauthmcp") {
		t.Errorf("after a migration that takes something away: %v, want a refusal", err)
	}
}

func TestCommitsAreDurable(t *testing.T) {
	var mode string
	var synchronous int
	row := openAt(t, tempFile(t)).writer.db.QueryRowContext(t.Context(), "SELECT * FROM pragma_journal_mode, pragma_synchronous")
	expect.NoError(t, row.Scan(&mode, &synchronous))
	if mode != "wal" || synchronous != 2 {
		t.Errorf("journal_mode = %s and synchronous = %d, want wal and 2 (full)", mode, synchronous)
	}
}
