package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Backup copies the store, as it is at one instant, to a new file at path that only its
// owner can read. Other calls go on meanwhile. The copy is one file, which [Open] opens,
// and it appears only once it is whole and synced. If path exists, the error is [fs.ErrExist].
func (s *Store) Backup(ctx context.Context, path string) error {
	if err := s.backup(ctx, path); err != nil {
		return fmt.Errorf("sqlite: back up to %q: %w", path, err)
	}
	return nil
}

func (s *Store) backup(ctx context.Context, path string) error {
	path, err := filePath(path)
	if err != nil {
		return err
	}
	// SQLite would apply another database's log to the copy.
	for _, name := range []string{path, path + "-wal"} {
		if _, err := os.Lstat(name); err == nil {
			return fmt.Errorf("%s: %w; choose a new name", name, fs.ErrExist)
		}
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".backup-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())

	// A connection of its own leaves the readers to the requests.
	db := sql.OpenDB(s.files)
	_, err = db.ExecContext(ctx, "VACUUM INTO ?", draft.Name())
	if err := errors.Join(err, db.Close(), draft.Sync(), draft.Close(), s.files.check()); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), path); err != nil {
		return err
	}
	// Not every system can sync a folder.
	if folder, err := os.Open(filepath.Dir(path)); err == nil {
		_ = errors.Join(folder.Sync(), folder.Close())
	}
	return nil
}
