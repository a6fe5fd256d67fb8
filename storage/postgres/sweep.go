package postgres

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	sweepBatchSize    = 1000
	sweepBatchTimeout = 30 * time.Second
)

var expiringTables = []string{"oauthmcp_clients", "oauthmcp_codes", "oauthmcp_grants", "oauthmcp_marks"}

func (s *Store) sweepEvery(ctx context.Context, interval time.Duration, logger *slog.Logger) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		for _, table := range expiringTables {
			if err := s.sweep(ctx, table); err != nil && ctx.Err() == nil {
				logger.WarnContext(ctx, "oauthmcp: cannot remove expired records", "table", s.prefix.apply(table), "error", err)
			}
		}
	}
}

func (s *Store) sweep(ctx context.Context, table string) error {
	for {
		removed, err := s.sweepBatch(ctx, table)
		if err != nil || removed < sweepBatchSize {
			return err
		}
	}
}

// sweepBatch skips locked rows, so it waits for neither a request nor another
// replica's sweep. A record must have expired by both this replica's clock and the
// database's, so that neither removes it early by being fast. It lags a minute for a
// replica whose clock is slow, which would otherwise accept a replay whose mark was gone.
func (s *Store) sweepBatch(ctx context.Context, table string) (removed int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, sweepBatchTimeout)
	defer cancel()
	sql := fmt.Sprintf(`
		DELETE FROM %[1]s WHERE ctid = ANY (ARRAY(
			SELECT ctid FROM %[1]s WHERE expires_at < least($1, now()) - interval '1 minute'
			ORDER BY expires_at LIMIT %[2]d FOR UPDATE SKIP LOCKED))`, s.prefix.apply(table), sweepBatchSize)
	err = s.withConn(ctx, func(conn *pgx.Conn) error {
		tag, err := conn.Exec(ctx, sql, timestamp(time.Now()))
		removed = tag.RowsAffected()
		return err
	})
	return removed, err
}
