package postgres

import (
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// A service is a server on a store, with one person who has access and one who has lost it.
type service struct {
	*testkit.Server
	t             *testing.T
	client        *testkit.Client
	live, revoked *testkit.Response
}

func newService(t *testing.T, store *Store) *service {
	s := testkit.New(t, func(c *oauthmcp.Config) { c.Store = store })
	client := s.Client()
	return &service{Server: s, t: t, client: client, live: client.SignIn("alice"), revoked: client.SignIn("bob")}
}

func (s *service) revoke(at *testkit.Server) {
	s.client.At(at).Post("revoke", "token", s.revoked.RefreshToken).OK()
}

// settles repeats a request until it gets want, and fails on anything else but an outage.
func (s *service) settles(want int, request func() *testkit.Response) (r *testkit.Response) {
	s.t.Helper()
	expect.Eventually(s.t, "the outage ends", func() bool {
		r = request()
		if r.Status != want {
			r.Fails(http.StatusServiceUnavailable, "unavailable")
		}
		return r.Status == want
	})
	return r
}

// recovers waits until tokens are issued again. Nobody may be signed out or let in meanwhile.
func (s *service) recovers() {
	s.t.Helper()
	start := time.Now()
	s.settles(http.StatusUnauthorized, func() *testkit.Response { return s.Call(s.revoked.AccessToken) })
	s.settles(http.StatusOK, func() *testkit.Response { return s.Call(s.live.AccessToken) })
	s.live = s.settles(http.StatusOK, func() *testkit.Response { return s.client.Refresh(s.live.RefreshToken) })
	s.t.Logf("serving again after %v", time.Since(start).Round(100*time.Millisecond))
}

// failsAtOnce makes n calls together, each of which must meet an outage.
func (s *service) failsAtOnce(n int32) {
	var calls sync.WaitGroup
	for range n {
		calls.Go(func() {
			if status := s.Call(s.live.AccessToken).Status; status != http.StatusServiceUnavailable {
				s.t.Errorf("got %d during the partition, want 503", status)
			}
		})
	}
	calls.Wait()
}

// The pools here have no connect timeout, so one that is left to pgx stays stuck for two minutes,
// which is longer than these tests wait.
func TestAPartitionHeals(t *testing.T) {
	t.Parallel()
	config := newSchema(t)
	network := newProxy(t, &config.ConnConfig.Config)
	config.ConnConfig.Host, config.ConnConfig.Port, config.ConnConfig.Fallbacks = "127.0.0.1", network.port, nil
	config.MaxConns = 4
	s := newService(t, newStore(t, config, Options{}))
	s.revoke(s.Server)

	// The second one finds the store on its spare pool.
	for range 2 {
		network.partition()
		s.failsAtOnce(2 * config.MaxConns)
		network.heal()
		s.recovers()
	}
}

func TestTheFirstOfTwoHostsGoesSilent(t *testing.T) {
	t.Parallel()
	config := newSchema(t)
	conn := config.ConnConfig
	network := newProxy(t, &conn.Config)
	conn.Fallbacks = []*pgconn.FallbackConfig{{Host: conn.Host, Port: conn.Port, TLSConfig: conn.TLSConfig}}
	conn.Host, conn.Port = "127.0.0.1", network.port
	s := newService(t, newStore(t, config, Options{}))
	s.revoke(s.Server)

	network.partition()
	s.recovers()

	restarted := newStore(t, config, Options{})
	s.Server = s.Another(func(c *oauthmcp.Config) { c.Store = restarted })
	s.client = s.client.At(s.Server)
	s.recovers()
}

func TestTheStoreReturnsToTheHostsPool(t *testing.T) {
	t.Parallel()
	config := newSchema(t)
	config.MaxConns = 1
	store := newStore(t, config, Options{})
	held, err := store.pools.host.Acquire(t.Context())
	expect.NoError(t, err)
	defer held.Release()
	expect.NoError(t, store.RaiseMark(t.Context(), key, 1))
	spare := store.pools.current.Load().Pool
	if spare == store.pools.host {
		t.Fatal("a pool with no free connection has answered")
	}

	held.Release()
	expect.Eventually(t, "the spare pool is closed", func() bool {
		return store.pools.current.Load().Pool == store.pools.host && spare.Stat().TotalConns() == 0
	})
	expect.NoError(t, store.RaiseMark(t.Context(), key, 1))
}
