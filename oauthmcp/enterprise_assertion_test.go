package oauthmcp_test

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
)

func TestAssertionGivesAShortTokenAndNoRefreshToken(t *testing.T) {
	atWorkplace(t, func(t *testing.T, w *workplace) {
		assertion := w.jag("alice")
		r := w.present(assertion).OK()
		resource := testkit.Decode[struct{ Resource string }](r).Resource
		if strings.Contains(r.Body, "refresh_token") || r.ExpiresIn != 900 || r.Scope != "notes:read notes:write" || resource != testkit.Resource {
			t.Errorf("token response %s", r.Body)
		}
		if p := w.Call(r.AccessToken).Principal(); p.Subject != aliceAtAcme || p.Tenant != "acme" || p.ClientID != "agent" {
			t.Errorf("caller %+v", p)
		}
		w.present(assertion).OK() // an authenticated client may present it again
		time.Sleep(15 * time.Minute)
		w.Call(r.AccessToken).Fails(401, "invalid_token")
		w.present(assertion).Fails(400, "invalid_assertion")
	})
}

func TestAssertionClaims(t *testing.T) {
	const invalid = "invalid_assertion"
	now := time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC).Unix() // where every bubble begins
	for _, tt := range []struct {
		name              string
		refused, accepted idpClaims
		id                string
	}{
		{"another audience", idpClaims{"aud": "https://other.example"}, nil, invalid},
		{"audience with a slash", idpClaims{"aud": testkit.Issuer + "/"}, nil, invalid},
		{"token endpoint as audience", idpClaims{"aud": testkit.Issuer + "/oauth/token"}, nil, invalid},
		{"two audiences", idpClaims{"aud": []string{testkit.Issuer, "https://other.example"}}, idpClaims{"aud": []string{testkit.Issuer}}, invalid},
		{"no audience", idpClaims{"aud": nil}, idpClaims{"resource": nil, "email": nil}, invalid},
		{"another client", idpClaims{"client_id": "desktop"}, nil, invalid},
		{"no client", idpClaims{"client_id": nil}, nil, invalid},
		{"no subject", idpClaims{"sub": nil}, nil, invalid},
		{"long subject", idpClaims{"sub": strings.Repeat("a", 513)}, idpClaims{"sub": strings.Repeat("a", 512)}, invalid},
		{"subject with NUL", idpClaims{"sub": "a\x00b"}, idpClaims{"sub": "a b"}, invalid},
		{"long email", idpClaims{"email": strings.Repeat("a", 513)}, idpClaims{"email": strings.Repeat("a", 512)}, invalid},
		{"no jti", idpClaims{"jti": nil}, nil, invalid},
		{"no iat", idpClaims{"iat": nil}, idpClaims{"iat": float64(now) + 0.5}, invalid},
		{"no exp", idpClaims{"exp": nil}, nil, invalid},
		{"expired", idpClaims{"iat": now - 300, "exp": now - 60}, idpClaims{"iat": now - 300, "exp": now - 59}, invalid},
		{"issued in the future", idpClaims{"iat": now + 61}, idpClaims{"iat": now + 60}, invalid},
		{"not yet valid", idpClaims{"nbf": now + 61}, idpClaims{"nbf": now + 60}, invalid},
		{"too long-lived", idpClaims{"exp": now + 3601}, idpClaims{"exp": now + 3600}, invalid},
		{"issued long ago", idpClaims{"iat": now - 3600}, idpClaims{"iat": now - 3000}, invalid},
		{"key-bound", idpClaims{"cnf": idpClaims{"jkt": "x"}}, idpClaims{"acr": "mfa", "amr": []string{"otp"}}, invalid},
		{"authorization details", idpClaims{"authorization_details": []idpClaims{{"type": "x"}}}, nil, invalid},
		{"another tenant's issuer", idpClaims{"iss": globexIssuer}, nil, invalid},
		{"unknown issuer", idpClaims{"iss": "https://idp.unknown.example"}, nil, "unknown_identity_provider"},
		{"issuer with a slash", idpClaims{"iss": acmeIssuer + "/"}, nil, "unknown_identity_provider"},
		{"another resource", idpClaims{"resource": "https://other.example/mcp"}, idpClaims{"resource": testkit.Resource + "/"}, "invalid_target"},
		{"empty list of resources", idpClaims{"resource": []string{}}, idpClaims{"resource": []string{"https://other.example/mcp", testkit.Resource}}, "invalid_target"},
		{"group without a rule", idpClaims{"groups": []string{"sales"}}, idpClaims{"groups": []string{"sales", "support"}}, "no_matching_rule"},
		{"group in another case", idpClaims{"groups": "Support"}, idpClaims{"groups": "support"}, "no_matching_rule"},
		{"no groups", idpClaims{"groups": nil}, nil, "no_matching_rule"},
		{"groups that are not names", idpClaims{"groups": idpClaims{"engineering": true}}, nil, "no_matching_rule"},
		{"scope outside the rules", idpClaims{"groups": "support", "scope": "notes:write"}, idpClaims{"scope": "notes:write"}, "invalid_scope"},
		{"unknown scope", idpClaims{"scope": "openid"}, idpClaims{"scope": "openid notes:read"}, "invalid_scope"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			atWorkplace(t, func(t *testing.T, w *workplace) {
				r := w.present(w.jag("alice", tt.refused)).Fails(400, tt.id)
				if r.Error != "invalid_grant" && r.Error != tt.id {
					t.Errorf("error %q, want invalid_grant", r.Error)
				}
				w.token("alice", tt.accepted)
			})
		})
	}
}

func TestAssertionType(t *testing.T) {
	w := newWorkplace(t)
	for _, typ := range []string{"", "JWT", "at+jwt", "logout+jwt"} {
		w.present(w.acme.Sign(typ, jagClaims("alice"))).Fails(400, "invalid_assertion")
	}
	w.usedToken(w.acme.Sign("application/OAuth-ID-JAG+JWT", jagClaims("alice")))
	w.present("").Fails(400, "malformed_request")
	w.present("not.a.jwt").Fails(400, "invalid_assertion")
}

func TestAssertionSignature(t *testing.T) {
	w := newWorkplace(t)
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	keys := testkit.JSON(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: key.Public(), KeyID: "rsa"}}})
	w.Net.Serve("keys.example", keys)
	sign := func(key jose.SigningKey) string {
		options := new(jose.SignerOptions).WithType(jagType).WithHeader("kid", "rsa").WithHeader("jku", "https://keys.example/")
		signer, err := jose.NewSigner(key, options)
		if err != nil {
			t.Fatal(err)
		}
		now := time.Now().Unix()
		claims := jagClaims("alice", idpClaims{"iss": acmeIssuer, "jti": rand.Text(), "iat": now, "exp": now + 300})
		signed, err := jwt.Signed(signer).Claims(map[string]any(claims)).Serialize()
		if err != nil {
			t.Fatal(err)
		}
		return signed
	}
	rs256 := sign(jose.SigningKey{Algorithm: jose.RS256, Key: key})
	w.present(rs256).Fails(400, "invalid_assertion") // only the token names this key set

	w.edit("acme", func(t *enterprise.Tenant) { t.IdentityProviders[0].JWKSURI = "https://keys.example/" })
	w.usedToken(rs256)
	parts := strings.Split(rs256, ".")
	none := base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none","typ":"` + jagType + `"}`))
	for _, forged := range []string{
		none + "." + parts[1] + ".",
		sign(jose.SigningKey{Algorithm: jose.HS256, Key: key.N.Bytes()}),
		parts[0] + "." + strings.Split(w.jag("bob"), ".")[1] + "." + parts[2],
		w.jag("alice"),
	} {
		w.present(forged).Fails(400, "invalid_assertion")
	}
}

func TestProviderKeysAreDiscoveredCachedAndRotated(t *testing.T) {
	atWorkplace(t, func(t *testing.T, w *workplace) {
		w.edit("acme", func(t *enterprise.Tenant) { t.IdentityProviders[0].JWKSURI = "" })
		w.Net.Serve("idp.acme.example", testkit.JSON(idpClaims{"issuer": acmeIssuer + "/", "jwks_uri": globexIssuer + "/keys"}))
		w.present(w.globex.Sign(jagType, jagClaims("alice", idpClaims{"iss": acmeIssuer}))).Fails(503, "unavailable")

		var fetches atomic.Int32
		w.Net.Serve("idp.acme.example", http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/keys" {
				fetches.Add(1)
			}
			w.acme.ServeHTTP(rw, r)
		}))
		w.token("alice")
		w.token("bob")
		if fetches.Load() != 1 {
			t.Errorf("%d fetches for two assertions, want 1", fetches.Load())
		}

		old := w.jag("alice")
		w.acme = &oauthmcptest.IdP{Issuer: acmeIssuer}
		w.token("alice")
		w.present(old).Fails(400, "invalid_assertion")

		for range 50 {
			if r := w.present(old); r.AccessToken != "" {
				t.Fatal("a withdrawn key still works")
			}
		}
		if fetches.Load() > 15 {
			t.Errorf("an unknown kid caused %d fetches", fetches.Load())
		}
		w.token("alice")
	})
}

func TestPublicClientsAssertionWorksOnce(t *testing.T) {
	w := newWorkplace(t)
	assertion := w.jag("alice", idpClaims{"client_id": "desktop"})
	presentJAG(w.desktop, assertion, "scope", "unknown").Fails(400, "invalid_scope") // and spends nothing

	replicas := []*testkit.Client{w.desktop, w.desktop.At(w.Another())}
	answers := make([]*testkit.Response, 32)
	var wg sync.WaitGroup
	for i := range answers {
		wg.Go(func() { answers[i] = presentJAG(replicas[i%2], assertion) })
	}
	wg.Wait()
	winners := slices.DeleteFunc(answers, func(r *testkit.Response) bool { return r.ErrorID() == "assertion_replayed" })
	if len(winners) != 1 {
		t.Fatalf("%d requests were not refused as replays, want 1", len(winners))
	}
	w.Call(winners[0].OK().AccessToken).OK()
	if grants, _, err := w.ListGrants(t.Context(), oauthmcp.Selector{Tenant: "acme"}, ""); err != nil || len(grants) != 1 {
		t.Errorf("%d grants, %v; want 1", len(grants), err)
	}

	// One tenant cannot use up another's jti.
	same := idpClaims{"client_id": "desktop", "jti": "1"}
	presentJAG(w.desktop, w.globex.Sign(jagType, jagClaims("alice", same))).OK()
	presentJAG(w.desktop, w.jag("alice", same)).OK()
}

func TestWhichClientsMayPresentAnAssertion(t *testing.T) {
	w := newWorkplace(t)
	doc := testkit.Document()
	doc.GrantTypes = []string{"authorization_code", "refresh_token", jagGrantType}
	published := w.Publish(doc)
	registered := w.Register(`{"client_name":"Agent","grant_types":["` + jagGrantType + `"],"token_endpoint_auth_method":"client_secret_post"}`)
	try := func(c *testkit.Client, more ...string) *testkit.Response {
		return presentJAG(c, w.jag("alice", idpClaims{"client_id": c.ID}), more...)
	}
	for _, c := range []*testkit.Client{w.agent, w.desktop, published, registered} {
		if r := try(c).OK(); r.RefreshToken != "" {
			t.Errorf("%s got a refresh token", c.ID)
		}
	}
	try(w.Register("")).Fails(400, "grant_type_not_allowed")
	if r := try(w.agent, "client_secret", ""); r.Error != "invalid_client" {
		t.Errorf("a confidential client without its secret got %s", r.Body)
	}

	w.edit("acme", func(t *enterprise.Tenant) { t.IdentityProviders[0].AllowPublicClients = false })
	try(w.desktop).Fails(400, "public_client_not_allowed")
	try(published).Fails(400, "public_client_not_allowed")
	try(registered).OK()

	w.edit("acme", func(t *enterprise.Tenant) { t.Clients = []string{"agent"} })
	try(registered).Fails(400, "client_not_approved")
	try(w.agent).OK()
}

func TestAssertionDuringAnOutage(t *testing.T) {
	for _, name := range []string{"resolver", "keys", "groups", "accounts", "verifier", "GetMarks", "CreateGrant", "SetMark"} {
		for how, fail := range map[string]func(context.Context) error{
			"fails":  func(context.Context) error { return testkit.ErrOutage },
			"hangs":  func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() },
			"panics": func(context.Context) error { panic(testkit.ErrOutage) },
		} {
			var down atomic.Bool
			answer := func(ctx context.Context, dependency string) error {
				if dependency == name && down.Load() {
					return fail(ctx)
				}
				return nil
			}
			t.Run(name+" "+how, func(t *testing.T) {
				atWorkplace(t, func(t *testing.T, w *workplace) {
					w.Net.Serve("idp.acme.example", http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
						if answer(r.Context(), "keys") != nil {
							rw.WriteHeader(http.StatusBadGateway)
						}
						w.acme.ServeHTTP(rw, r)
					}))
					w.Store.SetHook(func(method string, call func() error) error {
						ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
						defer cancel()
						if err := answer(ctx, method); err != nil {
							return err
						}
						return call()
					})
					assertion := w.jag("alice", idpClaims{"client_id": "desktop"})
					down.Store(true)
					if r := presentJAG(w.desktop, assertion); r.Status != 503 || r.Error != "temporarily_unavailable" {
						t.Fatalf("got %d %s, want 503", r.Status, r.Body)
					}
					down.Store(false)
					if grants, _, err := w.ListGrants(t.Context(), oauthmcp.Selector{Tenant: "acme"}, ""); err != nil || len(grants)+len(w.Events()) > 0 {
						t.Errorf("the outage left grants %v and events %v (%v)", grants, w.Events(), err)
					}
					w.Call(presentJAG(w.desktop, assertion).OK().AccessToken).OK()
				}, breakableHooks(answer))
			})
		}
	}
}

// breakableHooks sets every callback that an assertion needs, and has each ask answer first.
func breakableHooks(answer func(ctx context.Context, dependency string) error) testkit.Option {
	return func(c *oauthmcp.Config) {
		tenants := c.Enterprise.Tenants
		c.Enterprise.Tenants = enterprise.TenantResolverFunc(func(ctx context.Context, q enterprise.TenantQuery) (enterprise.Tenant, error) {
			if err := answer(ctx, "resolver"); err != nil {
				return enterprise.Tenant{}, err
			}
			return tenants.ResolveTenant(ctx, q)
		})
		c.Enterprise.Groups = enterprise.GroupResolverFunc(func(ctx context.Context, _ enterprise.Person) ([]string, error) {
			return []string{"support"}, answer(ctx, "groups")
		})
		c.Accounts = oauthmcp.AccountLinkerFunc(func(ctx context.Context, _ oauthmcp.ExternalUser) (oauthmcp.User, error) {
			return oauthmcp.User{}, answer(ctx, "accounts")
		})
		c.Entitlements = oauthmcp.EntitlementVerifierFunc(func(ctx context.Context, _ oauthmcp.Principal) ([]string, error) {
			return nil, answer(ctx, "verifier")
		})
	}
}

func TestAssertionSpentByAWriteThatReportedAnError(t *testing.T) {
	w := newWorkplace(t)
	w.Store.SetHook(func(method string, call func() error) error {
		if err := call(); err != nil || method != "SetMark" {
			return err
		}
		return testkit.ErrOutage
	})
	assertion := w.jag("alice", idpClaims{"client_id": "desktop"})
	w.Call(presentJAG(w.desktop, assertion).OK().AccessToken).OK()
	presentJAG(w.desktop, assertion).Fails(400, "assertion_replayed")
}
