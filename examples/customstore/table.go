package customstore

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// A table is a folder with a JSON file for each record. It stands in for your engine.
type table[T any] struct{ dir string }

// path hashes the whole key, because some file systems ignore case and the contract does not.
func (t table[T]) path(key storage.Key) string {
	return filepath.Join(t.dir, fmt.Sprintf("%x.json", sha256.Sum256(fmt.Appendf(nil, "%q %q", key.Issuer, key.ID))))
}

func (t table[T]) get(key storage.Key) (T, error) { return t.read(t.path(key)) }

func (t table[T]) read(path string) (record T, err error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		// A missing folder is an outage. To report ErrNotFound for it would sign everyone out.
		_, err = os.Stat(t.dir)
		if err == nil {
			err = storage.ErrNotFound
		}
	}
	if err == nil {
		err = json.Unmarshal(data, &record)
	}
	return record, err
}

// put renames a finished file into place, so a crash leaves the old record or the new.
func (t table[T]) put(key storage.Key, record T) error {
	draft, err := os.Create(filepath.Join(t.dir, "draft"))
	if err != nil {
		return err
	}
	if err := errors.Join(json.NewEncoder(draft).Encode(record), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), t.path(key)); err != nil {
		return err
	}
	return t.sync()
}

func (t table[T]) insert(key storage.Key, record T) error {
	switch _, err := t.get(key); {
	case err == nil:
		return storage.ErrConflict
	case !errors.Is(err, storage.ErrNotFound):
		return err
	}
	return t.put(key, record)
}

func (t table[T]) delete(key storage.Key) error {
	if err := os.Remove(t.path(key)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return t.sync()
}

// sync makes a rename or a removal durable.
func (t table[T]) sync() error {
	dir, err := os.Open(t.dir)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (t table[T]) all() ([]T, error) {
	files, err := os.ReadDir(t.dir)
	if err != nil {
		return nil, err
	}
	var records []T
	for _, file := range files {
		if filepath.Ext(file.Name()) == ".json" {
			record, err := t.read(filepath.Join(t.dir, file.Name()))
			if err != nil {
				return nil, err
			}
			records = append(records, record)
		}
	}
	return records, nil
}

// sweep deletes the records whose expiry has passed.
func (t table[T]) sweep(describe func(T) (key storage.Key, expiresAt time.Time)) error {
	records, err := t.all()
	for _, record := range records {
		if key, expiresAt := describe(record); !expiresAt.IsZero() && expiresAt.Before(time.Now()) {
			err = errors.Join(err, t.delete(key))
		}
	}
	return err
}
