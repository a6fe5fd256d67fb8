package oauthmcp_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

func TestAHeldCallbackDoesNotOutliveARevocation(t *testing.T) {
	for name, stillWelcome := range map[string]bool{"shut out upstream": false, "still welcome upstream": true} {
		runWithFakeClock(t, name, func(t *testing.T) {
			w := newSSOWorld(t)
			b, callback := w.pause()
			time.Sleep(time.Second)
			if err := w.RevokeGrants(t.Context(), oauthmcp.Selector{Subject: ssoAlice}); err != nil {
				t.Fatal(err)
			}
			if time.Sleep(time.Second); !stillWelcome {
				w.sso.SignIn(nil)
			}
			page := w.Open(b, callback)
			if page.Answer.Has("code") != stillWelcome || w.sso.asked.Load().Get("prompt") != "login" {
				t.Errorf("the client got %v, and the provider was last asked %v", page.Answer, w.sso.asked.Load())
			}
		})
	}
}

func TestNoTokenSurvivesARaceWithDeletingItsClient(t *testing.T) {
	for name, ask := range map[string]func(*workplace, *testkit.Client) *testkit.Response{
		"machine": func(_ *workplace, c *testkit.Client) *testkit.Response {
			return c.Post("token", "grant_type", "client_credentials")
		},
		"assertion from a fast clock": func(w *workplace, c *testkit.Client) *testkit.Response {
			return presentJAG(c, w.jag("alice", idpClaims{"client_id": c.ID, "iat": time.Now().Unix() + 30}))
		},
	} {
		runWithFakeClock(t, name, func(t *testing.T) {
			w := newWorkplace(t, func(c *oauthmcp.Config) { c.ClientCredentials = true })
			for n, reached := 0, true; reached; n++ {
				made, err := w.CreateClient(t.Context(), oauthmcp.Client{GrantTypes: []string{"client_credentials", jagGrantType}})
				expect.NoError(t, err)
				c := &testkit.Client{Server: w.Server, ID: made.ID, Secret: made.Secrets[0]}
				// A revocation alone keeps no client out.
				expect.NoError(t, w.RevokeGrants(t.Context(), oauthmcp.Selector{ClientID: c.ID}))
				w.Call(ask(w, c).OK().AccessToken).OK()

				var answer *testkit.Response
				reached = betweenStoreCalls(w.Store, n, func() { answer = ask(w, c) }, func() {
					if err := w.DeleteClient(t.Context(), c.ID); err != nil {
						t.Error(err)
					}
				})
				if reached && answer.AccessToken != "" {
					w.Call(answer.AccessToken).Fails(401, "invalid_token")
				}
			}
		})
	}
}

func TestNoTokenSurvivesARaceWithReplacingALeakedSecret(t *testing.T) {
	atWorkplace(t, func(t *testing.T, w *workplace) {
		for n, reached := 0, true; reached; n++ {
			made, err := w.CreateClient(t.Context(), oauthmcp.Client{GrantTypes: []string{jagGrantType}})
			expect.NoError(t, err)
			thief := &testkit.Client{Server: w.Server, ID: made.ID, Secret: made.Secrets[0]}
			assertion := w.jag("alice", idpClaims{"client_id": made.ID, "iat": time.Now().Unix() + 30})
			var answer *testkit.Response
			reached = betweenStoreCalls(w.Store, n, func() { answer = presentJAG(thief, assertion) }, func() {
				made.Secrets = []string{"a secret that has not leaked"}
				if err := errors.Join(w.ImportClient(t.Context(), made), w.RevokeGrants(t.Context(), oauthmcp.Selector{ClientID: made.ID})); err != nil {
					t.Error(err)
				}
			})
			if reached && answer.AccessToken != "" {
				w.Call(answer.AccessToken).Fails(401, "invalid_token")
			}
		}
	})
}

func TestDroppingAKeyEarlyEndsItsTokensAndLocksNobodyOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		old := testkit.New(t)
		tokens := old.Client().SignIn("alice")
		s := droppingTheKeyEarly(old)
		c := s.Client()
		s.Call(tokens.AccessToken).Fails(401, "invalid_token")
		wantOAuthCode(t, c.Refresh(tokens.RefreshToken), "invalid_grant")

		const warning = "more than this page can show"
		if text := openConnections(s, "alice").Text(); !strings.Contains(text, warning) || !strings.Contains(text, "Disconnect all") {
			t.Errorf("with only a grant that will not unseal, the page says: %s", text)
		}
		s.Call(c.SignIn("alice").AccessToken).OK()
		page := openConnections(s, "alice")
		wantConnections(t, page, 1)
		if text := s.Submit(page, "disconnect", "all").Text(); strings.Contains(text, warning) {
			t.Errorf("after disconnecting all, the page says: %s", text)
		}
		old.Call(tokens.AccessToken).Fails(401, "invalid_token")
	})
}

func TestAClaimedClientIDReachesTheAuditTrailAsPlainText(t *testing.T) {
	s := testkit.New(t)
	s.PostForm(s.Endpoint("token"), testkit.Params("grant_type", "refresh_token", "refresh_token", "junk", "client_id", "one\x00\xff\r\ntwo"))
	if events := s.Events(oauthmcp.EventRefused); len(events) != 1 || events[0].ClientID != "one two" {
		t.Errorf("the events are %q", events)
	}
}

func TestARedirectDropsTheHostsOpenerPolicy(t *testing.T) {
	s := testkit.New(t, func(c *oauthmcp.Config) {
		c.Clients = []oauthmcp.Client{{ID: "web", RedirectURIs: []string{testkit.RedirectURI}}}
	})
	w := httptest.NewRecorder()
	w.Header().Set("Cross-Origin-Opener-Policy", "same-origin")
	s.AuthorizeHandler().ServeHTTP(w, httptest.NewRequest(http.MethodGet, s.Endpoint("authorize")+"?client_id=web", nil))
	if w.Code != http.StatusSeeOther || w.Header().Get("Cross-Origin-Opener-Policy") != "" {
		t.Errorf("got %d with %v", w.Code, w.Header())
	}
}
