package bench

import (
	"context"
	"net/http"
	"net/url"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

// BenchmarkCustomers calls the guard with 100,000 grants in turn, on the path of a real store. They
// are spread over one customer, or each has a customer of its own. The two take turns in one loop,
// so that the machine's other work falls on both alike.
func BenchmarkCustomers(b *testing.B) {
	grants := size(100_000, 200)
	one, many := newCustomers(b, 1, grants), newCustomers(b, grants, grants)
	runtime.GC() // of what the set-up has left
	const turn = 100
	var forOne, forMany time.Duration
	for i := 0; b.Loop(); i += turn {
		forOne += one.call(b, i, turn)
		forMany += many.call(b, i, turn)
	}
	b.ReportMetric(float64(forOne)/float64(b.N*turn), "ns/call-with-one")
	b.ReportMetric(float64(forMany)/float64(b.N*turn), "ns/call-with-many")
	b.ReportMetric(float64(forMany)/float64(forOne), "ratio")
}

type customers struct {
	guard http.Handler
	// paths and bearers are by grant.
	paths   []string
	bearers [][]string
}

func newCustomers(b *testing.B, n, grants int) customers {
	cfg := defaults(wrappedStore{memory.New()})
	cfg.Resources[0].URL, cfg.EntitlementTTL, cfg.ClientCredentials = issuer+"/t/{customer}/mcp", time.Hour, true
	cfg.ResourceResolver = oauthmcp.ResourceResolverFunc(func(_ context.Context, q oauthmcp.ResourceQuery) (oauthmcp.Resource, error) {
		return oauthmcp.Resource{ID: q.Customer, Tenant: q.Customer}, nil
	})
	cfg.WorkspaceResolver = oauthmcp.WorkspaceResolverFunc(func(_ context.Context, q oauthmcp.WorkspaceQuery) ([]oauthmcp.Workspace, error) {
		customer := q.Resource[len(issuer+"/t/") : len(q.Resource)-len("/mcp")]
		return []oauthmcp.Workspace{{ID: customer, Tenant: customer}}, nil
	})
	cfg.Clients = []oauthmcp.Client{{ID: agentID, Secrets: []string{agentSecret}, GrantTypes: []string{"client_credentials"}}}
	srv, err := oauthmcp.New(cfg)
	expect.NoError(b, err)

	c, endpoint := customers{guard: srv.Protect(admitted)}, srv.TokenHandler()
	for i := range grants {
		path := "/t/customer-" + strconv.Itoa(1_000_000+i%n) + "/mcp"
		issued := readTokens(b, mustServe(b, endpoint, postForm("/oauth/token", url.Values{
			"grant_type": {"client_credentials"}, "client_id": {agentID}, "client_secret": {agentSecret}, "resource": {issuer + path},
		}), http.StatusOK))
		c.paths, c.bearers = append(c.paths, path), append(c.bearers, bearers([]tokens{issued})...)
	}
	c.call(b, 0, grants) // each grant's first call has the periodic check
	return c
}

func (c customers) call(b *testing.B, first, count int) time.Duration {
	r := newRequest(http.MethodPost, "/mcp", nil)
	began := time.Now()
	for i := first; i < first+count; i++ {
		r.URL.Path, r.Header["Authorization"] = c.paths[i%len(c.paths)], c.bearers[i%len(c.paths)]
		mustServe(b, c.guard, r, http.StatusNoContent)
	}
	return time.Since(began)
}
