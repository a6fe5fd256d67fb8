package oauthmcp_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

func TestRedemptionAnswersWithAnUncacheableTokenResponse(t *testing.T) {
	s := testkit.New(t)
	tokens := s.Client().SignIn("alice")
	rest := testkit.Decode[struct {
		Type     string `json:"token_type"`
		Resource string `json:"resource"`
	}](tokens)
	if rest.Type != "Bearer" || rest.Resource != testkit.Resource || tokens.ExpiresIn != 3600 || tokens.Scope != "notes:read" ||
		!strings.HasPrefix(tokens.AccessToken, "omcp_at_") || !strings.HasPrefix(tokens.RefreshToken, "omcp_rt_") {
		t.Errorf("got %s", tokens.Body)
	}
	if tokens.Header.Get("Cache-Control") != "no-store" || tokens.Header.Get("Content-Type") != "application/json" {
		t.Errorf("got the headers %v", tokens.Header)
	}
}

func TestOneOfManyRedemptionsWins(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.New(t)
		c := s.Client()
		code := c.Code("alice")
		winners := 0
		for _, r := range raceRequests(s, 32, func() *testkit.Response { return c.Redeem(code) }) {
			if r.Status != 200 {
				wantOAuthCode(t, r.Fails(400, "code_replayed"), "invalid_grant")
				continue
			}
			winners++
			s.Call(r.AccessToken).OK()
			c.Refresh(r.RefreshToken).OK()
		}
		if issued := len(s.Events(oauthmcp.EventIssued)); winners != 1 || issued != 1 {
			t.Errorf("%d won and %d were audited, want one", winners, issued)
		}
	})
}

func TestAFaultyRedemptionChangesNothing(t *testing.T) {
	for name, tc := range map[string]struct {
		params   []string
		id, code string
	}{
		"another verifier":       {[]string{"code_verifier", strings.Repeat("x", 43)}, "invalid_code", "invalid_grant"},
		"the challenge as plain": {[]string{"code_verifier", oauth2.S256ChallengeFromVerifier(testkit.Verifier)}, "invalid_code", "invalid_grant"},
		"no verifier":            {[]string{"code_verifier", ""}, "malformed_request", "invalid_request"},
		"another client":         {[]string{"client_id", "https://other.example/client.json"}, "wrong_client", "invalid_grant"},
		"no client":              {[]string{"client_id", ""}, "client_authentication_failed", "invalid_client"},
		"another redirect":       {[]string{"redirect_uri", "http://127.0.0.1/cb"}, "invalid_code", "invalid_grant"},
		"another resource":       {[]string{"resource", "https://other.example/mcp"}, "invalid_target", "invalid_target"},
	} {
		runWithFakeClock(t, name, func(t *testing.T) {
			s := testkit.New(t)
			c := s.Client()
			code := c.Code("alice")
			wantOAuthCode(t, c.Redeem(code, tc.params...).Fails(400, tc.id), tc.code)
			tokens := c.Redeem(code, "redirect_uri", c.RedirectURI, "resource", "https://MCP.example.com:443/mcp/").OK()

			time.Sleep(time.Minute) // a valid repeat would now end the grant
			c.Redeem(code, tc.params...).Fails(400, tc.id)
			s.Call(tokens.AccessToken).OK()
		})
	}
}

func TestRedemptionNeedsTheLoopbackPortOfItsAuthorization(t *testing.T) {
	c := testkit.New(t).Client()
	code := c.Code("alice", "redirect_uri", "http://127.0.0.1:4000/cb")
	c.Redeem(code, "redirect_uri", "http://127.0.0.1:4001/cb").Fails(400, "invalid_code")
	c.Redeem(code, "redirect_uri", "http://127.0.0.1:4000/cb").OK()
}

func TestARepeatedCodeEndsItsGrantOnlyAfterTenSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.New(t)
		c := s.Client()
		code, other := c.Code("alice"), c.SignIn("alice")
		tokens := c.Redeem(code).OK()

		time.Sleep(9 * time.Second)
		c.Redeem(code).Fails(400, "code_replayed")
		id := s.Call(tokens.AccessToken).Principal().GrantID

		time.Sleep(2 * time.Second)
		c.Redeem(code).Fails(400, "code_replayed")
		s.Call(tokens.AccessToken).Fails(401, "invalid_token")
		c.Refresh(tokens.RefreshToken).Fails(400, "invalid_refresh_token")
		s.Call(other.AccessToken).OK()
		if ended := s.Events(oauthmcp.EventRevoked); len(ended) != 1 || ended[0].GrantID != id || ended[0].Reason != "code_replayed" {
			t.Errorf("the audit trail has %+v, want the end of grant %s", ended, id)
		}
	})
}

func TestACodeLastsFiveMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.New(t)
		c := s.Client()
		early, late := c.Code("alice"), c.Code("alice")
		time.Sleep(5*time.Minute - time.Second)
		tokens := c.Redeem(early).OK()
		time.Sleep(time.Second)
		c.Redeem(late).Fails(400, "invalid_code")
		s.Call(tokens.AccessToken).OK()
	})
}

func TestOneKindOfCredentialNeverPassesForAnother(t *testing.T) {
	s := testkit.New(t)
	c := s.Client()
	code, tokens := c.Code("alice"), c.SignIn("alice")
	genuine := map[string]string{"omcp_ac_": code, "omcp_at_": tokens.AccessToken, "omcp_rt_": tokens.RefreshToken}
	for prefix, use := range map[string]func(string){
		"omcp_ac_": func(text string) { c.Redeem(text).Fails(400, "invalid_code") },
		"omcp_at_": func(text string) { s.Call(text).Fails(401, "invalid_token") },
		"omcp_rt_": func(text string) { c.Refresh(text).Fails(400, "invalid_refresh_token") },
	} {
		calls := s.Store.Calls(func() {
			use("junk")
			use(genuine[prefix][:len(genuine[prefix])-4])
			for own, text := range genuine {
				if own != prefix {
					use(text)
					use(prefix + strings.TrimPrefix(text, own))
				}
			}
		})
		if len(calls) > 0 {
			t.Errorf("junk in place of %s reached the store: %v", prefix, calls)
		}
	}
	c.Redeem(code).OK()
	s.Call(tokens.AccessToken).OK()
	c.Refresh(tokens.RefreshToken).OK()
}

func TestRevokingAPersonEndsTheirUnredeemedCodes(t *testing.T) {
	s := testkit.New(t)
	c := s.Client()
	alice, bob := c.Code("alice"), c.Code("bob")
	if err := s.RevokeGrants(t.Context(), oauthmcp.Selector{Subject: "alice"}); err != nil {
		t.Fatal(err)
	}
	c.Redeem(alice).Fails(400, "invalid_code")
	c.Redeem(bob).OK()
}
