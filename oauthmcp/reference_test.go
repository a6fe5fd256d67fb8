package oauthmcp_test

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// lookUpReference does what a support desk would. It returns the one line at the default level that has
// the answer's reference, and the event that has, which is zero if there is none.
func lookUpReference(s *testkit.Server, r *testkit.Response) (line string, event oauthmcp.Event) {
	s.T.Helper()
	reference := r.Reference()
	lines := slices.DeleteFunc(strings.Split(s.Log(), "\n"), func(line string) bool {
		return !strings.Contains(line, " reference="+reference+" ") || strings.Contains(line, "level=DEBUG")
	})
	if len(lines) != 1 {
		s.T.Fatalf("%d log lines have the reference %q of %.300s", len(lines), reference, r.Body)
	}
	for _, e := range s.Events(oauthmcp.EventRefused) {
		if e.Reference == reference {
			event = e
		}
	}
	return lines[0], event
}

func TestAReferenceLeadsToTheLogLineAndTheEvent(t *testing.T) {
	plans := &planService{}
	plans.grants()
	s := testkit.New(t, plans.option, guardRules(oauthmcp.Rules{Tools: map[string]oauthmcp.Requirement{"add": requiresWrite}}))
	c := s.Client()
	tokens, unused := c.SignIn("alice"), c.SignIn("alice")
	s.Call(tokens.AccessToken).OK()
	plans.fails(&oauthmcp.DeniedError{Reason: "Your trial has ended."})
	page := s.Submit(c.Authorize("alice"), "decision", "allow")
	says(t, page, "Reference for support: "+s.Seen(page).Reference())

	for _, tt := range []struct {
		name                  string
		answer                *testkit.Response
		rule, subject, detail string
	}{
		{"page", s.Seen(page), "not_entitled", "alice", "Your trial has ended."},
		{"redirect", s.Do(http.MethodGet, c.AuthorizeURL("redirect_uri", "http://127.0.0.1/cb", "code_challenge_method", "plain"), ""), "", "", ""},
		{"refresh", c.Refresh(tokens.RefreshToken), "not_entitled", "alice", "Your trial has ended."},
		{"revocation", s.Register("").Post("revoke", "token", tokens.AccessToken), "wrong_client", "alice", ""},
		{"guard", s.Call(unused.AccessToken), "not_entitled", "alice", "Your trial has ended."},
		{"guard, from its cache", s.Call(unused.AccessToken), "not_entitled", "alice", "Your trial has ended."},
		{"rule", s.CallTool(tokens.AccessToken, "add"), "insufficient_scope", "alice", "This call needs: notes:write"},
		{"JSON-RPC", postToGuard(s, tokens.AccessToken, "{"), "unreadable_call", "alice", ""},
	} {
		line, e := lookUpReference(s, tt.answer)
		if e.Reason != tt.answer.ErrorID() || (tt.rule != "" && e.Reason != tt.rule) || e.Subject != tt.subject || !strings.Contains(e.Detail, tt.detail) {
			t.Errorf("%s: the event is %+v", tt.name, e)
		}
		if !strings.Contains(line, "rule="+e.Reason) || !strings.Contains(line, tt.subject) || !strings.Contains(line, tt.detail) {
			t.Errorf("%s: the line is %s", tt.name, line)
		}
	}

	// These are only logged.
	anonymous := []*testkit.Response{s.Call(""), s.TryRegister("{"), s.Do(http.MethodGet, s.Endpoint("authorize"), "", "Accept", "application/json")}
	s.Store.SetHook(testkit.Down)
	for _, r := range append(anonymous, s.Call(tokens.AccessToken), c.Refresh(tokens.RefreshToken), s.Seen(openConnections(s, "alice"))) {
		if line, e := lookUpReference(s, r); e.Type != "" || !strings.Contains(line, "rule="+r.ErrorID()) {
			t.Errorf("the line is %s, and the event %+v", line, e)
		}
	}
}

func TestARefusedRefreshSaysWhoseAndWhy(t *testing.T) {
	type refused struct {
		s      *testkit.Server
		c      *testkit.Client
		tokens *testkit.Response
		id     string
	}
	for name, tt := range map[string]struct {
		cause           func(refused) *testkit.Response
		subject, detail string
	}{
		"idle for too long": {func(r refused) *testkit.Response {
			time.Sleep(90*24*time.Hour + time.Second)
			return r.c.Refresh(r.tokens.RefreshToken)
		}, "alice", "It has expired."},
		"revoked": {func(r refused) *testkit.Response {
			expect.NoError(r.s.T, r.s.RevokeGrant(context.Background(), r.id))
			return r.c.Refresh(r.tokens.RefreshToken)
		}, "", "Its grant has been revoked."}, // the grant's ID leads to the "revoked" event, which has the subject
		"revoked, and not yet deleted": {func(r refused) *testkit.Response {
			r.s.Store.SetHook(ssoFailing("DeleteGrant", false))
			if r.s.RevokeGrants(context.Background(), asAlice) == nil {
				r.s.T.Fatal("the deletion did not fail")
			}
			return r.c.Refresh(r.tokens.RefreshToken)
		}, "alice", "Its grant has been revoked."},
		"wrong secret": {func(r refused) *testkit.Response {
			return r.c.Refresh(r.tokens.RefreshToken, "client_secret", "an-old-secret")
		}, "alice", ""},
	} {
		runWithFakeClock(t, name, func(t *testing.T) {
			s := testkit.New(t, preregister(oauthmcp.Client{ID: "own", Secrets: []string{"a-secret-of-the-client"}, RedirectURIs: []string{testkit.RedirectURI}}))
			c := &testkit.Client{Server: s, ID: "own", Secret: "a-secret-of-the-client", RedirectURI: testkit.RedirectURI}
			tokens := c.SignIn("alice")
			id := s.Call(tokens.AccessToken).Principal().GrantID
			line, e := lookUpReference(s, tt.cause(refused{s, c, tokens, id}))
			if e.GrantID != id || e.Subject != tt.subject || e.ClientID != "own" || !strings.Contains(e.Detail, tt.detail) {
				t.Errorf("the event is %+v", e)
			}
			if !strings.Contains(line, "grant="+id) || !strings.Contains(line, tt.subject) || !strings.Contains(line, tt.detail) {
				t.Errorf("the line is %s", line)
			}
			if _, e := lookUpReference(s, c.Refresh(tokens.RefreshToken+"x")); e.GrantID != "" || !strings.Contains(e.Detail, "did not issue it") {
				t.Errorf("for a damaged token the event is %+v", e)
			}
		})
	}
}

func TestARefreshThatTheProviderEndsSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newSSOWorld(t)
		tokens := w.redeem(w.allow())
		time.Sleep(13 * time.Hour)
		w.Net.Serve(strings.TrimPrefix(w.sso.Issuer, "https://"), http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/token" {
				w.sso.ServeHTTP(rw, r)
				return
			}
			rw.Header().Set("Content-Type", "application/json")
			rw.WriteHeader(http.StatusBadRequest)
			_, _ = rw.Write([]byte(`{"error":"invalid_grant"}`))
		}))
		_, e := lookUpReference(w.Server, w.Client().Refresh(tokens.RefreshToken).Fails(400, "invalid_refresh_token"))
		if e.Subject != ssoAlice || e.GrantID == "" || !strings.Contains(e.Detail, "provider") {
			t.Errorf("the event is %+v", e)
		}
	})
}

func TestTheGuardNamesTheGrantOfADeadToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.New(t)
		token := s.Client().SignIn("alice").AccessToken
		id := s.Call(token).Principal().GrantID
		time.Sleep(30 * time.Minute)
		expect.NoError(t, s.RevokeGrant(t.Context(), id))
		for server, subject := range map[*testkit.Server]string{s: "alice", s.Another(): ""} {
			if _, e := lookUpReference(s, server.Call(token)); e.GrantID != id || e.Subject != subject || e.Detail != "Its grant has been revoked." {
				t.Errorf("the event is %+v", e)
			}
		}
		time.Sleep(time.Hour)
		var expired *testkit.Response
		calls := s.Store.Calls(func() { expired = s.Call(token) })
		line, e := lookUpReference(s, expired)
		if !strings.Contains(line, "level=INFO") || !strings.Contains(line, "grant="+id) || !strings.Contains(line, "It has expired.") || e.Type != "" || len(calls) > 0 {
			t.Errorf("an expired token has the line %s, the event %+v and the calls %v", line, e, calls)
		}
	})
}

// The answer is only "not active" (RFC 7662 §2.2), so the log is the one place that can say why.
func TestIntrospectionLogsTheGrantOfADeadToken(t *testing.T) {
	withResourceServer(t, func(t *testing.T, s *testkit.Server, tokens *testkit.Response) {
		id := onlyConnection(s, asAlice).ID
		expect.NoError(t, s.RevokeGrant(t.Context(), id))
		for _, why := range []string{"Its grant has been revoked.", "It has expired."} {
			before := len(s.Log())
			wantInactive(t, why, s.ResourceServer().Introspect(tokens.AccessToken))
			if line := s.Log()[before:]; !strings.Contains(line, "grant="+id) || !strings.Contains(line, why) {
				t.Errorf("the line is %s", line)
			}
			time.Sleep(2 * time.Hour)
		}
	})
}
