// Package sqlite keeps an authorization server's records in one SQLite file,
// with no cgo and no service to run:
//
//	store, err := sqlite.Open(ctx, "data/oauth.db")
//	if err != nil {
//		return err
//	}
//	defer store.Close()
//
// A write returns once it is synced to disk. Writes take turns, and reads never
// wait for them. Several processes on one machine may share the file; it must
// not be on a network file system.
//
// SQLite keeps its write-ahead log beside the file, under the same name with
// -wal and -shm. If one of the three is removed or replaced while the store is
// open, every call fails, since its writes would be lost. [Store.Backup] copies a
// store that is open.
//
// Expired records are removed in small batches as part of later writes.
package sqlite

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/coalesce"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// A Store is a [storage.Store] and a [storage.Directory]. Make one with [Open].
type Store struct {
	files   *files
	readers *pool[query]
	writer  *pool[command]
	// writeLock is held for each write. Unlike a mutex it can be waited for with a
	// context, and unlike the pool it serves in order of arrival.
	writeLock chan struct{}
	nextSweep time.Time // guarded by writeLock
	deletions coalesce.Queue[storage.Key]
	// batchSlots bounds the batches of reads that a stalled disk can hold.
	batchSlots chan struct{}
	grantReads *coalesce.Reads[storage.Key, storage.Grant]
	markReads  *coalesce.Reads[markKeys, []int64]
}

var (
	_ storage.Store     = (*Store)(nil)
	_ storage.Directory = (*Store)(nil)
)

// Open opens the store in the file at path, whose directory must exist. It creates a missing file,
// for its owner alone to read, and migrates an older one. It refuses a file that a newer release has
// changed incompatibly, and a database that is not a store. The context covers only the opening.
func Open(ctx context.Context, path string) (*Store, error) {
	s, err := open(ctx, path)
	if err != nil {
		return nil, fmt.Errorf("sqlite: open %q: %w", path, err)
	}
	return s, nil
}

func open(ctx context.Context, path string) (*Store, error) {
	path, err := filePath(path)
	if err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if err := createFile(path); err != nil {
		return nil, err
	}
	if err := migrate(ctx, path, migrations); err != nil {
		return nil, err
	}
	files, err := holdFiles(ctx, path)
	if err != nil {
		return nil, err
	}
	writer, err := openPool(ctx, files, 1, commands)
	if err != nil {
		return nil, errors.Join(err, files.release())
	}
	size := max(4, runtime.GOMAXPROCS(0))
	readers, err := openPool(ctx, files, size, queries)
	if err != nil {
		return nil, errors.Join(err, writer.db.Close(), files.release())
	}
	s := &Store{files: files, readers: readers, writer: writer, writeLock: make(chan struct{}, 1), batchSlots: make(chan struct{}, size)}
	s.deletions = coalesce.Queue[storage.Key]{Send: s.deleteGrants, Parallel: 1}
	s.grantReads, s.markReads = coalesce.NewReads(readEach(s, s.getGrant)), coalesce.NewReads(readEach(s, s.getMarks))
	return s, nil
}

// filePath checks a path and makes it absolute, since connections are opened later
// too, when the working directory may differ.
func filePath(path string) (string, error) {
	if path == "" || path == ":memory:" {
		return "", errors.New("the path must name a file; for a store without one, use package memory")
	}
	if i := strings.IndexAny(path, "\r\n"); i >= 0 {
		return "", fmt.Errorf("the path has the line break %q; remove it, also from the name of a file that was made with it", path[i])
	}
	return filepath.Abs(path)
}

// Close closes the file. Later calls return an error.
func (s *Store) Close() error {
	return wrap(errors.Join(s.readers.db.Close(), s.writer.db.Close(), s.files.release()))
}

// Closing any descriptor of a file drops all of the process's POSIX locks on it.
// So createFile opens only a missing file, and no other Open passes it meanwhile.
var creating sync.Mutex

// createFile makes the file private, which SQLite would not. SQLite gives the
// log the same mode.
func createFile(path string) error {
	creating.Lock()
	defer creating.Unlock()
	info, err := os.Stat(path)
	if err == nil && info.IsDir() {
		return errors.New("the path is a directory; name a file in it")
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	f, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	return f.Close()
}
