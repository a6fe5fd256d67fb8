package oauthmcp_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
)

// On the memory store itself the guard reads only a grant's version. The fixture's usual store is
// wrapped, and so never takes that way.

func TestOnTheMemoryStoreARevocationHoldsAtOnce(t *testing.T) {
	s := testkit.New(t, quietlyInMemory)
	c := s.Client()
	revoked, kept := c.SignIn("alice"), c.SignIn("alice")
	for range 2 {
		s.Call(revoked.AccessToken).OK()
		s.Call(kept.AccessToken).OK()
	}
	c.At(s.Another()).Post("revoke", "token", revoked.RefreshToken).OK()
	s.Call(revoked.AccessToken).Fails(401, "invalid_token")
	s.Call(kept.AccessToken).OK()
}

func TestOnTheMemoryStoreTheGuardStartsTheGrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.New(t, quietlyInMemory)
		c := s.Client()
		first := c.SignIn("alice")
		s.Call(first.AccessToken).OK()
		second := c.Refresh(first.RefreshToken).OK()
		s.Call(first.AccessToken).OK()
		s.Call(second.AccessToken).OK()

		time.Sleep(5*time.Minute - time.Second)
		c.Refresh(first.RefreshToken).OK()
		time.Sleep(time.Second)
		c.Refresh(first.RefreshToken).Fails(400, "refresh_token_reused")
	})
}
