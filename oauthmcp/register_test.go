package oauthmcp_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// publicRegistration returns a valid registration that also has these members.
func publicRegistration(members string) string {
	return `{` + members + `,"token_endpoint_auth_method":"none","redirect_uris":["https://app.example/cb"]}`
}

func namedRegistration(n int) string { return publicRegistration(fmt.Sprintf(`"client_name":"%d"`, n)) }

func TestARegistrationEchoesOnlyWhatIsUsable(t *testing.T) {
	s := testkit.New(t, func(c *oauthmcp.Config) { c.ClientCredentials = true })
	const usual = `"grant_types":["authorization_code","refresh_token"],"response_types":["code"]`
	for _, tt := range []struct{ sent, want string }{
		{publicRegistration(`"foo":1,"scope":"","logo_uri":null,"client_name":null,"grant_types":null,"contacts":[],"jwks":null`), publicRegistration(usual)},
		{publicRegistration(`"grant_types":[],"client_name":" ","client_uri":"","Client_Name":"x","code_challenge_method":["S256"]`), publicRegistration(usual)},
		{publicRegistration(`"grant_types":["urn:ietf:params:oauth:grant-type:device_code","client_credentials","refresh_token","authorization_code",
			"urn:ietf:params:oauth:grant-type:jwt-bearer"],"response_types":["code","token"]`), publicRegistration(usual)},
		{publicRegistration(`"client_name":"A\u0000\u202e  b"`), publicRegistration(usual + `,"client_name":"A b"`)},
		{publicRegistration(`"deep":` + strings.Repeat("[", 100) + strings.Repeat("]", 100)), publicRegistration(usual)},
		{`{"token_endpoint_auth_method":"none","redirect_uris":["editor://vendor.mcp/cb","https://app.example/cb",null,"http://localhost:8787/cb","https://app.example/cb"]}`,
			`{"token_endpoint_auth_method":"none","redirect_uris":["https://app.example/cb","http://localhost:8787/cb"],` + usual + `}`},
	} {
		r := s.TryRegister(tt.sent).Fails(201, "")
		got, want := testkit.Decode[map[string]any](r), map[string]any{}
		if err := json.Unmarshal([]byte(tt.want), &want); err != nil {
			t.Fatal(err)
		}
		want["client_id"] = got["client_id"]
		if diff := cmp.Diff(want, got); diff != "" || r.Header.Get("Cache-Control") != "no-store" {
			t.Errorf("%.200s: %s", tt.sent, diff)
		}
		signInAndUse(s.Register(tt.sent))
	}
}

func TestABadRegistrationIsRefusedAndNamedInTheLog(t *testing.T) {
	s := testkit.New(t, func(c *oauthmcp.Config) { c.ClientCredentials = true })
	withKeys := func(members string) string {
		return `{"token_endpoint_auth_method":"private_key_jwt","redirect_uris":["https://app.example/cb"]` + members + `}`
	}
	for _, body := range []string{
		"", "null", "[]", "{", "client_name=x", `{"redirect_uris":"https://app.example/cb"}`, publicRegistration(`"x":1`) + "{}",
		publicRegistration(`"redirect_uris":["https://evil.example/cb"]`), publicRegistration("\"client_name\":\"\xff\""),
		publicRegistration(`"client_name":"Robot","grant_types":["client_credentials"]`), publicRegistration(`"grant_types":["refresh_token"]`),
		`{"redirect_uris":` + strings.Repeat("[", 30000) + strings.Repeat("]", 30000) + `}`,
		`{"token_endpoint_auth_method":"tls_client_auth","redirect_uris":["https://app.example/cb"]}`,
		withKeys(""), withKeys(`,"jwks":{"keys":[]}`), withKeys(`,"jwks":{"keys":[{"kty":"oct","k":"AAAA"}]}`),
		withKeys(`,"jwks_uri":"http://app.example/keys"`), withKeys(`,"jwks_uri":"http://127.0.0.1/keys"`), withKeys(`,"jwks_uri":"https://localhost/keys"`),
		withKeys(`,"jwks_uri":"https://app.example/keys","jwks":{"keys":[]}`),
	} {
		if calls := s.Store.Calls(func() { s.TryRegister(body).Fails(400, "invalid_metadata") }); len(calls) > 0 {
			t.Errorf("%q called %v", body, calls)
		}
	}
	logNames(t, s, "Robot", "invalid_metadata", "grant_types")
	s.TryRegister(`{}`).Fails(400, "no_safe_redirect")
	s.TryRegister(withKeys(`,"jwks_uri":"https://app.example/keys"`)).OK()
}

func TestARegisteredSecretIsURLSafeAndStoredAsAHash(t *testing.T) {
	s := testkit.New(t)
	const body = `{"redirect_uris":["https://app.example/cb"],"token_endpoint_auth_method":"client_secret_post"}`
	if r := s.TryRegister(body); !strings.Contains(r.Body, `"client_secret_expires_at":0`) {
		t.Errorf("got %s", r.Body)
	}
	c, other := s.Register(body), s.Register(body)
	record, err := s.Store.GetClient(t.Context(), storage.Key{Issuer: testkit.Issuer, ID: c.ID})
	if err != nil || len(c.Secret) < 32 || url.QueryEscape(c.Secret) != c.Secret || strings.Contains(fmt.Sprint(record)+s.Log(), c.Secret) {
		t.Errorf("the secret %q is kept as %v, %v", c.Secret, record, err)
	}
	if c.ID == other.ID || c.Secret == other.Secret {
		t.Error("two confidential registrations are one client")
	}
}

func TestAPublicRegistrationsIDIsAHashOfWhatIsKept(t *testing.T) {
	s := testkit.New(t)
	register := func(name, uris, more string) *testkit.Client {
		return s.Register(`{"token_endpoint_auth_method":"none","client_name":"` + name + `","redirect_uris":[` + uris + `]` + more + `}`)
	}
	const uris = `"http://127.0.0.1:1/cb","https://app.example/cb"`
	first := register("A", uris, "")
	again := register("A", `"http://127.0.0.1:2/cb","https://app.example/cb"`, `,"scope":"x","grant_types":["refresh_token","authorization_code"]`)
	if again.ID != first.ID || again.RedirectURI != "http://127.0.0.1:2/cb" || register("A", `"https://app.example/cb","http://127.0.0.1/cb"`, "").ID != first.ID {
		t.Errorf("a repeat of %+v gave %+v", first, again)
	}
	signInAndUse(again)
	if events := s.Events(oauthmcp.EventClientChanged); len(events) != 1 {
		t.Errorf("events: %+v", events)
	}
	for _, other := range []*testkit.Client{
		register("B", uris, ""), register("A", uris+`,"https://evil.example/cb"`, ""), register("A", uris, `,"grant_types":["authorization_code"]`),
		register("A", `"http://127.0.0.1:1/cb","https://app.example:2/cb"`, ""), register("A", `"http://localhost:1/cb","https://app.example/cb"`, ""),
	} {
		if other.ID == first.ID {
			t.Errorf("%+v has the ID of a different registration", other)
		}
	}
}

func TestARegistrationExpiresUnlessACodeIsRedeemed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const day = 24 * time.Hour
		s := testkit.New(t)
		used, unused, approved, repeated := s.Register(namedRegistration(0)), s.Register(namedRegistration(1)), s.Register(namedRegistration(2)), s.Register(namedRegistration(3))
		confidential := s.Register(`{"redirect_uris":["https://app.example/cb"]}`)
		token := used.SignIn("alice").RefreshToken
		confidential.SignIn("alice")
		approved.Redeem(approved.Code("alice"), "code_verifier", strings.Repeat("x", 43)).Fails(400, "invalid_code")

		time.Sleep(7*day - time.Second)
		s.Seen(unused.Authorize("alice")).OK()
		s.Register(namedRegistration(3))
		s.Register(namedRegistration(0)) // which must not shorten its life
		time.Sleep(time.Second)
		s.Seen(repeated.Authorize("alice")).OK()
		for _, c := range []*testkit.Client{unused, approved} {
			staysLocal(t, s, c.Authorize("alice"), 400, "unknown_client")
		}
		signInAndUse(s.Register(namedRegistration(1)))

		time.Sleep(80 * day)
		used.Refresh(token).OK()
		signInAndUse(used)
		signInAndUse(confidential)
		staysLocal(t, s, repeated.Authorize("alice"), 400, "unknown_client")
	})
}

func TestASelfRegisteredClientGoes400DaysAfterItsLastUse(t *testing.T) {
	const day = 24 * time.Hour
	for kind, registration := range map[string]string{"public": namedRegistration(0), "confidential": `{"redirect_uris":["https://app.example/cb"]}`} {
		for _, refreshes := range []int{0, 8} {
			t.Run(fmt.Sprint(kind, refreshes), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					s := testkit.New(t)
					c := s.Register(registration)
					token := c.SignIn("alice").RefreshToken
					for range refreshes {
						time.Sleep(80 * day)
						token = c.Refresh(token).OK().RefreshToken
					}
					time.Sleep(23 * time.Hour)
					if calls := s.Store.Calls(func() { c.Refresh(token).OK() }); slices.Contains(calls, "AddClient") {
						t.Errorf("a second use in a day wrote the client: %v", calls)
					}
					time.Sleep(400 * day)
					s.Seen(c.Authorize("alice")).OK()
					time.Sleep(2 * day)
					staysLocal(t, s, c.Authorize("alice"), 400, "unknown_client")
				})
			})
		}
	}
}

func TestASelfRegisteredClientOutlivesItsGrants(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const idle = 1000 * 24 * time.Hour
		c := testkit.New(t, func(c *oauthmcp.Config) { c.RefreshIdle = idle }).Register(`{"redirect_uris":["https://app.example/cb"]}`)
		token := c.SignIn("alice").RefreshToken
		time.Sleep(idle - time.Minute)
		c.Refresh(token).OK()
	})
}

func TestARepeatedRegistrationIsSeldomWritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.New(t)
		id := s.Register(namedRegistration(0)).ID
		calls := s.Store.Calls(func() {
			for range 1000 { // for ten days
				time.Sleep(864 * time.Second)
				if again := s.Register(namedRegistration(0)).ID; again != id {
					t.Fatalf("the ID changed from %s to %s", id, again)
				}
			}
		})
		if writes := len(slices.DeleteFunc(calls, func(method string) bool { return method != "AddClient" })); writes != 9 {
			t.Errorf("%d writes, want one a day", writes)
		}
	})
}

func TestWindingRegistrationDown(t *testing.T) {
	on := testkit.New(t)
	c := on.Register("")
	tokens := c.SignIn("alice")

	existing := on.Another(func(c *oauthmcp.Config) { c.Registration = oauthmcp.RegistrationExistingOnly })
	existing.TryRegister(publicRegistration(`"client_name":"Latecomer"`)).Fails(403, "registration_closed")
	logNames(t, on, "Latecomer", "registration_closed", "Config.Registration")
	signInAndUse(c.At(existing))

	off := on.Another(func(c *oauthmcp.Config) { c.Registration = oauthmcp.RegistrationOff })
	off.TryRegister(namedRegistration(1)).Fails(403, "registration_closed")
	staysLocal(t, off, c.At(off).Authorize("alice"), 400, "unknown_client")
	c.At(off).Refresh(tokens.RefreshToken).Fails(400, "unknown_client")
	logNames(t, on, c.ID, "unknown_client", "Config.Registration")
	off.Call(tokens.AccessToken).Fails(401, "invalid_token")
	signInAndUse(off.Client())
	if err := off.ImportClient(t.Context(), oauthmcp.Client{ID: "own", RedirectURIs: []string{testkit.RedirectURI}}); err != nil {
		t.Fatal(err)
	}
	signInAndUse(&testkit.Client{Server: off, ID: "own", RedirectURI: testkit.RedirectURI})

	c.At(existing).Refresh(tokens.RefreshToken).OK()
}

func TestOnlyNewRegistrationsUseUpTheRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.New(t)
		for i := range 1000 {
			s.TryRegister("{}").Fails(400, "no_safe_redirect")
			s.TryRegister(namedRegistration(i)).Fails(201, "")
		}
		if r := s.TryRegister(namedRegistration(-1)).Fails(429, "too_many_registrations"); !strings.Contains(r.Description, "1000") {
			t.Errorf("the limit is not named: %s", r.Description)
		}
		logNames(t, s, "too_many_registrations", "Config.RegistrationRate")
		signInAndUse(s.Register(namedRegistration(7)))
		time.Sleep(time.Second)
		s.TryRegister(namedRegistration(-1)).Fails(201, "")
		s.TryRegister(namedRegistration(-2)).Fails(429, "too_many_registrations")
	})
}

func TestAFloodOfRegistrationsStaysBoundedAndSignsNobodyOut(t *testing.T) {
	const flood, most = 10_500, 10_000
	s := testkit.New(t, func(c *oauthmcp.Config) { c.RegistrationBurst = 2 * flood })
	c := s.Register("")
	tokens := c.SignIn("alice")
	var ids []string
	for i := range flood {
		if ids = append(ids, s.Register(namedRegistration(i)).ID); i%1000 == 0 {
			tokens = c.Refresh(tokens.RefreshToken).OK()
			s.Call(tokens.AccessToken).OK()
		}
	}
	kept := slices.DeleteFunc(ids, func(id string) bool {
		_, err := s.Store.GetClient(t.Context(), storage.Key{Issuer: testkit.Issuer, ID: id})
		return errors.Is(err, storage.ErrNotFound)
	})
	if len(kept) != most {
		t.Errorf("%d registrations are kept, want %d", len(kept), most)
	}
	signInAndUse(c)
	signInAndUse(s.Register(namedRegistration(-1)))
}

func TestARegistrationHasTwoSizeLimits(t *testing.T) {
	s := testkit.New(t)
	padded := func(size int) string {
		return namedRegistration(0) + strings.Repeat(" ", size-len(namedRegistration(0)))
	}
	keeping := func(size int) string {
		uri := func(c string) string { return "https://app.example/" + strings.Repeat(c, 2047-20) }
		return fmt.Sprintf(`{"client_name":%q,"redirect_uris":[%q,%q]}`, strings.Repeat("n", size-2*2047), uri("a"), uri("b"))
	}
	for limit, bodies := range map[string][2]string{"64 KiB": {padded(64 << 10), padded(64<<10 + 1)}, "4 KiB": {keeping(4 << 10), keeping(4<<10 + 1)}} {
		signInAndUse(s.Register(bodies[0]))
		if r := s.TryRegister(bodies[1]).Fails(413, "too_large"); !strings.Contains(r.Description, " "+limit) {
			t.Errorf("%s is not named: %s", limit, r.Description)
		}
	}
}

func TestRegistrationDuringAnOutageCanBeRepeated(t *testing.T) {
	s := testkit.New(t)
	for _, body := range []string{namedRegistration(0), `{"redirect_uris":["https://app.example/cb"]}`} {
		s.Store.SetHook(testkit.Down)
		s.TryRegister(body).Fails(503, "unavailable")
		s.Store.SetHook(nil)
		signInAndUse(s.Register(body))
	}
}
