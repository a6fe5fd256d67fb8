//go:build unix

package compat

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/examples/customstore"
	"github.com/gooauthmcp/go-oauthmcp/internal/clients"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
)

// TestCustomStoreServesEveryFeature uses a store that has the methods of storage.Store and nothing
// else. TestTheReleasesStore, in internal/e2e, runs it with the first release's source of that store.
func TestCustomStoreServesEveryFeature(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const platformURL = "https://platform.example"
		dir := t.TempDir()
		start := func() product {
			return newProduct(t, expect.Value(customstore.Open(dir)), testkit.WithDPoP, testkit.WithResourceServer, func(c *oauthmcp.Config) {
				c.Clients = append(c.Clients, oauthmcp.Client{ID: "job", Workload: &oauthmcp.Workload{Issuer: platformURL, Subject: "main"}})
			})
		}
		held := start().fill()
		p := start()
		p.use(held)
		expect.NoError(t, p.Check(t.Context()))

		key := testkit.NewProofKey()
		bound := p.Register("").With(key)
		tokens := bound.Refresh(bound.SignIn("alice").RefreshToken).OK()
		p.CallWith(key, tokens.AccessToken).OK()
		bound.With(testkit.NewProofKey()).Refresh(tokens.RefreshToken).Fails(400, "wrong_dpop_key")

		assertion := p.NewIdP(platformURL).Sign("JWT", oauthmcptest.Claims{"sub": "main", "aud": p.Issuer()})
		job := (&testkit.Client{Server: p.Server, ID: "job"}).Post("token",
			"grant_type", clients.JWTBearer, "assertion", assertion, "resource", testkit.Resource).OK()
		if c := p.Call(job.AccessToken).Principal(); c.Subject != "client:job" {
			t.Errorf("the workload is %+v", c)
		}

		parent := p.app.SignIn("bob").AccessToken
		exchanged := p.ResourceServer().Exchange(parent).OK().AccessToken
		p.CallArchive(exchanged).OK()
		if !p.ResourceServer().Introspect(parent).Active() {
			t.Error("a live token is inactive")
		}
		p.app.Post("revoke", "token", parent).OK()
		time.Sleep(time.Minute) // EntitlementTTL
		p.CallArchive(exchanged).Fails(401, "invalid_token")
		if p.ResourceServer().Introspect(parent).Active() {
			t.Error("a revoked token is active")
		}
	})
}
