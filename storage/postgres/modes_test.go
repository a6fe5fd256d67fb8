package postgres

import (
	"crypto/rand"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/storage"
	"github.com/gooauthmcp/go-oauthmcp/storage/storagetest"
)

// keepsTheContract runs both conformance suites, and what they leave to each store.
func keepsTheContract(t *testing.T, s *Store) {
	t.Run("Store", func(t *testing.T) { storagetest.Run(t, func(*testing.T) storage.Store { return s }) })
	t.Run("Directory", func(t *testing.T) { storagetest.RunDirectory(t, func(*testing.T) storage.Directory { return s }) })
	t.Run("Sweep", func(t *testing.T) {
		expect.NoError(t, s.CreateCode(t.Context(), storage.Code{Key: key, ExpiresAt: time.Now().Add(-time.Hour)}))
		expect.NoError(t, s.sweep(t.Context(), "oauthmcp_codes"))
		expect.ErrorWith(t, ignore(s.GetCode(t.Context(), key)), storage.ErrNotFound.Error())
	})
}

// TestStore and TestDirectory have the default mode.
func TestEveryOtherQueryExecMode(t *testing.T) {
	for _, mode := range []pgx.QueryExecMode{
		pgx.QueryExecModeCacheDescribe, pgx.QueryExecModeDescribeExec, pgx.QueryExecModeExec, pgx.QueryExecModeSimpleProtocol,
	} {
		t.Run(mode.String(), func(t *testing.T) {
			config := newSchema(t)
			config.ConnConfig.DefaultQueryExecMode = mode
			keepsTheContract(t, newStore(t, config, Options{}))
		})
	}
}

func TestAStricterIsolationLevel(t *testing.T) {
	config := newSchema(t)
	config.ConnConfig.RuntimeParams["default_transaction_isolation"] = "serializable"
	s := newStore(t, config, Options{})
	storagetest.Run(t, func(*testing.T) storage.Store { return s })
}

// behindPgBouncer gives the tables a prefix of their own, since PgBouncer refuses a search_path.
func behindPgBouncer(t *testing.T) (*pgxpool.Config, Options) {
	config, err := pgxpool.ParseConfig(expect.Env(t, "OAUTHMCP_TEST_PGBOUNCER"))
	expect.NoError(t, err)
	config.MaxConns = 8
	prefix := tablePrefix("test_" + strings.ToLower(rand.Text()[:12]) + "_")
	admin := newPool(t, config)
	t.Cleanup(func() { execute(t, admin, prefix.apply("DROP TABLE IF EXISTS oauthmcp_migrations, "+allTables)) })
	return config, Options{TablePrefix: string(prefix)}
}

func TestThroughPgBouncer(t *testing.T) {
	config, opts := behindPgBouncer(t)
	keepsTheContract(t, newStore(t, config, opts))
}

func TestALostPreparedStatementNamesTheFix(t *testing.T) {
	config := newSchema(t)
	config.MaxConns = 1
	s := newStore(t, config, Options{})
	expect.NoError(t, s.RaiseMark(t.Context(), key, 1))
	execute(t, s.pools.host, "DEALLOCATE ALL") // as when a pooler changes the server
	expect.ErrorWith(t, s.RaiseMark(t.Context(), key, 1), "default_query_exec_mode=exec")
}

func TestWritesWaitForTheDiskWhateverTheSessionSays(t *testing.T) {
	for session, want := range map[string]string{"off": "on", "remote_apply": "remote_apply"} {
		config := newSchema(t)
		config.MaxConns = 1
		config.ConnConfig.RuntimeParams["synchronous_commit"] = session
		s := newStore(t, config, Options{})
		for _, table := range []string{"oauthmcp_marks", "oauthmcp_entries"} {
			execute(t, s.pools.host, `ALTER TABLE `+table+` ADD CHECK (current_setting('synchronous_commit') = '`+want+`')`)
		}
		expect.NoError(t, s.RaiseMark(t.Context(), key, 1))
		expect.NoError(t, s.PutEntry(t.Context(), users, storage.Entry{ID: "0a", Version: 1, Name: "0a"}, storage.MemberChange{}))
		if count(t, s.pools.host, `SELECT (current_setting('synchronous_commit') = '`+session+`')::int`) != 1 {
			t.Errorf("the host's session no longer has synchronous_commit=%s", session)
		}
	}
}

func TestAWriteThatFailsAtItsCommitIsAnError(t *testing.T) {
	s := newStore(t, newSchema(t), Options{})
	execute(t, s.pools.host, `ALTER TABLE oauthmcp_marks ADD UNIQUE (value) DEFERRABLE INITIALLY DEFERRED`)
	expect.NoError(t, s.SetMark(t.Context(), key, 1, later))
	expect.ErrorWith(t, s.SetMark(t.Context(), storage.Key{Issuer: issuer, ID: "0b"}, 1, later), uniqueViolation)
}
