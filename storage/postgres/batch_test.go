package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/gooauthmcp/go-oauthmcp/internal/coalesce"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

const readers = 100

// readGrant fails unless it gets the data of the i-th grant of addGrants.
func readGrant(ctx context.Context, s *Store, i int) error {
	g, err := s.GetGrant(ctx, storage.Key{Issuer: issuer, ID: digest(i)})
	if err == nil && string(g.Data) != strings.Repeat(digest(i), 6) {
		return errors.New("another grant's data")
	}
	return err
}

// A batchCounter counts the transactions that a pool sends.
type batchCounter struct{ atomic.Int64 }

func (c *batchCounter) TraceBatchStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceBatchStartData) context.Context {
	c.Add(1)
	return ctx
}

func (*batchCounter) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	return ctx
}
func (*batchCounter) TraceBatchQuery(context.Context, *pgx.Conn, pgx.TraceBatchQueryData) {}
func (*batchCounter) TraceBatchEnd(context.Context, *pgx.Conn, pgx.TraceBatchEndData)     {}
func (*batchCounter) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData)     {}

func TestCallersWhoLeaveCostTheRestOfTheirBatchNothing(t *testing.T) {
	config := newSchema(t)
	admin := newPool(t, config)
	var sent batchCounter
	config.ConnConfig.Tracer = &sent
	s := newStore(t, config, Options{})
	s.pools.grace = time.Hour
	addGrants(t, s, readers)
	lock := lockTables(t, admin)
	sent.Store(0)

	impatient, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	var leaving, staying sync.WaitGroup
	for i := 1; i <= readers; i += 2 {
		leaving.Go(func() {
			if err := readGrant(impatient, s, i); !errors.Is(err, context.Canceled) {
				t.Errorf("a caller who left got %v", err)
			}
		})
		staying.Go(func() {
			if err := readGrant(t.Context(), s, i+1); err != nil {
				t.Errorf("a caller who stayed got %v", err)
			}
		})
	}
	expect.Eventually(t, "batches wait", func() bool { return count(t, admin, waitingQueries) > 3 })
	giveUp()
	leaving.Wait()
	expect.NoError(t, lock.Commit(t.Context()))
	staying.Wait()

	if n := sent.Load(); n > readers/4 {
		t.Errorf("%d reads took %d round trips", readers, n)
	}
	if stat := s.pools.host.Stat(); stat.NewConnsCount() > int64(stat.TotalConns()) {
		t.Errorf("only %d of %d connections are left", stat.TotalConns(), stat.NewConnsCount())
	}
}

func TestAFailedBatchIsAnOutageForItsCallersAlone(t *testing.T) {
	config := newSchema(t)
	s, admin := newStore(t, config, Options{}), newPool(t, config)
	addGrants(t, s, readers)
	lock := lockTables(t, admin)

	errs := make([]error, readers)
	var reading sync.WaitGroup
	for i := range errs {
		reading.Go(func() { errs[i] = readGrant(t.Context(), s, i+1) })
	}
	expect.Eventually(t, "batches wait", func() bool { return count(t, admin, waitingQueries) > 3 })
	waiting := count(t, admin, strings.Replace(waitingQueries, "count(*)", "pid", 1)+` AND query LIKE '%unnest%' LIMIT 1`)
	execute(t, admin, `SELECT pg_cancel_backend($1)`, waiting)
	expect.Eventually(t, "the batch has failed", func() bool {
		return count(t, admin, fmt.Sprint(waitingQueries, ` AND pid = `, waiting)) == 0
	})
	expect.NoError(t, lock.Commit(t.Context()))
	reading.Wait()

	const queryCanceled = "57014"
	failed := slices.DeleteFunc(errs, func(err error) bool { return err == nil })
	if len(failed) < 2 || len(failed) == readers {
		t.Errorf("%d of %d reads failed, want those of one batch", len(failed), readers)
	}
	for _, err := range failed {
		if sqlState(err) != queryCanceled || errors.Is(err, storage.ErrNotFound) {
			t.Errorf("got %v, want the batch's own error", err)
		}
	}
}

// readTwoGrants sends a batch, whose statement is not that of a lone read.
func readTwoGrants(ctx context.Context, s *Store) error {
	return s.getGrants(ctx, []*coalesce.Read[storage.Key, storage.Grant]{{Key: key}, {Key: storage.Key{Issuer: issuer, ID: digest(1)}}})
}

// The server starts no goroutine for these calls, and relies on them to end with their context.
func TestAHookThatHangsCannotHangAQueuedCall(t *testing.T) {
	var hang atomic.Bool
	config := newSchema(t)
	config.PrepareConn = func(context.Context, *pgx.Conn) (bool, error) {
		if hang.Load() {
			<-t.Context().Done()
		}
		return true, nil
	}
	s := newStore(t, config, Options{})
	hang.Store(true)
	for name, call := range map[string]func(context.Context) error{
		"GetGrant":    func(ctx context.Context) error { return ignore(s.GetGrant(ctx, key)) },
		"GetMarks":    func(ctx context.Context) error { return ignore(s.GetMarks(ctx, issuer, []string{key.ID})) },
		"DeleteGrant": func(ctx context.Context) error { return s.DeleteGrant(ctx, key) },
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		if err := call(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s: got %v, want context.DeadlineExceeded", name, err)
		}
		cancel()
	}
}

func TestAKeyThatWouldFailItsBatchJoinsNone(t *testing.T) {
	s, ctx := new(Store), t.Context()
	for _, bad := range []storage.Key{{Issuer: issuer, ID: "0a\x00"}, {Issuer: "\xff", ID: "0a"}} {
		expect.ErrorWith(t, ignore(s.GetGrant(ctx, bad)), "not UTF-8")
		expect.ErrorWith(t, ignore(s.GetMarks(ctx, bad.Issuer, []string{bad.ID})), "not UTF-8")
		expect.ErrorWith(t, s.DeleteGrant(ctx, bad), "not UTF-8")
	}
}
