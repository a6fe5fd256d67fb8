package recipes

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	goredis "github.com/redis/go-redis/v9"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/pgtest"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/storage"
	"github.com/gooauthmcp/go-oauthmcp/storage/postgres"
	"github.com/gooauthmcp/go-oauthmcp/storage/redis"
)

// testRestore holds an engine to the manual's table of what a restore brings back and loses.
func testRestore(t *testing.T, store storage.Store, backUp func(), restore func() storage.Store) {
	ctx := t.Context()
	s := testkit.New(t, on(store), testkit.WithDPoP)
	app := s.Client()
	created := expect.Value(s.CreateClient(ctx, oauthmcp.Client{Name: "Partner", RedirectURIs: []string{testkit.RedirectURI}}))
	partner := &testkit.Client{Server: s, ID: created.ID, Secret: created.Secrets[0], RedirectURI: testkit.RedirectURI}
	idle, refreshed, revoked := app.SignIn("alice"), app.SignIn("bob"), app.SignIn("carol")
	replaced, unbound := app.SignIn("frank"), app.SignIn("grace")
	backUp()

	s.Call(app.Refresh(replaced.RefreshToken).OK().AccessToken).OK()
	bound := app.With(testkit.NewProofKey()).Refresh(unbound.RefreshToken).OK()
	app.Refresh(bound.RefreshToken).Fails(400, "wrong_dpop_key")
	refreshed = app.Refresh(refreshed.RefreshToken).OK()
	late := app.SignIn("dave")
	expect.NoError(t, s.RevokeGrants(ctx, oauthmcp.Selector{Subject: "carol"}))
	newSecret := expect.Value(s.RotateClientSecret(ctx, partner.ID))
	expect.NoError(t, s.RetireClientSecret(ctx, partner.ID))

	s = s.Another(on(restore()))
	app, partner = app.At(s), partner.At(s)
	s.Call(idle.AccessToken).OK()
	s.Call(app.Refresh(idle.RefreshToken).OK().AccessToken).OK()
	s.Call(app.Refresh(refreshed.RefreshToken).OK().AccessToken).OK()
	app.Refresh(replaced.RefreshToken).OK()
	app.Refresh(bound.RefreshToken).OK()
	app.Refresh(late.RefreshToken).Fails(400, "invalid_refresh_token")
	s.Call(app.SignIn("dave").AccessToken).OK()

	tokens := partner.SignIn("erin") // with the secret that was retired
	partner.Secret = newSecret
	partner.Refresh(tokens.RefreshToken).Fails(400, "client_authentication_failed")

	s.Call(revoked.AccessToken).OK()
	expect.NoError(t, s.RevokeGrants(ctx, oauthmcp.Selector{Subject: "carol"}))
	s.Call(revoked.AccessToken).Fails(401, "invalid_token")
	if grants, _, err := s.ListGrants(ctx, oauthmcp.Selector{Subject: "alice"}, ""); len(grants) != 1 {
		t.Errorf("alice has %d grants under her index (%v), want 1", len(grants), err)
	}
}

func TestRestoringSQLite(t *testing.T) {
	dir := t.TempDir()
	store := openSQLite(t, dir)
	testRestore(t, store, func() { expect.NoError(t, store.Backup(t.Context(), filepath.Join(dir, "oauth-backup.db"))) }, func() storage.Store {
		expect.NoError(t, store.Close())
		runFromManual(t, dir, "rm -f oauth.db")
		return openSQLite(t, dir)
	})
}

// postgresAt returns a way to start a store in a new schema, and its URL as PostgreSQL's programs take it.
func postgresAt(t *testing.T) (schema *pgtest.Schema, open func() storage.Store, env string) {
	schema = pgtest.NewSchema(t)
	return schema, func() storage.Store {
		pool := expect.Value(pgxpool.New(t.Context(), schema.URL))
		t.Cleanup(pool.Close)
		store := expect.Value(postgres.New(t.Context(), pool, postgres.Options{}))
		t.Cleanup(func() { store.Close() })
		return store
	}, "DATABASE_URL=" + strings.Replace(schema.URL, "search_path=", "options=-csearch_path%3D", 1)
}

const dropTables = `DROP TABLE oauthmcp_migrations, oauthmcp_clients, oauthmcp_codes, oauthmcp_grants, oauthmcp_grant_indexes,
	oauthmcp_marks, oauthmcp_entries, oauthmcp_entry_indexes, oauthmcp_members`

func TestRestoringPostgreSQL(t *testing.T) {
	for name, damage := range map[string]func(*pgtest.Schema, func() storage.Store){
		"over the tables in use": func(*pgtest.Schema, func() storage.Store) {},
		"into an empty schema":   func(schema *pgtest.Schema, _ func() storage.Store) { schema.Exec(dropTables) },
		"over tables that a server has just made": func(schema *pgtest.Schema, open func() storage.Store) {
			schema.Exec(dropTables)
			open()
		},
	} {
		t.Run(name, func(t *testing.T) {
			schema, open, env := postgresAt(t)
			dir := t.TempDir()
			testRestore(t, open(), func() { runFromManual(t, dir, "pg_dump", env) }, func() storage.Store {
				damage(schema, open)
				runFromManual(t, dir, "pg_restore", env)
				return open()
			})
		})
	}
}

// psql goes on after an error, and the index rows come before the grants that they refer to.
func TestDisconnectAllEndsGrantsThatABadRestoreLeftWithoutIndexes(t *testing.T) {
	schema, open, env := postgresAt(t)
	s := testkit.New(t, on(open()))
	app := s.Client()
	alices, bobs := app.SignIn("alice"), app.SignIn("bob")
	url := strings.TrimPrefix(env, "DATABASE_URL=")
	dump := expect.Value(exec.CommandContext(t.Context(), "pg_dump", "--table=oauthmcp_*", url).Output())
	schema.Exec(dropTables)
	s = s.Another(on(open()))
	load := exec.CommandContext(t.Context(), "psql", url)
	load.Stdin = strings.NewReader(string(dump))
	expect.NoError(t, load.Run())
	if rows := schema.Strings(`SELECT value FROM oauthmcp_grant_indexes`); len(rows) != 0 {
		t.Fatalf("the restore kept %d index rows, so this test shows nothing", len(rows))
	}

	app = app.At(s)
	alices = app.Refresh(alices.RefreshToken).OK()
	app.SignIn("alice")
	s.Submit(s.Open(s.Browser("alice"), s.Endpoint("connections")), "disconnect", "all")
	app.Refresh(alices.RefreshToken).Fails(400, "invalid_refresh_token")
	s.Another().Call(alices.AccessToken).Fails(401, "invalid_token")
	app.Refresh(bobs.RefreshToken).OK()
}

// A redisServer is a test's own, which keeps its folder and its port across restarts.
type redisServer struct {
	t       *testing.T
	dir     string
	port    int
	client  *goredis.Client
	process *exec.Cmd
}

func newRedisServer(t *testing.T) *redisServer {
	expect.Env(t, "OAUTHMCP_TEST_REDIS")
	free := expect.Value(net.Listen("tcp", "127.0.0.1:0"))
	expect.NoError(t, free.Close())
	r := &redisServer{t: t, dir: t.TempDir(), port: free.Addr().(*net.TCPAddr).Port}
	r.client = goredis.NewClient(&goredis.Options{Addr: free.Addr().String()})
	t.Cleanup(func() {
		r.stop()
		r.client.Close()
	})
	return r
}

func (r *redisServer) start(appendOnly string) {
	r.process = exec.Command("redis-server", "--bind", "127.0.0.1", "--port", strconv.Itoa(r.port), "--dir", r.dir,
		"--save", "", "--repl-diskless-sync-delay", "0", "--appendonly", appendOnly)
	expect.NoError(r.t, r.process.Start())
	r.await("loading:0")
}

func (r *redisServer) stop() {
	expect.NoError(r.t, r.process.Process.Signal(os.Interrupt))
	expect.NoError(r.t, r.process.Wait())
}

func (r *redisServer) await(lines ...string) {
	for _, line := range lines {
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
			if strings.Contains(r.client.Info(r.t.Context(), "persistence").Val(), "\n"+line) {
				break
			} else if time.Now().After(deadline) {
				r.t.Fatalf("Redis never reported %s", line)
			}
		}
	}
}

func TestRestoringRedis(t *testing.T) {
	server := newRedisServer(t)
	server.start("yes")
	env := "REDIS_URL=redis://" + server.client.Options().Addr
	store := expect.Value(redis.New(t.Context(), server.client, redis.Options{}))
	testRestore(t, store, func() { runFromManual(t, server.dir, "redis-cli .* --rdb", env) }, func() storage.Store {
		server.stop()
		runFromManual(t, server.dir, "rm -rf appendonlydir")
		server.start("no")
		if _, err := redis.New(t.Context(), server.client, redis.Options{}); err == nil {
			t.Error("a store started before the restored data was safe from a restart")
		}
		runFromManual(t, server.dir, "redis-cli .* config set", env)
		server.await("aof_rewrite_scheduled:0", "aof_rewrite_in_progress:0")
		server.stop()
		server.start("yes")
		return expect.Value(redis.New(t.Context(), server.client, redis.Options{}))
	})
}
