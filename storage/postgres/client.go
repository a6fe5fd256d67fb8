package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/gooauthmcp/go-oauthmcp/storage"
)

const clientColumns = `name, self_registered, redirect_uris, grant_types, scopes, secret_hashes, jwks, jwks_uri, expires_at`

// AddClient implements [storage.ClientStore].
func (s *Store) AddClient(ctx context.Context, c storage.Client) error {
	return s.upsertClient(ctx, c, `expires_at = $11 WHERE stored.expires_at < coalesce($11::timestamptz, 'infinity')`)
}

// PutClient implements [storage.ClientStore].
func (s *Store) PutClient(ctx context.Context, c storage.Client) error {
	return s.upsertClient(ctx, c, `(`+clientColumns+`) = ($3, $4, $5, $6, $7, $8, $9, $10, $11)`)
}

func (s *Store) upsertClient(ctx context.Context, c storage.Client, update string) error {
	return s.exec(ctx, `
		INSERT INTO oauthmcp_clients AS stored (issuer, id, `+clientColumns+`)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
		ON CONFLICT (issuer, id) DO UPDATE SET `+update,
		c.Key.Issuer, c.Key.ID, c.Name, c.SelfRegistered, c.RedirectURIs, c.GrantTypes,
		c.Scopes, c.SecretHashes, c.JWKS, c.JWKSURI, timestamp(c.ExpiresAt))
}

// GetClient implements [storage.ClientStore].
func (s *Store) GetClient(ctx context.Context, key storage.Key) (storage.Client, error) {
	scan := func(row pgx.CollectableRow) (storage.Client, error) {
		c := storage.Client{Key: key}
		var expiresAt pgtype.Timestamptz
		err := row.Scan(&c.Name, &c.SelfRegistered, &c.RedirectURIs, &c.GrantTypes,
			&c.Scopes, &c.SecretHashes, &c.JWKS, &c.JWKSURI, &expiresAt)
		c.ExpiresAt = expiresAt.Time
		return c, err
	}
	return queryOne(ctx, s, scan,
		`SELECT `+clientColumns+` FROM oauthmcp_clients WHERE issuer = $1 AND id = $2`, key.Issuer, key.ID)
}

// DeleteClient implements [storage.ClientStore].
func (s *Store) DeleteClient(ctx context.Context, key storage.Key) error {
	return s.exec(ctx, `DELETE FROM oauthmcp_clients WHERE issuer = $1 AND id = $2`, key.Issuer, key.ID)
}
