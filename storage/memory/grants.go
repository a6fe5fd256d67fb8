package memory

import (
	"context"

	"github.com/gooauthmcp/go-oauthmcp/storage"
)

type grant struct {
	version int64
	data    string
	indexes []*index
}

// An index holds the IDs of the grants that were created with its key as an index.
type index struct {
	key storage.Key
	ids idSet
}

func (g grant) export(key storage.Key, expires deadline) storage.Grant {
	return storage.Grant{Key: key, Version: g.version, ExpiresAt: expires.time(), Data: []byte(g.data)}
}

// CreateGrant implements [storage.GrantStore].
func (s *Store) CreateGrant(ctx context.Context, g storage.Grant, indexes []string) error {
	value := grant{version: g.Version, data: string(g.Data), indexes: make([]*index, len(indexes))}
	return s.write(ctx, func() error {
		if s.grants.find(g.Key) != nil {
			return storage.ErrConflict
		}
		for i, name := range indexes {
			value.indexes[i] = s.findOrCreateIndex(storage.Key{Issuer: g.Key.Issuer, ID: name})
		}
		r := s.grants.insert(g.Key, value, deadlineOf(g.ExpiresAt))
		for _, x := range value.indexes {
			x.ids.add(&r.key.ID)
		}
		return nil
	})
}

// GetGrant implements [storage.GrantStore].
func (s *Store) GetGrant(ctx context.Context, key storage.Key) (storage.Grant, error) {
	if err := ctx.Err(); err != nil {
		return storage.Grant{}, err
	}
	g, expires, ok := s.grants.get(key)
	if !ok {
		return storage.Grant{}, storage.ErrNotFound
	}
	return g.export(key, expires), nil
}

// GrantVersion returns the Version of a grant, or 0 if there is none. The guard uses it
// in place of GetGrant, which has to copy the data. It does so only when Config.Store is
// the *Store itself, because a wrapper may have overridden GetGrant.
func (s *Store) GrantVersion(key storage.Key) int64 {
	g, _, _ := s.grants.get(key)
	return g.version
}

// SwapGrant implements [storage.GrantStore].
func (s *Store) SwapGrant(ctx context.Context, g storage.Grant) error {
	data := string(g.Data)
	return s.write(ctx, func() error {
		r := s.grants.find(g.Key)
		if r == nil {
			return storage.ErrNotFound
		}
		if r.value.version != g.Version-1 {
			return storage.ErrConflict
		}
		s.grants.update(r, grant{version: g.Version, data: data, indexes: r.value.indexes}, deadlineOf(g.ExpiresAt))
		return nil
	})
}

// DeleteGrant implements [storage.GrantStore].
func (s *Store) DeleteGrant(ctx context.Context, key storage.Key) error {
	return s.write(ctx, func() error {
		s.grants.remove(key)
		return nil
	})
}

// ListGrants implements [storage.GrantStore]. Its cursor is the last ID listed.
func (s *Store) ListGrants(ctx context.Context, q storage.GrantQuery) (storage.GrantPage, error) {
	var page storage.GrantPage
	if err := ctx.Err(); err != nil {
		return page, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	x := s.indexes.get(storage.Key{Issuer: q.Issuer, ID: q.Index})
	if x == nil {
		return page, nil
	}
	listed := x.ids.countThrough(q.Cursor)
	for id := range x.ids.page(listed, q.Limit) {
		r := s.grants.find(storage.Key{Issuer: q.Issuer, ID: id})
		page.Grants = append(page.Grants, r.value.export(r.key, r.expires))
		page.Next = id
	}
	if listed+len(page.Grants) == x.ids.len() {
		page.Next = ""
	}
	return page, nil
}

// findOrCreateIndex returns the index with the key.
func (s *Store) findOrCreateIndex(key storage.Key) *index {
	x := s.indexes.get(key)
	if x == nil {
		x = &index{key: cloneKey(key)}
		s.indexes.set(x.key, x)
	}
	return x
}

// removeFromIndexes takes a removed grant out of its indexes.
func (s *Store) removeFromIndexes(r *record[grant]) {
	for _, x := range r.value.indexes {
		x.ids.remove(r.key.ID)
		if x.ids.len() == 0 {
			s.indexes.delete(x.key)
		}
	}
}
