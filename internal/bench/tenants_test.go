package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

// BenchmarkTenants takes the tenants in turn. Each has an identity provider and a key set of
// its own, already fetched, and one person.
func BenchmarkTenants(b *testing.B) {
	counts := []int{1000, size(10_000, 1100)}
	for _, n := range counts {
		b.Run("issue/"+strconv.Itoa(n), func(b *testing.B) {
			m, turn := newManaged(b, n, 0), 0
			timeBatches(b, func() batch {
				requests := make([]*http.Request, size(500, 10))
				for i := range requests {
					requests[i] = assertionRequest(m.assertions[turn%n])
					turn++
				}
				return batch{server: m, requests: requests}
			})
		})
	}
	for _, n := range counts {
		b.Run("guard/"+strconv.Itoa(n), func(b *testing.B) {
			// A round of the tenants takes longer than this, so every request gets the periodic check.
			m := newManaged(b, n, time.Millisecond)
			m.lookups.Store(0)
			timeGuard(b, m, m.grants)
			if got := m.lookups.Load(); got < int64(b.N) {
				b.Fatalf("only %d of %d requests were checked in full", got, b.N)
			}
		})
	}
}

const (
	jwtBearer   = "urn:ietf:params:oauth:grant-type:jwt-bearer"
	agentID     = "agent"
	agentSecret = "a secret for benchmarks, and no secret"
)

// A managed server has an ID-JAG and a token for each of its tenants.
type managed struct {
	server
	assertions []string
	grants     []tokens
	lookups    atomic.Int64
}

func newManaged(b *testing.B, n int, entitlementTTL time.Duration) *managed {
	key, sign := newSigner(b, "oauth-id-jag+jwt")
	keys, err := json.Marshal(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: key, Algorithm: "ES256", Use: "sig"}}})
	expect.NoError(b, err)
	m, tenants := new(managed), make([]enterprise.Tenant, n)
	for i := range tenants {
		idp := fmt.Sprintf("https://idp-%d.example.com", i)
		tenants[i] = enterprise.Tenant{
			ID:                "tenant-" + strconv.Itoa(i),
			Contract:          enterprise.Contract{Tier: "enterprise", ManagedAuthorization: true},
			IdentityProviders: []enterprise.IdentityProvider{{Issuer: idp, JWKSURI: idp + "/keys"}},
			Access:            []enterprise.Rule{{Group: "engineering", Scopes: []string{scope}, Entitlements: []string{"pro"}}},
		}
		m.assertions = append(m.assertions, sign(claims{
			Claims:   jwt.Claims{Issuer: idp, Subject: person(i), Audience: jwt.Audience{issuer}},
			ClientID: agentID, Scope: scope, Groups: []string{"everyone", "engineering"},
		}))
	}
	resolver, err := enterprise.Static(tenants...)
	expect.NoError(b, err)

	cfg := defaults(memory.New())
	cfg.EntitlementTTL, cfg.Network.Transport = entitlementTTL, everyURL(keys)
	cfg.Clients = []oauthmcp.Client{{ID: agentID, Secrets: []string{agentSecret}, GrantTypes: []string{jwtBearer}}}
	cfg.Enterprise = &enterprise.Config{Tenants: enterprise.TenantResolverFunc(func(ctx context.Context, q enterprise.TenantQuery) (enterprise.Tenant, error) {
		m.lookups.Add(1)
		return resolver.ResolveTenant(ctx, q)
	})}
	m.server, _ = newOAuthMCP(b, cfg)
	for _, assertion := range m.assertions {
		t := readTokens(b, mustServe(b, m, assertionRequest(assertion), http.StatusOK))
		m.call(b, t, http.StatusNoContent)
		m.grants = append(m.grants, t)
	}
	return m
}

// assertionRequest authenticates, so it may present an assertion again.
func assertionRequest(assertion string) *http.Request {
	return postForm("/oauth/token", url.Values{
		"grant_type": {jwtBearer}, "assertion": {assertion}, "client_id": {agentID}, "client_secret": {agentSecret},
	})
}
