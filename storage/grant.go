package storage

import (
	"context"
	"time"
)

// A Grant is one approval of one client for one resource, or another encrypted record that is kept
// like one, such as a linked account. It stays one record however often it is refreshed.
type Grant struct {
	Key Key
	// Version is 1 at creation and rises by one with each swap.
	Version int64
	// ExpiresAt is never zero. A swap may move it either way.
	ExpiresAt time.Time
	// Data is encrypted, and means nothing to the store.
	Data []byte
}

// A GrantQuery asks for one page of the grants that have an index.
type GrantQuery struct {
	Issuer string
	Index  string
	// Cursor is empty for the first page, and then the Next of the page before.
	Cursor string
	// Limit is the most grants on the page, from 1 to 1,000.
	Limit int
}

// A GrantPage is part of a list. Only an empty Next ends the list: a page may be
// short, or empty, before that.
type GrantPage struct {
	Grants []Grant
	Next   string
}

// A GrantStore keeps grants.
type GrantStore interface {
	// CreateGrant stores g, or returns ErrConflict if its key is taken. ListGrants
	// finds the grant, for as long as it exists, by each of up to 16 distinct
	// indexes: lowercase hex that stands for its subject, its client, its tenant
	// and the like.
	CreateGrant(ctx context.Context, g Grant, indexes []string) error
	// GetGrant returns the grant, or ErrNotFound.
	GetGrant(ctx context.Context, key Key) (Grant, error)
	// SwapGrant replaces the stored grant with g if the stored Version is
	// g.Version-1, and otherwise returns ErrConflict. It never inserts: a missing
	// grant is ErrNotFound. So of two refreshes that race, only one rotates the
	// refresh token, and neither brings a revoked grant back.
	SwapGrant(ctx context.Context, g Grant) error
	// DeleteGrant removes the grant. A missing one is no error.
	DeleteGrant(ctx context.Context, key Key) error
	// ListGrants returns a page of a list, in any order. The whole list holds,
	// once each, all grants whose creation had returned before its first page and
	// that still exist, even if others are swapped or deleted between pages.
	ListGrants(ctx context.Context, q GrantQuery) (GrantPage, error)
}
