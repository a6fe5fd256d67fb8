package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	sweepBatchSize    = 1000
	sweepBatchTimeout = 30 * time.Second
	startSweepTimeout = 5 * time.Second
)

var expiringTables = []string{"oauthmcp_clients", "oauthmcp_codes", "oauthmcp_grants", "oauthmcp_marks"}

// sweepAtStart removes one batch from each table, because a process that scales to zero may
// never see a tick, or get no processor between requests. It reports whether more is left.
func (s *Store) sweepAtStart(ctx context.Context) (more bool) {
	ctx, cancel := context.WithTimeout(ctx, startSweepTimeout)
	defer cancel()
	for _, table := range expiringTables {
		removed, err := s.sweepBatch(ctx, table)
		if err != nil || removed == sweepBatchSize {
			more = true // sweepAll logs an error that lasts
		}
	}
	return more
}

func (s *Store) sweepEvery(ctx context.Context, interval time.Duration) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			s.sweepAll(ctx)
		}
	}
}

func (s *Store) sweepAll(ctx context.Context) {
	for _, table := range expiringTables {
		if err := s.sweep(ctx, table); err != nil && ctx.Err() == nil {
			s.logger.WarnContext(ctx, "oauthmcp: cannot remove expired records", "table", s.prefix.apply(table), "error", err)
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
	counts, err := run(ctx, s, pgx.RowTo[int64], fmt.Sprintf(`
		WITH removed AS (
			DELETE FROM %[1]s WHERE ctid = ANY (ARRAY(
				SELECT ctid FROM %[1]s WHERE expires_at < least($1, now()) - interval '1 minute'
				ORDER BY expires_at LIMIT %[2]d FOR UPDATE SKIP LOCKED)) RETURNING 1)
		SELECT count(*) FROM removed`, table, sweepBatchSize), timestamp(time.Now()))
	if err != nil {
		return 0, err
	}
	return counts[0], nil
}
