package oauthmcp_test

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

func TestATenantsRevocationCrossesAMoveAndStaysInTheTenant(t *testing.T) {
	selected := func(sel oauthmcp.Selector) func(*testkit.Server) error {
		return func(s *testkit.Server) error { return s.RevokeGrants(s.T.Context(), sel) }
	}
	person := func(issuer string) func(*testkit.Server) error {
		return func(s *testkit.Server) error {
			return s.RevokePerson(s.T.Context(), enterprise.Revocation{Tenant: "acme", Issuer: issuer, Subject: "alice"})
		}
	}
	const subject = "tenant:acme:" + outsideURL + "#alice"
	for name, tc := range map[string]struct {
		revoke func(*testkit.Server) error
		ends   map[string]bool
	}{
		"subject":                  {selected(oauthmcp.Selector{Subject: subject}), map[string]bool{"acme": true, "": true}},
		"subject in another":       {selected(oauthmcp.Selector{Subject: subject, Tenant: "globex"}), nil},
		"person":                   {person(outsideURL), map[string]bool{"acme": true}},
		"person at another issuer": {person(acmeIssuer), nil},
	} {
		runWithFakeClock(t, name, func(t *testing.T) {
			acme := workplaceTenant("acme", acmeIssuer)
			acme.IdentityProviders = append(acme.IdentityProviders, enterprise.IdentityProvider{Issuer: outsideURL})
			tenants, err := enterprise.Static(acme)
			expect.NoError(t, err)
			m := newMove(t)
			guard := m.asGuardBefore(outsideURL, underAnotherIssuer, func(c *oauthmcp.Config) { c.Enterprise = &enterprise.Config{Tenants: tenants} })
			oldToken := func(tenant string) string {
				return m.oldToken(func(g *oauthmcp.OldGrant) { g.User.Tenant = tenant })
			}
			moved := map[string]*testkit.Response{}
			for _, tenant := range []string{"acme", "globex", ""} {
				moved[tenant] = m.client.Refresh(oldToken(tenant)).OK()
			}

			expect.NoError(t, tc.revoke(guard))
			for tenant, tokens := range moved {
				for _, token := range []string{tokens.RefreshToken, oldToken(tenant)} {
					if r := m.client.Refresh(token); tc.ends[tenant] {
						r.Fails(http.StatusBadRequest, "invalid_refresh_token")
					} else {
						r.OK()
					}
				}
			}
			// The server that has the grants deletes the same ones.
			admin := guard.Another(func(c *oauthmcp.Config) { c.Issuer = testkit.Issuer })
			expect.NoError(t, tc.revoke(admin))
			m.wantGrants(2 * (len(moved) - len(tc.ends)))
		})
	}
}

func TestAFormerSubjectStaysRevokedAtANewResource(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMove(t)
		alice, bob := m.signedInNow("alice"), m.signedInNow("bob")
		expect.NoError(t, m.asGuardBefore(outsideURL).RevokeGrants(t.Context(), oauthmcp.Selector{Subject: outsideAlice}))
		time.Sleep(time.Second)

		client := m.client.At(m.Another(atAnotherResource))
		client.Refresh(alice).Fails(http.StatusBadRequest, "invalid_refresh_token")
		client.Refresh(bob).OK()
	})
}

func TestARevocationCostsNothingMoreWithoutOutsideOrOldTokens(t *testing.T) {
	s := testkit.New(t)
	for _, subject := range []string{"alice", outsideAlice, aliceAtAcme} {
		calls := s.Store.Calls(func() { expect.NoError(t, s.RevokeGrants(t.Context(), oauthmcp.Selector{Subject: subject})) })
		if len(calls) != 2 {
			t.Errorf("%s: the calls are %v, want one to raise the cutoff and one to list", subject, calls)
		}
	}
}
