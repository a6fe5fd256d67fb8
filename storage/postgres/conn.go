package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/gooauthmcp/go-oauthmcp/internal/call"
)

// defaultGrace is how long a query may go on after its caller has left. Ending one costs
// its connection, and nearly all finish sooner than a new connection would be made.
const defaultGrace = time.Second

// SQLSTATE codes, from Appendix A of PostgreSQL's manual.
const (
	readOnlyTransaction  = "25006"
	serializationFailure = "40001"
	duplicateStatement   = "42P05"
	unknownStatement     = "26000"
)

var (
	errConnectionLost = errors.New("connection lost")
	errReadOnly       = errors.New("the connection is read-only; connect to the primary, since a standby can miss a revocation " +
		"(with several hosts in the URL, add target_session_attrs=read-write)")
)

func sqlState(err error) string {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pgErr.Code
	}
	return ""
}

func isReadOnly(err error) bool {
	return errors.Is(err, errReadOnly) || sqlState(err) == readOnlyTransaction
}

// A job runs one transaction. It must use the context that it is given. It can outlive its
// caller, who must therefore read what it has written only after success.
type job func(context.Context, *pgx.Conn) error

// withConn lends f a connection. Every call to the database goes through it.
func (s *Store) withConn(ctx context.Context, f job) error {
	for {
		err := s.pools.do(ctx, f)
		switch state := sqlState(err); {
		case err == nil:
			return nil
		case state == serializationFailure:
			// Above READ COMMITTED this is how a race is lost. Nothing was written.
		case state == duplicateStatement, state == unknownStatement:
			return fmt.Errorf("postgres: %w; behind a pooler without prepared statements, add default_query_exec_mode=exec to the URL", err)
		default:
			return fmt.Errorf("postgres: %w", err)
		}
	}
}

// runOn runs f on conn, which it gives back to pool. It returns as soon as ctx ends.
func (p *pools) runOn(ctx context.Context, pool *pgxpool.Pool, conn *pgxpool.Conn, f job) error {
	running, end := context.WithCancel(context.WithoutCancel(ctx))
	result := make(chan error, 1)
	go func() {
		defer end()
		// A driver runs the host's hooks, and here nobody else could recover.
		_, err := call.Recovered(func() (struct{}, error) { return struct{}{}, p.runAndRelease(running, pool, conn, f) })
		result <- err
	}()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		time.AfterFunc(p.grace, end)
		return ctx.Err()
	}
}

func (p *pools) runAndRelease(ctx context.Context, pool *pgxpool.Pool, conn *pgxpool.Conn, f job) error {
	defer conn.Release()
	answers := p.answers.Load()
	err := f(ctx, conn.Conn())
	switch {
	case isReadOnly(err):
		// The pool's other connections lead to the same node.
		pool.Reset()
	case err == nil || !conn.Conn().IsClosed():
		p.answers.Add(1)
	case ctx.Err() == nil:
		// After a restart the pool's other connections are dead too, and each
		// would fail one more call.
		pool.Reset()
		return fmt.Errorf("%w: %w", errConnectionLost, err)
	default:
		// The query hung. pgx spends up to 15 s on asking the server to cancel it, and the
		// connection must not keep its place in the pool for that long.
		hung := conn.Hijack()
		if beforeClose := pool.Config().BeforeClose; beforeClose != nil {
			beforeClose(hung)
		}
		if p.answers.Load() == answers {
			pool.Reset()
		}
	}
	return err
}
