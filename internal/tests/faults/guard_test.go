package faults

import (
	"net/http"
	"testing"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
)

func TestGuard(t *testing.T) {
	sweep(t, guardFlows(func(w *world) *testkit.Server { return w.Server })...)
}

func TestGuardShortcut(t *testing.T) {
	// A cached decision that has expired must not stand in for a check that fails.
	expired := flow{name: "expired decision", prepare: func(w *world) attempt {
		token := w.signIn("alice").AccessToken
		w.shortcutReplica().Call(token).OK()
		time.Sleep(10 * time.Minute) // longer than EntitlementTTL, and shorter than AccessTTL
		return w.guarded(w.shortcutReplica(), token)
	}}
	sweep(t, append(guardFlows((*world).shortcutReplica), expired, expired.denied("VerifyEntitlement", "not_entitled"))...)
}

// guardFlows returns the requests that the guard of one replica is swept with.
func guardFlows(replica func(*world) *testkit.Server) []flow {
	call := func(token func(*world) string) func(*world) attempt {
		return func(w *world) attempt { return w.guarded(replica(w), token(w)) }
	}
	first := flow{name: "first request", prepare: call(func(w *world) string { return w.signIn("alice").AccessToken })}
	key := flow{name: "API key", prepare: call(func(*world) string { return apiKey })}
	return []flow{
		first,
		first.denied("VerifyEntitlement", "not_entitled"),
		{name: "first use of a pair", survives: []string{"SwapGrant"}, prepare: call(func(w *world) string {
			return firstParty(w).Refresh(w.signIn("alice").RefreshToken).OK().AccessToken
		})},
		{name: "a tenant's person", prepare: call(func(w *world) string {
			w.provision("alice")
			return w.idJAG(w.globex, "service", "alice")().OK().AccessToken
		})},
		{name: "cut off", refusal: "invalid_token", prepare: call(func(w *world) string { return w.cutOff().AccessToken })},
		key,
		key.denied("VerifyAPIKey", "invalid_token"),
	}
}

// guarded is an MCP request to a replica. Its check repeats the request, which the guard may now
// answer from its cache, and then sees that the cache does not outlast the grant.
func (w *world) guarded(replica *testkit.Server, token string) attempt {
	send := func() result { return w.answered(replica.Call(token)) }
	return attempt{send: send, check: func(first result) {
		if again := send(); again.answer != first.answer {
			w.T.Fatalf("the repeat got %q, want %q", again.answer, first.answer)
		}
		if first.answer != yes || token == apiKey {
			return
		}
		if err := w.RevokeGrant(w.T.Context(), first.Principal().GrantID); err != nil {
			w.T.Fatal(err)
		}
		replica.Call(token).Fails(http.StatusUnauthorized, "invalid_token")
	}}
}
