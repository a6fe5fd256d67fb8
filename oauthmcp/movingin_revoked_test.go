package oauthmcp_test

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
)

func underAnotherIssuer(c *oauthmcp.Config) { c.Issuer = testkit.Issuer + "/guard" }

func atAnotherResource(c *oauthmcp.Config) { c.Resources[0].URL = testkit.Issuer + "/guard/mcp" }

// signedInNow returns an old token from a sign-in a second before the next thing that happens.
func (m *move) signedInNow(subject string) string {
	time.Sleep(time.Second)
	defer time.Sleep(time.Second)
	return m.oldToken(func(g *oauthmcp.OldGrant) { g.User = oauthmcp.User{Subject: subject, SignedInAt: time.Now()} })
}

func TestRevocationsOutlastTheGuardsIssuer(t *testing.T) {
	linking := func(c *oauthmcp.Config) {
		c.Accounts = oauthmcp.AccountLinkerFunc(func(_ context.Context, u oauthmcp.ExternalUser) (oauthmcp.User, error) {
			return oauthmcp.User{Subject: u.Subject}, nil
		})
	}
	for name, sel := range map[string]oauthmcp.Selector{
		"outside subject": {Subject: outsideAlice},
		"with a client":   {Subject: outsideAlice, ClientID: "old-client"},
		"tenant's person": {Subject: "tenant:acme:" + outsideURL + "#alice"},
		"linked account":  {Subject: "alice"},
		"client":          {ClientID: "old-client"},
	} {
		runWithFakeClock(t, name, func(t *testing.T) {
			m := newMove(t)
			dormant, bobs, moved := m.signedInNow("alice"), m.signedInNow("bob"), m.client.Refresh(m.signedInNow("alice")).OK()

			expect.NoError(t, m.asGuardBefore(outsideURL, underAnotherIssuer, linking, atAnotherResource).RevokeGrants(t.Context(), sel))
			m.client.Refresh(m.oldToken()).OK()
			moved = m.client.Refresh(moved.RefreshToken).OK()

			expect.NoError(t, m.asGuardBefore(outsideURL, underAnotherIssuer, linking).RevokeGrants(t.Context(), sel))
			m.client.Refresh(dormant).Fails(http.StatusBadRequest, "invalid_refresh_token")
			m.client.Refresh(m.oldToken()).Fails(http.StatusBadRequest, "invalid_refresh_token")
			m.client.Refresh(moved.RefreshToken).Fails(http.StatusBadRequest, "invalid_refresh_token")
			if sel.Subject != "" {
				m.client.Refresh(bobs).OK()
			}
			m.Call(m.client.Refresh(m.signedInNow("alice")).OK().AccessToken).OK()
		})
	}
}

func TestARevokedOutsideTokenStaysRevokedUnderANewIssuer(t *testing.T) {
	withEachOutsideKind(t, nil, func(t *testing.T, s *testkit.Server, _ *outsideServer, issue outsideIssue) {
		alice, bob := issue(nil), issue(oauthmcptest.Claims{"sub": "bob"})
		noLogin := func(c *oauthmcp.Config) { c.Authenticator = nil }
		expect.NoError(t, s.Another(noLogin, underAnotherIssuer).RevokeGrants(t.Context(), oauthmcp.Selector{Subject: outsideAlice}))
		neighbour := s.Another(noLogin, underAnotherIssuer, atAnotherResource)
		expect.NoError(t, neighbour.RevokeGrants(t.Context(), oauthmcp.Selector{ClientID: "their-client"}))
		time.Sleep(time.Second)

		s = s.Another()
		wantInvalidToken(t, s.Call(alice), "revoked")
		s.Call(bob).OK()
		s.Call(issue(nil)).OK()
	})
}

func TestRevokingAnOutsideSubjectEndsWhatHasMovedIn(t *testing.T) {
	for _, issuer := range []string{testkit.Issuer, testkit.Issuer + "/", outsideURL} {
		synctest.Test(t, func(t *testing.T) {
			m := newMove(t, func(c *oauthmcp.Config) { c.OutsideIssuers = []oauthmcp.OutsideIssuer{{Issuer: outsideURL}} })
			alice, bob := m.client.Refresh(m.signedInNow("alice")).OK(), m.client.Refresh(m.signedInNow("bob")).OK()
			subject := "provider:" + issuer + "#alice"
			for _, misses := range []oauthmcp.Selector{
				{Subject: subject, ClientID: "another"}, {Subject: "provider:https://github.example#alice"}, {Subject: "provider:" + issuer + "#"},
			} {
				expect.NoError(t, m.RevokeGrants(t.Context(), misses))
			}
			m.Call(alice.AccessToken).OK()

			admin := m.Another(func(c *oauthmcp.Config) {
				if c.MovingIn = nil; issuer != outsideURL {
					c.OutsideIssuers = nil
				}
			})
			expect.NoError(t, admin.RevokeGrants(t.Context(), oauthmcp.Selector{Subject: subject}))
			m.client.Refresh(m.oldToken()).Fails(http.StatusBadRequest, "invalid_refresh_token")
			m.Call(alice.AccessToken).Fails(http.StatusUnauthorized, "invalid_token")
			m.wantGrants(0)
			m.Call(bob.AccessToken).OK()
		})
	}
}

func TestRevokingAnOutsideSubjectReachesAMoveThatIsUnderWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMove(t)
		old, raced := m.signedInNow("alice"), false
		m.client.Refresh(m.signedInNow("bob")).OK() // so that the record of keys exists
		m.Store.SetHook(func(method string, call func() error) error {
			if method == "CreateGrant" && !raced {
				raced = true
				if err := m.RevokeGrants(t.Context(), oauthmcp.Selector{Subject: "provider:" + testkit.Issuer + "#alice"}); err != nil {
					t.Error(err)
				}
			}
			return call()
		})
		m.client.Refresh(old).Fails(http.StatusBadRequest, "invalid_refresh_token")
		m.wantGrants(0)
	})
}

func TestAnotherSpellingOfAnOldTokenMakesNoSecondGrant(t *testing.T) {
	m := newMove(t)
	old := "E" + m.oldToken()
	g, _ := m.old.Load(old[1:])
	spellings := []string{strings.ToLower(old), old + " ", old + "=", old + "\n", "É" + old[1:]}
	for _, token := range append(slices.Clone(spellings), old) {
		m.old.Store(token, g) // as a lenient collation would answer
	}
	moved := m.client.Refresh(old).OK()
	for _, token := range spellings {
		m.client.Refresh(token).Fails(http.StatusBadRequest, "invalid_refresh_token")
	}
	m.wantGrants(1)
	m.Call(moved.AccessToken).OK()
}

func TestAnotherSpellingOfAnOldJWTMakesNoSecondGrant(t *testing.T) {
	m := newMove(t)
	g, _ := m.old.Load(m.oldToken())
	refresh := func(token string) *testkit.Response {
		m.old.Store(token, g) // as a hook that only checks the signature would answer
		return m.client.Refresh(token)
	}
	const header, claims = "eyJhbGciOiJFUzI1NiJ9.", "eyJqdGkiOiIxIn0"
	refresh(header + claims + ".c2ln").OK()
	for _, rest := range []string{claims + ".b3RoZXI", claims + "=.c2ln", "eyJqdGkiOiIxIn1.c2ln"} {
		refresh(header+rest).Fails(http.StatusBadRequest, "invalid_refresh_token")
	}
	for _, another := range []string{header + "eyJqdGkiOiIyIn0.c2ln", "1000.alice.first", "1000.alice.second"} {
		refresh(another).OK()
	}
	m.wantGrants(4)
}

func TestAGuardAloneRefusesToRevokeUnderAnIssuerThatItLacks(t *testing.T) {
	guard := newMove(t).asGuardBefore(outsideURL + "/")
	if err := guard.RevokeGrants(t.Context(), oauthmcp.Selector{Subject: outsideAlice}); err == nil || !strings.Contains(err.Error(), outsideURL+"/") {
		t.Errorf("got %v", err)
	}
	expect.NoError(t, guard.RevokeGrants(t.Context(), oauthmcp.Selector{Subject: "provider:" + outsideURL + "/#alice"}))
}
