package oauthmcp_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

func TestGuardKeepsAYesForEntitlementTTLAndANoForFiveSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var plans planService
		s := testkit.New(t, plans.option)
		c := s.Client()
		tokens := c.SignIn("alice")
		s.Call(tokens.AccessToken).OK()

		plans.fails(oauthmcp.ErrDenied)
		c.Refresh(tokens.RefreshToken).Fails(400, "not_entitled") // an issue always asks afresh
		asked := plans.questions()
		time.Sleep(59 * time.Second)
		s.Call(tokens.AccessToken).OK()
		time.Sleep(time.Second)
		s.Call(tokens.AccessToken).Fails(403, "not_entitled")
		time.Sleep(4 * time.Second)
		s.Call(tokens.AccessToken).Fails(403, "not_entitled")
		if got := plans.questions() - asked; got != 1 {
			t.Errorf("the verifier was asked %d times, want once", got)
		}

		plans.grants()
		time.Sleep(time.Second)
		s.Call(tokens.AccessToken).OK()
	})
}

func TestAnOutageExtendsNeitherAYesNorANo(t *testing.T) {
	for life, answer := range map[time.Duration]error{time.Minute: nil, 5 * time.Second: oauthmcp.ErrDenied} {
		runWithFakeClock(t, life.String(), func(t *testing.T) {
			var plans planService
			s := testkit.New(t, plans.option)
			token := s.Client().SignIn("alice").AccessToken
			plans.fails(answer)
			before := s.Call(token).Status
			plans.fails(testkit.ErrOutage)
			time.Sleep(life - time.Second)
			if during := s.Call(token).Status; during != before {
				t.Errorf("got %d and then %d", before, during)
			}
			time.Sleep(time.Second)
			s.Call(token).Fails(503, "entitlement_unavailable")
		})
	}
}

func TestAnUpgradeHoldsWithinFiveSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var plans planService
		s := testkit.New(t, plans.option, guardRules(oauthmcp.Rules{Tools: map[string]oauthmcp.Requirement{"export": requiresPro}}))
		token := s.Client().SignIn("alice").AccessToken
		asked := plans.questions()
		for range 10 {
			s.CallTool(token, "export").Fails(403, "not_entitled")
		}
		if got := plans.questions() - asked; got != 1 {
			t.Errorf("the verifier was asked %d times, want once", got)
		}

		plans.fails(testkit.ErrOutage)
		time.Sleep(5 * time.Second)
		s.CallTool(token, "export").Fails(503, "entitlement_unavailable")
		s.Call(token).OK()
		plans.grants("pro")
		s.CallTool(token, "export").OK()
	})
}

func TestConcurrentCallsShareOneQuestion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var plans planService
		s := testkit.New(t, plans.option)
		token := s.Client().SignIn("alice").AccessToken
		plans.does(func() ([]string, error) { time.Sleep(time.Second); return nil, nil })
		asked := plans.questions()
		for _, r := range raceRequests(s, 32, func() *testkit.Response { return s.Call(token) }) {
			r.OK()
		}
		if got := plans.questions() - asked; got != 1 {
			t.Errorf("the verifier was asked %d times, want once", got)
		}
	})
}

func TestGuardReadsTheGrantOnceAndNotesAFirstUseOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.New(t)
		c := s.Client()
		first := c.SignIn("alice")
		expect := func(token string, want ...string) {
			t.Helper()
			if got := s.Store.Calls(func() { s.Call(token).OK() }); !slices.Equal(got, want) {
				t.Errorf("the guard called %v, want %v", got, want)
			}
		}
		expect(first.AccessToken, "GetGrant", "GetMarks")
		expect(first.AccessToken, "GetGrant")
		second := c.Refresh(first.RefreshToken).OK()
		expect(second.AccessToken, "GetGrant", "SwapGrant")
		expect(second.AccessToken, "GetGrant")
		time.Sleep(time.Minute)
		expect(second.AccessToken, "GetGrant", "GetMarks")

		third := c.Refresh(second.RefreshToken).OK()
		s.Store.SetHook(func(method string, call func() error) error {
			if method == "SwapGrant" {
				return testkit.ErrOutage
			}
			return call()
		})
		s.Call(third.AccessToken).OK() // the note is best effort
	})
}

func TestGrantCacheTTLTradesPromptRevocationForReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.New(t)
		caching := s.Another(func(c *oauthmcp.Config) { c.GrantCacheTTL = 10 * time.Second })
		c := s.Client()
		tokens := c.SignIn("alice")
		calls := s.Store.Calls(func() {
			for range 25 {
				caching.Call(tokens.AccessToken).OK()
				time.Sleep(time.Second)
			}
		})
		if want := []string{"GetGrant", "GetMarks", "GetGrant", "GetGrant"}; !slices.Equal(calls, want) {
			t.Errorf("in 25 seconds the guard called %v, want %v", calls, want)
		}
		c.Post("revoke", "token", tokens.AccessToken).OK()
		s.Call(tokens.AccessToken).Fails(401, "invalid_token")
		caching.Call(tokens.AccessToken).OK()
		time.Sleep(5 * time.Second)
		caching.Call(tokens.AccessToken).Fails(401, "invalid_token")
	})
}

func TestACutoffEndsAGrantThatWasNeverDeleted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.New(t)
		c := s.Client()
		tokens := c.SignIn("alice")
		s.Call(tokens.AccessToken).OK()
		s.Store.SetHook(func(method string, call func() error) error {
			if method == "RaiseMark" {
				return call()
			}
			return testkit.ErrOutage
		})
		if err := s.RevokeGrants(t.Context(), oauthmcp.Selector{Subject: "alice"}); err == nil {
			t.Fatal("half a revocation reported success")
		}
		s.Store.SetHook(nil)
		c.Refresh(tokens.RefreshToken).Fails(400, "invalid_refresh_token")
		s.Another().Call(tokens.AccessToken).Fails(401, "invalid_token")
		time.Sleep(time.Minute)
		s.Call(tokens.AccessToken).Fails(401, "invalid_token")
		s.Call(c.SignIn("alice").AccessToken).OK()
	})
}
