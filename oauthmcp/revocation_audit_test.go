package oauthmcp_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/enterprise/scim"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

// A slowAudit is a hook that takes a while over each event of a revocation, whatever its context says.
func slowAudit(delay time.Duration) testkit.Option {
	return func(c *oauthmcp.Config) {
		record := c.Audit
		c.Audit = func(ctx context.Context, e oauthmcp.Event) {
			if e.Type == oauthmcp.EventRevoked || e.Type == oauthmcp.EventRevocationRequested {
				time.Sleep(delay)
			}
			record(ctx, e)
		}
	}
}

func TestASlowAuditHookHoldsNoRevocationUp(t *testing.T) {
	for name, door := range revocationDoors {
		for _, delay := range []time.Duration{900 * time.Millisecond, time.Hour} {
			t.Run(fmt.Sprint(name, "/", delay), func(t *testing.T) {
				atWorkplace(t, func(t *testing.T, w *workplace) {
					var tokens []string
					for range 10 {
						tokens = append(tokens, w.token("alice"))
					}
					began, answer := time.Now(), make(chan bool)
					go func() { answer <- door(w) }()
					synctest.Wait() // the hook has not returned once
					for _, token := range tokens {
						w.Call(token).Fails(401, "invalid_token")
					}
					if succeeded := <-answer; !succeeded || time.Since(began) > time.Second {
						t.Errorf("success is %v after %v", succeeded, time.Since(began))
					}
					time.Sleep(2 * time.Hour)
					if got := w.Events(oauthmcp.EventRevoked); len(got) != len(tokens) {
						t.Errorf("the hook got %d events for %d grants", len(got), len(tokens))
					}
				}, slowAudit(delay))
			})
		}
	}
}

func TestAHangingAuditHookDoesNotFailADeactivation(t *testing.T) {
	atWorkplace(t, func(t *testing.T, w *workplace) {
		w.edit("acme", func(t *enterprise.Tenant) {
			t.SCIM = &enterprise.SCIM{TokenSHA256: []string{fmt.Sprintf("%x", sha256.Sum256([]byte("scim-token")))}}
			t.Access = []enterprise.Rule{{Everyone: true, Scopes: []string{"notes:read"}}}
		})
		handler, err := scim.NewHandler(scim.Config{
			Issuer: testkit.Issuer, BaseURL: testkit.Issuer + "/scim/v2/", Tenants: w, Directory: w.Config.Enterprise.Directory,
			Revoker: w.Server, Logger: w.Config.Logger, Timeout: 500 * time.Millisecond,
		})
		if err != nil {
			t.Fatal(err)
		}
		w.Mux.Handle("/scim/v2/", handler)
		p := &provisioned{workplace: w}
		p.alice = p.create("Users", `"userName":"alice@example.com","externalId":"alice","active":true`)
		token, began := p.token("alice"), time.Now()
		p.setAliceActive(false).OK()
		if time.Since(began) > time.Second {
			t.Errorf("it took %v", time.Since(began))
		}
		p.Call(token).Fails(401, "invalid_token")
		time.Sleep(2 * time.Hour)
	}, slowAudit(time.Hour), func(c *oauthmcp.Config) { c.Enterprise.Directory = memory.New() })
}

func TestDeletingAClientEndsAccessBeforeAnyEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.New(t)
		c := s.Register("")
		token := c.SignIn("alice").AccessToken
		hanging := s.Another(func(c *oauthmcp.Config) { c.Audit = func(context.Context, oauthmcp.Event) { time.Sleep(time.Hour) } })
		done := make(chan error)
		go func() { done <- hanging.DeleteClient(t.Context(), c.ID) }()
		synctest.Wait()
		s.Call(token).Fails(401, "invalid_token")
		if err := <-done; err != nil {
			t.Error(err)
		}
		time.Sleep(2 * time.Hour)
	})
}

func TestARevocationWaitsForAHookThatKeepsPace(t *testing.T) {
	atWorkplace(t, func(t *testing.T, w *workplace) {
		for range 60 {
			w.token("alice")
		}
		if err := w.RevokeGrants(t.Context(), oauthmcp.Selector{Tenant: "acme"}); err != nil {
			t.Fatal(err)
		}
		if got := w.Events(oauthmcp.EventRevoked); len(got) != 60 {
			t.Errorf("the hook had %d of 60 events when the call returned", len(got))
		}
	}, slowAudit(50*time.Millisecond))
}

func TestOnlyADeletedGrantIsReportedAsRevoked(t *testing.T) {
	for _, grants := range []int{3, 40} { // one by one, and in parallel
		s := testkit.New(t)
		c := s.Client()
		for range grants {
			c.SignIn("alice")
		}
		var deletions atomic.Int32
		s.Store.SetHook(func(method string, call func() error) error {
			if method == "DeleteGrant" && deletions.Add(1) > 2 {
				return testkit.ErrOutage
			}
			return call()
		})
		page := openConnections(s, "alice")
		s.Seen(s.Submit(page, "disconnect", "all")).Fails(503, "unavailable")
		live, _, err := s.ListGrants(t.Context(), oauthmcp.Selector{Subject: "alice"}, "")
		events := s.Events(oauthmcp.EventRevoked)
		if err != nil || len(events) != 2 || len(live) != grants-2 {
			t.Fatalf("%d events and %d live grants of %d (%v)", len(events), len(live), grants, err)
		}
		for _, g := range live {
			if g.ID == events[0].GrantID || g.ID == events[1].GrantID {
				t.Errorf("the live grant %s was reported as revoked", g.ID)
			}
		}
		s.Store.SetHook(nil)
		wantConnections(t, s.Submit(page, "disconnect", "all"), 0)
		if got := s.Events(oauthmcp.EventRevoked); len(got) != grants {
			t.Errorf("%d events for %d grants", len(got), grants)
		}
	}
}
