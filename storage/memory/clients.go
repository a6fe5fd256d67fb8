package memory

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/storage"
)

const (
	maxShortLivedClients = 10_000
	// shortLife tells a registration that nobody has used, which lasts days, from one in use.
	shortLife = 30 * 24 * time.Hour
)

type client struct {
	storage.Client
	// shortLived is set if the client had less than shortLife left when it was last written.
	shortLived bool
}

// AddClient implements [storage.ClientStore].
func (s *Store) AddClient(ctx context.Context, c storage.Client) error {
	expires := deadlineOf(c.ExpiresAt)
	return s.write(ctx, func() error {
		if r := s.clients.find(c.Key); r != nil {
			s.setClient(c.Key, r.value.Client, max(r.expires, expires))
		} else {
			s.setClient(c.Key, cloneClient(c), expires)
		}
		return nil
	})
}

// PutClient implements [storage.ClientStore].
func (s *Store) PutClient(ctx context.Context, c storage.Client) error {
	return s.write(ctx, func() error {
		s.setClient(c.Key, cloneClient(c), deadlineOf(c.ExpiresAt))
		return nil
	})
}

func (s *Store) setClient(key storage.Key, c storage.Client, expires deadline) {
	value := client{c, expires < deadlineOf(time.Now().Add(shortLife))}
	r := s.clients.find(key)
	switch wasShortLived := r != nil && r.value.shortLived; {
	case value.shortLived && !wasShortLived:
		// Room is made before the write, so a new client is never the one that is dropped.
		for s.shortLivedClients >= maxShortLivedClients {
			s.clients.remove(s.clients.expiring[0].key)
		}
		s.shortLivedClients++
		r = s.clients.find(key)
	case wasShortLived && !value.shortLived:
		s.shortLivedClients--
	}
	if r == nil {
		s.clients.insert(key, value, expires)
	} else {
		s.clients.update(r, value, expires)
	}
}

func (s *Store) uncountClient(r *record[client]) {
	if r.value.shortLived {
		s.shortLivedClients--
	}
}

// GetClient implements [storage.ClientStore].
func (s *Store) GetClient(ctx context.Context, key storage.Key) (storage.Client, error) {
	if err := ctx.Err(); err != nil {
		return storage.Client{}, err
	}
	stored, expires, ok := s.clients.get(key)
	if !ok {
		return storage.Client{}, storage.ErrNotFound
	}
	c := stored.Client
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
