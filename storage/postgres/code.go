package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// CreateCode implements [storage.CodeStore].
func (s *Store) CreateCode(ctx context.Context, c storage.Code) error {
	return s.execConditional(ctx, `
		WITH created AS (
			INSERT INTO oauthmcp_codes (issuer, id, expires_at, data) VALUES ($1, $2, $3, $4)
			ON CONFLICT (issuer, id) DO NOTHING RETURNING 1)
		SELECT EXISTS (SELECT FROM created)`,
		c.Key.Issuer, c.Key.ID, timestamp(c.ExpiresAt), c.Data)
}

// GetCode implements [storage.CodeStore].
func (s *Store) GetCode(ctx context.Context, key storage.Key) (storage.Code, error) {
	scan := func(row pgx.CollectableRow) (storage.Code, error) {
		c := storage.Code{Key: key}
		err := row.Scan(&c.ExpiresAt, &c.Receipt, &c.Data)
		return c, err
	}
	return queryOne(ctx, s, scan,
		`SELECT expires_at, receipt, data FROM oauthmcp_codes WHERE issuer = $1 AND id = $2`, key.Issuer, key.ID)
}

// ConsumeCode implements [storage.CodeStore].
func (s *Store) ConsumeCode(ctx context.Context, key storage.Key, receipt string) error {
	// FOR KEY SHARE passes over a row that was deleted while the update waited.
	return s.execConditional(ctx, `
		WITH consumed AS (
			UPDATE oauthmcp_codes SET receipt = $3 WHERE issuer = $1 AND id = $2 AND receipt = '' RETURNING true)
		SELECT coalesce(
			(SELECT * FROM consumed),
			(SELECT false FROM oauthmcp_codes WHERE issuer = $1 AND id = $2 FOR KEY SHARE))`,
		key.Issuer, key.ID, receipt)
}
