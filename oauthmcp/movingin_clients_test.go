package oauthmcp_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/upstream"
)

func TestAnImportedRegistrationStaysSelfRegistered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMove(t, func(c *oauthmcp.Config) { c.ClientCredentials = true })
		trusted := m.imported(oauthmcp.Client{ID: "trusted", Name: "Jotter"})
		stranger := m.imported(oauthmcp.Client{ID: "stranger", Name: "Jotter", SelfRegistered: true})
		if a, b := trusted.Authorize("alice").Text(), stranger.Authorize("alice").Text(); a == b {
			t.Errorf("the consent page does not tell them apart: %s", a)
		}
		closed := m.Another(func(c *oauthmcp.Config) { c.Registration = oauthmcp.RegistrationOff })
		m.client.At(closed).Refresh(m.oldToken()).Fails(http.StatusBadRequest, "unknown_client")

		// It lasts as a registration that is in use does.
		time.Sleep(399 * 24 * time.Hour)
		m.client.Refresh(m.oldToken()).OK()
		time.Sleep(10 * 24 * time.Hour)
		m.client.SignIn("alice")
		trusted.SignIn("alice")
		stranger.Refresh("junk").Fails(http.StatusBadRequest, "unknown_client")
	})
}

func TestWhatCannotBeImported(t *testing.T) {
	m := newMove(t, func(c *oauthmcp.Config) { c.ClientCredentials = true })
	hash := strings.Repeat("ab", 32)
	machine := oauthmcp.Client{ID: "machine", GrantTypes: []string{"client_credentials"}, SecretHashes: []string{hash}}
	m.imported(machine)
	machine.SelfRegistered = true
	for want, c := range map[string]oauthmcp.Client{
		"Client.GrantTypes":   machine,
		"an empty secret":     {ID: "empty", RedirectURIs: []string{testkit.RedirectURI}, SecretHashes: []string{fmt.Sprintf("%x", sha256.Sum256(nil))}},
		"Client.SecretHashes": {ID: "bcrypt", RedirectURIs: []string{testkit.RedirectURI}, SecretHashes: []string{"$2b$10$" + hash[:57]}},
	} {
		if err := m.ImportClient(t.Context(), c); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "abab") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if _, err := m.CreateClient(t.Context(), oauthmcp.Client{RedirectURIs: []string{testkit.RedirectURI}, SecretHashes: []string{hash}}); err == nil {
		t.Error("CreateClient took a secret's hash")
	}
	m.Config.Clients = []oauthmcp.Client{{ID: "own", RedirectURIs: []string{testkit.RedirectURI}, SelfRegistered: true}}
	if _, err := oauthmcp.New(m.Config); err == nil || !strings.Contains(err.Error(), "Clients[0].SelfRegistered") {
		t.Errorf("in Config.Clients: got %v", err)
	}
}

func TestAProvidersPersonMovesInAsIfTheyHadSignedIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMove(t)
		idp := m.NewIdP(outsideURL)
		idp.SignIn(oauthmcptest.Claims{"sub": "alice"})
		provider, err := upstream.OIDC(upstream.OIDCConfig{ID: "sso", Issuer: outsideURL, ClientID: "notes", HTTPClient: m.Net.Client()})
		if err != nil {
			t.Fatal(err)
		}
		s := m.Another(func(c *oauthmcp.Config) { c.Authenticator, c.Providers = nil, []oauthmcp.Provider{provider} })
		client := m.client.At(s)
		holding := func(upstream *oauth2.Token) string {
			return m.oldToken(func(g *oauthmcp.OldGrant) {
				g.User, g.Provider, g.Identity = oauthmcp.User{}, "sso", oauthmcp.Identity{Issuer: outsideURL, Subject: "alice", Token: upstream}
			})
		}
		moved := client.Refresh(holding(nil)).OK()
		if got, want := s.Call(moved.AccessToken).Principal().Subject, s.Call(client.SignIn("").AccessToken).Principal().Subject; got != want {
			t.Errorf("her subject is %q, and after a sign-in %q", got, want)
		}
		client.Refresh(holding(&oauth2.Token{AccessToken: "a", RefreshToken: "withdrawn"})).Fails(http.StatusBadRequest, "invalid_refresh_token")

		time.Sleep(29 * 24 * time.Hour)
		moved = client.Refresh(moved.RefreshToken).OK()
		time.Sleep(24 * time.Hour) // nothing can confirm her
		client.Refresh(moved.RefreshToken).Fails(http.StatusBadRequest, "invalid_refresh_token")
	})
}

func TestTheRedirectPolicyHoldsForAMove(t *testing.T) {
	m := newMove(t)
	if err := m.ImportClient(t.Context(), oauthmcp.Client{ID: "job", Public: true, GrantTypes: []string{"refresh_token"}}); err != nil {
		t.Fatal(err)
	}
	moved := m.client.Refresh(m.oldToken()).OK()
	strict := m.client.At(m.Another(func(c *oauthmcp.Config) { c.RedirectAllowlist = []string{"https://other.example/*"} }))
	strict.Refresh(moved.RefreshToken).Fails(http.StatusBadRequest, "invalid_refresh_token")
	strict.Refresh(m.oldToken()).Fails(http.StatusBadRequest, "invalid_refresh_token")
	strict.Refresh(m.oldToken(func(g *oauthmcp.OldGrant) { g.ClientID = "job" }), "client_id", "job").OK()
	m.client.Refresh(moved.RefreshToken).OK()
}
