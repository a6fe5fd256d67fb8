// Package postgres keeps an authorization server's records, and its directory,
// in PostgreSQL. Any number of replicas can share one database.
//
// [New] takes the host's pool and creates or upgrades the store's tables, in
// the first schema of the pool's search_path. Replicas may do so at the same
// time. A host that migrates by itself runs [Migrations] and sets
// [Options.SkipMigrations].
//
// Concurrent reads of grants, and of marks, share a statement, so a small pool
// serves many callers. Nothing is cached: a read sees every write that returned
// before it began. The pool's hooks see the context values of a batch's first
// caller, so they must not choose a role, a schema or visible rows by them.
//
// Only a writable server's answers count, so the store follows a failover. While
// the host's pool is stuck, as after the network has dropped packets, the store
// uses a spare pool with the same settings and size.
//
// Writes are as durable as the server makes them: keep fsync on, and fail over
// only to a synchronous standby.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/gooauthmcp/go-oauthmcp/internal/coalesce"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// Options configure a [Store]. The zero value is ready to use.
type Options struct {
	// TablePrefix starts the name of every table and index. It is up to 24
	// lowercase letters, digits and underscores, and "oauthmcp_" if empty.
	TablePrefix string
	// SkipMigrations makes [New] only check that the tables have the version that
	// this package needs, so the role needs no right to create or alter them.
	SkipMigrations bool
	// SweepInterval is the time between removals of expired records: a minute if
	// zero. [New] removes some too.
	SweepInterval time.Duration
	// Logger is told when a sweep fails, and when the spare pool is in use. If nil,
	// it is [slog.Default].
	Logger *slog.Logger
}

// A Store is a [storage.Store] and a [storage.Directory] in PostgreSQL.
type Store struct {
	pools  *pools
	logger *slog.Logger
	prefix tablePrefix
	// localLocks orders this replica's callers of withAdvisoryLock.
	localLocks keyedMutex
	deletions  coalesce.Queue[storage.Key]
	grantReads *coalesce.Reads[storage.Key, storage.Grant]
	markReads  *coalesce.Reads[markKeys, []int64]

	stopBackground context.CancelFunc
	background     sync.WaitGroup
}

var (
	_ storage.Store     = (*Store)(nil)
	_ storage.Directory = (*Store)(nil)
)

// New brings the tables up to date and returns a store on them, which removes expired records in the
// background until [Store.Close]. It refuses a standby, and tables that a newer release has changed
// incompatibly. The context bounds only this call.
func New(ctx context.Context, pool *pgxpool.Pool, opts Options) (*Store, error) {
	if pool == nil {
		return nil, errors.New("postgres: the pool is nil")
	}
	if opts.SweepInterval < 0 {
		return nil, fmt.Errorf("postgres: SweepInterval is %v; make it positive, or zero for the default", opts.SweepInterval)
	}
	prefix, err := parseTablePrefix(opts.TablePrefix)
	if err != nil {
		return nil, err
	}
	logger := cmp.Or(opts.Logger, slog.Default())
	background, stop := context.WithCancel(context.Background())
	s := &Store{pools: newPools(pool, logger), logger: logger, prefix: prefix, stopBackground: stop}
	s.deletions = coalesce.Queue[storage.Key]{Send: s.deleteGrants, Parallel: 1}
	s.grantReads, s.markReads = coalesce.NewReads(s.getGrants), coalesce.NewReads(s.getMarks)
	s.background.Go(func() { s.pools.watch(background) })
	if err := s.prepareTables(ctx, migrations, opts.SkipMigrations); err != nil {
		_ = s.Close() // always nil
		return nil, err
	}
	more := s.sweepAtStart(ctx)
	s.background.Go(func() {
		if more {
			s.sweepAll(background)
		}
		s.sweepEvery(background, cmp.Or(opts.SweepInterval, time.Minute))
	})
	return s, nil
}

// Close stops the removal of expired records, closes the spare pool if there is
// one, and returns nil. It leaves the host's pool open.
func (s *Store) Close() error {
	s.stopBackground()
	s.background.Wait()
	return nil
}
