package copystore

import (
	"bytes"
	"database/sql"
	"os"
	"path/filepath"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/storage/sqlite"
)

func TestASourceInUseIsRefused(t *testing.T) {
	m := newMove(t)
	idle := m.openSource()
	m.fails(t.Context(), "in use")
	m.checkContents(idle)
	expect.NoError(t, idle.Close())
	m.succeeds()
}

func TestNobodyCanOpenTheSourceDuringTheCopy(t *testing.T) {
	m := newMove(t)
	store := m.openSource()
	backup := filepath.Join(t.TempDir(), "backup.db")
	expect.NoError(t, store.Backup(t.Context(), backup))
	expect.NoError(t, store.Close())
	plain := filepath.Join(t.TempDir(), "oauth.db")
	expect.NoError(t, os.Rename(m.Path, plain))

	for _, m.Path = range []string{plain, backup} {
		read := func() error {
			db := expect.Value(sql.Open("sqlite", m.Path))
			defer db.Close()
			_, err := db.Exec(`SELECT * FROM grants`)
			return err
		}
		m.Progress = func(p Progress) {
			if read() == nil {
				t.Errorf("%s could be read at %+v", m.Path, p)
			}
		}
		m.succeeds()
		expect.NoError(t, read())
	}
}

func TestWritesThatACrashLeftInTheLogAreCopied(t *testing.T) {
	m := newMove(t)
	running := filepath.Join(t.TempDir(), "running.db")
	store := expect.Value(sqlite.Open(t.Context(), running))
	defer store.Close()
	fill(t, store)
	m.want = readContents(t.Context(), store)
	for _, suffix := range []string{"", "-wal", "-shm"} {
		expect.NoError(t, os.WriteFile(m.Path+suffix, expect.Value(os.ReadFile(running+suffix)), 0o600))
	}
	// The log lies beside the target of a link.
	link := filepath.Join(t.TempDir(), "link.db")
	expect.NoError(t, os.Symlink(m.Path, link))
	m.Path = link
	m.succeeds()
	m.checkContents(m.openSource())
}

func TestABadSourceIsRefusedAndLeftAlone(t *testing.T) {
	write := func(content string) func(*move) {
		return func(m *move) { expect.NoError(m.t, os.WriteFile(m.Path, []byte(content), 0o600)) }
	}
	edit := func(statements string) func(*move) { return func(m *move) { m.editSource(statements) } }
	for name, tc := range map[string]struct {
		spoil func(*move)
		want  string
	}{
		"missing":          {func(m *move) { m.Path += ".typo" }, "no such file"},
		"a folder":         {func(m *move) { m.Path = m.t.TempDir() }, "not a file"},
		"empty":            {write(""), "not a store"},
		"text":             {write("This is a letter, and no database at all."), "not a database"},
		"cut short":        {func(m *move) { expect.NoError(m.t, os.Truncate(m.Path, 5*4096)) }, "malformed"},
		"another's":        {edit(`PRAGMA application_id = 7`), "not a store"},
		"newer":            {edit(`PRAGMA user_version = 99`), "schema version 99"},
		"with additions":   {edit(`CREATE TABLE additions (version INTEGER PRIMARY KEY); INSERT INTO additions VALUES (98)`), "schema version 98"},
		"a lost tenant":    {edit(`DELETE FROM collections WHERE kind = 'group'`), "damaged"},
		"a dangling index": {edit(`DELETE FROM grants WHERE id = '01'`), "foreign key"},
		"a broken list":    {edit(`UPDATE clients SET scopes = '['`), "clients.scopes"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMove(t)
			tc.spoil(m)
			before, errBefore := os.ReadFile(m.Path)
			m.fails(t.Context(), tc.want)
			if after, err := os.ReadFile(m.Path); !bytes.Equal(before, after) || (err == nil) != (errBefore == nil) {
				t.Error("the source changed")
			}
		})
	}
}
