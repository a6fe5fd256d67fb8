package memory

import (
	"context"
	"slices"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/storage"
)

const maxExpiringClients = 10_000

// AddClient implements [storage.ClientStore].
func (s *Store) AddClient(ctx context.Context, c storage.Client) error {
	expires := deadlineOf(c.ExpiresAt)
	return s.write(ctx, func() error {
		if r := s.clients.find(c.Key); r != nil {
			s.clients.update(r, r.value, max(r.expires, expires))
			return nil
		}
		s.makeRoomForClient(expires)
		s.clients.insert(c.Key, cloneClient(c), expires)
		return nil
	})
}

// PutClient implements [storage.ClientStore].
func (s *Store) PutClient(ctx context.Context, c storage.Client) error {
	expires := deadlineOf(c.ExpiresAt)
	return s.write(ctx, func() error {
		r := s.clients.find(c.Key)
		if r == nil || r.expires == never {
			s.makeRoomForClient(expires)
		}
		if r == nil {
			s.clients.insert(c.Key, cloneClient(c), expires)
		} else {
			s.clients.update(r, cloneClient(c), expires)
		}
		return nil
	})
}

// GetClient implements [storage.ClientStore].
func (s *Store) GetClient(ctx context.Context, key storage.Key) (storage.Client, error) {
	if err := ctx.Err(); err != nil {
		return storage.Client{}, err
	}
	c, expires, ok := s.clients.get(key)
	if !ok {
		return storage.Client{}, storage.ErrNotFound
	}
	c.Key, c.ExpiresAt = key, expires.time()
	c.RedirectURIs = slices.Clone(c.RedirectURIs)
	c.GrantTypes = slices.Clone(c.GrantTypes)
	c.Scopes = slices.Clone(c.Scopes)
	c.SecretHashes = slices.Clone(c.SecretHashes)
	return c, nil
}

// DeleteClient implements [storage.ClientStore].
func (s *Store) DeleteClient(ctx context.Context, key storage.Key) error {
	return s.write(ctx, func() error {
		s.clients.remove(key)
		return nil
	})
}

// makeRoomForClient drops the next client to expire if the store is full. It is
// called before the write, so the client being written is never the one dropped.
func (s *Store) makeRoomForClient(expires deadline) {
	if expires != never && len(s.clients.expiring) >= maxExpiringClients {
		s.clients.remove(s.clients.expiring[0].key)
	}
}

// cloneClient copies all of c but the key and the expiry, which its record holds.
func cloneClient(c storage.Client) storage.Client {
	return storage.Client{
		Name:           strings.Clone(c.Name),
		SelfRegistered: c.SelfRegistered,
		RedirectURIs:   cloneStrings(c.RedirectURIs),
		GrantTypes:     cloneStrings(c.GrantTypes),
		Scopes:         cloneStrings(c.Scopes),
		SecretHashes:   cloneStrings(c.SecretHashes),
		JWKS:           strings.Clone(c.JWKS),
		JWKSURI:        strings.Clone(c.JWKSURI),
	}
}
