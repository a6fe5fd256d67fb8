// Package customstore shows all that a store has to do, on the simplest engine there is: files in
// a folder, behind one lock. It passes storagetest, which its test shows how to run.
//
// It is for reading. It suits one process on Unix, and it lists grants by reading them all, where
// a real store would use an index.
package customstore

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// Store is a [storage.Store].
type Store struct {
	// lock is a channel so that a caller can stop waiting for it.
	lock    chan struct{}
	clients table[storage.Client]
	codes   table[storage.Code]
	grants  table[indexedGrant]
	marks   table[mark]
}

type indexedGrant struct {
	storage.Grant
	Indexes []string
}

type mark struct {
	Key       storage.Key
	Value     int64
	ExpiresAt time.Time
}

// Open returns the store in dir, which it makes if need be.
func Open(dir string) (*Store, error) {
	var err error
	folder := func(name string) string {
		path := filepath.Join(dir, name)
		err = errors.Join(err, os.MkdirAll(path, 0o700))
		return path
	}
	s := &Store{lock: make(chan struct{}, 1)}
	s.clients.dir, s.codes.dir, s.grants.dir, s.marks.dir = folder("clients"), folder("codes"), folder("grants"), folder("marks")
	return s, err
}

// atomically stands in for a transaction.
func (s *Store) atomically(ctx context.Context, f func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case s.lock <- struct{}{}:
		defer func() { <-s.lock }()
		return f()
	case <-ctx.Done():
		return ctx.Err()
	}
}

func get[T any](ctx context.Context, s *Store, t table[T], key storage.Key) (record T, err error) {
	err = s.atomically(ctx, func() error { record, err = t.get(key); return err })
	return record, err
}

// Sweep removes expired records. Call it now and then: the server never does.
func (s *Store) Sweep(ctx context.Context) error {
	return s.atomically(ctx, func() error {
		return errors.Join(
			s.clients.sweep(func(c storage.Client) (storage.Key, time.Time) { return c.Key, c.ExpiresAt }),
			s.codes.sweep(func(c storage.Code) (storage.Key, time.Time) { return c.Key, c.ExpiresAt }),
			s.grants.sweep(func(g indexedGrant) (storage.Key, time.Time) { return g.Key, g.ExpiresAt }),
			s.marks.sweep(func(m mark) (storage.Key, time.Time) { return m.Key, m.ExpiresAt }),
		)
	})
}

// AddClient can only lengthen the life of a client that is already there.
func (s *Store) AddClient(ctx context.Context, c storage.Client) error {
	return s.atomically(ctx, func() error {
		old, err := s.clients.get(c.Key)
		switch {
		case errors.Is(err, storage.ErrNotFound):
			return s.clients.put(c.Key, c)
		case err != nil || old.ExpiresAt.IsZero():
			return err
		case c.ExpiresAt.IsZero() || c.ExpiresAt.After(old.ExpiresAt):
			old.ExpiresAt = c.ExpiresAt
			return s.clients.put(c.Key, old)
		}
		return nil
	})
}

// PutClient replaces any client with the same key.
func (s *Store) PutClient(ctx context.Context, c storage.Client) error {
	return s.atomically(ctx, func() error { return s.clients.put(c.Key, c) })
}

// GetClient leaves expiry to the caller, as every get does.
func (s *Store) GetClient(ctx context.Context, key storage.Key) (storage.Client, error) {
	return get(ctx, s, s.clients, key)
}

// DeleteClient succeeds for a missing client, so that a retry is safe.
func (s *Store) DeleteClient(ctx context.Context, key storage.Key) error {
	return s.atomically(ctx, func() error { return s.clients.delete(key) })
}

// CreateCode never replaces a code: that would make a consumed one usable again.
func (s *Store) CreateCode(ctx context.Context, c storage.Code) error {
	return s.atomically(ctx, func() error { return s.codes.insert(c.Key, c) })
}

// GetCode returns consumed codes too, so that the server can recognize a replay.
func (s *Store) GetCode(ctx context.Context, key storage.Key) (storage.Code, error) {
	return get(ctx, s, s.codes, key)
}

// ConsumeCode checks and writes in one step, so one caller wins.
func (s *Store) ConsumeCode(ctx context.Context, key storage.Key, receipt string) error {
	return s.atomically(ctx, func() error {
		c, err := s.codes.get(key)
		if err != nil {
			return err
		}
		if c.Receipt != "" {
			return storage.ErrConflict
		}
		c.Receipt = receipt
		return s.codes.put(key, c)
	})
}

// CreateGrant writes the grant and its indexes together.
func (s *Store) CreateGrant(ctx context.Context, g storage.Grant, indexes []string) error {
	return s.atomically(ctx, func() error { return s.grants.insert(g.Key, indexedGrant{g, indexes}) })
}

// GetGrant runs on every MCP request, so it is the one to make fast.
func (s *Store) GetGrant(ctx context.Context, key storage.Key) (storage.Grant, error) {
	g, err := get(ctx, s, s.grants, key)
	return g.Grant, err
}

// SwapGrant never inserts: that would bring a revoked grant back.
func (s *Store) SwapGrant(ctx context.Context, g storage.Grant) error {
	return s.atomically(ctx, func() error {
		old, err := s.grants.get(g.Key)
		if err != nil {
			return err
		}
		if old.Version != g.Version-1 {
			return storage.ErrConflict
		}
		return s.grants.put(g.Key, indexedGrant{g, old.Indexes})
	})
}

// DeleteGrant succeeds for a missing grant, so that a retry is safe.
func (s *Store) DeleteGrant(ctx context.Context, key storage.Key) error {
	return s.atomically(ctx, func() error { return s.grants.delete(key) })
}

// ListGrants pages by ID. An offset would skip grants while a revocation deletes them.
func (s *Store) ListGrants(ctx context.Context, q storage.GrantQuery) (page storage.GrantPage, err error) {
	var all []indexedGrant
	if err := s.atomically(ctx, func() error { all, err = s.grants.all(); return err }); err != nil {
		return page, err
	}
	slices.SortFunc(all, func(a, b indexedGrant) int { return strings.Compare(a.Key.ID, b.Key.ID) })
	for _, g := range all {
		if g.Key.Issuer == q.Issuer && g.Key.ID > q.Cursor && slices.Contains(g.Indexes, q.Index) {
			page.Grants = append(page.Grants, g.Grant)
			if len(page.Grants) == q.Limit {
				page.Next = g.Key.ID
				break
			}
		}
	}
	return page, nil
}

// SetMark never replaces a mark: its conflict is how the server detects a replayed JWT.
func (s *Store) SetMark(ctx context.Context, key storage.Key, value int64, expiresAt time.Time) error {
	return s.atomically(ctx, func() error { return s.marks.insert(key, mark{key, value, expiresAt}) })
}

// RaiseMark always raises, even if floor is lower than the mark. Otherwise a revocation from a
// replica with a slow clock would end nothing.
func (s *Store) RaiseMark(ctx context.Context, key storage.Key, floor int64) error {
	return s.atomically(ctx, func() error {
		old, err := s.marks.get(key)
		if err != nil && !errors.Is(err, storage.ErrNotFound) {
			return err
		}
		return s.marks.put(key, mark{Key: key, Value: max(floor, old.Value+1)})
	})
}

// GetMarks gives 0 only for a mark that is known to be missing: 0 means "never revoked".
func (s *Store) GetMarks(ctx context.Context, issuer string, ids []string) ([]int64, error) {
	values := make([]int64, len(ids))
	return values, s.atomically(ctx, func() error {
		for i, id := range ids {
			m, err := s.marks.get(storage.Key{Issuer: issuer, ID: id})
			if err != nil && !errors.Is(err, storage.ErrNotFound) {
				return err
			}
			values[i] = m.Value
		}
		return nil
	})
}
