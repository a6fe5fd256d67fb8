package compat

import (
	"context"
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	goredis "github.com/redis/go-redis/v9"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/storage/postgres"
	"github.com/gooauthmcp/go-oauthmcp/storage/redis"
	"github.com/gooauthmcp/go-oauthmcp/storage/sqlite"
)

func openSQLite(t *testing.T, file string) (fullStore, func(string)) {
	path := filepath.Join(t.TempDir(), "oauth.db")
	if file != "" {
		expect.NoError(t, os.WriteFile(path, expect.Value(os.ReadFile(file)), 0o600))
	}
	store := expect.Value(sqlite.Open(t.Context(), path))
	t.Cleanup(func() { store.Close() })
	return store, func(file string) {
		expect.NoError(t, store.Close()) // which empties the write-ahead log into the file
		expect.NoError(t, os.WriteFile(file, expect.Value(os.ReadFile(path)), 0o644))
	}
}

func uniqueName() string { return "compat_" + strings.ToLower(rand.Text()) }

func openPostgres(t *testing.T, file string) (fullStore, func(string)) {
	const recordedSchema = "recorded_schema"
	ctx, url, schema := context.Background(), expect.Env(t, "OAUTHMCP_TEST_POSTGRES"), uniqueName()
	setUp := "CREATE SCHEMA " + schema
	if file != "" {
		setUp = strings.ReplaceAll(string(expect.Value(os.ReadFile(file))), recordedSchema, schema)
	}
	conn := expect.Value(pgx.Connect(ctx, url))
	t.Cleanup(func() {
		expect.Value(conn.Exec(ctx, "DROP SCHEMA IF EXISTS "+schema+" CASCADE"))
		conn.Close(ctx)
	})
	expect.Value(conn.Exec(ctx, setUp))

	config := expect.Value(pgxpool.ParseConfig(url))
	config.ConnConfig.RuntimeParams["search_path"] = schema
	pool := expect.Value(pgxpool.NewWithConfig(ctx, config))
	t.Cleanup(pool.Close)
	store := expect.Value(postgres.New(ctx, pool, postgres.Options{}))
	t.Cleanup(func() { store.Close() })
	return store, func(file string) {
		dump := expect.Value(exec.Command("pg_dump", "--inserts", "--no-owner", "--no-privileges", "--schema", schema, url).Output())
		// Comments, and commands that only psql knows, are left out.
		text := regexp.MustCompile(`(?m)^(--.*|\\.*|)\n`).ReplaceAllString(string(dump), "")
		expect.NoError(t, os.WriteFile(file, []byte(strings.ReplaceAll(text, schema, recordedSchema)), 0o644))
	}
}

// A redisKey has its value as DUMP gives it, which every later Redis can RESTORE.
type redisKey struct {
	Name  string
	Value []byte
	// ExpiresAt is in Unix milliseconds, or 0 for never.
	ExpiresAt int64
}

func openRedis(t *testing.T, file string) (fullStore, func(string)) {
	ctx, prefix := context.Background(), uniqueName()+":"
	client := goredis.NewClient(expect.Value(goredis.ParseURL(expect.Env(t, "OAUTHMCP_TEST_REDIS"))))
	names := func() []string { return expect.Value(client.Keys(ctx, prefix+"*").Result()) }
	t.Cleanup(func() {
		client.Del(ctx, names()...)
		client.Close()
	})
	if file != "" {
		for _, key := range readJSON[[]redisKey](t, file) {
			expect.NoError(t, client.Do(ctx, "RESTORE", prefix+key.Name, key.ExpiresAt, key.Value, "ABSTTL").Err())
		}
	}
	return expect.Value(redis.New(ctx, client, redis.Options{KeyPrefix: prefix})), func(file string) {
		var keys []redisKey
		for _, name := range names() {
			expiresAt := max(0, expect.Value(client.Do(ctx, "PEXPIRETIME", name).Int64()))
			keys = append(keys, redisKey{strings.TrimPrefix(name, prefix), expect.Value(client.Dump(ctx, name).Bytes()), expiresAt})
		}
		writeJSON(t, file, keys)
	}
}
