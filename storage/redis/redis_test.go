package redis

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"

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

type dialer = func(ctx context.Context, network, address string) (net.Conn, error)

func singleClient(t *testing.T, dial dialer) goredis.UniversalClient {
	opts, err := goredis.ParseURL(expect.Env(t, "OAUTHMCP_TEST_REDIS"))
	expect.NoError(t, err)
	opts.Dialer, opts.DialerRetries, opts.ReadTimeout = dial, 1, time.Minute
	return closeLater(t, goredis.NewClient(opts))
}

func clusterClient(t *testing.T, dial dialer) goredis.UniversalClient {
	return closeLater(t, goredis.NewClusterClient(&goredis.ClusterOptions{
		Addrs:  strings.Split(expect.Env(t, "OAUTHMCP_TEST_REDIS_CLUSTER"), ","),
		Dialer: dial, DialerRetries: 1, ReadTimeout: time.Minute,
	}))
}

func closeLater[C goredis.UniversalClient](t *testing.T, client C) C {
	t.Cleanup(func() { client.Close() })
	return client
}

// An engine opens a store with keys of its own, through dial unless that is nil.
type engine func(dial dialer) *Store

func onEachEngine(t *testing.T, test func(*testing.T, engine)) {
	for name, connect := range map[string]func(*testing.T, dialer) goredis.UniversalClient{"single": singleClient, "cluster": clusterClient} {
		t.Run(name, func(t *testing.T) {
			test(t, func(dial dialer) *Store { return openStore(t, connect, dial) })
		})
	}
}

func openStore(t *testing.T, connect func(*testing.T, dialer) goredis.UniversalClient, dial dialer) *Store {
	admin := connect(t, nil)
	s, err := New(t.Context(), connect(t, dial), Options{KeyPrefix: "test-" + rand.Text() + ":"})
	expect.NoError(t, err)
	t.Cleanup(func() {
		pipe := admin.Pipeline()
		for _, key := range keysOf(t, admin, s.prefix+"*") {
			pipe.Del(context.Background(), key)
		}
		expect.NoError(t, ignore(pipe.Exec(context.Background())))
	})
	return s
}

func keysOf(t *testing.T, client goredis.UniversalClient, pattern string) (keys []string) {
	var mu sync.Mutex
	collect := func(ctx context.Context, server *goredis.Client) error {
		found, err := server.Keys(ctx, pattern).Result()
		mu.Lock()
		defer mu.Unlock()
		keys = append(keys, found...)
		return err
	}
	if cluster, ok := client.(*goredis.ClusterClient); ok {
		expect.NoError(t, cluster.ForEachMaster(context.Background(), collect))
	} else {
		expect.NoError(t, collect(context.Background(), client.(*goredis.Client)))
	}
	return keys
}

// privateServer starts a Redis whose settings the test may change.
func privateServer(t *testing.T, settings ...string) *goredis.Client {
	expect.Env(t, "OAUTHMCP_TEST_REDIS")
	program := expect.Program(t, "redis-server")
	dir, err := os.MkdirTemp("", "redis") // The test's own folder has too long a name for a socket.
	expect.NoError(t, err)
	socket := filepath.Join(dir, "socket")
	server := exec.CommandContext(t.Context(), program, append([]string{"--port", "0", "--unixsocket", socket, "--dir", dir, "--save", "", "--appendonly", "yes"}, settings...)...)
	expect.NoError(t, server.Start())
	t.Cleanup(func() {
		_ = server.Wait() // The end of the test's context has killed it.
		expect.NoError(t, os.RemoveAll(dir))
	})
	expect.Eventually(t, "the server listens", func() bool {
		conn, err := net.Dial("unix", socket)
		return err == nil && conn.Close() == nil
	})
	return closeLater(t, goredis.NewClient(&goredis.Options{Network: "unix", Addr: socket, MaxRetries: -1}))
}

func ignore[T any](_ T, err error) error { return err }

func TestStore(t *testing.T) {
	onEachEngine(t, func(t *testing.T, open engine) {
		s := open(nil)
		storagetest.Run(t, func(*testing.T) storage.Store { return s })
	})
}

func TestDirectory(t *testing.T) {
	onEachEngine(t, func(t *testing.T, open engine) {
		s := open(nil)
		storagetest.RunDirectory(t, func(*testing.T) storage.Directory { return s })
	})
}

func TestBadInput(t *testing.T) {
	expect.ErrorWith(t, ignore(New(t.Context(), nil, Options{})), "client is nil")
	expect.ErrorWith(t, ignore(New(t.Context(), new(goredis.Ring), Options{})), "Ring turns to another server")
	expect.ErrorWith(t, ignore(New(t.Context(), new(goredis.MultiDBClient), Options{})), "MultiDBClient turns to another server")
	expect.ErrorWith(t, ignore(New(t.Context(), new(goredis.AutoPipeliner), Options{})), "the client that it was made from")
	expect.ErrorWith(t, ignore(New(t.Context(), new(goredis.Client), Options{KeyPrefix: "{app}:"})), "leave out braces")
	for _, cursor := range []string{"1", "x:0a", "-1:0a", "64:0a"} {
		expect.ErrorWith(t, ignore(new(Store).ListGrants(t.Context(), storage.GrantQuery{Cursor: cursor, Limit: 1})), "cursor")
	}
}

func TestFormatVersion(t *testing.T) {
	onEachEngine(t, func(t *testing.T, open engine) {
		s := open(nil)
		reopen := func() error { return ignore(New(t.Context(), s.client, Options{KeyPrefix: s.prefix})) }
		expect.NoError(t, reopen())
		for value, want := range map[string]string{"2": "format 2, newer than", "json": "does not hold a format version"} {
			expect.NoError(t, s.client.SetXX(t.Context(), s.prefix+"format", value, 0).Err())
			expect.ErrorWith(t, reopen(), want)
		}
	})
}

func TestPrefixesKeepStoresApart(t *testing.T) {
	onEachEngine(t, func(t *testing.T, open engine) {
		expect.NoError(t, open(nil).PutClient(t.Context(), storage.Client{Key: key}))
		if _, err := open(nil).GetClient(t.Context(), key); !errors.Is(err, storage.ErrNotFound) {
			t.Errorf("under another prefix: %v, want ErrNotFound", err)
		}
	})
}

func TestFullServerStillReadsAndRevokes(t *testing.T) {
	client, ctx := privateServer(t), t.Context()
	s, err := New(ctx, client, Options{})
	expect.NoError(t, err)
	expect.NoError(t, s.CreateGrant(ctx, storage.Grant{Key: key, Version: 1, ExpiresAt: later}, []string{"1d"}))
	expect.NoError(t, client.ConfigSet(ctx, "maxmemory", "1").Err())

	expect.ErrorWith(t, s.CreateCode(ctx, storage.Code{Key: key, ExpiresAt: later}), "OOM")
	expect.NoError(t, ignore(s.GetGrant(ctx, key)))
	expect.NoError(t, s.RaiseMark(ctx, key, 1))
	if ids := list(t, s, "1d"); len(ids) != 1 {
		t.Errorf("listed %q, want one grant", ids)
	}
	expect.NoError(t, s.DeleteGrant(ctx, key))
}

func TestFullServerStillDeprovisions(t *testing.T) {
	client, ctx := privateServer(t), t.Context()
	s, err := New(ctx, client, Options{})
	expect.NoError(t, err)
	first, second := storage.Entry{ID: "0a", Version: 1, Name: "0a"}, storage.Entry{ID: "0a", Version: 2, Name: "0a"}
	none, add, remove := storage.MemberChange{}, storage.MemberChange{Add: []string{"0a"}}, storage.MemberChange{Remove: []string{"0a"}}
	expect.NoError(t, s.PutEntry(ctx, users, first, none))
	expect.NoError(t, s.PutEntry(ctx, groups, first, add))
	expect.NoError(t, client.ConfigSet(ctx, "maxmemory", "1").Err())

	expect.ErrorWith(t, s.PutEntry(ctx, users, storage.Entry{ID: "0b", Version: 1, Name: "0b"}, none), "OOM")
	expect.ErrorWith(t, s.PutEntry(ctx, groups, second, add), "OOM")
	expect.ErrorWith(t, s.ChangeMembers(ctx, groups, "0a", add), "OOM")

	expect.NoError(t, s.ChangeMembers(ctx, groups, "0a", remove))
	expect.NoError(t, s.PutEntry(ctx, groups, second, storage.MemberChange{Clear: true}))
	expect.NoError(t, s.PutEntry(ctx, users, second, none))
	expect.NoError(t, s.DeleteEntry(ctx, users, "0a"))
}
