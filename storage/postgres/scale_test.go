package postgres

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// everyone is the index that all grants have, and the group that has all users.
const everyone = "a11"

// digest(i) is the ID, and the index of its own, of the i-th grant or user.
func digest(i int) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(strconv.Itoa(i)))) }

const digests = `(SELECT encode(sha256(i::text::bytea), 'hex') AS digest FROM generate_series(1, $1::int) i) digests`

func addGrants(t testing.TB, s *Store, n int) {
	execute(t, s.pools.host, `
		WITH added AS (
			INSERT INTO oauthmcp_grants (issuer, id, version, expires_at, data)
			SELECT $2, digest, 1, $3, repeat(digest, 6)::bytea FROM `+digests+` RETURNING serial, id)
		INSERT INTO oauthmcp_grant_indexes SELECT serial, $2, unnest(ARRAY[id, $4]) FROM added`,
		n, issuer, later, everyone)
}

func addUsers(t testing.TB, s *Store, n int) {
	execute(t, s.pools.host, `
		WITH added AS (
			INSERT INTO oauthmcp_entries (issuer, tenant, kind, id, version, name, indexes, data)
			SELECT $2, $3, 'user', digest, 1, digest, ARRAY[digest], repeat(digest, 6)::bytea FROM `+digests+` RETURNING serial, id)
		INSERT INTO oauthmcp_entry_indexes SELECT serial, $2, $3, 'user', id, id FROM added`,
		n, issuer, users.Tenant)
	var all storage.MemberChange
	for i := range n {
		all.Add = append(all.Add, digest(i+1))
	}
	expect.NoError(t, s.PutEntry(t.Context(), groups, storage.Entry{ID: everyone, Version: 1, Name: everyone}, all))
}

// underEachPlan runs a test with each kind of query plan, with statistics and without. The test calls
// analyze once it has added its rows.
func underEachPlan(t *testing.T, test func(t *testing.T, s *Store, analyze func())) {
	for _, plans := range []string{"force_custom_plan", "force_generic_plan"} {
		for statistics, statement := range map[string]string{"no statistics": "SELECT", "statistics": "ANALYZE " + allTables} {
			t.Run(plans+", "+statistics, func(t *testing.T) {
				config := newSchema(t)
				config.MaxConns = 1
				config.ConnConfig.RuntimeParams["plan_cache_mode"] = plans
				s := newStore(t, config, Options{})
				test(t, s, func() { execute(t, s.pools.host, statement) })
			})
		}
	}
}

func TestNoCallReadsManyRows(t *testing.T) {
	const rows = 2000
	underEachPlan(t, func(t *testing.T, s *Store, analyze func()) {
		addGrants(t, s, rows)
		addUsers(t, s, rows)
		execute(t, s.pools.host, `INSERT INTO oauthmcp_clients (issuer, id, name, self_registered, jwks, jwks_uri)
					SELECT issuer, id, '', true, '', '' FROM oauthmcp_grants;
					INSERT INTO oauthmcp_codes SELECT issuer, id, expires_at FROM oauthmcp_grants;
					INSERT INTO oauthmcp_marks SELECT issuer, id, 1 FROM oauthmcp_grants`)
		analyze()

		rowsRead := func() int {
			execute(t, s.pools.host, `SELECT pg_stat_force_next_flush()`)
			return count(t, s.pools.host, `SELECT
						(SELECT sum(seq_tup_read) FROM pg_stat_user_tables WHERE schemaname = current_schema) +
						(SELECT sum(idx_tup_read) FROM pg_stat_user_indexes WHERE schemaname = current_schema)`)
		}
		start := rowsRead()
		before := start
		for _, c := range append(storeCalls(t.Context(), s), directoryCalls(t.Context(), s)...) {
			expect.NoError(t, c.run())
			after := rowsRead()
			if after-before > 50 {
				t.Errorf("%s read %d rows", c.name, after-before)
			}
			before = after
		}
		if before == start {
			t.Error("the server counts no rows; is track_counts off?")
		}
	})
}

const allTables = `oauthmcp_clients, oauthmcp_codes, oauthmcp_grants, oauthmcp_grant_indexes, oauthmcp_marks,
	oauthmcp_entries, oauthmcp_entry_indexes, oauthmcp_members`

type countingConn struct {
	net.Conn
	writes *atomic.Int64
}

func (c countingConn) Write(p []byte) (int, error) {
	c.writes.Add(1)
	return c.Conn.Write(p)
}

// In this mode, which is also the one for a transaction pooler, pgx prepares nothing.
func TestEachStoreCallIsOneRoundTrip(t *testing.T) {
	var writes atomic.Int64
	config := newSchema(t)
	config.MaxConns = 1
	config.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false }
	config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeExec
	dial := config.ConnConfig.DialFunc
	config.ConnConfig.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		return countingConn{conn, &writes}, err
	}
	s := newStore(t, config, Options{})
	for _, c := range storeCalls(t.Context(), s) {
		writes.Store(0)
		expect.NoError(t, c.run())
		if n := writes.Load(); n != 1 {
			t.Errorf("%s made %d round trips", c.name, n)
		}
	}
	addUsers(t, s, 1)
	for _, c := range directoryCalls(t.Context(), s) {
		expect.NoError(t, c.run())
	}
}

func BenchmarkDirectory(b *testing.B) {
	for _, size := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint("users=", size), func(b *testing.B) {
			s, ctx := newStore(b, newSchema(b), Options{}), b.Context()
			addUsers(b, s, size)
			execute(b, s.pools.host, "VACUUM ANALYZE "+allTables)
			b.Run("FindPerson", func(b *testing.B) {
				for b.Loop() {
					page, err := s.ListEntries(ctx, users, storage.EntryQuery{Index: digest(1 + rand.IntN(size)), Limit: 2})
					if err != nil || len(page.Entries) != 1 {
						b.Fatal(page, err)
					}
					if in, err := s.ListGroupsOf(ctx, users, page.Entries[0].ID); err != nil || len(in) != 1 {
						b.Fatal(in, err)
					}
				}
			})
			b.Run("ChangeMembership", func(b *testing.B) {
				// Each change is a real one: a user leaves, and then comes back.
				var change storage.MemberChange
				for b.Loop() {
					change = (storage.MemberChange{Add: change.Remove})
					if change.Add == nil {
						change.Remove = []string{digest(1 + rand.IntN(size))}
					}
					expect.NoError(b, s.ChangeMembers(ctx, groups, everyone, change))
				}
				expect.NoError(b, s.ChangeMembers(ctx, groups, everyone, storage.MemberChange{Add: change.Remove}))
			})
		})
	}
}

func BenchmarkGrants(b *testing.B) {
	for _, size := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint("grants=", size), func(b *testing.B) {
			s, ctx := newStore(b, newSchema(b), Options{}), b.Context()
			addGrants(b, s, size)
			execute(b, s.pools.host, "VACUUM ANALYZE "+allTables)
			get := func(b *testing.B) storage.Grant {
				g, err := s.GetGrant(ctx, storage.Key{Issuer: issuer, ID: digest(1 + rand.IntN(size))})
				expect.NoError(b, err)
				return g
			}
			b.Run("Get", func(b *testing.B) {
				for b.Loop() {
					get(b)
				}
			})
			b.Run("GetAndSwap", func(b *testing.B) {
				for b.Loop() {
					g := get(b)
					g.Version++
					g.ExpiresAt = g.ExpiresAt.AddDate(0, 0, 1)
					expect.NoError(b, s.SwapGrant(ctx, g))
				}
			})
			b.Run("ListOnePerson", func(b *testing.B) {
				for b.Loop() {
					page, err := s.ListGrants(ctx, storage.GrantQuery{Issuer: issuer, Index: digest(1 + rand.IntN(size)), Limit: 1000})
					if err != nil || len(page.Grants) != 1 {
						b.Fatal(page, err)
					}
				}
			})
		})
	}
}
