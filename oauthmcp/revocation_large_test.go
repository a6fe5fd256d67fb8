package oauthmcp_test

import (
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

func TestRevokingALargeTenant(t *testing.T) {
	atOffice(t, func(t *testing.T, o *office) {
		const filler = 12_000 // more than a revocation holds events for
		tokens := o.signIn("engineering")
		o.Call(tokens.AccessToken).OK()
		for i := range filler {
			row := storage.Grant{Key: storage.Key{Issuer: testkit.Issuer, ID: fmt.Sprintf("%032x", i)}, Version: 1, ExpiresAt: time.Now().Add(time.Hour)}
			if err := o.Store.CreateGrant(t.Context(), row, []string{string(grant.ByTenant("acme"))}); err != nil {
				t.Fatal(err)
			}
		}
		var deleting atomic.Int32
		o.Store.SetHook(func(method string, call func() error) error {
			if method == "DeleteGrant" {
				deleting.Add(1)
				defer deleting.Add(-1)
				time.Sleep(time.Second)
			}
			return call()
		})
		done := make(chan error)
		go func() { done <- o.RevokeGrants(t.Context(), oauthmcp.Selector{Tenant: "acme"}) }()

		synctest.Wait()
		if n := deleting.Load(); n != 64 {
			t.Errorf("%d deletions at once, want 64", n)
		}
		o.client.Refresh(tokens.RefreshToken).Fails(400, "invalid_refresh_token")
		time.Sleep(time.Minute)
		o.Call(tokens.AccessToken).Fails(401, "invalid_token")
		if left, err := o.Store.GetGrant(t.Context(), storage.Key{Issuer: testkit.Issuer, ID: fmt.Sprintf("%032x", filler-1)}); err != nil {
			t.Fatalf("the deletions were over too soon to show what the cutoff does: %+v, %v", left, err)
		}

		if err := <-done; err != nil {
			t.Fatal(err)
		}
		ended := map[string]bool{}
		for _, e := range o.Events(oauthmcp.EventRevoked) {
			ended[e.GrantID] = true
		}
		left, err := o.Store.ListGrants(t.Context(), storage.GrantQuery{Issuer: testkit.Issuer, Index: string(grant.ByTenant("acme")), Limit: 1})
		if len(ended) != filler+1 || len(left.Grants) > 0 || err != nil {
			t.Errorf("%d grants were reported, and %d are left (%v)", len(ended), len(left.Grants), err)
		}
	})
}
