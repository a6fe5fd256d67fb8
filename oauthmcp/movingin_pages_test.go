package oauthmcp_test

import (
	"context"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
)

func movingInWithoutTokens(c *oauthmcp.Config) { c.MovingIn = &oauthmcp.MovingIn{} }

// revokeAtAnEarlierGuard leaves a second on either side of the revocation.
func revokeAtAnEarlierGuard(t *testing.T, s *testkit.Server, subject string) {
	t.Helper()
	guard := s.Another(underAnotherIssuer, func(c *oauthmcp.Config) {
		*c = oauthmcp.Config{
			Issuer: c.Issuer, Store: c.Store, Keys: c.Keys, Resources: c.Resources, Logger: c.Logger, Network: c.Network,
			OutsideIssuers: []oauthmcp.OutsideIssuer{{Issuer: outsideURL}},
			Accounts: oauthmcp.AccountLinkerFunc(func(_ context.Context, u oauthmcp.ExternalUser) (oauthmcp.User, error) {
				return oauthmcp.User{Subject: u.Subject}, nil
			}),
		}
	})
	time.Sleep(time.Second)
	expect.NoError(t, guard.RevokeGrants(t.Context(), oauthmcp.Selector{Subject: subject}))
	time.Sleep(time.Second)
}

func TestNoPageTakesASessionFromBeforeARevocationAtTheGuard(t *testing.T) {
	for _, subject := range []string{outsideAlice, "alice"} {
		var session oauthmcp.User
		inLinkWorld(t, func(t *testing.T, w *linkWorld) {
			before := time.Now()
			revokeAtAnEarlierGuard(t, w.Server, subject)
			for name, open := range map[string]func() *oauthmcptest.Page{
				"connections": func() *oauthmcptest.Page { return w.Open(w.Browser(""), w.Endpoint("connections")) },
				"link":        func() *oauthmcptest.Page { return w.Open(w.Browser(""), w.linkURL(w.job(session.Subject))) },
				"device": func() *oauthmcptest.Page {
					return w.Open(w.Browser(""), w.DeviceClient().StartDevice().VerificationURI)
				},
			} {
				session = oauthmcp.User{Subject: "alice", SignedInAt: before}
				if got := w.Seen(open()); got.ErrorID() != "sign_in_too_old" {
					t.Errorf("after %s was revoked, the %s page gave %d", subject, name, got.Status)
				}
				for _, session = range []oauthmcp.User{{Subject: "bob", SignedInAt: before}, {Subject: "alice", SignedInAt: time.Now()}, {Subject: "alice"}} {
					if page := open(); page.Status != http.StatusOK {
						t.Errorf("the %s page gave %s %d", name, session.Subject, page.Status)
					}
				}
			}
		}, movingInWithoutTokens, testkit.DeviceFlow, func(c *oauthmcp.Config) {
			c.Authenticator = oauthmcp.AuthenticatorFunc(func(http.ResponseWriter, *http.Request, oauthmcp.SignIn) (oauthmcp.User, error) {
				return session, nil
			})
		})
	}
}

func TestAProvidersSessionDoesNotOutliveARevocationAtTheGuard(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newSSOWorld(t, movingInWithoutTokens)
		connections := func() *oauthmcptest.Page {
			return w.Submit(w.Open(w.Browser(""), w.Endpoint("connections")), "provider", "sso")
		}
		w.sso.SignIn(oauthmcptest.Claims{"sub": "alice", "auth_time": time.Now().Unix()})
		revokeAtAnEarlierGuard(t, w.Server, outsideAlice)
		w.Seen(w.allow()).Fails(http.StatusForbidden, "sign_in_too_old")
		w.Seen(connections()).Fails(http.StatusForbidden, "sign_in_too_old")
		if n := w.sso.redeemed.Load(); n != 4 {
			t.Errorf("there were %d sign-ins, want 2 for each page", n)
		}

		w.sso.SignIn(oauthmcptest.Claims{"sub": "alice", "auth_time": time.Now().Unix()})
		w.Call(w.redeem(w.allow()).AccessToken).OK()
		if page := connections(); page.Status != http.StatusOK {
			t.Errorf("got %d %s", page.Status, page.Text())
		}
	})
}
