package oauthmcp_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// signedInAs makes the host's login answer with whoever user points to.
func signedInAs(user *oauthmcp.User) testkit.Option {
	return func(c *oauthmcp.Config) {
		c.Authenticator = oauthmcp.AuthenticatorFunc(func(http.ResponseWriter, *http.Request, oauthmcp.SignIn) (oauthmcp.User, error) {
			return *user, nil
		})
	}
}

func TestConsentIsShownAgainWhenTheAccountsNameChanges(t *testing.T) {
	user := oauthmcp.User{Subject: "alice", Name: "Alice (Personal)", Data: []byte("personal")}
	s := testkit.New(t, signedInAs(&user), func(c *oauthmcp.Config) { c.Resources[0].Scopes[1].Optional = true })
	c := s.Client()
	page := c.Authorize("", "scope", readAndWrite, "state", "kept")
	if strings.Contains(page.Text(), "has changed") {
		t.Errorf("the first page says: %s", page.Text())
	}
	page.Fields.Del("scope")

	user.Name, user.Data = "Alice (Work)", []byte("work")
	page = s.Submit(page, "decision", "allow")
	text := page.Text()
	if page.Answer != nil || len(s.Events(oauthmcp.EventApproved)) > 0 || !strings.Contains(text, "has changed") || !strings.Contains(text, user.Name) {
		t.Fatalf("the client got %v, and the page says: %s", page.Answer, text)
	}

	user.Data = []byte("work, a request later")
	answer := s.Submit(page, "decision", "allow").Answer
	tokens := c.Redeem(answer.Get("code")).OK()
	if answer.Get("state") != "kept" || tokens.Scope != "notes:read" {
		t.Errorf("got %v and the scope %q, want the same state and the unticked scope left out", answer, tokens.Scope)
	}
	if data := s.Call(tokens.AccessToken).Principal().Data; string(data) != string(user.Data) {
		t.Errorf("the grant has the data %q", data)
	}
}

func TestConsentIsRememberedOnlyForTheSameData(t *testing.T) {
	user := oauthmcp.User{Subject: "alice", Data: []byte("personal")}
	c := testkit.New(t, signedInAs(&user), func(c *oauthmcp.Config) { c.RememberConsent = true }).Client()
	c.SignIn("")
	for data, want := range map[string]bool{"personal": true, "work": false, "": false} {
		user.Data = []byte(data)
		if page := c.Authorize(""); page.Answer.Has("code") != want || page.Fields.Has("request") == want {
			t.Errorf("with the data %q: got %d, want skipped = %t", data, page.Status, want)
		}
	}
}

func TestRememberingConsentCostsTheSameForAnyNumberOfGrants(t *testing.T) {
	s := testkit.New(t, func(c *oauthmcp.Config) { c.RememberConsent = true })
	c := s.Client()
	calls := func() []string {
		return s.Store.Calls(func() {
			if page := c.Authorize("alice", "scope", readAndWrite); !page.Fields.Has("request") {
				t.Fatalf("got %d, want the consent page", page.Status)
			}
		})
	}
	c.SignIn("alice")
	withOne := calls()
	// As a first party the client gets no page, which makes this quick.
	firstParty := *c
	firstParty.Server = s.Another(func(cfg *oauthmcp.Config) { cfg.FirstPartyClients = []string{c.ID} })
	for range 10_000 {
		c.Redeem(firstParty.Authorize("alice").Answer.Get("code")).OK()
	}
	if withMany := calls(); !slices.Equal(withMany, withOne) {
		t.Errorf("with one grant the store gets %v, and with 10,000 %v", withOne, withMany)
	}
}

func TestNamesKeepTheirSpellingInRegistrationAndOnThePages(t *testing.T) {
	for _, name := range []string{"ကျော်", "علی\u200cرضا", "ශ්\u200dරී", "👩\u200d💻"} {
		s := testkit.New(t, signedInAs(&oauthmcp.User{Subject: "alice", Name: "Dr " + name}))
		registration := publicRegistration(`"client_name":"App ` + name + `\u202e"`)
		if kept := testkit.Decode[map[string]any](s.TryRegister(registration))["client_name"]; kept != "App "+name {
			t.Errorf("%+q is registered as %+q", name, kept)
		}
		c := s.Register(registration)
		if text := c.Authorize("").Text(); !strings.Contains(text, "App "+name) || !strings.Contains(text, "Dr "+name) {
			t.Errorf("%+q: the consent page says %+q", name, text)
		}
		c.SignIn("")
		if text := s.Open(s.Browser(""), s.Endpoint("connections")).Text(); !strings.Contains(text, "App "+name) {
			t.Errorf("%+q: the connections page says %+q", name, text)
		}
	}
}
