package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/storage"
	"github.com/gooauthmcp/go-oauthmcp/storage/storagetest"
)

const issuer = "https://mcp.example.com"

var (
	key    = storage.Key{Issuer: issuer, ID: "0a"}
	users  = storage.Collection{Issuer: issuer, Tenant: "7e", Kind: storage.UserEntry}
	groups = storage.Collection{Issuer: issuer, Tenant: "7e", Kind: storage.GroupEntry}
	later  = time.Now().Add(time.Hour)
)

// newSchema returns the configuration of a pool that sees only a new, empty schema.
func newSchema(t testing.TB) *pgxpool.Config {
	config, err := pgxpool.ParseConfig(expect.Env(t, "OAUTHMCP_TEST_POSTGRES"))
	expect.NoError(t, err)
	schema := "test_" + strings.ToLower(rand.Text())
	admin := newPool(t, config)
	execute(t, admin, "CREATE SCHEMA "+schema)
	t.Cleanup(func() { execute(t, admin, "DROP SCHEMA "+schema+" CASCADE") })

	config.MaxConns = 8
	config.ConnConfig.RuntimeParams["search_path"] = schema
	config.ConnConfig.RuntimeParams["application_name"] = schema
	return config
}

func newPool(t testing.TB, config *pgxpool.Config) *pgxpool.Pool {
	pool, err := pgxpool.NewWithConfig(context.Background(), config.Copy())
	expect.NoError(t, err)
	t.Cleanup(pool.Close)
	return pool
}

func newStore(t testing.TB, config *pgxpool.Config, opts Options) *Store {
	t.Helper()
	s, err := New(t.Context(), newPool(t, config), opts)
	expect.NoError(t, err)
	t.Cleanup(func() { expect.NoError(t, s.Close()) })
	return s
}

func execute(t testing.TB, pool *pgxpool.Pool, sql string, args ...any) {
	t.Helper()
	_, err := pool.Exec(context.Background(), sql, args...)
	expect.NoError(t, err)
}

func count(t testing.TB, pool *pgxpool.Pool, sql string) (n int) {
	t.Helper()
	expect.NoError(t, pool.QueryRow(t.Context(), sql).Scan(&n))
	return n
}

func TestStore(t *testing.T) {
	s := newStore(t, newSchema(t), Options{})
	storagetest.Run(t, func(*testing.T) storage.Store { return s })
}

func TestDirectory(t *testing.T) {
	s := newStore(t, newSchema(t), Options{TablePrefix: "the_longest_prefix_of_24"})
	storagetest.RunDirectory(t, func(*testing.T) storage.Directory { return s })
}

func TestBadInput(t *testing.T) {
	_, err := New(t.Context(), nil, Options{})
	expect.ErrorWith(t, err, "pool is nil")
	_, err = New(t.Context(), &pgxpool.Pool{}, Options{SweepInterval: -1})
	expect.ErrorWith(t, err, "SweepInterval")
	for _, prefix := range []string{"Auth", "1a", "a.b", "a;", "a\n", strings.Repeat("a", 25)} {
		_, err = New(t.Context(), &pgxpool.Pool{}, Options{TablePrefix: prefix})
		expect.ErrorWith(t, err, "TablePrefix")
		_, err = Migrations(prefix)
		expect.ErrorWith(t, err, "TablePrefix")
	}
	_, err = new(Store).ListGrants(t.Context(), storage.GrantQuery{Cursor: "x", Limit: 1})
	expect.ErrorWith(t, err, "cursor")
}

type namedCall struct {
	name string
	run  func() error
}

func ignore[T any](_ T, err error) error { return err }

// storeCalls has every method of a Store, in an order in which all succeed.
func storeCalls(ctx context.Context, s *Store) []namedCall {
	client, raised := storage.Client{Key: key}, storage.Key{Issuer: issuer, ID: "0b"}
	return []namedCall{
		{"AddClient", func() error { return s.AddClient(ctx, client) }},
		{"PutClient", func() error { return s.PutClient(ctx, client) }},
		{"GetClient", func() error { return ignore(s.GetClient(ctx, key)) }},
		{"DeleteClient", func() error { return s.DeleteClient(ctx, key) }},
		{"CreateCode", func() error { return s.CreateCode(ctx, storage.Code{Key: key, ExpiresAt: later}) }},
		{"GetCode", func() error { return ignore(s.GetCode(ctx, key)) }},
		{"ConsumeCode", func() error { return s.ConsumeCode(ctx, key, "01") }},
		{"CreateGrant", func() error {
			return s.CreateGrant(ctx, storage.Grant{Key: key, Version: 1, ExpiresAt: later}, []string{"1d", everyone})
		}},
		{"GetGrant", func() error { return ignore(s.GetGrant(ctx, key)) }},
		{"GetGrant, in a batch", func() error { return readTwoGrants(ctx, s) }},
		{"SwapGrant", func() error { return s.SwapGrant(ctx, storage.Grant{Key: key, Version: 2, ExpiresAt: later}) }},
		{"ListGrants", func() error {
			return ignore(s.ListGrants(ctx, storage.GrantQuery{Issuer: issuer, Index: "1d", Limit: 5}))
		}},
		{"ListGrants, long", func() error {
			return ignore(s.ListGrants(ctx, storage.GrantQuery{Issuer: issuer, Index: everyone, Limit: 5}))
		}},
		{"DeleteGrant", func() error { return s.DeleteGrant(ctx, key) }},
		{"SetMark", func() error { return s.SetMark(ctx, key, 1, later) }},
		{"RaiseMark", func() error { return s.RaiseMark(ctx, raised, 1) }},
		{"GetMarks", func() error { return ignore(s.GetMarks(ctx, issuer, []string{key.ID, raised.ID})) }},
	}
}

// directoryCalls is storeCalls for a Directory that has the group everyone.
func directoryCalls(ctx context.Context, s *Store) []namedCall {
	user := storage.Entry{ID: "0a", Version: 1, Name: "0a", Indexes: []string{"1d"}}
	toggle := storage.MemberChange{Remove: []string{user.ID, digest(1)}, Add: []string{user.ID, digest(1)}}
	return []namedCall{
		{"PutEntry", func() error { return s.PutEntry(ctx, users, user, storage.MemberChange{}) }},
		{"GetEntry", func() error { return ignore(s.GetEntry(ctx, users, user.ID)) }},
		{"ListEntries", func() error { return ignore(s.ListEntries(ctx, users, storage.EntryQuery{Index: "1d", Limit: 2})) }},
		{"ChangeMembers", func() error { return s.ChangeMembers(ctx, groups, everyone, toggle) }},
		{"ListGroupsOf", func() error { return ignore(s.ListGroupsOf(ctx, users, user.ID)) }},
		{"ListMembers", func() error { return ignore(s.ListMembers(ctx, groups, "0a")) }},
		{"DeleteEntry", func() error { return s.DeleteEntry(ctx, users, user.ID) }},
	}
}

func TestOutageIsNeverANo(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	expect.NoError(t, err)
	expect.NoError(t, listener.Close())

	var down atomic.Bool
	config := newSchema(t)
	dial := config.ConnConfig.DialFunc
	config.ConnConfig.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		if down.Load() {
			network, address = "tcp", listener.Addr().String()
		}
		return dial(ctx, network, address)
	}
	s := newStore(t, config, Options{})
	addUsers(t, s, 1)
	calls := append(storeCalls(t.Context(), s), directoryCalls(t.Context(), s)...)

	down.Store(true)
	s.pools.host.Reset()
	for _, c := range calls {
		if err := c.run(); err == nil || errors.Is(err, storage.ErrNotFound) || errors.Is(err, storage.ErrConflict) {
			t.Errorf("%s during an outage: %v", c.name, err)
		}
	}
	down.Store(false)
	for _, c := range calls {
		if err := c.run(); err != nil {
			t.Errorf("%s after the outage: %v", c.name, err)
		}
	}
}

func TestRecoversFromLostConnections(t *testing.T) {
	config := newSchema(t)
	config.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false } // As under load.
	s, admin := newStore(t, config, Options{}), newPool(t, config)
	// This does to a full pool what a restart does.
	endConnections := func() {
		var conns []*pgxpool.Conn
		for range config.MaxConns {
			conn, err := s.pools.host.Acquire(t.Context())
			expect.NoError(t, err)
			conns = append(conns, conn)
		}
		var pids []uint32
		for _, conn := range conns {
			pids = append(pids, conn.Conn().PgConn().PID())
			conn.Release()
		}
		execute(t, admin, `SELECT pg_terminate_backend(pid, 30000) FROM unnest($1::int[]) pid`, pids)
	}

	endConnections()
	if _, err := s.GetGrant(t.Context(), key); !errors.Is(err, storage.ErrNotFound) {
		t.Errorf("the first read: %v, want ErrNotFound", err)
	}
	endConnections()
	if err := s.RaiseMark(t.Context(), key, 1); !errors.Is(err, errConnectionLost) {
		t.Errorf("the first write: %v, want it to fail and not be repeated", err)
	}
	expect.NoError(t, s.RaiseMark(t.Context(), key, 1))
}

func TestWriteThatWaitedForADeletionFindsNothing(t *testing.T) {
	config := newSchema(t)
	s := newStore(t, config, Options{})
	ctx := t.Context()
	expect.NoError(t, s.CreateGrant(ctx, storage.Grant{Key: key, Version: 1, ExpiresAt: later}, nil))
	expect.NoError(t, s.CreateCode(ctx, storage.Code{Key: key, ExpiresAt: later}))
	tx, err := s.pools.host.Begin(ctx)
	expect.NoError(t, err)
	defer func() { _ = tx.Rollback(ctx) }()
	_, err = tx.Exec(ctx, `DELETE FROM oauthmcp_grants; DELETE FROM oauthmcp_codes`)
	expect.NoError(t, err)

	results := make(chan error, 2)
	go func() { results <- s.SwapGrant(ctx, storage.Grant{Key: key, Version: 2, ExpiresAt: later}) }()
	go func() { results <- s.ConsumeCode(ctx, key, "01") }()
	expect.Eventually(t, "both writes wait", func() bool {
		return count(t, s.pools.host, `SELECT count(*) FROM pg_stat_activity
			WHERE application_name = current_setting('application_name') AND wait_event_type = 'Lock'`) == 2
	})
	expect.NoError(t, tx.Commit(ctx))
	for range 2 {
		if err := <-results; !errors.Is(err, storage.ErrNotFound) {
			t.Errorf("got %v, want ErrNotFound", err)
		}
	}
}
