package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/gooauthmcp/go-oauthmcp/storage"
)

var errConnectionLost = errors.New("connection lost")

// withConn lends f a connection. Every call to the database goes through it.
func (s *Store) withConn(ctx context.Context, f func(*pgx.Conn) error) error {
	conn, err := s.pool.Acquire(ctx)
	if err != nil {
		return fmt.Errorf("postgres: %w", err)
	}
	defer conn.Release()
	err = f(conn.Conn())
	if err == nil {
		return nil
	}
	if conn.Conn().IsClosed() && ctx.Err() == nil {
		// After a restart the pool's other connections are dead too, and each
		// would fail one more call.
		s.pool.Reset()
		return fmt.Errorf("postgres: %w: %w", errConnectionLost, err)
	}
	return fmt.Errorf("postgres: %w", err)
}

// queryAll runs a statement that changes nothing, and so may run again on a new
// connection. A write is never repeated: it may have landed.
func queryAll[T any](ctx context.Context, s *Store, scan pgx.RowToFunc[T], sql string, args ...any) (all []T, err error) {
	query := func(conn *pgx.Conn) error {
		rows, err := conn.Query(ctx, s.prefix.apply(sql), args...)
		if err != nil {
			return err
		}
		all, err = pgx.AppendRows([]T(nil), rows, scan)
		return err
	}
	err = s.withConn(ctx, query)
	if errors.Is(err, errConnectionLost) {
		err = s.withConn(ctx, query)
	}
	return all, err
}

// queryOne is queryAll for a row that may be missing.
func queryOne[T any](ctx context.Context, s *Store, scan pgx.RowToFunc[T], sql string, args ...any) (one T, err error) {
	all, err := queryAll(ctx, s, scan, sql, args...)
	if err != nil {
		return one, err
	}
	if len(all) == 0 {
		return one, storage.ErrNotFound
	}
	return all[0], nil
}

// exec runs a write that has no condition to fail.
func (s *Store) exec(ctx context.Context, sql string, args ...any) error {
	return s.withConn(ctx, func(conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, s.prefix.apply(sql), args...)
		return err
	})
}

// execConditional runs a write that selects true if it happened, false if it met
// a conflict, and null if the record is missing.
func (s *Store) execConditional(ctx context.Context, sql string, args ...any) error {
	var done pgtype.Bool
	err := s.withConn(ctx, func(conn *pgx.Conn) error {
		return conn.QueryRow(ctx, s.prefix.apply(sql), args...).Scan(&done)
	})
	switch {
	case err != nil:
		return err
	case !done.Valid:
		return storage.ErrNotFound
	case !done.Bool:
		return storage.ErrConflict
	}
	return nil
}

// withAdvisoryLock runs f in a transaction that holds the named lock, which all
// replicas share. Each of f's statements sees all that earlier holders did.
func (s *Store) withAdvisoryLock(ctx context.Context, lock string, f func(pgx.Tx) error) error {
	// Callers queue here first. If each held a connection while it waited for the
	// lock, one tenant could take the whole pool.
	unlock, err := s.localLocks.lock(ctx, lock)
	if err != nil {
		return fmt.Errorf("postgres: %w", err)
	}
	defer unlock()
	// The timeout frees the lock if this replica vanishes without hanging up.
	const begin = `BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '30s'`
	return s.withConn(ctx, func(conn *pgx.Conn) error {
		return pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{BeginQuery: begin}, func(tx pgx.Tx) error {
			_, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtextextended($1, 0))`, string(s.prefix)+" "+lock)
			if err != nil {
				return err
			}
			return f(tx)
		})
	})
}

// timestamp turns "never" into null. Scanning a null gives the zero time back.
func timestamp(t time.Time) pgtype.Timestamptz {
	return pgtype.Timestamptz{Time: t.Truncate(time.Millisecond), Valid: !t.IsZero()}
}
