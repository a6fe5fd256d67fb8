package oauthmcp_test

import (
	"errors"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

func registrationFor(method string) string {
	return `{"redirect_uris":["` + testkit.RedirectURI + `"],"token_endpoint_auth_method":"` + method +
		`","grant_types":["authorization_code","` + jagGrantType + `"]}`
}

func TestADeletedClientStaysDeletedWhateverItRacesWith(t *testing.T) {
	// Each returns the operation that writes the client's record.
	writers := map[string]func(*workplace, *testkit.Client) func(){
		"redemption": func(_ *workplace, c *testkit.Client) func() {
			code := c.Code("alice")
			return func() { c.Redeem(code) }
		},
		"ID-JAG": func(w *workplace, c *testkit.Client) func() {
			return func() { presentJAG(c, w.jag("alice", idpClaims{"client_id": c.ID})) }
		},
		"rotation": func(w *workplace, c *testkit.Client) func() {
			return func() { _, _ = w.RotateClientSecret(w.T.Context(), c.ID) }
		},
		"retirement": func(w *workplace, c *testkit.Client) func() {
			return func() { _ = w.RetireClientSecret(w.T.Context(), c.ID) }
		},
	}
	for name, prepare := range writers {
		for _, method := range []string{"none", "client_secret_post"} {
			runWithFakeClock(t, name+"/"+method, func(t *testing.T) {
				for n, reached := 0, true; reached; n++ {
					w := newWorkplace(t)
					c := w.Register(registrationFor(method))
					reached = betweenStoreCalls(w.Store, n, prepare(w, c), func() { expect.NoError(t, w.DeleteClient(t.Context(), c.ID)) })
					_, err := w.Store.GetClient(t.Context(), storage.Key{Issuer: testkit.Issuer, ID: c.ID})
					if errors.Is(err, storage.ErrNotFound) != reached {
						t.Errorf("deleted = %t, before call %d: reading the client gives %v", reached, n, err)
					}
					signInAndUse(w.Register(""))
				}
			})
		}
	}
}

func TestAClientStaysDeletedIfTheStoreFailsAfterTheRace(t *testing.T) {
	s := testkit.New(t)
	c := s.Register(registrationFor("client_secret_post"))
	code := c.Code("alice")
	s.Store.SetHook(func(method string, call func() error) error {
		if method == "AddClient" {
			s.Store.SetHook(nil)
			expect.NoError(t, s.DeleteClient(t.Context(), c.ID))
			defer s.Store.SetHook(testkit.Down)
		}
		return call()
	})
	c.Redeem(code).Fails(503, "unavailable")
	s.Store.SetHook(nil)
	s.Seen(c.Authorize("alice")).Fails(400, "unknown_client")
}

func TestADeletedPublicClientCanRegisterAgain(t *testing.T) {
	s := testkit.New(t)
	c := s.Register("")
	expect.NoError(t, s.DeleteClient(t.Context(), c.ID))
	again := s.Register("")
	if again.ID != c.ID {
		t.Fatalf("the ID went from %s to %s", c.ID, again.ID)
	}
	signInAndUse(again)
	signInAndUse(again)
}

func TestRotationStopsNoSecret(t *testing.T) {
	s := testkit.New(t, func(c *oauthmcp.Config) { c.ClientCredentials = true })
	made, err := s.CreateClient(t.Context(), oauthmcp.Client{GrantTypes: []string{"client_credentials"}})
	expect.NoError(t, err)
	use := func(secret string) *testkit.Response {
		return (&testkit.Client{Server: s, ID: made.ID, Secret: secret}).Post("token", "grant_type", "client_credentials")
	}
	secrets := made.Secrets
	for len(secrets) < 100 {
		secret, err := s.RotateClientSecret(t.Context(), made.ID)
		expect.NoError(t, err)
		secrets = append(secrets, secret)
	}
	if _, err := s.RotateClientSecret(t.Context(), made.ID); err == nil || !strings.Contains(err.Error(), "RetireClientSecret") {
		t.Errorf("past the limit: %v", err)
	}
	for _, secret := range secrets {
		use(secret).OK()
	}

	expect.NoError(t, s.RetireClientSecret(t.Context(), made.ID))
	use(secrets[99]).OK()
	for _, secret := range secrets[:99] {
		use(secret).Fails(400, "client_authentication_failed")
	}
}

func TestALineEndInAClientsIDOrSecretIsNamed(t *testing.T) {
	const secret = "a secret from a file"
	s := testkit.New(t)
	client := func(id, secret string) oauthmcp.Client {
		return oauthmcp.Client{ID: id, Secrets: []string{secret}, RedirectURIs: []string{testkit.RedirectURI}}
	}
	cfg := s.Config
	for stray, named := range map[string]string{"\n": `"\n"`, "\r": `"\r"`, "\r\n": `"\n"`, "\ufeff": `"\ufeff"`} {
		cfg.Clients = []oauthmcp.Client{client("app"+stray, secret)}
		wantMistake(t, cfg, "Clients[0].ID: ", named)
		cfg.Clients = []oauthmcp.Client{client("app", secret+stray)}
		wantMistake(t, cfg, "Clients[0].Secrets: ", named)
		for field, c := range map[string]oauthmcp.Client{"ID": client("a"+stray+"pp", secret), "Secrets": client("app", secret+stray+"2")} {
			err := s.ImportClient(t.Context(), c)
			if err == nil || !strings.Contains(err.Error(), "Client."+field+": has the character "+named) || strings.Contains(err.Error(), secret) {
				t.Errorf("importing %s with %s: %v", field, named, err)
			}
		}
	}
	cfg.Clients = []oauthmcp.Client{client("app", secret)}
	wantMistake(t, cfg)
}

func TestRotationsAtOnceLoseNoSecret(t *testing.T) {
	s := testkit.New(t, func(c *oauthmcp.Config) { c.ClientCredentials = true })
	made, err := s.CreateClient(t.Context(), oauthmcp.Client{GrantTypes: []string{"client_credentials"}})
	expect.NoError(t, err)
	s.Store.SetHook(func(_ string, call func() error) error {
		runtime.Gosched()
		return call()
	})
	secrets, errs := make([]string, 20), make([]error, 20)
	var wg sync.WaitGroup
	for i := range secrets {
		wg.Go(func() { secrets[i], errs[i] = s.RotateClientSecret(t.Context(), made.ID) })
	}
	wg.Wait()
	expect.NoError(t, errors.Join(errs...))
	for _, secret := range secrets {
		asMachine(&testkit.Client{Server: s, ID: made.ID, Secret: secret}).OK()
	}
}
