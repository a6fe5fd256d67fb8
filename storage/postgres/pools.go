package postgres

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	// slowCall is how long a call may take before the host's pool is probed.
	slowCall     = time.Second
	probeTimeout = 2 * time.Second
	// probeInterval is the least time between two rounds of probes.
	probeInterval = time.Second
	// spareConnectTimeout is for each of the URL's hosts.
	spareConnectTimeout = 3 * time.Second
)

// pools chooses between the host's pool and a spare one.
//
// When the network drops packets, a pool fills with attempts to connect, each of which pgx allows
// two minutes, and with connections that take 15 s to close. Nothing can end those or change a
// pool's settings. So while the host's pool is stuck, the store uses a copy that cannot get stuck.
type pools struct {
	host    *pgxpool.Pool
	current atomic.Pointer[activePool]
	grace   time.Duration
	logger  *slog.Logger
	// answers counts the jobs that a writable server has answered. It tells a busy pool from a stuck one.
	answers   atomic.Int64
	suspicion chan struct{}
}

type activePool struct {
	*pgxpool.Pool
	// inUse ends when another pool takes over.
	inUse  context.Context
	retire context.CancelFunc
}

func newPools(host *pgxpool.Pool, logger *slog.Logger) *pools {
	p := &pools{host: host, grace: defaultGrace, logger: logger, suspicion: make(chan struct{}, 1)}
	p.switchTo(host)
	return p
}

func (p *pools) switchTo(pool *pgxpool.Pool) {
	next := &activePool{Pool: pool}
	next.inUse, next.retire = context.WithCancel(context.Background())
	previous := p.current.Swap(next)
	if previous != nil {
		previous.retire()
	}
}

// do runs f on a connection of the current pool.
func (p *pools) do(ctx context.Context, f job) error {
	slow := time.AfterFunc(slowCall, p.suspect)
	pool, conn, err := p.acquire(ctx)
	if err == nil {
		err = p.runOn(ctx, pool, conn, f)
	}
	// A caller that gave up sooner has not shown that the pool works.
	if ctx.Err() == nil {
		slow.Stop()
	}
	if isReadOnly(err) {
		p.suspect()
	}
	return err
}

// acquire waits for a connection, and moves on to a pool that takes over meanwhile.
func (p *pools) acquire(ctx context.Context) (*pgxpool.Pool, *pgxpool.Conn, error) {
	for {
		pool := p.current.Load()
		waiting, cancel := context.WithCancel(ctx)
		stop := context.AfterFunc(pool.inUse, cancel)
		conn, err := pool.Acquire(waiting)
		stop()
		cancel()
		if err == nil || pool.inUse.Err() == nil {
			return pool.Pool, conn, err
		}
	}
}

func (p *pools) suspect() {
	select {
	case p.suspicion <- struct{}{}:
	default:
	}
}

// watch probes the host's pool after each call that casts doubt on it, until ctx ends.
func (p *pools) watch(ctx context.Context) {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
			return
		case <-p.suspicion:
		}
		answers := p.answers.Load()
		err := p.probe(ctx, p.host)
		silent := errors.Is(err, context.DeadlineExceeded) && p.answers.Load() == answers
		if silent || isReadOnly(err) {
			p.logger.WarnContext(ctx, "oauthmcp: the PostgreSQL pool does not reach a primary; using a spare pool until it does", "error", err)
			p.useSpare(ctx)
		}
		pause(ctx, probeInterval)
	}
}

// useSpare returns once the host's pool is in use again.
func (p *pools) useSpare(ctx context.Context) {
	spare, err := p.openSpare(ctx)
	if err != nil {
		p.logger.ErrorContext(ctx, "oauthmcp: cannot open a spare PostgreSQL pool", "error", err)
		return
	}
	defer spare.Close()
	p.switchTo(spare)
	defer p.switchTo(p.host)
	p.host.Reset()
	for ctx.Err() == nil {
		pause(ctx, probeInterval)
		if p.hostHasRecovered(ctx, spare) {
			p.logger.InfoContext(ctx, "oauthmcp: the PostgreSQL pool reaches a primary again")
			return
		}
	}
}

func (p *pools) openSpare(ctx context.Context) (*pgxpool.Pool, error) {
	config := p.host.Config()
	config.MinConns, config.MinIdleConns = 0, 0
	// A ping that hangs would keep its connection's place for 15 s.
	config.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false }
	conn := config.ConnConfig
	conn.ConnectTimeout = min(cmp.Or(conn.ConnectTimeout, spareConnectTimeout), spareConnectTimeout)
	if conn.ValidateConnect == nil {
		conn.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	return pgxpool.NewWithConfig(ctx, config)
}

func (p *pools) hostHasRecovered(ctx context.Context, spare *pgxpool.Pool) bool {
	if p.probe(ctx, p.host) != nil {
		return false
	}
	// A database that takes longer than spareConnectTimeout to let anyone in is served only by the host's pool.
	if spare.Stat().TotalConns() == spare.Stat().ConstructingConns() {
		return true
	}
	// One good connection is not enough, if each further one would wait for a host that is gone.
	fresh, err := p.openSpare(ctx)
	if err != nil {
		return false
	}
	defer fresh.Close()
	return p.host.Stat().ConstructingConns() == 0 && p.probe(ctx, fresh) == nil
}

// probe fails unless pool leads to a writable server within probeTimeout.
func (p *pools) probe(ctx context.Context, pool *pgxpool.Pool) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	conn, err := pool.Acquire(ctx)
	if err != nil {
		return err
	}
	return p.runOn(ctx, pool, conn, func(ctx context.Context, conn *pgx.Conn) error {
		return conn.SendBatch(ctx, checkedBatch()).Close()
	})
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
