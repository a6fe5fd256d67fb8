package sqlite

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

func needUnix(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows does not let an open file be removed")
	}
}

// wantOutage tries each way of reading and writing, both where it would be a yes and a no.
func wantOutage(t *testing.T, s *Store, name string) {
	t.Helper()
	ctx, users := t.Context(), storage.Collection{Issuer: testIssuer, Tenant: "7e", Kind: storage.UserEntry}
	for call, err := range map[string]error{
		"a write":             s.CreateGrant(ctx, grant(2), nil),
		"a conflict":          s.CreateGrant(ctx, grant(1), nil),
		"a revocation":        s.RaiseMark(ctx, key(1), 1),
		"a read":              errorOf(s.GetGrant(ctx, key(1))),
		"a read of no record": errorOf(s.GetGrant(ctx, key(3))),
		"a read of marks":     errorOf(s.GetMarks(ctx, testIssuer, []string{key(1).ID})),
		"a list of grants":    errorOf(s.ListGrants(ctx, storage.GrantQuery{Issuer: testIssuer, Index: "1d", Limit: 1})),
		"a list of entries":   errorOf(s.ListEntries(ctx, users, storage.EntryQuery{Limit: 1})),
		"a backup":            s.Backup(ctx, tempFile(t)),
	} {
		if err == nil || !strings.Contains(err.Error(), name+" was removed or replaced") || errors.Is(err, storage.ErrNotFound) || errors.Is(err, storage.ErrConflict) {
			t.Errorf("%s: got %v, want an outage that names %s", call, err, name)
		}
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestFileThatIsRemovedOrReplacedIsAnOutage(t *testing.T) {
	needUnix(t)
	for _, name := range []string{"oauth.db", "oauth.db-wal", "oauth.db-shm"} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			s := openAt(t, "oauth.db")
			expect.NoError(t, s.CreateGrant(t.Context(), grant(1), nil))

			expect.NoError(t, os.Rename(name, "away"))
			wantOutage(t, s, name)
			expect.NoError(t, os.WriteFile(name, nil, 0o600))
			wantOutage(t, s, name)

			expect.NoError(t, os.Rename("away", name))
			expect.NoError(t, errorOf(s.GetGrant(t.Context(), key(1))))
			expect.NoError(t, s.CreateGrant(t.Context(), grant(2), nil))
		})
	}
}

func TestFileThatIsRemovedDuringAWriteFailsIt(t *testing.T) {
	needUnix(t)
	path := tempFile(t)
	if err := openAt(t, path).write(t.Context(), func(transaction) error { return os.Remove(path + "-wal") }); err == nil {
		t.Error("the write succeeded")
	}
}

// Reading the file drops this process's locks. The next process to close the database then
// takes itself for the last, and removes the log.
func TestCopyingTheFileInProcessLosesNoWrite(t *testing.T) {
	const variable = "SQLITE_TEST_OPEN_AND_CLOSE"
	if path := os.Getenv(variable); path != "" {
		openAt(t, path)
		return
	}
	needUnix(t)
	path := tempFile(t)
	s := openAt(t, path)
	expect.NoError(t, s.CreateGrant(t.Context(), grant(1), nil))
	otherProcess := func() {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), variable+"="+path)
		expect.NoError(t, cmd.Run())
	}

	expect.NoError(t, s.Backup(t.Context(), tempFile(t)))
	otherProcess()
	expect.NoError(t, s.RaiseMark(t.Context(), key(1), 1))

	for _, suffix := range []string{"", "-wal", "-shm"} {
		expect.NoError(t, errorOf(os.ReadFile(path+suffix)))
	}
	otherProcess()
	if err := s.RaiseMark(t.Context(), key(1), 1); err == nil || !strings.Contains(err.Error(), "Store.Backup") {
		t.Errorf("a write to a log that is gone: %v", err)
	}
}

func TestTheLogOutlivesThePoolsConnections(t *testing.T) {
	s := openAt(t, tempFile(t))
	s.readers.db.SetMaxIdleConns(0)
	s.writer.db.SetMaxIdleConns(0)
	expect.NoError(t, s.CreateGrant(t.Context(), grant(1), nil))
	expect.NoError(t, errorOf(s.GetGrant(t.Context(), key(1))))
}

func TestPathMayBeASymbolicLink(t *testing.T) {
	needUnix(t)
	target, link := tempFile(t), tempFile(t)
	expect.NoError(t, os.Symlink(target, link))
	s := openAt(t, link)
	expect.NoError(t, s.CreateGrant(t.Context(), grant(1), nil))
	expect.NoError(t, os.Remove(link))
	wantOutage(t, s, link)
}

func TestPathWithALineBreakIsRefused(t *testing.T) {
	dir := t.TempDir()
	for end, want := range map[string]string{"\n": `'\n'`, "\r": `'\r'`, "\r\n": `'\r'`} {
		path := filepath.Join(dir, "oauth.db") + end
		for _, err := range []error{errorOf(Open(t.Context(), path)), openAt(t, tempFile(t)).Backup(t.Context(), path)} {
			if err == nil || !strings.Contains(err.Error(), "the path has the line break "+want) {
				t.Errorf("%q: %v", path, err)
			}
		}
	}
	if made, _ := os.ReadDir(dir); len(made) > 0 {
		t.Errorf("made %v", made)
	}
}

func TestBackupIsWholeWhileWritesGoOn(t *testing.T) {
	path, ctx := tempFile(t), t.Context()
	s := openAt(t, path)
	expect.NoError(t, s.CreateGrant(ctx, grant(0), []string{"1d"}))
	expect.NoError(t, s.RaiseMark(ctx, key(0), 7))
	var writer sync.WaitGroup
	writer.Go(func() {
		for n := 1; n < 30; n++ {
			if err := s.CreateGrant(ctx, grant(n), []string{"1d"}); err != nil {
				t.Error(err)
			}
		}
	})
	backup := filepath.Join(t.TempDir(), "a 'copy' #1.db")
	expect.NoError(t, s.Backup(ctx, backup))
	writer.Wait()

	made, err := os.ReadDir(filepath.Dir(backup))
	expect.NoError(t, err)
	info, err := os.Stat(backup)
	expect.NoError(t, err)
	if len(made) != 1 || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("made %v with mode %v, want one private file", made, info.Mode())
	}
	restored := openAt(t, backup)
	page, err := restored.ListGrants(ctx, storage.GrantQuery{Issuer: testIssuer, Index: "1d", Limit: 100})
	expect.NoError(t, err)
	for n := range max(1, len(page.Grants)) {
		expect.NoError(t, errorOf(restored.GetGrant(ctx, key(n))))
	}
	if marks, err := restored.GetMarks(ctx, testIssuer, []string{key(0).ID}); err != nil || marks[0] != 7 {
		t.Errorf("the copy's mark is %v (%v), want 7", marks, err)
	}

	for _, taken := range []string{path, path + "-wal", backup} {
		if err := s.Backup(ctx, taken); !errors.Is(err, fs.ErrExist) {
			t.Errorf("a backup over %s: %v, want ErrExist", taken, err)
		}
	}
	expect.NoError(t, s.Close())
	if err := s.Backup(ctx, tempFile(t)); err == nil {
		t.Error("a closed store made a backup")
	}
}
