package bench

import (
	"context"
	"encoding/json"
	"flag"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

var tenantSize = flag.Int("people", 100_000, "how many people the tenant of BenchmarkRevokeTenant has")

// BenchmarkRevokeTenant times RevokeGrants for a tenant whose people have one grant each, with
// an audit hook. Setting up takes far longer than that, so run it with -benchtime 1x.
func BenchmarkRevokeTenant(b *testing.B) {
	for _, engine := range []struct {
		name string
		open func(*testing.B) storage.Store
	}{{"sqlite", newSQLite}, {"postgres", newPostgres}, {"redis", newRedis}} {
		b.Run(engine.name, func(b *testing.B) {
			for range b.N {
				b.StopTimer()
				revoke := prepareRevocation(b, engine.open(b))
				b.StartTimer()
				revoke()
			}
		})
	}
	b.Run("redis-1ms-away", func(b *testing.B) {
		for range b.N {
			b.StopTimer()
			remote := remoteRedis(b)
			revoke := prepareRevocation(b, remote.store)
			remote.moveAway(b, time.Millisecond)
			b.StartTimer()
			revoke()
		}
	})
}

func prepareRevocation(b *testing.B, store storage.Store) (revoke func()) {
	people := size(*tenantSize, 40)
	var ended atomic.Int64
	admin := newLargeTenant(b, store, people, func(_ context.Context, e oauthmcp.Event) {
		if e.Type == oauthmcp.EventRevoked {
			ended.Add(1)
		}
	})
	return func() {
		expect.NoError(b, admin.RevokeGrants(b.Context(), oauthmcp.Selector{Tenant: "acme"}))
		if ended.Load() != int64(people) {
			b.Fatalf("%d of %d grants ended", ended.Load(), people)
		}
	}
}

func newLargeTenant(b *testing.B, store storage.Store, people int, audit func(context.Context, oauthmcp.Event)) *oauthmcp.Server {
	const idp, signInsAtOnce = "https://idp.example.com", 4
	key, sign := newSigner(b, "oauth-id-jag+jwt")
	keys, err := json.Marshal(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: key, Algorithm: "ES256", Use: "sig"}}})
	expect.NoError(b, err)
	resolver, err := enterprise.Static(enterprise.Tenant{
		ID: "acme", Contract: enterprise.Contract{ManagedAuthorization: true},
		IdentityProviders: []enterprise.IdentityProvider{{Issuer: idp, JWKSURI: idp + "/keys"}},
		Access:            []enterprise.Rule{{Everyone: true, Scopes: []string{scope}}},
	})
	expect.NoError(b, err)
	cfg := defaults(store)
	cfg.Network.Transport, cfg.Enterprise, cfg.Audit = everyURL(keys), &enterprise.Config{Tenants: resolver}, audit
	cfg.Clients = []oauthmcp.Client{{ID: agentID, Secrets: []string{agentSecret}, GrantTypes: []string{jwtBearer}}}
	s, admin := newOAuthMCP(b, cfg)

	var wg sync.WaitGroup
	for first := range signInsAtOnce {
		wg.Go(func() {
			for i := first; i < people && !b.Failed(); i += signInsAtOnce {
				assertion := sign(claims{
					Claims: jwt.Claims{Issuer: idp, Subject: person(i), Audience: jwt.Audience{issuer}}, ClientID: agentID, Scope: scope,
				})
				serve(b, s, assertionRequest(assertion), http.StatusOK)
			}
		})
	}
	wg.Wait()
	return admin
}
