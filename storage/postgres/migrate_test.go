package postgres

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

func TestReplicasStartTogether(t *testing.T) {
	config := newSchema(t)
	// The host's default must not hide one replica's migration from the next.
	config.ConnConfig.RuntimeParams["default_transaction_isolation"] = "serializable"
	pool := newPool(t, config)
	var replicas errgroup.Group
	for range config.MaxConns {
		replicas.Go(func() error {
			s, err := New(t.Context(), pool, Options{})
			if err != nil {
				return err
			}
			return s.Close()
		})
	}
	expect.NoError(t, replicas.Wait())
	if n := count(t, pool, `SELECT count(*) FROM oauthmcp_migrations`); n != len(migrations) {
		t.Errorf("%d migrations are recorded, want %d", n, len(migrations))
	}
}

func TestHostRunsMigrations(t *testing.T) {
	config := newSchema(t)
	pool := newPool(t, config)
	opts := Options{TablePrefix: "auth_", SkipMigrations: true}
	_, err := New(t.Context(), pool, opts)
	expect.ErrorWith(t, err, "the tables auth_* have version 0 and need 1")

	scripts, err := Migrations(opts.TablePrefix)
	expect.NoError(t, err)
	for _, script := range scripts {
		execute(t, pool, script)
	}
	expect.NoError(t, newStore(t, config, opts).PutClient(t.Context(), storage.Client{Key: key}))

	if _, err := newStore(t, config, Options{}).GetClient(t.Context(), key); !errors.Is(err, storage.ErrNotFound) {
		t.Errorf("under another prefix: %v, want ErrNotFound", err)
	}
}

func TestNewerSchemaIsRefused(t *testing.T) {
	s := newStore(t, newSchema(t), Options{})
	execute(t, s.pools.host, `INSERT INTO oauthmcp_migrations VALUES (99)`)
	for _, skip := range []bool{false, true} {
		_, err := New(t.Context(), s.pools.host, Options{SkipMigrations: skip})
		expect.ErrorWith(t, err, "version 99, newer than")
	}
}

func TestMigratingBeforeDeploying(t *testing.T) {
	config := newSchema(t)
	running := newStore(t, config, Options{})
	n := len(migrations)
	adds := fmt.Sprintf(`ALTER TABLE oauthmcp_clients ADD COLUMN note text; INSERT INTO oauthmcp_migrations VALUES (-%d)`, n+1)
	next := append(slices.Clone(migrations), adds)
	expect.ErrorWith(t, running.prepareTables(t.Context(), next, true), fmt.Sprintf("have version %d and need %d", n, n+1))

	execute(t, running.pools.host, adds)
	for _, skip := range []bool{false, true} {
		expect.NoError(t, newStore(t, config, Options{SkipMigrations: skip}).PutClient(t.Context(), storage.Client{Key: key}))
		expect.NoError(t, running.prepareTables(t.Context(), next, skip)) // the script would fail if it ran again
	}
	// This is all that the first release asks.
	if got := count(t, running.pools.host, `SELECT max(version) FROM oauthmcp_migrations`); got != 1 {
		t.Errorf("the first release sees version %d, and would not start", got)
	}

	changes := fmt.Sprintf(`ALTER TABLE oauthmcp_clients DROP COLUMN name; INSERT INTO oauthmcp_migrations VALUES (%d)`, n+2)
	expect.NoError(t, running.prepareTables(t.Context(), append(next, changes), false))
	expect.ErrorWith(t, running.prepareTables(t.Context(), next, false), fmt.Sprintf("version %d, newer than", n+2))
}

func TestReadOnlyConnectionIsRefused(t *testing.T) {
	config := newSchema(t)
	newStore(t, config, Options{})
	config.ConnConfig.RuntimeParams["default_transaction_read_only"] = "on"
	_, err := New(t.Context(), newPool(t, config), Options{})
	expect.ErrorWith(t, err, "connect to the primary")
}
