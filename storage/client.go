package storage

import (
	"context"
	"time"
)

// A Client is an OAuth client that registered itself or that the host created.
// Clients known by a metadata document are never stored. All text is valid
// UTF-8 without NUL, of no fixed length, and lists keep their order.
type Client struct {
	Key  Key
	Name string
	// SelfRegistered is true for Dynamic Client Registration (RFC 7591), where
	// every other field is only the client's own claim.
	SelfRegistered bool
	RedirectURIs   []string
	// GrantTypes are the OAuth grant types that the client may use.
	GrantTypes []string
	// Scopes, unless empty, are the only scopes that the client may be given.
	Scopes []string
	// SecretHashes has the SHA-256, in lowercase hex, of each valid secret.
	SecretHashes []string
	// JWKS is a JSON Web Key Set for private_key_jwt, and JWKSURI the address of
	// one. A client with neither, and no secret, is public.
	JWKS    string
	JWKSURI string
	// ExpiresAt is zero for a client that never expires.
	ExpiresAt time.Time
}

// A ClientStore keeps registered clients.
type ClientStore interface {
	// AddClient stores c if its key is free. Otherwise it changes only the
	// stored ExpiresAt, to the later of the two; never is later than any time.
	AddClient(ctx context.Context, c Client) error
	// PutClient stores c, replacing all of any client with its key.
	PutClient(ctx context.Context, c Client) error
	// GetClient returns the client, or ErrNotFound.
	GetClient(ctx context.Context, key Key) (Client, error)
	// DeleteClient removes the client. A missing one is no error.
	DeleteClient(ctx context.Context, key Key) error
}
