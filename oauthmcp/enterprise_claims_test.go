package oauthmcp_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

func TestGroupResolverCanRefuseAPerson(t *testing.T) {
	for want, denial := range map[string]error{
		"not active":     fmt.Errorf("not on the payroll: %w", oauthmcp.ErrDenied),
		"You have left.": &oauthmcp.DeniedError{Reason: "You have left."},
	} {
		var left atomic.Bool
		atWorkplace(t, func(t *testing.T, w *workplace) {
			w.edit("acme", func(t *enterprise.Tenant) { t.Access = []enterprise.Rule{{Everyone: true, Scopes: supportScopes}} })
			alice, bob := w.token("alice"), w.token("bob")
			left.Store(true)
			r := w.present(w.jag("alice"))
			r.Fails(400, "not_in_directory")
			if body := r.Body; !strings.Contains(body, want) || strings.Contains(body, "payroll") {
				t.Errorf("the refusal is %s, want %q and none of the host's error", body, want)
			}
			time.Sleep(time.Minute)
			w.Call(alice).Fails(403, "not_in_directory")
			w.Call(bob).OK()
		}, func(c *oauthmcp.Config) {
			c.Enterprise.Groups = enterprise.GroupResolverFunc(func(_ context.Context, p enterprise.Person) ([]string, error) {
				if p.Subject == "alice" && left.Load() {
					return nil, denial
				}
				return nil, nil
			})
		})
	}
}

func TestAnUnusableGroupsClaimIsNamed(t *testing.T) {
	for _, tt := range []struct {
		claims idpClaims
		cause  string
	}{
		{idpClaims{"groups": nil, "_claim_names": idpClaims{"groups": "src1"}}, "overage"},
		{idpClaims{"groups": nil, "hasgroups": true}, "overage"},
		{idpClaims{"groups": nil, "_claim_names": idpClaims{"address": "src1"}}, "sent no groups claim"},
		{idpClaims{"groups": nil}, "sent no groups claim"},
		{idpClaims{"groups": []int{7}}, "sent no groups claim"},
		{idpClaims{"groups": []string{}}, ""},
		{idpClaims{"groups": "sales"}, ""},
	} {
		named := func(text string) bool { return strings.Contains(text, tt.cause) && strings.Contains(text, "by SCIM") }
		everyone := enterprise.Rule{Everyone: true, Scopes: supportScopes}

		w := newWorkplace(t)
		r := w.present(w.jag("alice", tt.claims))
		r.Fails(400, "no_matching_rule")
		if named(r.Body) != (tt.cause != "") {
			t.Errorf("%v: the refusal is %s", tt.claims, r.Body)
		}

		w = newWorkplace(t)
		w.edit("acme", func(t *enterprise.Tenant) { t.Access = []enterprise.Rule{everyone} })
		w.token("alice", tt.claims)
		if named(w.Log()) {
			t.Errorf("%v: with no rule for a group, the log is %s", tt.claims, w.Log())
		}
		w.edit("acme", func(t *enterprise.Tenant) { t.Access = append(t.Access, enterprise.Rule{Group: "engineering"}) })
		w.wantAccess(w.token("alice", tt.claims), supportScopes, nil)
		if named(w.Log()) != (tt.cause != "") {
			t.Errorf("%v: the log is %s", tt.claims, w.Log())
		}
	}
}

func TestAnUnverifiedClaimMatchesNobody(t *testing.T) {
	whenProvisioned(t, func(t *testing.T, p *provisioned) {
		for _, tt := range []struct {
			claim, flag string
			value       any
			matches     bool
		}{
			{"email", "email_verified", true, true},
			{"email", "email_verified", "true", true},
			{"email", "email_verified", nil, true},
			{"upn", "email_verified", false, true},
			{"email", "email_verified", false, false},
			{"email", "email_verified", "false", false},
			{"email", "email_verified", 0, false},
			{"email", "xms_edov", false, false},
			{"phone_number", "phone_number_verified", false, false},
		} {
			p.edit("acme", func(t *enterprise.Tenant) { t.SCIM.MatchClaim, t.SCIM.MatchAttribute = tt.claim, "userName" })
			r := p.present(p.jag("bob", idpClaims{tt.claim: "alice@example.com", tt.flag: tt.value}))
			if tt.matches {
				r.OK()
				continue
			}
			r.Fails(400, "not_in_directory")
			if !strings.Contains(r.Body, tt.flag) {
				t.Errorf("%+v: the refusal is %s", tt, r.Body)
			}
		}
	})
}

func TestAResolverCannotGiveATenantAWholeSharedIssuer(t *testing.T) {
	const shared = "https://accounts.google.com" // served by the fixture's own network
	var tenant atomic.Pointer[enterprise.Tenant]
	list := func(claim string) {
		acme := workplaceTenant("acme", shared)
		acme.IdentityProviders[0].Tenant = claim
		tenant.Store(&acme)
	}
	atWorkplace(t, func(t *testing.T, w *workplace) {
		w.acme = w.NewIdP(shared)
		list("acme.example")
		token := w.token("alice", idpClaims{"tenant": "acme.example"})

		list("")
		w.present(w.jag("stranger")).Fails(400, "shared_issuer")
		if !strings.Contains(w.Log(), "tenant acme lists "+shared) {
			t.Errorf("the log does not name the entry: %s", w.Log())
		}
		time.Sleep(time.Minute)
		w.Call(token).Fails(403, "shared_issuer")
		if r := w.postRevocation(w.revocationJWT(), issSubBody(shared, "alice")); r.Status != http.StatusNoContent {
			t.Errorf("a revocation got %d", r.Status)
		}
	}, func(c *oauthmcp.Config) {
		c.Enterprise.Tenants = enterprise.TenantResolverFunc(func(context.Context, enterprise.TenantQuery) (enterprise.Tenant, error) {
			return *tenant.Load(), nil
		})
	})
}

func TestAResolversRuleCannotBeForAGroupAndEveryone(t *testing.T) {
	var tenant enterprise.Tenant
	w := newWorkplace(t, func(c *oauthmcp.Config) {
		c.Enterprise.Tenants = enterprise.TenantResolverFunc(func(context.Context, enterprise.TenantQuery) (enterprise.Tenant, error) {
			return tenant, nil
		})
	})
	tenant = workplaceTenant("acme", w.acme.Issuer)
	tenant.Access = []enterprise.Rule{{Group: "admins", Everyone: true, Scopes: supportScopes}}
	if r := w.present(w.jag("alice")); r.Status != http.StatusServiceUnavailable || !strings.Contains(w.Log(), "keep one") {
		t.Errorf("got %d, and the log is %s", r.Status, w.Log())
	}
	tenant.Access[0].Group = ""
	w.token("alice")
}

func TestAGrantRemembersEightKiBOfGroups(t *testing.T) {
	for others, want := range map[int]int{70: http.StatusOK, 90: http.StatusForbidden} {
		atWorkplace(t, func(t *testing.T, w *workplace) {
			groups := []string{"today", "tomorrow"}
			for i := range others {
				groups = append(groups, fmt.Sprintf("%0100d", i))
			}
			allow := func(group string) {
				w.edit("acme", func(t *enterprise.Tenant) { t.Access = []enterprise.Rule{{Group: group, Scopes: supportScopes}} })
				time.Sleep(time.Minute)
			}
			allow("today")
			token := w.token("alice", idpClaims{"groups": groups})
			w.Call(token).OK()
			allow("tomorrow")
			if got := w.Call(token).Status; got != want {
				t.Errorf("with %d other groups, a rule for a new one gives %d, want %d", others, got, want)
			}
			w.token("alice", idpClaims{"groups": groups})
		})
	}
}
