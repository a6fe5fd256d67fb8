package bench

import (
	"iter"
	"net/http"
	"slices"
	"strconv"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// A grown server has the same live grants whatever its size, scattered among filler.
type grown struct {
	server
	admin  *oauthmcp.Server
	name   string
	grants []tokens
	// turn goes on from one run to the next, so that repeats do not work on the same few rows.
	turn int
}

// BenchmarkGrowth needs about 1 GB of disk for each engine in turn.
func BenchmarkGrowth(b *testing.B) {
	live, liveRows := recordGrants(b, liveGrants())
	for _, engine := range []struct {
		name string
		load func(*testing.B, iter.Seq[row]) storage.Store
	}{{"sqlite", loadSQLite}, {"postgres", loadPostgres}} {
		b.Run(engine.name, func(b *testing.B) {
			var servers []*grown
			for _, total := range []int{size(100_000, 200), size(1_000_000, 2000)} {
				g := &grown{name: strconv.Itoa(total), grants: slices.Clone(live)}
				g.server, g.admin = newOAuthMCP(b, defaults(engine.load(b, scatter(liveRows, total))))
				servers = append(servers, g)
			}
			for _, operation := range []struct {
				name string
				time func(*grown, *testing.B)
			}{{"guard", (*grown).timeGuard}, {"refresh", (*grown).timeRefresh}, {"revoke", (*grown).timeRevoke}} {
				for _, g := range servers {
					b.Run(operation.name+"/"+g.name, func(b *testing.B) { operation.time(g, b) })
				}
			}
		})
	}
}

// BenchmarkGrantSize reports a grant's sealed data, and its share of PostgreSQL's tables and indexes.
func BenchmarkGrantSize(b *testing.B) {
	_, live := recordGrants(b, size(100, 10))
	total := size(100_000, 200)
	_, pool := openPostgres(b, postgresConfig(b))
	fillPostgres(b, pool, scatter(live, total))
	var onDisk int64
	for b.Loop() {
		expect.NoError(b, pool.QueryRow(b.Context(),
			`SELECT pg_total_relation_size('oauthmcp_grants') + pg_total_relation_size('oauthmcp_grant_indexes')`).Scan(&onDisk))
	}
	b.ReportMetric(float64(len(live[0].Data)), "sealed-bytes")
	b.ReportMetric(float64(onDisk)/float64(total), "postgres-bytes")
}

func (g *grown) timeGuard(b *testing.B) {
	for _, t := range g.grants { // so that each has had its periodic check
		g.call(b, t, http.StatusNoContent)
	}
	timeGuard(b, g, g.grants)
}

// next returns the index of the first of the next n people.
func (g *grown) next(n int) int {
	if g.turn+n > len(g.grants) {
		g.turn = 0
	}
	g.turn += n
	return g.turn - n
}

func (g *grown) timeRefresh(b *testing.B) {
	n := size(200, 10)
	timeBatches(b, func() batch { return g.refreshBatch(b, g.grants[g.next(n):][:n]) })
}

// timeRevoke ends one person's grants, and untimed sees that it has and signs them in again.
func (g *grown) timeRevoke(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		i := g.next(1)
		expect.NoError(b, g.admin.RevokeGrants(b.Context(), oauthmcp.Selector{Subject: person(i)}))
		b.StopTimer()
		g.call(b, g.grants[i], http.StatusUnauthorized)
		g.grants[i] = g.signIn(b, person(i))
		b.StartTimer()
	}
}
