package oauthmcp_test

import (
	"encoding/base64"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/clients"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
)

const (
	clusterIssuer = "https://cluster.example"
	podSubject    = "system:serviceaccount:notes:indexer"
)

// A platform vouches for the client "indexer", on a server where nobody else can get a token.
type platform struct {
	*testkit.Server
	idp *oauthmcptest.IdP
}

func onPlatform(t *testing.T, f func(*testing.T, platform), options ...testkit.Option) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := testkit.New(t, append([]testkit.Option{func(c *oauthmcp.Config) {
			c.Authenticator = nil
			c.Clients = []oauthmcp.Client{{ID: "indexer", Workload: &oauthmcp.Workload{Issuer: clusterIssuer, Subject: podSubject}}}
		}}, options...)...)
		f(t, platform{s, s.NewIdP(clusterIssuer)})
	})
}

func (p platform) sign(typ string, changes oauthmcptest.Claims) string {
	claims := oauthmcptest.Claims{"sub": podSubject, "aud": []string{testkit.Issuer}}
	maps.Copy(claims, changes)
	return p.idp.Sign(typ, claims)
}

func (p platform) present(assertion string, more ...string) *testkit.Response {
	return (&testkit.Client{Server: p.Server}).Post("token", append([]string{"grant_type", clients.JWTBearer, "assertion", assertion}, more...)...)
}

// with returns a replica on which the client has another workload.
func (p platform) with(w oauthmcp.Workload) platform {
	p.Server = p.Another(func(c *oauthmcp.Config) { c.Clients = []oauthmcp.Client{{ID: "indexer", Workload: &w}} })
	return p
}

func TestAWorkloadGetsATokenAsItsClient(t *testing.T) {
	onPlatform(t, func(t *testing.T, p platform) {
		assertion := p.sign("JWT", oauthmcptest.Claims{"exp": time.Now().Add(20 * time.Minute).Unix()})
		r := p.present(assertion).OK()
		caller := p.Call(r.AccessToken).Principal()
		if caller.Subject != "client:indexer" || caller.ClientID != "indexer" || caller.Tenant != "acme" || r.RefreshToken != "" || r.Scope != "notes:read" || r.ExpiresIn != 1200 {
			t.Errorf("the caller is %+v, after %s", caller, r.Body)
		}
		if events := p.Events(oauthmcp.EventIssued); len(events) != 1 || events[0].ClientID != "indexer" || events[0].GrantType != clients.JWTBearer {
			t.Errorf("the events are %+v", events)
		}
		if r := p.present(assertion, "scope", bothScopes).OK(); r.Scope != "notes:read" {
			t.Errorf("it got the scopes %q, beyond its client's", r.Scope)
		}
		p.present(assertion, "resource", "https://elsewhere.example/mcp").Fails(400, "invalid_target")
		(&testkit.Client{Server: p.Server, ID: "indexer"}).Post("revoke", "token", r.AccessToken).OK()
		p.Call(r.AccessToken).Fails(401, "invalid_token")

		// A pod reads the same file until its platform renews it.
		time.Sleep(19 * time.Minute)
		if last := p.present(assertion).OK(); last.ExpiresIn != 300 {
			t.Errorf("an assertion with a minute left gave a token for %d s", last.ExpiresIn)
		}
		if err := p.RevokeGrants(t.Context(), oauthmcp.Selector{ClientID: "indexer"}); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Second)
		p.present(assertion).Fails(400, "assertion_revoked")
		p.Call(p.present(p.sign("JWT", nil)).OK().AccessToken).OK()
	}, func(c *oauthmcp.Config) { c.Clients[0].Tenant, c.Clients[0].Scopes = "acme", []string{"notes:read"} })
}

func TestAWorkloadsJWTWithoutIatIsOlderThanEveryRevocation(t *testing.T) {
	for _, selector := range []oauthmcp.Selector{{ClientID: "indexer"}, {Subject: "client:indexer"}, {Tenant: "acme"}} {
		onPlatform(t, func(t *testing.T, p platform) {
			undated := p.sign("JWT", oauthmcptest.Claims{"iat": nil})
			p.present(undated).OK()
			if err := p.RevokeGrants(t.Context(), selector); err != nil {
				t.Fatal(err)
			}
			time.Sleep(time.Second)
			if r := p.present(undated).Fails(400, "assertion_revoked"); !strings.Contains(r.Description, "no iat") {
				t.Errorf("the refusal does not say why: %s", r.Body)
			}
			p.present(p.sign("JWT", nil)).OK()
		}, func(c *oauthmcp.Config) { c.Clients[0].Tenant = "acme" })
	}
}

// RFC 7523 §2.1, §3 and §3.1. Each assertion differs from the accepted one in what its name says.
func TestWorkloadRefusals(t *testing.T) {
	onPlatform(t, func(t *testing.T, p platform) {
		type claims = oauthmcptest.Claims
		in := func(d time.Duration) int64 { return time.Now().Add(d).Unix() }
		good := p.sign("JWT", nil)
		payload := strings.Split(good, ".")[1]
		withHeader := func(header, signature string) string {
			return base64.RawURLEncoding.EncodeToString([]byte(header)) + "." + payload + "." + signature
		}
		impostor := platform{idp: &oauthmcptest.IdP{Issuer: clusterIssuer}}
		for id, assertions := range map[string]map[string]string{
			"unknown_workload": {
				"no iss":                p.sign("JWT", claims{"iss": nil}),
				"another iss":           p.sign("JWT", claims{"iss": "https://other.example"}),
				"an iss with a slash":   p.sign("JWT", claims{"iss": clusterIssuer + "/"}),
				"another sub":           p.sign("JWT", claims{"sub": podSubject + "2"}),
				"a sub in another case": p.sign("JWT", claims{"sub": strings.ToUpper(podSubject)}),
				"another key":           impostor.sign("JWT", nil),
			},
			"invalid_assertion": {
				"no sub":             p.sign("JWT", claims{"sub": nil}),
				"no aud":             p.sign("JWT", claims{"aud": nil}),
				"the resource's aud": p.sign("JWT", claims{"aud": testkit.Resource}),
				"a second aud":       p.sign("JWT", claims{"aud": []string{testkit.Issuer, "https://kubernetes.default.svc"}}),
				"no exp":             p.sign("JWT", claims{"exp": nil}),
				"expired":            p.sign("JWT", claims{"iat": in(-time.Hour), "exp": in(-time.Minute)}),
				"a future nbf":       p.sign("JWT", claims{"nbf": in(2 * time.Minute)}),
				"a future iat":       p.sign("JWT", claims{"iat": in(2 * time.Minute)}),
				"a life over a day":  p.sign("JWT", claims{"exp": in(25 * time.Hour)}),
				"a cnf":              p.sign("JWT", claims{"cnf": claims{"jkt": "a-key"}}),
				"an access token":    p.sign("at+jwt", nil),
				"an ID-JAG":          p.sign("oauth-id-jag+jwt", nil),
				"alg none":           withHeader(`{"alg":"none"}`, ""),
				"HMAC":               withHeader(`{"alg":"HS256"}`, "c2lnbmF0dXJl"),
				"over 16 KiB":        p.sign("JWT", claims{"padding": strings.Repeat("x", 16<<10)}),
				"two JWTs":           good + " " + good,
			},
		} {
			for name, assertion := range assertions {
				if r := p.present(assertion); r.Status != 400 || r.ErrorID() != id || r.Error != "invalid_grant" {
					t.Errorf("%s: got %d %s, want %s", name, r.Status, r.Body, id)
				}
			}
		}
		if !strings.Contains(p.Log(), podSubject+"2") || !strings.Contains(p.Log(), "none of its keys verifies") {
			t.Errorf("the log does not say why:\n%s", p.Log())
		}
		p.present("").Fails(400, "malformed_request")
		p.present(good, "client_id", "another").Fails(400, "unknown_workload")
		p.present(good, "client_secret", "a-guess").Fails(400, "client_authentication_failed")

		atEndpoint := p.sign("JWT", claims{"aud": p.Endpoint("token")})
		for _, assertion := range []string{
			good, atEndpoint, p.sign("", nil), p.sign("JOSE", nil), p.sign("JWT", claims{"iat": nil, "jti": nil}), p.sign("JWT", claims{"exp": in(24 * time.Hour)}),
		} {
			p.present(assertion).OK()
		}
		p.present(good, "client_id", "indexer").OK()

		p.Server = p.Another(func(c *oauthmcp.Config) { c.StrictAudience = true })
		p.present(atEndpoint).Fails(400, "invalid_assertion")
		p.present(good).OK()
	})
}

func TestAWorkloadIsMatchedByEveryClaim(t *testing.T) {
	onPlatform(t, func(_ *testing.T, p platform) {
		type claims = oauthmcptest.Claims
		p = p.with(oauthmcp.Workload{Issuer: clusterIssuer, Claims: map[string]string{"/kubernetes.io/namespace": "notes", "project": "42"}})
		present := func(pod, project any) *testkit.Response {
			return p.present(p.sign("JWT", claims{"sub": "anyone", "kubernetes.io": pod, "project": project}))
		}
		notes := claims{"namespace": "notes"}
		present(notes, "42").OK()
		present(notes, 42).OK()
		present(notes, "421").Fails(400, "unknown_workload")
		present(notes, []string{"42"}).Fails(400, "unknown_workload")
		present(notes, nil).Fails(400, "unknown_workload")
		present(claims{"namespace": "other"}, "42").Fails(400, "unknown_workload")
		present(claims{"Namespace": "notes"}, "42").Fails(400, "unknown_workload")
		present("notes", "42").Fails(400, "unknown_workload")
	})
}

func TestAWorkloadsKeys(t *testing.T) {
	onPlatform(t, func(t *testing.T, p platform) {
		keys := p.Do(http.MethodGet, clusterIssuer+"/keys", "").OK().Body
		p.Net.Serve("keys.example", p.idp)
		p.Net.Drop("cluster.example")
		good := p.sign("JWT", nil)
		// What would be refused anyway needs no keys.
		p.present(p.sign("JWT", oauthmcptest.Claims{"sub": "another"})).Fails(400, "unknown_workload")
		p.present(good).Fails(503, "unavailable")
		p.with(oauthmcp.Workload{Issuer: clusterIssuer, Subject: podSubject, JWKSURI: "https://keys.example/keys"}).present(good).OK()
		fixed := p.with(oauthmcp.Workload{Issuer: clusterIssuer, Subject: podSubject, JWKS: keys})
		fixed.present(good).OK()
		fixed.present(platform{idp: &oauthmcptest.IdP{Issuer: clusterIssuer}}.sign("JWT", nil)).Fails(400, "unknown_workload")

		const spiffeID = "spiffe://example.org/indexer"
		bundle := strings.Replace(keys, `"use":"sig"`, `"use":"jwt-svid"`, 1)
		svid := p.sign("", oauthmcptest.Claims{"sub": spiffeID, "iss": nil, "iat": nil, "jti": nil})
		if p.with(oauthmcp.Workload{Subject: spiffeID, JWKS: bundle}).present(svid).OK(); bundle == keys {
			t.Error("the bundle has no key for JWT-SVIDs")
		}
	})
}

func TestAnAssertionThatFitsTwoClientsNeedsAClientID(t *testing.T) {
	onPlatform(t, func(t *testing.T, p platform) {
		good := p.sign("JWT", nil)
		p.present(good).Fails(400, "malformed_request")
		p.present(good, "client_id", "writer").Fails(400, "client_authentication_failed")
		if caller := p.Call(p.present(good, "client_id", "writer", "client_secret", "the-secret-of-the-writer").OK().AccessToken).Principal(); caller.Subject != "client:writer" {
			t.Errorf("the caller is %+v", caller)
		}
	}, func(c *oauthmcp.Config) {
		c.Clients = append(c.Clients, oauthmcp.Client{ID: "writer", Secrets: []string{"the-secret-of-the-writer"}, Workload: c.Clients[0].Workload})
	})
}

// Each list of issuers vouches only for its own kind of assertion.
func TestWorkloadsAndIDJAGsAreTrustedApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorkplace(t, func(c *oauthmcp.Config) {
			c.Clients = append(c.Clients, oauthmcp.Client{
				ID: "indexer", Secrets: []string{"the-secret-of-the-indexer"}, GrantTypes: []string{clients.JWTBearer},
				Workload: &oauthmcp.Workload{Issuer: clusterIssuer, Subject: "alice"},
			})
		})
		client, cluster := &testkit.Client{Server: w.Server, ID: "indexer", Secret: "the-secret-of-the-indexer"}, w.NewIdP(clusterIssuer)
		present := func(idp *oauthmcptest.IdP, typ string) *testkit.Response {
			claims := oauthmcptest.Claims{"sub": "alice", "aud": testkit.Issuer, "client_id": "indexer", "groups": []string{"support"}}
			return client.Post("token", "grant_type", clients.JWTBearer, "assertion", idp.Sign(typ, claims))
		}
		present(cluster, "oauth-id-jag+jwt").Fails(400, "unknown_identity_provider")
		present(w.acme, "JWT").Fails(400, "unknown_workload")
		machine, person := w.Call(present(cluster, "JWT").OK().AccessToken).Principal(), w.Call(present(w.acme, "oauth-id-jag+jwt").OK().AccessToken).Principal()
		if machine.Subject != "client:indexer" || person.Tenant != "acme" {
			t.Errorf("the callers are %+v and %+v", machine, person)
		}
		if listed := serverMetadata(w.Server).GrantTypesSupported; len(slices.Compact(slices.Sorted(slices.Values(listed)))) != len(listed) {
			t.Errorf("the grant types are %v", listed)
		}
	})
}
