package oauthmcp_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

func TestRacingRefreshesConvergeOnOneSuccessor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.New(t)
		c := s.Client()
		first := c.SignIn("alice")
		responses := raceRequests(s, 32, func() *testkit.Response { return c.Refresh(first.RefreshToken) })
		for _, r := range responses {
			if r.OK().RefreshToken != responses[0].RefreshToken || r.RefreshToken == first.RefreshToken {
				t.Fatal("the refreshes did not all get one new refresh token")
			}
			s.Call(r.AccessToken).OK()
		}
		rotated, inGrace := len(s.Events(oauthmcp.EventRefreshed)), len(s.Events(oauthmcp.EventRefreshedInGrace))
		if rotated != 1 || inGrace != 31 {
			t.Errorf("audited %d rotations and %d in grace, want 1 and 31", rotated, inGrace)
		}
		s.Call(first.AccessToken).OK()
		c.Refresh(responses[0].RefreshToken).OK()
	})
}

func TestALostRefreshResponseIsSurvivedHoursLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.New(t)
		c := s.Client()
		first := c.SignIn("alice")
		lost := c.Refresh(first.RefreshToken).OK()
		s.Call(first.AccessToken).OK() // the old pair's use starts no grace
		time.Sleep(2 * time.Hour)
		again := c.Refresh(first.RefreshToken).OK()
		if again.RefreshToken != lost.RefreshToken || again.ExpiresIn != 3600 {
			t.Errorf("got %s, want the successor and a whole access token", again.Body)
		}
		s.Call(again.AccessToken).OK()
	})
}

func TestReuseAfterTheGraceEndsThatGrantAlone(t *testing.T) {
	for name, useSuccessor := range map[string]func(*testkit.Client, *testkit.Response) *testkit.Response{
		"the successor called a tool": func(c *testkit.Client, r *testkit.Response) *testkit.Response {
			c.Server.Another().Call(r.AccessToken).OK()
			return r
		},
		"the successor was refreshed": func(c *testkit.Client, r *testkit.Response) *testkit.Response {
			return c.Refresh(r.RefreshToken).OK()
		},
	} {
		runWithFakeClock(t, name, func(t *testing.T) {
			s := testkit.New(t)
			c := s.Client()
			first, otherDevice := c.SignIn("alice"), c.SignIn("alice")
			second := c.Refresh(first.RefreshToken).OK()
			time.Sleep(10 * time.Minute)
			current := useSuccessor(c, second)

			time.Sleep(5*time.Minute - time.Second)
			if c.Refresh(first.RefreshToken).OK().RefreshToken != current.RefreshToken {
				t.Error("in its grace, the old token did not get the current one")
			}
			id := s.Call(current.AccessToken).Principal().GrantID // which must not restart the grace

			time.Sleep(2 * time.Second)
			c.Refresh(first.RefreshToken, "client_id", "another").Fails(400, "wrong_client")
			s.Call(current.AccessToken).OK()
			wantOAuthCode(t, c.Refresh(first.RefreshToken).Fails(400, "refresh_token_reused"), "invalid_grant")
			s.Call(current.AccessToken).Fails(401, "invalid_token")
			c.Refresh(current.RefreshToken).Fails(400, "invalid_refresh_token")
			s.Call(otherDevice.AccessToken).OK()
			c.Refresh(otherDevice.RefreshToken).OK()

			for _, kind := range []oauthmcp.EventType{oauthmcp.EventRefused, oauthmcp.EventRevoked} {
				if !slices.ContainsFunc(s.Events(kind), func(e oauthmcp.Event) bool {
					return e.Reason == "refresh_token_reused" && e.GrantID == id && e.Subject == "alice" && e.ClientID == c.ID
				}) {
					t.Errorf("no %s event for the reuse in %+v", kind, s.Events(kind))
				}
			}
		})
	}
}

func TestKeepGrantOnReuseOnlyRefuses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.New(t, func(c *oauthmcp.Config) { c.KeepGrantOnReuse, c.RefreshGrace = true, time.Second })
		c := s.Client()
		first := c.SignIn("alice")
		second := c.Refresh(first.RefreshToken).OK()
		s.Call(second.AccessToken).OK()
		time.Sleep(2 * time.Second)
		c.Refresh(first.RefreshToken).Fails(400, "refresh_token_reused")
		c.Refresh(second.RefreshToken).OK()
		if ended := s.Events(oauthmcp.EventRevoked); len(ended) > 0 {
			t.Errorf("audited %+v", ended)
		}
	})
}

func TestTokensAheadOfARestoredBackupKeepWorking(t *testing.T) {
	for name, callsFirst := range map[string]bool{"a call comes first": true, "a refresh comes first": false} {
		runWithFakeClock(t, name, func(t *testing.T) {
			s := testkit.New(t)
			c := s.Client()
			first := c.SignIn("alice")
			key := storage.Key{Issuer: testkit.Issuer, ID: s.Call(first.AccessToken).Principal().GrantID}
			backup, err := s.Store.GetGrant(t.Context(), key)
			if err != nil {
				t.Fatal(err)
			}
			latest := first
			for range 3 {
				latest = c.Refresh(latest.RefreshToken).OK()
				s.Call(latest.AccessToken).OK()
			}
			if err := s.Store.DeleteGrant(t.Context(), key); err != nil {
				t.Fatal(err)
			}
			if err := s.Store.CreateGrant(t.Context(), backup, nil); err != nil {
				t.Fatal(err)
			}

			if callsFirst {
				s.Call(latest.AccessToken).OK()
			}
			next := c.Refresh(latest.RefreshToken).OK()
			s.Call(next.AccessToken).OK()
			time.Sleep(6 * time.Minute)
			c.Refresh(next.RefreshToken).OK()
			c.Refresh(first.RefreshToken).Fails(400, "refresh_token_reused")
		})
	}
}

func TestKeyRotationSignsNobodyOut(t *testing.T) {
	newKey := oauthmcp.Key([]byte("the key that follows the old one"))
	keys := func(keys ...oauthmcp.Key) testkit.Option { return func(c *oauthmcp.Config) { c.Keys = keys } }
	s := testkit.New(t)
	added, promoted, dropped := s.Another(keys(testkit.Key, newKey)), s.Another(keys(newKey, testkit.Key)), s.Another(keys(newKey))
	c := s.Client()
	old, idle, code := c.SignIn("alice"), c.SignIn("bob"), c.Code("carol")

	promoted.Call(old.AccessToken).OK()
	c.At(promoted).Redeem(code).OK()
	resealed := c.At(promoted).Refresh(old.RefreshToken).OK()
	dropped.Call(resealed.AccessToken).OK()
	added.Call(resealed.AccessToken).OK()
	c.At(dropped).Refresh(resealed.RefreshToken).OK()

	dropped.Call(idle.AccessToken).Fails(401, "invalid_token")
	c.At(dropped).Refresh(idle.RefreshToken).Fails(400, "invalid_refresh_token")
	// A replica that lacks the row's key does not know, and signs nobody out.
	s.Call(old.AccessToken).Fails(503, "unavailable")
	c.Refresh(old.RefreshToken).Fails(503, "unavailable")
}

func TestTokensAndGrantsExpire(t *testing.T) {
	const day = 24 * time.Hour
	runWithFakeClock(t, "an access token after an hour", func(t *testing.T) {
		s := testkit.New(t)
		tokens := s.Client().SignIn("alice")
		time.Sleep(time.Hour - time.Second)
		s.Call(tokens.AccessToken).OK()
		time.Sleep(time.Second)
		s.Call(tokens.AccessToken).Fails(401, "invalid_token")
	})
	runWithFakeClock(t, "a grant after 90 idle days", func(t *testing.T) {
		c := testkit.New(t).Register("")
		tokens := c.SignIn("alice")
		for range 5 {
			time.Sleep(90*day - time.Second)
			tokens = c.Refresh(tokens.RefreshToken).OK()
		}
		time.Sleep(90 * day)
		c.Refresh(tokens.RefreshToken).Fails(400, "invalid_refresh_token")
	})
	runWithFakeClock(t, "a busy grant at MaxGrantAge", func(t *testing.T) {
		s := testkit.New(t, func(c *oauthmcp.Config) { c.MaxGrantAge = day })
		c := s.Client()
		tokens := c.SignIn("alice")
		time.Sleep(day - time.Minute)
		if tokens = c.Refresh(tokens.RefreshToken).OK(); tokens.ExpiresIn != 60 {
			t.Errorf("expires_in is %d, want the 60 seconds that the grant has left", tokens.ExpiresIn)
		}
		s.Call(tokens.AccessToken).OK()
		time.Sleep(time.Minute)
		s.Call(tokens.AccessToken).Fails(401, "invalid_token")
		c.Refresh(tokens.RefreshToken).Fails(400, "invalid_refresh_token")
	})
}

func TestRefreshNarrowsOneTokenAndNeverWidens(t *testing.T) {
	s := testkit.New(t)
	c := s.Client()
	for _, tc := range []struct{ granted, asked, want string }{
		{readAndWrite, "notes:write", "notes:write"},
		{readAndWrite, "notes:read offline_access", "notes:read"},
		{readAndWrite, "offline_access", readAndWrite},
		{"notes:read", readAndWrite, "notes:read"},
		{"notes:write", "notes:read", "notes:write"},
	} {
		tokens := c.Refresh(c.SignIn("alice", "scope", tc.granted).RefreshToken, "scope", tc.asked).OK()
		wantCallerScopes(t, s.Call(tokens.AccessToken), strings.Fields(tc.want)...)
		next := c.Refresh(tokens.RefreshToken).OK()
		wantCallerScopes(t, s.Call(next.AccessToken), strings.Fields(tc.granted)...)
		if tokens.Scope != tc.want || next.Scope != tc.granted {
			t.Errorf("%+v: got %q and then %q", tc, tokens.Scope, next.Scope)
		}
	}
}

func TestGrantsFollowAChangeOfScopes(t *testing.T) {
	s := testkit.New(t)
	c := s.Client()
	both, writer, code := c.SignIn("alice", "scope", readAndWrite), c.SignIn("bob", "scope", "notes:write"), c.Code("bob", "scope", "notes:write")

	readOnly := s.Another(func(c *oauthmcp.Config) { c.Resources[0].Scopes = c.Resources[0].Scopes[:1] })
	wantCallerScopes(t, readOnly.Call(both.AccessToken), "notes:read")
	readOnly.Call(writer.AccessToken).Fails(401, "invalid_token")
	c.At(readOnly).Refresh(writer.RefreshToken).Fails(400, "invalid_refresh_token")
	c.At(readOnly).Redeem(code).Fails(400, "invalid_code")

	scopeless := s.Another(func(c *oauthmcp.Config) { c.Resources[0].Scopes = nil })
	wantCallerScopes(t, scopeless.Call(c.At(scopeless).Refresh(writer.RefreshToken).OK().AccessToken))
}

func TestRefreshAppliesTodaysPolicyAndFetchesNothing(t *testing.T) {
	s := testkit.New(t)
	c := s.Client()
	code := c.Code("alice")
	s.Net.Drop("app.example")
	c = c.At(s.Another()) // with no document in its cache
	tokens := c.Redeem(code).OK()

	policy := func(err error) testkit.Option {
		return func(c *oauthmcp.Config) {
			c.ClientPolicy = oauthmcp.ClientPolicyFunc(func(context.Context, oauthmcp.ClientInfo) error { return err })
		}
	}
	c.At(s.Another(policy(oauthmcp.ErrDenied))).Refresh(tokens.RefreshToken).Fails(400, "client_refused")
	c.At(s.Another(policy(testkit.ErrOutage))).Refresh(tokens.RefreshToken).Fails(503, "unavailable")
	narrow := s.Another(func(c *oauthmcp.Config) { c.RedirectAllowlist = []string{"https://other.example/*"} })
	c.At(narrow).Refresh(tokens.RefreshToken).Fails(400, "invalid_refresh_token")
	tokens = c.At(s.Another(policy(nil))).Refresh(tokens.RefreshToken).OK()

	c.At(s.Another(policy(oauthmcp.ErrDenied))).Post("revoke", "token", tokens.RefreshToken).OK()
	s.Call(tokens.AccessToken).Fails(401, "invalid_token")
}

func TestGrantsFollowAChangeOfConfiguration(t *testing.T) {
	// The ID is also that of a document, which must not inherit the grant.
	own := oauthmcp.Client{ID: testkit.DocumentURL, RedirectURIs: []string{testkit.RedirectURI}}
	clients := func(list ...oauthmcp.Client) testkit.Option { return func(c *oauthmcp.Config) { c.Clients = list } }
	s := testkit.New(t, clients(own))
	c := s.Client()
	tokens := c.SignIn("alice", "scope", readAndWrite)

	c.At(s.Another(clients())).Refresh(tokens.RefreshToken).Fails(400, "unknown_client")
	moved := s.Another(func(c *oauthmcp.Config) { c.Resources[0].URL = testkit.Issuer + "/v2" })
	c.At(moved).Refresh(tokens.RefreshToken).Fails(400, "invalid_refresh_token")
	moved.Call(tokens.AccessToken).Fails(401, "invalid_token")

	withSecret, narrowed := own, own
	withSecret.Secrets, narrowed.Scopes = []string{"a secret that it has now"}, []string{"notes:read"}
	c.At(s.Another(clients(withSecret))).Refresh(tokens.RefreshToken).Fails(400, "client_authentication_failed")
	wantCallerScopes(t, s.Another(clients(narrowed)).Call(tokens.AccessToken), "notes:read")
	if got := c.At(s.Another(clients(narrowed))).Refresh(tokens.RefreshToken).OK().Scope; got != "notes:read" {
		t.Errorf("the narrowed client got %q", got)
	}
}

func TestTheRootTokenEndpointTakesOnlyRefreshes(t *testing.T) {
	s := testkit.New(t)
	c := s.Client()
	form := testkit.Params("client_id", c.ID, "grant_type", "refresh_token", "refresh_token", c.SignIn("alice").RefreshToken)
	s.Call(s.PostForm(testkit.Issuer+"/token", form).OK().AccessToken).OK()
	form = testkit.Params("client_id", c.ID, "grant_type", "authorization_code", "code", c.Code("alice"), "code_verifier", testkit.Verifier)
	s.PostForm(testkit.Issuer+"/token", form).Fails(400, "unsupported_grant_type")
}
