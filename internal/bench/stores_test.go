package bench

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	goredis "github.com/redis/go-redis/v9"

	"github.com/gooauthmcp/go-oauthmcp/storage"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
	"github.com/gooauthmcp/go-oauthmcp/storage/postgres"
	"github.com/gooauthmcp/go-oauthmcp/storage/redis"
	"github.com/gooauthmcp/go-oauthmcp/storage/sqlite"
)

// Each store here is new, has default settings, and is removed when its benchmark ends.

func serviceURL(b *testing.B, variable string) string {
	address := os.Getenv(variable)
	if address == "" {
		b.Skip(variable + " is not set")
	}
	return address
}

func newMemory(*testing.B) storage.Store { return memory.New() }

func newSQLite(b *testing.B) storage.Store {
	return openSQLite(b, filepath.Join(b.TempDir(), "store.db"))
}

func openSQLite(b *testing.B, path string) *sqlite.Store {
	store, err := sqlite.Open(b.Context(), path)
	check(b, err)
	b.Cleanup(func() { store.Close() })
	return store
}

func newPostgres(b *testing.B) storage.Store {
	store, _ := openPostgres(b)
	return store
}

func openPostgres(b *testing.B) (storage.Store, *pgxpool.Pool) {
	config, err := pgxpool.ParseConfig(serviceURL(b, "OAUTHMCP_TEST_POSTGRES"))
	check(b, err)
	schema := "bench_" + strings.ToLower(rand.Text())
	config.ConnConfig.RuntimeParams["search_path"] = schema
	pool, err := pgxpool.NewWithConfig(b.Context(), config)
	check(b, err)
	b.Cleanup(pool.Close)
	execute(b, pool, "CREATE SCHEMA "+schema)
	b.Cleanup(func() { execute(b, pool, "DROP SCHEMA "+schema+" CASCADE") })
	store, err := postgres.New(b.Context(), pool, postgres.Options{})
	check(b, err)
	b.Cleanup(func() { store.Close() })
	return store, pool
}

func execute(b *testing.B, pool *pgxpool.Pool, statement string) {
	_, err := pool.Exec(context.Background(), statement)
	check(b, err)
}

func newRedis(b *testing.B) storage.Store { return openRedis(b, redisOptions(b)) }

func redisOptions(b *testing.B) *goredis.Options {
	options, err := goredis.ParseURL(serviceURL(b, "OAUTHMCP_TEST_REDIS"))
	check(b, err)
	options.ContextTimeoutEnabled = true
	return options
}

func openRedis(b *testing.B, options *goredis.Options) storage.Store {
	client, prefix := goredis.NewClient(options), "bench-"+rand.Text()+":"
	b.Cleanup(func() {
		defer client.Close()
		ctx := context.Background()
		keys := client.Scan(ctx, 0, prefix+"*", 1000).Iterator()
		for key := range keys.Vals(ctx) {
			check(b, client.Del(ctx, key).Err())
		}
		check(b, keys.Err())
	})
	store, err := redis.New(b.Context(), client, redis.Options{KeyPrefix: prefix})
	check(b, err)
	return store
}
