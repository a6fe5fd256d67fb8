package postgres

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

const waitingQueries = `SELECT count(*) FROM pg_stat_activity
	WHERE application_name = current_setting('application_name') AND wait_event_type = 'Lock'`

// lockTables makes every call wait until the transaction ends.
func lockTables(t *testing.T, admin *pgxpool.Pool) pgx.Tx {
	tx, err := admin.Begin(t.Context())
	expect.NoError(t, err)
	t.Cleanup(func() { _ = tx.Rollback(context.Background()) })
	expect.NoError(t, ignore(tx.Exec(t.Context(), "LOCK "+allTables)))
	return tx
}

// abandon cancels a call once its query has reached the server.
func abandon(t *testing.T, admin *pgxpool.Pool, call func(context.Context) error) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	result := make(chan error, 1)
	go func() { result <- call(ctx) }()
	expect.Eventually(t, "the query waits", func() bool { return count(t, admin, waitingQueries) == 1 })
	cancel()
	if err := <-result; !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, want context.Canceled", err)
	}
}

func TestACallerWhoLeavesCostsNoConnection(t *testing.T) {
	for name, call := range map[string]func(context.Context, *Store) error{
		"a read":  func(ctx context.Context, s *Store) error { return ignore(s.GetGrant(ctx, key)) },
		"a write": func(ctx context.Context, s *Store) error { return s.RaiseMark(ctx, key, 1) },
		"a transaction": func(ctx context.Context, s *Store) error {
			return s.PutEntry(ctx, users, storage.Entry{ID: "0a", Version: 1, Name: "0a"}, storage.MemberChange{})
		},
	} {
		t.Run(name, func(t *testing.T) {
			config := newSchema(t)
			s, admin := newStore(t, config, Options{}), newPool(t, config)
			s.pools.grace = time.Hour
			pid := count(t, s.pools.host, `SELECT pg_backend_pid()`)

			lock := lockTables(t, admin)
			abandon(t, admin, func(ctx context.Context) error { return call(ctx, s) })
			expect.NoError(t, lock.Commit(t.Context()))
			expect.Eventually(t, "the query ends", func() bool { return s.pools.host.Stat().AcquiredConns() == 0 })

			found := false
			for _, conn := range s.pools.host.AcquireAllIdle(t.Context()) {
				found = found || int(conn.Conn().PgConn().PID()) == pid
				conn.Release()
			}
			if !found {
				t.Error("the query's connection is not back in the pool")
			}
		})
	}
}

func TestACallerWhoTimesOutCostsNoConnection(t *testing.T) {
	config := newSchema(t)
	config.MaxConns = 1
	s := newStore(t, config, Options{})
	s.pools.grace = time.Hour
	pid := count(t, s.pools.host, `SELECT pg_backend_pid()`)

	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	err := s.withConn(ctx, func(running context.Context, conn *pgx.Conn) error {
		<-ctx.Done()
		return ignore(conn.Exec(running, `SELECT pg_sleep(0.05)`))
	})
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want context.DeadlineExceeded", err)
	}
	if count(t, s.pools.host, `SELECT pg_backend_pid()`) != pid {
		t.Error("the connection was replaced")
	}
}

func TestAQueryThatHangsIsEnded(t *testing.T) {
	config := newSchema(t)
	admin := newPool(t, config)
	config.MaxConns = 1
	s := newStore(t, config, Options{})

	lock := lockTables(t, admin)
	abandon(t, admin, func(ctx context.Context) error { return s.RaiseMark(ctx, key, 1) })
	expect.Eventually(t, "the server has ended the query", func() bool { return count(t, admin, waitingQueries) == 0 })
	expect.NoError(t, lock.Commit(t.Context()))
	if marks, err := s.GetMarks(t.Context(), issuer, []string{key.ID}); err != nil || marks[0] != 0 {
		t.Errorf("got %v (%v), want no mark", marks, err)
	}
}
