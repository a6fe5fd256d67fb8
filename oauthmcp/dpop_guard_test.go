package oauthmcp_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/issuer"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

const proofAlgorithms = "RS256 RS384 RS512 PS256 PS384 PS512 ES256 ES384 ES512 EdDSA Ed25519"

// boundRequest is a request to target with a bound token, whose proof says that it is for htu.
func boundRequest(ctx context.Context, method, target, htu, token string) *http.Request {
	r := httptest.NewRequestWithContext(ctx, method, target, nil)
	r.Header.Set("Authorization", "DPoP "+token)
	r.Header.Set("DPoP", ownKey.Proof(method, htu, token))
	return r
}

func statusFrom(h http.Handler, r *http.Request) int {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w.Code
}

// RFC 9449 §4.3, step 12, and §7.
func TestABoundTokenWorksOnlyWithAProofOfItsKey(t *testing.T) {
	s := testkit.New(t, testkit.WithDPoP)
	c := s.Client()
	token, another, bearer := c.With(ownKey).SignIn("alice").AccessToken, c.With(ownKey).SignIn("alice").AccessToken, c.SignIn("alice").AccessToken
	proof := func(token string) string { return ownKey.Proof("POST", testkit.Resource, token) }
	for _, tc := range []struct {
		name, id, code string
		send           func() *testkit.Response
	}{
		{"as a bearer token", "dpop_key_not_proven", "invalid_token", func() *testkit.Response { return s.Call(token) }},
		{"as one, with a proof", "dpop_key_not_proven", "invalid_token", func() *testkit.Response { return postToGuard(s, token, "", "DPoP", proof(token)) }},
		{"another key", "dpop_key_not_proven", "invalid_token", func() *testkit.Response { return s.CallWith(otherKey, token) }},
		{"no proof", "invalid_dpop_proof", "invalid_dpop_proof", func() *testkit.Response { return s.CallSending(token) }},
		{"no ath", "invalid_dpop_proof", "invalid_dpop_proof", func() *testkit.Response { return s.CallSending(token, proof("")) }},
		{"another token's ath", "invalid_dpop_proof", "invalid_dpop_proof", func() *testkit.Response { return s.CallSending(token, proof(another)) }},
		{"a bearer token by the DPoP scheme", "invalid_token", "invalid_token", func() *testkit.Response { return s.CallWith(ownKey, bearer) }},
	} {
		// The first is refused before the guard has cached a decision, and the others after.
		wantOAuthCode(t, tc.send().Fails(401, tc.id), tc.code)
		if e := s.Events(oauthmcp.EventRefused); e[len(e)-1].Reason != tc.id || e[len(e)-1].Subject != "alice" {
			t.Errorf("%s: the event is %+v", tc.name, e[len(e)-1])
		}
		s.CallWith(ownKey, token).OK()
	}
	s.Do("POST", testkit.Resource, "", "Authorization", "dpop "+token, "dpop", proof(token)).OK()
	postToGuard(s, bearer, "", "Authorization", "DPoP "+token, "DPoP", proof(token)).Fails(400, "malformed_request")
	s.Do("POST", testkit.Resource, "", "Proxy-Authorization", "DPoP "+token, "DPoP", proof(token)).Fails(401, "missing_token")
	postToGuard(s, bearer, "", "DPoP", "of no account").OK()
}

// RFC 9449 §7.1 and §7.2.
func TestAChallengePutsItsErrorWithTheSchemeThatWasUsed(t *testing.T) {
	offers := testkit.New(t, testkit.WithDPoP, guardRules(oauthmcp.Rules{Tools: map[string]oauthmcp.Requirement{"whoami": requiresWrite}}))
	token := offers.Client().With(ownKey).SignIn("alice").AccessToken
	requires := offers.Another(requireDPoP)
	const (
		metadata = `resource_metadata="` + testkit.Issuer + `/.well-known/oauth-protected-resource/mcp"`
		usual    = metadata + `, scope="notes:read"`
		algs     = `algs="` + proofAlgorithms + `"`
	)
	for r, want := range map[*testkit.Response]string{
		offers.Call(""):                  `Bearer ` + usual + `, DPoP ` + algs,
		offers.Call(token):               `Bearer error="invalid_token", ` + usual + `, DPoP ` + algs,
		offers.CallWith(ownKey, "junk"):  `DPoP error="invalid_token", ` + usual + `, ` + algs,
		offers.CallWith(otherKey, token): `DPoP error="invalid_token", ` + usual + `, ` + algs,
		offers.CallSending(token):        `DPoP error="invalid_dpop_proof", ` + usual + `, ` + algs,
		offers.CallWith(ownKey, token):   `DPoP error="insufficient_scope", ` + metadata + `, scope="notes:read notes:write", ` + algs,
		requires.Call(""):                `DPoP ` + usual + `, ` + algs,
		requires.Call(token):             `DPoP error="invalid_token", ` + usual + `, ` + algs,
	} {
		if got := r.Header.Values("WWW-Authenticate"); !slices.Equal(got, []string{want}) {
			t.Errorf("got  %q\nwant %q", got, want)
		}
	}
}

func TestDPoPIsAdvertisedWhereItIsOnAndWhereItIsRequired(t *testing.T) {
	for _, required := range []bool{false, true} {
		s := testkit.New(t, testkit.WithDPoP, func(c *oauthmcp.Config) { c.Resources[0].RequireDPoP = required })
		server := testkit.Decode[issuer.Metadata](s.Do("GET", testkit.Issuer+"/.well-known/oauth-authorization-server", ""))
		resource := testkit.Decode[issuer.ResourceMetadata](s.Do("GET", testkit.Issuer+"/.well-known/oauth-protected-resource/mcp", ""))
		want := strings.Fields(proofAlgorithms)
		if !slices.Equal(server.DPoPSigningAlgValuesSupported, want) || !slices.Equal(resource.DPoPSigningAlgValuesSupported, want) ||
			resource.DPoPBoundAccessTokensRequired != required {
			t.Errorf("the metadata is %+v and %+v", server, resource)
		}
		manual := s.Do("GET", testkit.Issuer+"/auth.md", "").Body
		if !strings.Contains(manual, "Authorization: DPoP TOKEN") || strings.Contains(manual, "- Takes only tokens that are bound") != required {
			t.Errorf("auth.md is\n%s", manual)
		}
	}
}

func TestAPageOfAnotherOriginCanUseDPoP(t *testing.T) {
	s := testkit.New(t, testkit.WithDPoP)
	const origin = "https://app.example"
	for _, address := range []string{s.Endpoint("token"), testkit.Resource} {
		r := s.Do("OPTIONS", address, "", "Origin", origin, "Access-Control-Request-Method", "POST", "Access-Control-Request-Headers", "authorization,dpop").OK()
		if !strings.Contains(r.Header.Get("Access-Control-Allow-Headers"), "dpop") {
			t.Errorf("%s allows %v", address, r.Header)
		}
	}
	token := s.Client().With(ownKey).SignIn("alice").AccessToken
	r := s.Do("POST", testkit.Resource, "", "Origin", origin, "Authorization", "DPoP "+token).Fails(401, "invalid_dpop_proof")
	if !strings.Contains(r.Header.Get("Access-Control-Expose-Headers"), "WWW-Authenticate") {
		t.Errorf("the page cannot read the challenge: %v", r.Header)
	}
}

func TestAResourceThatRequiresDPoPTakesNothingThatIsNotBound(t *testing.T) {
	var asked atomic.Int64
	offers, o := trustOutside(t, testkit.WithDPoP, confidentialClient, func(c *oauthmcp.Config) {
		c.Resources[0].Rules.Tools = map[string]oauthmcp.Requirement{"help": requiresNoOne}
		c.APIKeyHeader, c.APIKeys = "X-API-Key", oauthmcp.APIKeyVerifierFunc(func(context.Context, oauthmcp.APIKey) (oauthmcp.Principal, error) {
			asked.Add(1)
			return oauthmcp.Principal{Subject: "alice", Scopes: []string{"notes:read"}}, nil
		})
	})
	earlier := offers.Client().SignIn("alice")
	s := offers.Another(requireDPoP)
	for _, credential := range []string{earlier.AccessToken, o.jwt(nil), "an API key"} {
		s.Call(credential).Fails(401, "bearer_not_accepted")
		s.CallWith(ownKey, credential).Fails(401, "invalid_token")
	}
	s.Do("POST", testkit.Resource, "", "X-API-Key", "an API key").Fails(401, "bearer_not_accepted")
	if asked.Load() != 0 {
		t.Error("the host was asked about a key that could not be accepted")
	}
	for _, credential := range []string{earlier.AccessToken, o.jwt(nil), "an API key"} {
		offers.Call(credential).OK()
	}
	s.CallTool("", "help").OK()

	// Each refusal leaves the code or the grant for a request with a proof.
	c := s.Client()
	code := c.Code("bob")
	c.Redeem(code).Fails(400, "dpop_proof_required")
	wantBound(t, s, c.With(ownKey).Redeem(code), ownKey)
	c.Refresh(earlier.RefreshToken).Fails(400, "dpop_proof_required")
	wantBound(t, s, c.With(ownKey).Refresh(earlier.RefreshToken), ownKey)
	confidentialAt(s).Post("token", "grant_type", "client_credentials").Fails(400, "dpop_proof_required")
	wantBound(t, s, confidentialAt(s).With(ownKey).Post("token", "grant_type", "client_credentials"), ownKey)
}

// RFC 9449 §6.1 and §6.2.
func TestAnOutsideTokenWithCnfNeedsItsKey(t *testing.T) {
	for name, options := range map[string][]testkit.Option{
		"offered": {testkit.WithDPoP}, "required by a guard alone": {testkit.WithDPoP, requireDPoP, asGuardOnly},
	} {
		t.Run(name, func(t *testing.T) {
			withEachOutsideKind(t, options, func(t *testing.T, s *testkit.Server, _ *outsideServer, issue outsideIssue) {
				token := issue(idpClaims{"cnf": map[string]string{"jkt": ownKey.Thumbprint()}, "token_type": "DPoP"})
				for range 2 { // the second time, its decision is cached
					wantNeedsKey(t, s, token, ownKey)
				}
				proof := ownKey.Proof("POST", testkit.Resource, token)
				s.CallSending(token, proof).OK()
				s.CallSending(token, proof).Fails(401, "dpop_proof_replayed")
				s.CallSending(token).Fails(401, "invalid_dpop_proof")
				wantInvalidToken(t, s.CallWith(ownKey, issue(idpClaims{"cnf": map[string]string{"x5t#S256": ownKey.Thumbprint()}})), "cnf")
				wantInvalidToken(t, s.CallWith(ownKey, issue(nil)), "bound to no key")
			})
		})
	}
}

// Keycloak adds a member of its own to cnf (RFC 7800 §3.1), and gives a bound token another typ.
func TestKeycloaksBoundTokenNeedsItsKey(t *testing.T) {
	s, o := trustOutside(t, testkit.WithDPoP, func(c *oauthmcp.Config) {
		c.OutsideIssuers[0] = oauthmcp.KeycloakIssuer(outsideURL, "notes")
	})
	issue := func(typ string, cnf any) string {
		claims := idpClaims{"sub": "f81d", "aud": "notes", "azp": "app", "scope": "notes:read", "typ": typ}
		if cnf != nil {
			claims["cnf"] = cnf
		}
		return o.Sign("JWT", claims)
	}
	cnf := map[string]string{"jkt": ownKey.Thumbprint(), "kc-jkt-type": "DPoP"}
	wantNeedsKey(t, s, issue("DPoP", cnf), ownKey)
	s.Call(issue("Bearer", nil)).OK()
	s.Call(issue("DPoP", nil)).Fails(401, "invalid_token")
	s.CallWith(ownKey, issue("Refresh", cnf)).Fails(401, "invalid_token")
	s.CallWith(ownKey, issue("DPoP", map[string]string{"kc-jkt-type": "DPoP"})).Fails(401, "invalid_token")
	s.CallWith(ownKey, issue("DPoP", map[string]string{"jkt": ownKey.Thumbprint(), "kid": "another"})).Fails(401, "invalid_token")
}

func TestAnotherKeysSignatureIsNotEvenChecked(t *testing.T) {
	s := testkit.New(t, testkit.WithDPoP)
	token := s.Client().With(ownKey).SignIn("alice").AccessToken
	for key, want := range map[*testkit.ProofKey]string{ownKey: "invalid_dpop_proof", otherKey: "dpop_key_not_proven"} {
		forger := *key
		forger.Sign = func(input []byte) []byte { return key.Sign(append(input, 'x')) }
		s.CallWith(&forger, token).Fails(401, want)
	}
}

func TestAProofNamesThePublicURLWhateverAProxyDoes(t *testing.T) {
	s := testkit.New(t, testkit.WithDPoP)
	token := s.Client().With(ownKey).SignIn("alice").AccessToken
	guard := s.Protect(echoCaller)
	for _, tc := range []struct {
		arrivesAt, htu string
		want           int
	}{
		{"http://backend:8080/mcp", testkit.Resource, 200},
		{"http://backend:8080/mcp", "http://backend:8080/mcp", 401},
		{testkit.Resource + "/", testkit.Resource + "/", 200},
		{testkit.Resource + "/messages?session=1", testkit.Resource + "/messages", 200},
		{testkit.Resource + "/messages", testkit.Resource, 401},
		{testkit.Resource, testkit.Resource + "/messages", 401},
		{testkit.Issuer + "/messages", testkit.Issuer + "/messages", 200},
		{"http://backend:8080/", testkit.Resource, 200},
		{"http://backend:8080/v2", testkit.Resource, 200},
		{"http://backend:8080/mcp/v2", testkit.Resource, 401},
		{"http://backend:8080/v2/messages", testkit.Resource + "/messages", 200},
		{"http://backend:8080/v2/messages", testkit.Resource + "/other", 401},
		{"http://backend:8080/", testkit.Resource + "2", 401},
		{"http://backend:8080/", "https://other.example/mcp", 401},
	} {
		if got := statusFrom(guard, boundRequest(t.Context(), "GET", tc.arrivesAt, tc.htu, token)); got != tc.want {
			t.Errorf("a proof for %s at %s got %d, want %d", tc.htu, tc.arrivesAt, got, tc.want)
		}
	}
}

func TestARequestThatIsGuardedTwiceIsNoReplay(t *testing.T) {
	s := testkit.New(t, testkit.WithDPoP)
	r := boundRequest(t.Context(), "GET", testkit.Resource, testkit.Resource, s.Client().With(ownKey).SignIn("alice").AccessToken)
	twice := s.Protect(s.Protect(echoCaller))
	if first, second := statusFrom(twice, r), statusFrom(twice, r); first != 200 || second != 401 {
		t.Errorf("got %d and then %d", first, second)
	}
}

func TestABoundStreamOutlivesItsProofAndEndsWithItsGrant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.New(t, testkit.WithDPoP, requireDPoP)
		tokens := s.Client().With(ownKey).SignIn("alice")
		w, ended := httptest.NewRecorder(), make(chan struct{})
		go func() {
			defer close(ended)
			s.Protect(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })).
				ServeHTTP(w, boundRequest(t.Context(), "GET", testkit.Resource, testkit.Resource, tokens.AccessToken))
		}()
		select {
		case <-ended:
			t.Fatalf("a healthy stream was cut: %s", w.Body)
		case <-time.After(2 * time.Hour):
		}
		revokedAt := time.Now()
		s.Client().Post("revoke", "token", tokens.RefreshToken).OK()
		<-ended
		if challenge := w.Header().Get("WWW-Authenticate"); time.Since(revokedAt) > time.Minute || !strings.HasPrefix(challenge, `DPoP error="invalid_token"`) {
			t.Errorf("it ended after %v, with the challenge %q", time.Since(revokedAt), challenge)
		}
	})
}

func TestACustomerCanRequireDPoPWhileTheServerRuns(t *testing.T) {
	var required atomic.Bool
	resolver := func(c *oauthmcp.Config) {
		host := c.ResourceResolver
		c.ResourceResolver = oauthmcp.ResourceResolverFunc(func(ctx context.Context, q oauthmcp.ResourceQuery) (oauthmcp.Resource, error) {
			r, err := host.ResolveResource(ctx, q)
			r.RequireDPoP = required.Load()
			return r, err
		})
	}
	inSaaS(t, func(t *testing.T, s *saas) {
		tokens := s.connect("gina", globexURL, "")
		r, stream := httptest.NewRequestWithContext(t.Context(), "GET", globexURL, nil), make(chan context.Context)
		r.Header.Set("Authorization", "Bearer "+tokens.AccessToken)
		go statusFrom(s.Protect(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			stream <- r.Context()
			<-r.Context().Done()
		})), r)
		ctx := <-stream
		s.Another(func(c *oauthmcp.Config) { c.Resources[1].RequireDPoP = true }).
			Do("POST", globexURL, "", "Authorization", "Bearer "+tokens.AccessToken).Fails(401, "bearer_not_accepted")

		required.Store(true)
		time.Sleep(time.Minute + time.Second)
		if cause := fmt.Sprint(context.Cause(ctx)); !strings.Contains(cause, "bearer_not_accepted") {
			t.Errorf("the stream's cause is %s", cause)
		}
		s.callAt(globexURL, tokens.AccessToken).Fails(401, "bearer_not_accepted")
		bound := s.app.With(ownKey).Refresh(tokens.RefreshToken).OK().AccessToken
		for htu, want := range map[string]int{globexURL: 200, testkit.Resource: 401} {
			if got := statusFrom(s.Protect(echoCaller), boundRequest(t.Context(), "GET", globexURL, htu, bound)); got != want {
				t.Errorf("a proof for %s got %d, want %d", htu, got, want)
			}
		}
		s.Another(withoutDPoP).Do("POST", globexURL, "", "Authorization", "Bearer "+tokens.AccessToken).Fails(503, "unavailable")
	}, testkit.WithDPoP, resolver)
}

func TestAFullReplayCacheForgetsNothingAndOneAccountCannotFillIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 8
		s := testkit.New(t, func(c *oauthmcp.Config) { c.DPoP = &oauthmcp.DPoP{ReplayCacheSize: size} })
		signIn := func(user string) string { return s.Client().With(ownKey).SignIn(user).AccessToken }
		greedy := signIn("greedy")
		first := ownKey.Proof("POST", testkit.Resource, greedy)
		s.CallSending(greedy, first).OK()
		for range size/2 - 1 {
			s.CallWith(otherKey, greedy).Fails(401, "dpop_key_not_proven") // these take no room
			s.CallWith(ownKey, greedy).OK()
		}
		s.CallWith(ownKey, signIn("greedy")).Fails(503, "too_many_dpop_proofs")
		for i := range size / 2 {
			s.CallWith(ownKey, signIn(fmt.Sprint("user-", i))).OK()
		}
		late := signIn("late")
		s.CallWith(ownKey, late).Fails(503, "too_many_dpop_proofs")
		s.CallSending(greedy, first).Fails(401, "dpop_proof_replayed")
		s.Call(s.Client().SignIn("bearer").AccessToken).OK()

		time.Sleep(2*time.Minute + 15*time.Second)
		s.CallWith(ownKey, late).OK()
		s.CallWith(ownKey, greedy).OK()
	})
}

func TestOneTenantsPeopleCannotFillTheReplayCache(t *testing.T) {
	const size = 18
	s := testkit.New(t, func(c *oauthmcp.Config) {
		c.DPoP = &oauthmcp.DPoP{ReplayCacheSize: size}
		login := c.Authenticator
		c.Authenticator = oauthmcp.AuthenticatorFunc(func(w http.ResponseWriter, r *http.Request, in oauthmcp.SignIn) (oauthmcp.User, error) {
			user, err := login.Authenticate(w, r, in)
			_, user.Tenant, _ = strings.Cut(user.Subject, "@")
			return user, err
		})
	})
	call := func(user string) *testkit.Response {
		return s.CallWith(ownKey, s.Client().With(ownKey).SignIn(user).AccessToken)
	}
	for i := range size * 8 / 9 {
		call(fmt.Sprint(i, "@acme")).OK()
	}
	call("another@acme").Fails(503, "too_many_dpop_proofs")
	call("gina@globex").OK()
	call("alice").OK()
}

func TestAFloodWithAStolenTokenHasOnlyAStrangersShareOfTheStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.New(t, testkit.WithDPoP)
		token := s.Client().With(ownKey).SignIn("alice").AccessToken
		var reads atomic.Int64
		s.Store.SetHook(func(_ string, call func() error) error {
			reads.Add(1)
			time.Sleep(time.Second)
			return call()
		})
		var thieves sync.WaitGroup
		for range 40 {
			thieves.Go(func() {
				if id := s.Call(token).ErrorID(); id != "dpop_key_not_proven" {
					t.Errorf("a thief got %q", id)
				}
			})
		}
		thieves.Wait()
		if reads.Load() != 8 {
			t.Errorf("they read the store %d times", reads.Load())
		}
		s.CallWith(ownKey, token).OK()
	})
}

func TestAReplayCannotWaitInsideTheGuardUntilItIsForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.New(t, testkit.WithDPoP, func(c *oauthmcp.Config) { c.CallTimeout = time.Minute })
		token := s.Client().With(ownKey).SignIn("alice").AccessToken
		proof := ownKey.Proof("POST", testkit.Resource, token)
		s.CallSending(token, proof).OK()
		time.Sleep(2*time.Minute - time.Second)
		s.Store.SetHook(func(_ string, call func() error) error {
			time.Sleep(20 * time.Second)
			return call()
		})
		s.CallSending(token, proof).Fails(503, "unavailable")
		s.CallWith(ownKey, token).OK()
	})
}

func TestNewNamesEachMistakeWithDPoP(t *testing.T) {
	for field, mistake := range map[string]testkit.Option{
		"Resources[0].RequireDPoP": requireDPoP,
		"Clients[0].RequireDPoP":   func(c *oauthmcp.Config) { c.Clients[0].RequireDPoP = true },
		"DPoP.Window: is 1s":       func(c *oauthmcp.Config) { c.DPoP = &oauthmcp.DPoP{Window: time.Second} },
		"DPoP.Window: is 1h":       func(c *oauthmcp.Config) { c.DPoP = &oauthmcp.DPoP{Window: time.Hour} },
		"DPoP.ReplayCacheSize":     func(c *oauthmcp.Config) { c.DPoP = &oauthmcp.DPoP{ReplayCacheSize: -1} },
	} {
		cfg := testkit.New(t, confidentialClient).Config
		mistake(&cfg)
		if _, err := oauthmcp.New(cfg); !strings.Contains(fmt.Sprint(err), field) {
			t.Errorf("%s: %v", field, err)
		}
		testkit.WithDPoP(&cfg)
		if _, err := oauthmcp.New(cfg); err != nil {
			t.Errorf("%s, mended: %v", field, err)
		}
	}
}
