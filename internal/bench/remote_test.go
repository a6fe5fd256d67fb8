package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

const distance = 2 * time.Millisecond

func remoteGrants() int { return size(2048, manyCallers) }

// BenchmarkRemoteGuard measures the guard on a database, with and without shared round trips.
// Both use one pool, of the driver's default size. With many callers, the time is the wall clock
// over all their calls.
func BenchmarkRemoteGuard(b *testing.B) {
	live, rows := recordGrants(b, remoteGrants())
	for _, engine := range []struct {
		name   string
		near   func(*testing.B) storage.Store
		remote func(*testing.B) remote
	}{{"postgres", newPostgres, remotePostgres}, {"redis", newRedis, remoteRedis}} {
		b.Run(engine.name+"-2ms", func(b *testing.B) {
			r := engine.remote(b)
			compareGuards(b, fill(b, r.store, rows), live, rows, func() time.Duration { return r.moveAway(b, distance) })
		})
		b.Run(engine.name+"-loopback", func(b *testing.B) {
			compareGuards(b, fill(b, engine.near(b), rows), live, rows, func() time.Duration { return 0 })
		})
	}
	b.Run("sqlite", func(b *testing.B) {
		compareGuards(b, fill(b, newSQLite(b), rows), live, rows, func() time.Duration { return 0 })
	})
	b.Run("valkey-2ms", compareWithGiantSwarm)
}

func compareGuards(b *testing.B, store storage.Store, live []tokens, rows []row, moveAway func() (ping time.Duration)) {
	baseline, _ := newOAuthMCP(b, defaults(newUnbatched(b, store, rows)))
	batched, _ := newOAuthMCP(b, defaults(store))
	cfg := defaults(store)
	cfg.EntitlementTTL = time.Millisecond // the least, so that every call has the periodic check
	checking, _ := newOAuthMCP(b, cfg)
	ping := moveAway()
	b.Run("256-callers", func(b *testing.B) {
		takeTurns(b,
			turn{"unbatched", guardCalls(b, baseline, live, manyCallers, ping)},
			turn{"batched", guardCalls(b, batched, live, manyCallers, ping)},
			turn{"batched+check", guardCalls(b, checking, live, manyCallers, ping)})
	})
	b.Run("1-caller", func(b *testing.B) {
		takeTurns(b,
			turn{"unbatched", guardCalls(b, baseline, live, 1, ping)},
			turn{"batched", guardCalls(b, batched, live, 1, ping)})
	})
}

// compareWithGiantSwarm puts both libraries on one server, behind one proxy.
func compareWithGiantSwarm(b *testing.B) {
	r, client := openRemoteRedis(b, "OAUTHMCP_TEST_VALKEY")
	theirs := startGiantSwarmOnValkey(b, r.network.address, newKeyPrefix(b, client))
	ours, _ := newOAuthMCP(b, defaults(r.store))
	theirGrants, ourGrants := theirs.populate(b, remoteGrants()), ours.populate(b, remoteGrants())
	ping := r.moveAway(b, distance)
	for _, callers := range []int{manyCallers, 1} {
		b.Run(fmt.Sprint("guard-", callers, "-callers"), func(b *testing.B) {
			takeTurns(b,
				turn{"giantswarm", guardCalls(b, theirs, theirGrants, callers, ping)},
				turn{"oauthmcp", guardCalls(b, ours, ourGrants, callers, ping)})
		})
		b.Run(fmt.Sprint("refresh-", callers, "-callers"), func(b *testing.B) {
			takeTurns(b,
				turn{"giantswarm", refreshes(theirs, theirGrants, callers)},
				turn{"oauthmcp", refreshes(ours, ourGrants, callers)})
		})
	}
}

// guardCalls presents each token once, which is its first use and its admission, and returns the
// benchmark of later calls.
func guardCalls(b *testing.B, h http.Handler, all []tokens, callers int, ping time.Duration) func(*testing.B) {
	values, requests := bearers(all), make([]*http.Request, manyCallers)
	for caller := range requests {
		requests[caller] = newRequest(http.MethodPost, "/mcp", nil)
	}
	call := func(caller, i int) error {
		requests[caller].Header["Authorization"] = values[i%len(values)]
		_, err := answer(h, requests[caller], http.StatusNoContent)
		return err
	}
	expect.NoError(b, share(len(values), manyCallers/4, call))
	return func(b *testing.B) {
		timeCallers(b, callers, call)
		if ping > 0 {
			b.ReportMetric(ping.Seconds()*1000, "ms/ping")
		}
	}
}

// refreshes has each caller refresh a grant of its own. The time includes the client's work.
func refreshes(s server, all []tokens, callers int) func(*testing.B) {
	return func(b *testing.B) {
		timeCallers(b, callers, func(caller, _ int) error {
			w, err := answer(s, s.refreshRequest(all[caller]), http.StatusOK)
			if err != nil {
				return err
			}
			return json.Unmarshal(w.Body.Bytes(), &all[caller])
		})
	}
}

// An unbatched store reads a grant as the stores read everything else: one record by its key, in
// a round trip of its own. For that it keeps a copy of each grant as a code, so no grant may change.
type unbatched struct {
	storage.Store
	versions map[storage.Key]int64
}

func newUnbatched(b *testing.B, store storage.Store, rows []row) unbatched {
	s := unbatched{store, map[storage.Key]int64{}}
	for _, r := range rows {
		s.versions[r.Key] = r.Version
	}
	expect.NoError(b, share(len(rows), loaders, func(_, i int) error {
		return store.CreateCode(b.Context(), storage.Code{Key: rows[i].Key, ExpiresAt: rows[i].ExpiresAt, Data: rows[i].Data})
	}))
	return s
}

func (s unbatched) GetGrant(ctx context.Context, key storage.Key) (storage.Grant, error) {
	code, err := s.GetCode(ctx, key)
	return storage.Grant{Key: key, Version: s.versions[key], ExpiresAt: code.ExpiresAt, Data: code.Data}, err
}

// loaders is how many goroutines fill a store.
const loaders = 8

// fill adds the rows to store, and returns it.
func fill(b *testing.B, store storage.Store, rows []row) storage.Store {
	expect.NoError(b, share(len(rows), loaders, func(_, i int) error { return store.CreateGrant(b.Context(), rows[i].Grant, rows[i].indexes) }))
	return store
}
