package bench

import (
	"context"
	"crypto/rand"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	goredis "github.com/redis/go-redis/v9"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/storage"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
	"github.com/gooauthmcp/go-oauthmcp/storage/postgres"
	"github.com/gooauthmcp/go-oauthmcp/storage/redis"
	"github.com/gooauthmcp/go-oauthmcp/storage/sqlite"
)

// Each store here is new, has default settings, and is removed when its benchmark ends.

func newMemory(*testing.B) storage.Store { return memory.New() }

func newSQLite(b *testing.B) storage.Store {
	return openSQLite(b, filepath.Join(b.TempDir(), "store.db"))
}

func openSQLite(b *testing.B, path string) *sqlite.Store {
	store, err := sqlite.Open(b.Context(), path)
	expect.NoError(b, err)
	b.Cleanup(func() { store.Close() })
	return store
}

func newPostgres(b *testing.B) storage.Store {
	store, _ := openPostgres(b, postgresConfig(b))
	return store
}

func postgresConfig(b *testing.B) *pgxpool.Config {
	config, err := pgxpool.ParseConfig(expect.Env(b, "OAUTHMCP_TEST_POSTGRES"))
	expect.NoError(b, err)
	return config
}

func openPostgres(b *testing.B, config *pgxpool.Config) (storage.Store, *pgxpool.Pool) {
	schema := "bench_" + strings.ToLower(rand.Text())
	config.ConnConfig.RuntimeParams["search_path"] = schema
	pool, err := pgxpool.NewWithConfig(b.Context(), config)
	expect.NoError(b, err)
	b.Cleanup(pool.Close)
	execute(b, pool, "CREATE SCHEMA "+schema)
	b.Cleanup(func() { execute(b, pool, "DROP SCHEMA "+schema+" CASCADE") })
	store, err := postgres.New(b.Context(), pool, postgres.Options{})
	expect.NoError(b, err)
	b.Cleanup(func() { store.Close() })
	return store, pool
}

func execute(b *testing.B, pool *pgxpool.Pool, statement string) {
	_, err := pool.Exec(context.Background(), statement)
	expect.NoError(b, err)
}

func newRedis(b *testing.B) storage.Store {
	store, _ := openRedis(b, redisOptions(b, "OAUTHMCP_TEST_REDIS"))
	return store
}

func redisOptions(b *testing.B, variable string) *goredis.Options {
	options, err := goredis.ParseURL(expect.Env(b, variable))
	expect.NoError(b, err)
	options.ContextTimeoutEnabled = true
	options.PipelinePoolSize = -1 // or batches would have a second pool
	return options
}

func openRedis(b *testing.B, options *goredis.Options) (storage.Store, *goredis.Client) {
	client := goredis.NewClient(options)
	b.Cleanup(func() { client.Close() })
	store, err := redis.New(b.Context(), client, redis.Options{KeyPrefix: newKeyPrefix(b, client)})
	expect.NoError(b, err)
	return store, client
}

// newKeyPrefix returns a prefix whose keys are removed when the benchmark ends.
func newKeyPrefix(b *testing.B, client *goredis.Client) string {
	prefix := "bench-" + rand.Text()[:8] + ":"
	b.Cleanup(func() {
		ctx, removals := context.Background(), client.Pipeline()
		keys := client.Scan(ctx, 0, prefix+"*", 1000).Iterator()
		for key := range keys.Vals(ctx) {
			removals.Del(ctx, key)
		}
		expect.NoError(b, keys.Err())
		_, err := removals.Exec(ctx)
		expect.NoError(b, err)
	})
	return prefix
}
