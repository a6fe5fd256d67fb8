package oauthmcp_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// fastClock is the store as a replica whose clock is ahead uses it for a revocation.
type fastClock struct {
	storage.Store
	ahead time.Duration
}

func (s fastClock) RaiseMark(ctx context.Context, key storage.Key, floor int64) error {
	return s.Store.RaiseMark(ctx, key, floor+s.ahead.Milliseconds())
}

func revokeAhead(s *testkit.Server, ahead time.Duration, sel oauthmcp.Selector) {
	s.T.Helper()
	fast := s.Another(func(c *oauthmcp.Config) { c.Store = fastClock{c.Store, ahead} })
	if err := fast.RevokeGrants(s.T.Context(), sel); err != nil {
		s.T.Fatal(err)
	}
}

func TestARevocationByAFastClockHoldsAndLocksNobodyOut(t *testing.T) {
	for _, sel := range []oauthmcp.Selector{{Tenant: "acme"}, {ClientID: "agent"}, {Subject: aliceAtAcme}} {
		atWorkplace(t, func(t *testing.T, w *workplace) {
			began, old, before := time.Now(), w.token("alice"), w.jag("alice")
			time.Sleep(time.Second)
			revokeAhead(w.Server, 24*time.Hour, sel)
			w.Call(old).Fails(401, "invalid_token")
			fresh, after := w.token("alice"), w.jag("alice")
			w.present(before).Fails(400, "assertion_revoked")

			time.Sleep(2 * time.Minute)
			replica := w.agent.At(w.Another())
			presentJAG(replica, before).Fails(400, "assertion_revoked")
			presentJAG(replica, after).OK()
			w.Call(fresh).OK()
			if n := strings.Count(w.Log(), "clock"); n != 1 || !strings.Contains(w.Log(), "ahead=24h0m0s") {
				t.Errorf("the log names the clock %d times:\n%s", n, w.Log())
			}

			// A second revocation, by a right clock, is not lost under the first.
			if err := w.RevokeGrants(t.Context(), sel); err != nil {
				t.Fatal(err)
			}
			w.Call(fresh).Fails(401, "invalid_token")
			w.present(after).Fails(400, "assertion_revoked")
			w.token("alice")

			time.Sleep(time.Until(began.Add(24*time.Hour - 30*time.Second))) // the cutoff is now within the skew
			w.token("alice")
		})
	}
}

func TestARevocationByAFastClockAsksForOneFreshSignIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		signedInAt, logins := time.Now(), 0
		s := testkit.New(t, func(c *oauthmcp.Config) {
			c.Authenticator = oauthmcp.AuthenticatorFunc(func(_ http.ResponseWriter, _ *http.Request, in oauthmcp.SignIn) (oauthmcp.User, error) {
				if in.Fresh {
					signedInAt = time.Now()
					logins++
				}
				return oauthmcp.User{Subject: "alice", SignedInAt: signedInAt}, nil
			})
		})
		c := s.Client()
		old := c.SignIn("")
		time.Sleep(time.Hour)
		revokeAhead(s, 24*time.Hour, oauthmcp.Selector{ClientID: c.ID})
		c.Refresh(old.RefreshToken).Fails(400, "invalid_refresh_token")
		for range 2 {
			c.Refresh(c.SignIn("").RefreshToken).OK()
			time.Sleep(time.Hour)
		}
		if logins != 1 || strings.Contains(s.Log(), "Authenticator") {
			t.Errorf("%d fresh sign-ins, and the log:\n%s", logins, s.Log())
		}

		// A session that the fast replica has dated is no newer for that.
		signedInAt = time.Now().Add(24 * time.Hour)
		revokeAhead(s, 24*time.Hour, oauthmcp.Selector{Subject: "alice"})
		if c.SignIn(""); logins != 2 {
			t.Error("a session from before the revocation made a grant")
		}
	})
}

func TestACutoffWithinTheSkewIsTakenAsItIs(t *testing.T) {
	atWorkplace(t, func(t *testing.T, w *workplace) {
		revokeAhead(w.Server, time.Minute, oauthmcp.Selector{Tenant: "acme"})
		w.present(w.jag("alice")).Fails(400, "assertion_revoked")
		time.Sleep(time.Minute + time.Second)
		if w.token("alice"); strings.Contains(w.Log(), "clock") {
			t.Errorf("the log blames a clock:\n%s", w.Log())
		}
	})
}

func TestAFutureCutoffFailsClosed(t *testing.T) {
	atWorkplace(t, func(_ *testing.T, w *workplace) {
		revokeAhead(w.Server, 24*time.Hour, oauthmcp.Selector{Tenant: "acme"})
		w.Store.SetHook(func(method string, call func() error) error {
			if method == "SetMark" {
				return testkit.ErrOutage
			}
			return call()
		})
		w.present(w.jag("alice")).Fails(503, "unavailable")
		w.Store.SetHook(nil)
		w.token("alice")
	})
}
