package oauthmcp_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

const secondIssuer = "https://login.acme.example"

// addIssuer gives acme a second identity provider, and returns a function that gets its tokens.
func (w *workplace) addIssuer() func(sub string, changes ...idpClaims) string {
	idp := w.NewIdP(secondIssuer)
	w.edit("acme", func(t *enterprise.Tenant) {
		t.IdentityProviders = append(t.IdentityProviders, enterprise.IdentityProvider{Issuer: secondIssuer, JWKSURI: secondIssuer + "/keys"})
	})
	return func(sub string, changes ...idpClaims) string {
		w.T.Helper()
		return w.usedToken(idp.Sign(jagType, jagClaims(sub, changes...)))
	}
}

func emailBody(address string) string {
	return `{"sub_id":{"format":"email","email":"` + address + `"}}`
}

func opaqueBody(id string) string { return `{"sub_id":{"format":"opaque","id":"` + id + `"}}` }

// wantEnded checks that the first tokens are refused at once, and that the others outlast the guard's cache.
func (w *workplace) wantEnded(ended []string, kept ...string) {
	w.T.Helper()
	for _, token := range ended {
		w.Call(token).Fails(401, "invalid_token")
	}
	time.Sleep(time.Minute)
	for _, token := range kept {
		w.Call(token).OK()
	}
}

func TestRevocationReachesADirectoryUserByEachOfTheirNames(t *testing.T) {
	global := func(body func(*provisioned) string) func(*provisioned) {
		return func(p *provisioned) { p.postRevocation(p.revocationJWT(), body(p)).OK() }
	}
	host := func(p *provisioned, who enterprise.Revocation) {
		if err := p.RevokePerson(p.T.Context(), who); err != nil {
			p.T.Fatal(err)
		}
	}
	for name, revoke := range map[string]func(*provisioned){
		"iss_sub with the SCIM id": global(func(p *provisioned) string { return issSubBody(acmeIssuer, p.alice) }),
		"opaque with the SCIM id":  global(func(p *provisioned) string { return opaqueBody(p.alice) }),
		"iss_sub with the sub":     global(func(*provisioned) string { return issSubBody(acmeIssuer, "alice") }),
		"the userName":             global(func(*provisioned) string { return emailBody("Alice@example.com") }),
		"one of the emails":        global(func(*provisioned) string { return emailBody("A.Smith@example.com") }),
		"logout":                   func(p *provisioned) { p.postLogout(p.acme.Sign("logout+jwt", logoutClaims())).OK() },
		"Go by the SCIM id":        func(p *provisioned) { host(p, enterprise.Revocation{Tenant: "acme", DirectoryID: p.alice}) },
		"Go by email": func(p *provisioned) {
			host(p, enterprise.Revocation{Tenant: "acme", Issuer: acmeIssuer, Email: "a.smith@example.com"})
		},
	} {
		t.Run(name, func(t *testing.T) {
			whenProvisioned(t, func(_ *testing.T, p *provisioned) {
				second, noEmail := p.addIssuer(), idpClaims{"email": nil}
				p.patch("Users/"+p.alice, `{"op":"add","path":"emails","value":[{"value":"a.smith@example.com"}]}`).OK()
				var settings *enterprise.SCIM
				p.edit("acme", func(t *enterprise.Tenant) { settings, t.SCIM = t.SCIM, nil })
				tokens := []string{p.token("alice", noEmail), second("alice", noEmail)} // from before the directory
				p.edit("acme", func(t *enterprise.Tenant) { t.SCIM = settings })
				tokens = append(tokens, p.token("alice", noEmail), second("alice", noEmail))
				others := []string{p.token("bob"), second("bob"), p.usedToken(p.globex.Sign(jagType, jagClaims("alice")))}
				before := p.jag("alice", noEmail)

				revoke(p)
				p.present(before).Fails(400, "assertion_revoked")
				p.wantEnded(tokens, others...)
				p.token("alice")
			})
		})
	}
}

func TestRevocationFollowsADirectoryUserToTheirOtherSub(t *testing.T) {
	whenProvisioned(t, func(_ *testing.T, p *provisioned) {
		second, asAlice := p.addIssuer(), idpClaims{"email": nil, "upn": "alice@example.com"}
		p.edit("acme", func(t *enterprise.Tenant) { t.SCIM.MatchClaim, t.SCIM.MatchAttribute = "upn", "userName" })
		tokens := []string{p.token("u1", asAlice), second("u2", asAlice)}
		bob := second("u1", idpClaims{"upn": "bob@example.com"})
		p.postRevocation(p.revocationJWT(), issSubBody(acmeIssuer, "u1")).OK()
		p.wantEnded(tokens, bob)
	})
}

func TestRevocationFindsADirectoryUserByTheirExternalID(t *testing.T) {
	whenProvisioned(t, func(_ *testing.T, p *provisioned) {
		second := p.addIssuer()
		p.edit("acme", func(t *enterprise.Tenant) { t.SCIM.MatchClaim, t.SCIM.MatchAttribute = "upn", "userName" })
		// No grant has the sub by which the first issuer knows her.
		alice, bob := second("u1", idpClaims{"upn": "alice@example.com"}), second("u2", idpClaims{"upn": "bob@example.com"})
		p.postRevocation(p.revocationJWT(), issSubBody(acmeIssuer, "alice")).OK()
		p.wantEnded([]string{alice}, bob)
	})
}

func TestASubThatTheDirectoryMatchesIsNobodysExternalID(t *testing.T) {
	whenProvisioned(t, func(_ *testing.T, p *provisioned) {
		p.edit("acme", func(t *enterprise.Tenant) { t.SCIM.MatchAttribute = "userName" })
		alice, bob := p.token("alice@example.com"), p.token("bob@example.com")
		p.postRevocation(p.revocationJWT(), issSubBody(acmeIssuer, "bob")).OK()
		p.postRevocation(p.revocationJWT(), issSubBody(acmeIssuer, "alice@example.com")).OK()
		p.wantEnded([]string{alice}, bob)
	})
}

func TestWithoutADirectoryOnlyAnEmailCrossesIssuers(t *testing.T) {
	atWorkplace(t, func(_ *testing.T, w *workplace) {
		second := w.addIssuer()
		first, namesake := w.token("alice"), second("alice")
		elsewhere := w.usedToken(w.globex.Sign(jagType, jagClaims("alice")))
		w.postRevocation(w.revocationJWT(), issSubBody(acmeIssuer, "alice")).OK()
		w.wantEnded([]string{first}, namesake, elsewhere)

		tokens, bob := []string{namesake, second("alice", idpClaims{"email": nil})}, second("bob")
		w.postRevocation(w.revocationJWT(), emailBody("alice@example.com")).OK()
		w.wantEnded(tokens, bob, elsewhere)
	})
}

type brokenUsers struct{ storage.Directory }

func (brokenUsers) ListEntries(context.Context, storage.Collection, storage.EntryQuery) (storage.EntryPage, error) {
	return storage.EntryPage{}, testkit.ErrOutage
}

func TestRevocationEndsWhatItCanWhileALookupIsDown(t *testing.T) {
	whenProvisioned(t, func(t *testing.T, p *provisioned) {
		alice, bob := p.token("alice"), p.token("bob")
		with := func(c enterprise.Config) *testkit.Server {
			return p.Another(func(config *oauthmcp.Config) { config.Enterprise = &c })
		}
		with(enterprise.Config{Tenants: p.workplace, Directory: brokenUsers{}}).
			Do(http.MethodPost, p.Endpoint("global-revocation"), emailBody("alice@example.com"), "Authorization", "Bearer "+p.revocationJWT()).
			Fails(503, "unavailable")
		p.wantEnded([]string{alice}, bob)

		noResolver := with(enterprise.Config{Tenants: downResolver})
		if err := noResolver.RevokePerson(t.Context(), enterprise.Revocation{Tenant: "acme", Issuer: acmeIssuer, Subject: "bob"}); !errors.Is(err, testkit.ErrOutage) {
			t.Errorf("got %v, want the outage", err)
		}
		p.wantEnded([]string{bob})
	})
}

func TestAReplicaWithoutTheDirectoryAcknowledgesNoRevocation(t *testing.T) {
	whenProvisioned(t, func(_ *testing.T, p *provisioned) {
		alice, bob := p.token("alice"), p.token("bob")
		p.Another(func(c *oauthmcp.Config) { c.Enterprise = &enterprise.Config{Tenants: p.workplace} }).
			Do(http.MethodPost, p.Endpoint("global-revocation"), opaqueBody(p.alice), "Authorization", "Bearer "+p.revocationJWT()).
			Fails(503, "unavailable")
		p.postRevocation(p.revocationJWT(), opaqueBody(p.alice)).OK()
		p.wantEnded([]string{alice}, bob)
	})
}

var downResolver = enterprise.TenantResolverFunc(func(context.Context, enterprise.TenantQuery) (enterprise.Tenant, error) {
	return enterprise.Tenant{}, testkit.ErrOutage
})

func TestAnOutageIs429ForAProviderThatRetriesOnlyThat(t *testing.T) {
	for _, tc := range []struct {
		issuer                   string
		setting                  bool
		status, withoutItsTenant int
	}{
		{"https://acme.okta.com", false, 429, 429},
		{"https://acme.oktapreview.com/oauth2/default", false, 429, 429},
		{"https://sso.acme.example", true, 429, 503},
		{"https://sso.acme.example", false, 503, 503},
		{"https://okta.com.acme.example", false, 503, 503},
	} {
		atWorkplace(t, func(t *testing.T, w *workplace) {
			w.acme = w.NewIdP(tc.issuer)
			w.edit("acme", func(t *enterprise.Tenant) {
				t.IdentityProviders[0].Issuer, t.IdentityProviders[0].JWKSURI, t.IdentityProviders[0].RetryOn429 = tc.issuer, tc.issuer+"/keys", tc.setting
			})
			token, ids := w.token("alice"), map[int]string{429: "revocation_unavailable", 503: "unavailable"}
			send := func(s *testkit.Server) *testkit.Response {
				return s.Do(http.MethodPost, w.Endpoint("global-revocation"), opaqueBody("alice"), "Authorization", "Bearer "+w.revocationJWT())
			}
			w.Store.SetHook(testkit.Down)
			if r := send(w.Server).Fails(tc.status, ids[tc.status]); r.Header.Get("Retry-After") == "" || !strings.Contains(w.Log(), "level=ERROR") {
				t.Errorf("%s: no Retry-After in %v, or no error in the log:\n%s", tc.issuer, r.Header, w.Log())
			}
			w.Store.SetHook(nil)
			send(w.Another(func(c *oauthmcp.Config) { c.Enterprise = &enterprise.Config{Tenants: downResolver} })).
				Fails(tc.withoutItsTenant, ids[tc.withoutItsTenant])
			send(w.Another(func(c *oauthmcp.Config) { c.Network.Transport = &testkit.Network{} })).Fails(tc.status, ids[tc.status]) // no keys
			w.postRevocation(w.revocationJWT(), "{}").Fails(400, "malformed_request")
			send(w.Server).OK()
			w.wantEnded([]string{token})
		})
	}
}

func TestLogoutWithoutExpIsGoodForFiveMinutes(t *testing.T) {
	atWorkplace(t, func(_ *testing.T, w *workplace) {
		token := w.token("alice")
		issued := func(offset int64) *testkit.Response {
			return w.postLogout(w.acme.Sign("logout+jwt", logoutClaims(idpClaims{"exp": nil, "iat": time.Now().Unix() + offset})))
		}
		issued(-301).Fails(400, "invalid_logout_token")
		issued(61).Fails(400, "invalid_logout_token")
		w.postLogout(w.acme.Sign("logout+jwt", logoutClaims(idpClaims{"exp": nil, "iat": nil}))).Fails(400, "invalid_logout_token")
		w.Call(token).OK()
		issued(-300).OK()
		w.wantEnded([]string{token})
	})
}

func TestRevokePersonNamesAnUnknownTenantOrIssuer(t *testing.T) {
	atWorkplace(t, func(t *testing.T, w *workplace) {
		token := w.token("alice")
		for name, who := range map[string]enterprise.Revocation{
			`tenant "Acme"`:                 {Tenant: "Acme", Issuer: acmeIssuer, Subject: "alice"},
			`tenant "acme "`:                {Tenant: "acme ", DirectoryID: "ab"},
			`issuer "` + acmeIssuer + `/"`:  {Tenant: "acme", Issuer: acmeIssuer + "/", Email: "alice@example.com"},
			`issuer "` + globexIssuer + `"`: {Tenant: "acme", Issuer: globexIssuer, Subject: "alice"},
		} {
			if err := w.RevokePerson(t.Context(), who); err == nil || !strings.Contains(err.Error(), name) {
				t.Errorf("RevokePerson(%+v) = %v, want an error that names %s", who, err, name)
			}
		}
		w.wantEnded(nil, token)
	})
}

func TestGrantsOfARemovedTenantOrIssuerCanBeEnded(t *testing.T) {
	atWorkplace(t, func(t *testing.T, w *workplace) {
		tokens := []string{w.token("alice"), w.token("bob"), w.token("carol"), w.token("dave")}
		person := func(sub string) enterprise.Revocation {
			return enterprise.Revocation{Tenant: "acme", Issuer: acmeIssuer, Subject: sub}
		}
		w.edit("acme", func(t *enterprise.Tenant) { t.IdentityProviders[0].Issuer = secondIssuer })
		withoutIssuer := w.RevokePerson(t.Context(), person("alice"))
		w.edit("acme", func(t *enterprise.Tenant) { t.ID = "renamed" })
		withoutTenant := w.RevokePerson(t.Context(), person("bob"))
		switchedOff := w.Another(func(c *oauthmcp.Config) { c.Enterprise, c.Clients = nil, nil }).RevokePerson(t.Context(), person("carol"))
		w.Call(tokens[3]).OK()
		if err := errors.Join(withoutIssuer, withoutTenant, switchedOff, w.RevokeGrants(t.Context(), oauthmcp.Selector{Tenant: "acme"})); err != nil {
			t.Fatal(err)
		}
		w.wantEnded(tokens)
	})
}

func TestGlobalRevocationRefusesARepeatedMember(t *testing.T) {
	atWorkplace(t, func(_ *testing.T, w *workplace) {
		alice, bob := w.token("alice"), w.token("bob")
		for _, body := range []string{
			`{"sub_id":{"format":"opaque","id":"alice"},"sub_id":{"format":"opaque","id":"bob"}}`,
			`{"sub_id":{"format":"opaque","id":"alice","id":"bob"}}`,
			`{"sub_id":{"format":"aliases","identifiers":[{"format":"email","format":"opaque","id":"alice"}]}}`,
			`{"SUB_ID":{"format":"opaque","id":"alice"}}`,
		} {
			w.postRevocation(w.revocationJWT(), body).Fails(400, "malformed_request")
		}
		w.wantEnded(nil, alice, bob)
		w.postRevocation(w.revocationJWT(), opaqueBody("alice")).OK()
		w.wantEnded([]string{alice}, bob)
	})
}

func TestAReplayedLogoutEndsNoLaterSignIn(t *testing.T) {
	atWorkplace(t, func(_ *testing.T, w *workplace) {
		first, logout := w.token("alice"), w.acme.Sign("logout+jwt", logoutClaims())
		w.postLogout(logout).OK()
		w.wantEnded([]string{first})
		later := w.token("alice")
		w.Another().PostForm(w.Endpoint("backchannel-logout"), testkit.Params("logout_token", logout)).OK()
		w.wantEnded(nil, later)
		w.postLogout(w.acme.Sign("logout+jwt", logoutClaims())).OK()
		w.wantEnded([]string{later})
	})
}
