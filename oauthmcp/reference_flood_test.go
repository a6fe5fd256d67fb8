package oauthmcp_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

func TestAFloodIsReportedOnceAndEachOfItsReferencesIsFound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var plans planService
		plans.grants()
		s := testkit.New(t, plans.option)
		c := s.Client()
		expired, othersExpired := c.SignIn("alice").AccessToken, c.SignIn("bob").AccessToken
		time.Sleep(2 * time.Hour)
		revoked := c.SignIn("carol").AccessToken
		expect.NoError(t, s.RevokeGrant(t.Context(), s.Call(revoked).Principal().GrantID))
		daves, erins := c.SignIn("dave").AccessToken, c.SignIn("erin").AccessToken
		plans.fails(errUsedUp)

		for range 2 {
			for _, tt := range []struct {
				token, inLine string
				events        int
			}{
				{"", "rule=missing_token", 0},
				{"junk", "rule=invalid_token", 0},
				{expired, "It has expired.", 0},
				{othersExpired, "It has expired.", 0},
				{revoked, "has been revoked.", 1},
				{daves, "subject=dave", 0},
				{erins, "subject=erin", 0},
			} {
				logged, events := len(s.Log()), len(s.Events())
				for range 5 {
					line, e := lookUpReference(s, s.Call(tt.token))
					if !strings.Contains(line, tt.inLine) || (e.Type != "") != (tt.events > 0) {
						t.Errorf("%s: the line is %s, and the event %+v", tt.inLine, line, e)
					}
				}
				if lines := strings.Count(s.Log()[logged:], "level=INFO"); lines != 1 || len(s.Events())-events != tt.events {
					t.Errorf("%s: %d lines, and the events %+v", tt.inLine, lines, s.Events()[events:])
				}
			}
			time.Sleep(time.Minute)
		}
	})
}

func TestTheReferenceOfARequestOverALimitIsFound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.New(t)
		for range 3 {
			lookUpReference(s, s.Do(http.MethodGet, s.Client().AuthorizeURL(), "", "Sec-Purpose", "prefetch"))
		}

		token := s.Client().SignIn("alice").AccessToken
		s.Store.SetHook(newSmallPool().hook)
		var mu sync.Mutex
		refused := map[string]*testkit.Response{}
		got := offer(t, int(2.5*smallPoolCapacity), 2*time.Second, func(int) *testkit.Response {
			r := s.Call(token)
			if r.Status != http.StatusOK {
				mu.Lock()
				defer mu.Unlock()
				refused[r.Reference()] = r
			}
			return r
		})
		if got.answers["overloaded"] < 10 || len(refused) > 3 {
			t.Fatalf("the answers are %v, with %d references", got.answers, len(refused))
		}
		for _, r := range refused {
			lookUpReference(s, r)
		}
	})
}

func TestACallThatEndsWithItsAnonymousSessionHasAReference(t *testing.T) {
	var h http.Handler
	var id string
	s, sessions := testkit.New(t, sessionKeys), &sessionServer{}
	h = s.Protect(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Slow") != "" {
			sendAs(h, "alice", testkit.Resource, sessionHeader, id)
		}
		sessions.ServeHTTP(w, r)
	}))
	id = openSessionAs(h, "")
	ended := sendAs(h, "", testkit.Resource, sessionHeader, id, "X-Slow", "yes")
	if line, _ := lookUpReference(s, &testkit.Response{Body: ended.Body.String()}); !strings.Contains(line, "Its session belongs to a user.") {
		t.Errorf("the line is %s", line)
	}
}

func TestExpiredRefreshTokensAreReadOnlyWithinTheStrangersShare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.New(t)
		c := s.Client()
		expired := c.SignIn("alice").RefreshToken
		time.Sleep(91 * 24 * time.Hour)
		var reads concurrency
		s.Store.SetHook(func(name string, call func() error) error {
			if name == "GetGrant" {
				reads.takeSlowly()
			}
			return call()
		})
		var flood sync.WaitGroup
		for range 50 {
			flood.Go(func() {
				if r := c.Refresh(expired); r.ErrorID() != "invalid_refresh_token" {
					t.Errorf("got %d %s", r.Status, r.Body)
				}
			})
		}
		if flood.Wait(); reads.most == 0 || reads.most > 8 {
			t.Errorf("the store had %d reads at once", reads.most)
		}
	})
}

// A host may pass a name that its user has chosen, and that its Authenticator would be refused.
func TestAMachineIsNotTheOwnerOfConnections(t *testing.T) {
	s := testkit.New(t, withMachines)
	token := machineGrant(s, "cron").OK().AccessToken
	machine := s.Call(token).Principal()
	owner := oauthmcp.Selector{Subject: machine.Subject}
	_, err := s.ListConnections(t.Context(), owner, "")
	for _, err := range []error{err, s.Disconnect(t.Context(), owner, "all"), s.Unlink(t.Context(), owner, machine.GrantID)} {
		if err == nil || !strings.Contains(err.Error(), "machine") {
			t.Errorf("got %v", err)
		}
	}
	s.Call(token).OK()
}

func TestGuessesAtEachClientsSecretAreReportedApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ids := []string{"one", "two"}
		s := testkit.New(t, func(c *oauthmcp.Config) {
			c.ClientCredentials = true
			for _, id := range ids {
				c.Clients = append(c.Clients, oauthmcp.Client{ID: id, Secrets: []string{"secret"}, GrantTypes: []string{"client_credentials"}, Scopes: []string{"notes:read"}})
			}
		})
		for _, id := range ids {
			guess := func() *testkit.Response {
				return s.Do(http.MethodPost, s.Endpoint("token"), "grant_type=client_credentials&client_secret=guess&client_id="+id,
					"Content-Type", "application/x-www-form-urlencoded")
			}
			for range 100 {
				guess()
			}
			if line, _ := lookUpReference(s, guess().Fails(429, "too_many_guesses")); !strings.Contains(line, "client="+id) {
				t.Errorf("the line for %s is %s", id, line)
			}
		}
	})
}
