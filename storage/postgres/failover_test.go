package postgres

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"strconv"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// A pair is the primary and the streaming standby of .ci/services.
type pair struct {
	t        *testing.T
	url, dir string
	nodes    [2]*pgxpool.Pool
}

// newPair makes node 0 the primary, whatever an earlier test has left.
func newPair(t *testing.T) *pair {
	p := &pair{t: t, url: expect.Env(t, "OAUTHMCP_TEST_POSTGRES_PAIR"), dir: expect.Env(t, "OAUTHMCP_TEST_SERVICES")}
	for n := range p.nodes {
		p.nodes[n] = newPool(t, p.only(n))
	}
	if p.isStandby(0) {
		p.promote(0)
	}
	p.setReadOnly(0, false)
	if !p.isStandby(1) {
		p.rejoin(1)
	}
	execute(t, p.nodes[0], `DROP TABLE IF EXISTS oauthmcp_migrations, `+allTables)
	return p
}

func (p *pair) config(query string) *pgxpool.Config {
	config, err := pgxpool.ParseConfig(p.url + query)
	expect.NoError(p.t, err)
	return config
}

func (p *pair) only(n int) *pgxpool.Config {
	config := p.config("")
	conn := config.ConnConfig
	conn.Port, conn.Fallbacks = []uint16{conn.Port, conn.Fallbacks[0].Port}[n], nil
	return config
}

func (p *pair) isStandby(n int) bool {
	return count(p.t, p.nodes[n], `SELECT pg_is_in_recovery()::int`) == 1
}

// catchUp waits until node n has all of the other's writes, as a synchronous standby would.
func (p *pair) catchUp(n int) {
	written := count(p.t, p.nodes[1-n], `SELECT (pg_current_wal_flush_lsn() - '0/0')::bigint`)
	expect.Eventually(p.t, "the standby catches up", func() bool {
		return count(p.t, p.nodes[n], `SELECT (pg_last_wal_replay_lsn() - '0/0')::bigint`) >= written
	})
}

func (p *pair) promote(n int) {
	if count(p.t, p.nodes[n], `SELECT pg_promote()::int`) != 1 {
		p.t.Fatalf("node %d was not promoted", n)
	}
}

// setReadOnly leaves the node's connections open.
func (p *pair) setReadOnly(n int, readOnly bool) {
	execute(p.t, p.nodes[n], fmt.Sprint(`ALTER SYSTEM SET default_transaction_read_only = `, readOnly))
	execute(p.t, p.nodes[n], `SELECT pg_reload_conf()`)
	expect.Eventually(p.t, "the node has its new setting", func() bool {
		p.nodes[n].Reset() // A new session has it only once all old ones have been told.
		return count(p.t, p.nodes[n], fmt.Sprint(`SELECT (current_setting('transaction_read_only')::boolean = `, readOnly, `)::int`)) == 1
	})
}

// rejoin crashes node n, and brings it back as a standby of the other.
func (p *pair) rejoin(n int) {
	out, err := exec.CommandContext(p.t.Context(), "../../.ci/services", "standby", p.dir, strconv.Itoa(n)).CombinedOutput()
	if err != nil {
		p.t.Fatalf("%v: %s", err, out)
	}
	p.nodes[n].Reset()
}

func TestFailover(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	urls := []string{"&target_session_attrs=read-write", ""}
	var services []*service
	for _, query := range urls {
		services = append(services, newService(t, newStore(t, p.config(query), Options{})))
	}
	allRecover := func() {
		for _, s := range services {
			s.recovers()
		}
	}
	stranded := newStore(t, p.only(0), Options{})

	t.Log("The standby is promoted, and the first node turns read-only.")
	p.catchUp(1)
	p.setReadOnly(0, true)
	p.promote(1)
	promoted := newStore(t, p.only(1), Options{})
	for _, s := range services {
		s.revoke(s.Another(func(c *oauthmcp.Config) { c.Store = promoted }))
		// The first node still has that grant, and this call tries no write.
		s.Another(func(c *oauthmcp.Config) { c.Store = stranded }).Call(s.revoked.AccessToken).Fails(http.StatusServiceUnavailable, "unavailable")
	}
	allRecover()

	t.Log("The first node returns as a standby.")
	p.rejoin(0)
	allRecover()
	expect.ErrorWith(t, ignore(New(t.Context(), p.nodes[0], Options{})), "connect to the primary")

	t.Log("It is promoted in turn, and the second node crashes.")
	p.catchUp(0)
	p.promote(0)
	p.rejoin(1)
	allRecover()
}

func TestNoCallTakesAReadOnlyNodesAnswer(t *testing.T) {
	for _, mode := range []pgx.QueryExecMode{pgx.QueryExecModeCacheStatement, pgx.QueryExecModeExec, pgx.QueryExecModeSimpleProtocol} {
		config := newSchema(t)
		config.ConnConfig.DefaultQueryExecMode = mode
		s := newStore(t, config, Options{})
		expect.NoError(t, s.Close()) // so that no spare pool takes over
		config.ConnConfig.AfterConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
			return conn.Exec(ctx, `SET default_transaction_read_only = on`).Close()
		}
		s.pools = newPools(newPool(t, config), s.logger)
		for _, c := range append(storeCalls(t.Context(), s), directoryCalls(t.Context(), s)...) {
			if err := c.run(); !isReadOnly(err) || errors.Is(err, errConnectionLost) {
				t.Errorf("%s in mode %v: %v, want a refusal of the node", c.name, mode, err)
			}
		}
	}
}
