package oauthmcp_test

import (
	"strings"
	"testing"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

func (w *workplace) logOutSession(sid string) *testkit.Response {
	return w.postLogout(w.acme.Sign("logout+jwt", logoutClaims(idpClaims{"sub": nil, "sid": sid})))
}

func TestLogoutBySessionEndsItsPersonsAccess(t *testing.T) {
	atWorkplace(t, func(t *testing.T, w *workplace) {
		second, laptop := w.addIssuer(), idpClaims{"sid": "laptop"}
		alice := []string{w.token("alice", laptop), w.token("alice", laptop), w.token("alice", idpClaims{"sid": "phone"}), w.token("alice")}
		others := []string{
			w.token("bob", idpClaims{"sid": "Laptop"}), w.token("laptop"), second("carol", laptop),
			w.usedToken(w.globex.Sign(jagType, jagClaims("alice", laptop))),
		}
		before := w.jag("alice")

		w.logOutSession(strings.Repeat("s", 513)).Fails(400, "invalid_logout_token")
		w.logOutSession("laptop").OK()
		w.present(before).Fails(400, "assertion_revoked")
		w.wantEnded(alice, others...)
		if e := w.Events(oauthmcp.EventRevocationRequested); len(e) != 1 || e[0].Subject != aliceAtAcme {
			t.Errorf("events %+v, want one that names alice", e)
		}
		w.token("alice", laptop)
	})
}

func TestLogoutOfASessionWithoutGrants(t *testing.T) {
	atWorkplace(t, func(t *testing.T, w *workplace) {
		bob, before := w.token("bob"), w.jag("alice", idpClaims{"sid": "laptop"})
		w.logOutSession("laptop").OK()
		w.present(before).Fails(400, "assertion_revoked")
		w.wantEnded(nil, bob)
		if e := w.Events(oauthmcp.EventRevocationRequested); len(e) != 0 {
			t.Errorf("events %+v read as a revocation of the whole tenant", e)
		}
	})
}

func TestLogoutBySessionEndsAGrantThatIsBeingMade(t *testing.T) {
	atWorkplace(t, func(_ *testing.T, w *workplace) {
		w.Store.SetHook(func(method string, call func() error) error {
			if method == "CreateGrant" {
				time.Sleep(2 * time.Second)
			}
			return call()
		})
		answer := make(chan *testkit.Response)
		go func() { answer <- w.present(w.jag("alice", idpClaims{"sid": "laptop"})) }()
		time.Sleep(time.Second)
		w.logOutSession("laptop").OK()
		if r := <-answer; r.Status == 200 {
			w.Call(r.AccessToken).Fails(401, "invalid_token")
		} else {
			r.Fails(400, "assertion_revoked")
		}
	})
}
