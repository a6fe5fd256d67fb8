package oauthmcp_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
)

// wantInactive demands the one answer that says nothing about why (RFC 7662 §2.2).
func wantInactive(t *testing.T, name string, r *testkit.Response) {
	t.Helper()
	if r.Status != http.StatusOK || r.Body != `{"active":false}`+"\n" {
		t.Errorf("%s: got %d %s", name, r.Status, r.Body)
	}
}

// RFC 7662 §2.2, RFC 8693 §4.1.
func TestIntrospectionDescribesAnActiveToken(t *testing.T) {
	options := func(c *oauthmcp.Config) {
		c.Clients[0].Introspects, c.Clients[0].ChecksAudience = append(c.Clients[0].Introspects, testkit.Archive), true
		c.Entitlements = oauthmcp.EntitlementVerifierFunc(func(context.Context, oauthmcp.Principal) ([]string, error) { return []string{"pro"}, nil })
	}
	withResourceServer(t, func(t *testing.T, s *testkit.Server, tokens *testkit.Response) {
		server := s.ResourceServer()
		check := func(token string, want map[string]any) {
			t.Helper()
			r := server.Introspect(token).OK()
			if diff := cmp.Diff(want, testkit.Decode[map[string]any](r)); diff != "" || r.Header.Get("Cache-Control") != "no-store" {
				t.Errorf("%s%v", diff, r.Header)
			}
		}
		want := map[string]any{
			"active": true, "iss": testkit.Issuer, "sub": "alice", "aud": testkit.Resource, "client_id": testkit.DocumentURL, "scope": bothScopes,
			"token_type": "Bearer", "exp": float64(time.Now().Add(time.Hour).Unix()), "entitlements": []any{"pro"},
		}
		check(tokens.AccessToken, want)
		want["scope"] = "notes:read"
		narrowed := s.Client().Refresh(tokens.RefreshToken, "scope", "notes:read").OK().AccessToken
		check(narrowed, want)
		if events := s.Events(oauthmcp.EventIntrospected); len(events) != 1 || events[0].Actor != server.ID || events[0].Subject != "alice" {
			t.Errorf("one admission has the events %+v", events)
		}
		want["aud"], want["act"], want["exp"] = testkit.Archive, map[string]any{"sub": server.ID}, float64(time.Now().Add(5*time.Minute).Unix())
		check(server.Exchange(narrowed).OK().AccessToken, want)

		// A client that serves several resources can say which one is asking.
		wantInactive(t, "for another of its resources", server.Introspect(narrowed, "resource", testkit.Archive))
		if !server.Introspect(narrowed, "resource", testkit.Resource).Active() {
			t.Error("it is not active at its own resource")
		}
	}, options)
}

// RFC 7662 §2.1, §2.2 and §4.
func TestIntrospectionSaysNothingOfAnyOtherToken(t *testing.T) {
	withResourceServer(t, func(t *testing.T, s *testkit.Server, tokens *testkit.Response) {
		app, server := s.Client(), s.ResourceServer()
		revoked := app.SignIn("bob").AccessToken
		if !server.Introspect(revoked).Active() {
			t.Fatal("a token is not active before its revocation")
		}
		app.Post("revoke", "token", revoked).OK()
		altered := []byte(tokens.AccessToken)
		altered[len(altered)-3] ^= 1

		before := len(s.Events())
		for name, token := range map[string]string{
			"junk": "junk", "altered": string(altered), "a refresh token": tokens.RefreshToken,
		} {
			if calls := s.Store.Calls(func() { wantInactive(t, name, server.Introspect(token)) }); len(calls) > 0 {
				t.Errorf("%s cost the calls %v", name, calls)
			}
		}
		if events := s.Events()[before:]; len(events) > 0 {
			t.Errorf("what anyone can send made the events %+v", events)
		}
		wantInactive(t, "revoked", server.Introspect(revoked))
		wantInactive(t, "a code", server.Introspect(app.Code("alice")))
		wantInactive(t, "another resource's", server.Introspect(app.SignIn("alice", "resource", testkit.Archive).AccessToken))
		neighbour := s.Another(func(c *oauthmcp.Config) { c.Issuer = "https://neighbour.example" })
		wantInactive(t, "another issuer's", server.Introspect(neighbour.Client().SignIn("alice").AccessToken))

		for _, hint := range []string{"", "access_token", "refresh_token", "unheard_of"} {
			if !server.Introspect(tokens.AccessToken, "token_type_hint", hint).Active() {
				t.Errorf("the hint %q hides an access token", hint)
			}
		}
		time.Sleep(time.Hour)
		wantInactive(t, "expired", server.Introspect(tokens.AccessToken))
	})
}

// RFC 7662 §2.1, §2.3 and §4.
func TestIntrospectionIsOnlyForTheClientsThatTheHostNames(t *testing.T) {
	more := func(c *oauthmcp.Config) {
		c.Clients = append(c.Clients,
			oauthmcp.Client{ID: "bystander", Secrets: []string{testkit.ResourceServerSecret}, RedirectURIs: []string{testkit.RedirectURI}},
			oauthmcp.Client{ID: "signer", JWKSURI: "https://signer.example/keys", Introspects: []string{testkit.Resource}})
	}
	withResourceServer(t, func(t *testing.T, s *testkit.Server, tokens *testkit.Response) {
		server, token := s.ResourceServer(), tokens.AccessToken
		registered := s.Register(`{"redirect_uris":["` + testkit.RedirectURI + `"]}`)
		calls := s.Store.Calls(func() {
			server.Introspect(token, "client_secret", "wrong").Fails(401, "client_authentication_failed")
			server.Introspect(token, "client_secret", "").Fails(401, "introspection_not_allowed")
			server.Introspect(token, "client_id", "", "client_secret", "").Fails(401, "introspection_not_allowed")
			server.Introspect(token, "client_id", "bystander").Fails(401, "introspection_not_allowed")
			s.Client().Introspect(token).Fails(401, "introspection_not_allowed")
			registered.Introspect(token).Fails(401, "introspection_not_allowed")
			s.PostForm(s.Endpoint("introspect"), testkit.Params("token", token), "Authorization", "Bearer "+token).Fails(401, "introspection_not_allowed")
		})
		if len(calls) > 0 {
			t.Errorf("strangers cost the calls %v", calls)
		}
		// The client can do nothing else.
		server.Post("token", "grant_type", "refresh_token", "refresh_token", tokens.RefreshToken).Fails(400, "grant_type_not_allowed")

		basic := []string{"Authorization", "Basic " + base64.StdEncoding.EncodeToString([]byte(server.ID+":"+server.Secret))}
		s.PostForm(s.Endpoint("introspect")+"?token="+token, nil, basic...).Fails(400, "malformed_request")
		s.PostForm(s.Endpoint("introspect"), map[string][]string{"token": {token, "junk"}}, basic...).Fails(400, "malformed_request")
		if r := s.Do(http.MethodGet, s.Endpoint("introspect")+"?token="+token, "", basic...); r.Status != http.StatusMethodNotAllowed {
			t.Errorf("a GET got %d", r.Status)
		}
		assertion := s.NewIdP("https://signer.example").Sign("JWT", oauthmcptest.Claims{"iss": "signer", "sub": "signer", "aud": testkit.Issuer})
		for method, r := range map[string]*testkit.Response{
			"client_secret_post":  server.Introspect(token),
			"client_secret_basic": s.PostForm(s.Endpoint("introspect"), testkit.Params("token", token), basic...),
			"private_key_jwt": (&testkit.Client{Server: s, ID: "signer"}).Introspect(token,
				"client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer", "client_assertion", assertion),
		} {
			if !r.Active() || !slices.Contains(serverMetadata(s).IntrospectionEndpointAuthMethodsSupported, method) {
				t.Errorf("%s does not work, or is not advertised", method)
			}
		}
	}, more)
}

// The guard never sees the tokens of a server in another process.
func TestIntrospectionStartsTheGraceOfAReplacedRefreshToken(t *testing.T) {
	withResourceServer(t, func(t *testing.T, s *testkit.Server, tokens *testkit.Response) {
		app := s.Client()
		next := app.Refresh(tokens.RefreshToken).OK()
		time.Sleep(10 * time.Minute)
		app.Refresh(tokens.RefreshToken).OK()
		s.ResourceServer().Introspect(next.AccessToken).OK()
		time.Sleep(10 * time.Minute)
		app.Refresh(tokens.RefreshToken).Fails(400, "refresh_token_reused")
		wantInactive(t, "after the theft", s.ResourceServer().Introspect(next.AccessToken))
	})
}

func TestIntrospectionOfACustomersToken(t *testing.T) {
	inSaaS(t, func(t *testing.T, s *saas) {
		server, token := s.ResourceServer(), s.connect("alice", acmeURL, "").AccessToken
		var got struct{ Aud, Tenant, Workspace string }
		if err := json.Unmarshal([]byte(server.Introspect(token).OK().Body), &got); err != nil || got.Aud != acmeURL || got.Tenant != "acme" || got.Workspace != "acme" {
			t.Errorf("got %+v, %v", got, err)
		}
		wantInactive(t, "at another customer's URL", server.Introspect(token, "resource", globexURL))
		wantInactive(t, "for the shared URL", server.Introspect(s.connect("alice", testkit.Resource, "").AccessToken))

		careless := s.Config
		careless.Clients = []oauthmcp.Client{{ID: "python", Secrets: []string{testkit.ResourceServerSecret}, Introspects: []string{customerTemplate}}}
		if _, err := oauthmcp.New(careless); err == nil || !strings.Contains(err.Error(), "set ChecksAudience") {
			t.Errorf("a server for all customers that may ignore aud: %v", err)
		}

		s.change(func(customers map[string]*customer) { customers["acme"].rowID = "3" })
		time.Sleep(time.Minute)
		wantInactive(t, "once the URL is a new customer's", server.Introspect(token))
	}, func(c *oauthmcp.Config) {
		c.Clients = append(c.Clients, oauthmcp.Client{
			ID: testkit.ResourceServerID, Secrets: []string{testkit.ResourceServerSecret}, Introspects: []string{customerTemplate}, ChecksAudience: true,
		})
	})
}
