package oauthmcp_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// A keyTable is a host's API keys.
type keyTable struct{ owners sync.Map }

func (k *keyTable) option(c *oauthmcp.Config) { c.APIKeys, c.APIKeyHeader = k, "X-API-Key" }

func (k *keyTable) VerifyAPIKey(_ context.Context, key oauthmcp.APIKey) (oauthmcp.Principal, error) {
	if owner, ok := k.owners.Load(key.Key); ok && key.Resource == testkit.Resource {
		return owner.(oauthmcp.Principal), nil
	}
	return oauthmcp.Principal{}, oauthmcp.ErrDenied
}

func TestAPIKeysFollowTheSameRules(t *testing.T) {
	var keys keyTable
	s := testkit.New(t, keys.option, guardRules(sampleRules))
	keys.owners.Store("sk_alice", oauthmcp.Principal{Subject: "alice", Scopes: []string{"notes:read", "unknown"}, GrantID: "made up"})

	for _, r := range []*testkit.Response{s.Call("sk_alice"), s.Do("GET", testkit.Resource, "", "X-Api-Key", "sk_alice")} {
		wantCallerScopes(t, r, "notes:read")
		if p := r.Principal(); p.Subject != "alice" || p.Resource != testkit.Resource || p.GrantID != "" {
			t.Errorf("the handler saw %+v", p)
		}
	}
	s.CallTool("sk_alice", "add").Fails(403, "insufficient_scope")
	s.CallTool("sk_alice", "export").Fails(403, "not_entitled")
	s.Do("GET", testkit.Resource, "", "X-Api-Key", "sk_alice", "Authorization", "Bearer sk_alice").Fails(400, "malformed_request")

	keys.owners.Store("sk_alice", oauthmcp.Principal{Subject: "alice", Scopes: []string{"notes:read", "notes:write"}, Entitlements: []string{"pro"}})
	s.CallTool("sk_alice", "add").OK()
	s.CallTool("sk_alice", "export").OK()

	keys.owners.Delete("sk_alice")
	wantGuardChallenge(t, s.CallTool("sk_alice", "search").Fails(401, "invalid_token"), "invalid_token", "notes:read")
	postToGuard(s, "", rpcCall("ping", "{}"), "X-Api-Key", "").Fails(401, "invalid_token")
	keys.owners.Store("sk_nobody", oauthmcp.Principal{})
	s.CallTool("sk_nobody", "search").Fails(500, "host_mistake")
}

func TestAPIKeysAnswerToTheEntitlementVerifier(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var keys keyTable
		var plans planService
		s := testkit.New(t, keys.option, plans.option, guardRules(sampleRules))
		keys.owners.Store("sk_alice", oauthmcp.Principal{Subject: "alice", Scopes: []string{"notes:read"}, Entitlements: []string{"pro"}})
		s.CallTool("sk_alice", "export").Fails(403, "not_entitled")
		plans.grants("pro")
		time.Sleep(5 * time.Second)
		s.CallTool("sk_alice", "export").OK()
		plans.fails(oauthmcp.ErrDenied)
		s.Call("sk_alice").OK()
		time.Sleep(time.Minute)
		s.Call("sk_alice").Fails(403, "not_entitled")
	})
}

func TestATenantsResourceRefusesOthersAPIKeys(t *testing.T) {
	tenants, err := enterprise.Static()
	if err != nil {
		t.Fatal(err)
	}
	var keys keyTable
	s := testkit.New(t, keys.option, func(c *oauthmcp.Config) {
		c.Enterprise, c.Resources[0].Tenant = &enterprise.Config{Tenants: tenants}, "acme"
	})
	keys.owners.Store("sk_alice", oauthmcp.Principal{Subject: "alice", Tenant: "acme"})
	keys.owners.Store("sk_bob", oauthmcp.Principal{Subject: "bob"})
	s.Call("sk_alice").OK()
	s.Call("sk_bob").Fails(403, "wrong_tenant")
}

func TestTheAPIKeyHookNeverSeesTheLibrarysTokens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.New(t, func(c *oauthmcp.Config) {
			c.APIKeyHeader = "X-API-Key"
			c.APIKeys = oauthmcp.APIKeyVerifierFunc(func(_ context.Context, k oauthmcp.APIKey) (oauthmcp.Principal, error) {
				t.Errorf("the hook saw %q", k.Key)
				return oauthmcp.Principal{}, oauthmcp.ErrDenied
			})
		})
		c := s.Client()
		tokens := c.SignIn("alice")
		s.Call(tokens.AccessToken).OK()
		time.Sleep(time.Hour)
		for _, text := range []string{tokens.AccessToken, tokens.RefreshToken, c.Code("alice"), "Bearer " + tokens.AccessToken} {
			s.Call(text).Fails(401, "invalid_token")
			s.Do("GET", testkit.Resource, "", "X-API-Key", text).Fails(401, "invalid_token")
		}
	})
}

func TestAnAPIKeyOutageIsRetryableAndLogsNoKey(t *testing.T) {
	for way, fail := range waysNotToAnswer {
		runWithFakeClock(t, way, func(t *testing.T) {
			s := testkit.New(t, guardRules(sampleRules), func(c *oauthmcp.Config) {
				c.APIKeys = oauthmcp.APIKeyVerifierFunc(func(_ context.Context, k oauthmcp.APIKey) (oauthmcp.Principal, error) {
					return oauthmcp.Principal{}, fmt.Errorf("looking up %s: %w", k.Key, fail(oauthmcp.ErrDenied))
				})
			})
			wantRetryLater(t, "unavailable", func() *testkit.Response { return s.CallTool("sk_alice", "search") })
			if log := s.Log(); strings.Contains(log, "sk_alice") || !strings.Contains(log, "cause=") {
				t.Errorf("want the cause without the key in %s", log)
			}
			time.Sleep(time.Minute) // for the call that hangs
		})
	}
}
