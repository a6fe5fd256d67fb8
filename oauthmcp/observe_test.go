package oauthmcp_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
)

// An observations is an observer that writes a line for each operation that has ended.
type observations struct {
	mu      sync.Mutex
	lines   []string
	results []oauthmcp.OperationResult
	running int
}

type operationKey struct{}

func (o *observations) option(c *oauthmcp.Config) {
	c.Observe = func(ctx context.Context, op oauthmcp.Operation) (context.Context, func(oauthmcp.OperationResult)) {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.running++
		return context.WithValue(ctx, operationKey{}, op.Name), func(r oauthmcp.OperationResult) {
			o.mu.Lock()
			defer o.mu.Unlock()
			o.running--
			line := fmt.Sprintln(op.Kind, op.Name, op.Provider, op.Method, op.Reason, r.GrantType, r.Outcome, r.ErrorID, r.Cause)
			o.lines, o.results = append(o.lines, strings.Join(strings.Fields(line), " ")), append(o.results, r)
		}
	}
}

// want checks that f ends each of these operations exactly once, and returns the first one's result.
func (o *observations) want(t *testing.T, f func(), lines ...string) oauthmcp.OperationResult {
	t.Helper()
	o.mu.Lock()
	o.lines, o.results = nil, nil
	o.mu.Unlock()
	f()
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, line := range lines {
		if i := slices.Index(o.lines, line); i < 0 || slices.Contains(o.lines[i+1:], line) {
			t.Fatalf("want %q once, and got:\n%s", line, strings.Join(o.lines, "\n"))
		}
	}
	if i := slices.IndexFunc(o.lines, func(line string) bool { return strings.HasPrefix(line, "dependency other") }); i >= 0 {
		t.Errorf("a dependency has no name: %s", o.lines[i])
	}
	return o.results[slices.Index(o.lines, lines[0])]
}

func TestAnObserverSeesEachStepOfAFlow(t *testing.T) {
	var seen observations
	var plans planService
	s := testkit.New(t, seen.option, plans.option)
	c := s.Client()
	var page *oauthmcptest.Page
	var tokens *testkit.Response
	seen.want(t, func() { page = c.Authorize("alice") }, "decision authorize ok", "dependency client_document ok", "dependency authenticator ok")
	seen.want(t, func() { page = s.Submit(page, "decision", "allow") }, "decision authorize ok", "event approved ok", "dependency entitlements ok", "dependency audit ok")
	seen.want(t, func() { tokens = c.Redeem(page.Answer.Get("code")).OK() }, "decision token authorization_code ok", "event issued ok")
	seen.want(t, func() { s.Call(tokens.AccessToken).OK() }, "decision guard ok", "dependency store GetGrant ok", "stream call ok")
	seen.want(t, func() { c.Authorize("") }, "decision authorize ok", "dependency authenticator ok")
	seen.want(t, func() { c.Authorize("alice", "code_challenge", "") }, "decision authorize refused pkce_required")
	seen.want(t, func() { c.Post("token", "grant_type", "anything at all") }, "decision token refused unsupported_grant_type")
	seen.want(t, func() { s.Do(http.MethodGet, testkit.Issuer+"/.well-known/oauth-authorization-server", "").OK() }, "decision discovery ok")
	seen.want(t, func() {
		s.TokenHandler().ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/any/path", nil))
	},
		"decision other refused method_not_allowed")
	seen.want(t, func() { _ = s.RevokeGrants(t.Context(), oauthmcp.Selector{Subject: "alice"}) }, "admin RevokeGrants ok", "event revoked admin ok", "dependency store DeleteGrant ok")
	seen.want(t, func() { s.Call(tokens.AccessToken) }, "dependency store GetGrant refused")
	if seen.running != 0 {
		t.Errorf("%d operations never ended", seen.running)
	}
}

func TestAnObserverLearnsWhyATokenIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var seen observations
		const files = testkit.Issuer + "/files"
		s := testkit.New(t, seen.option, func(c *oauthmcp.Config) {
			c.Resources = append(c.Resources, oauthmcp.Resource{URL: files, Name: "Files"})
		})
		c := s.Client()
		good, revoked := c.SignIn("alice"), c.SignIn("bob")
		c.Post("revoke", "token", revoked.AccessToken).OK()
		foreign := testkit.New(t, holdingKeys(secondKey)).Client().SignIn("alice")
		for _, tc := range []struct{ cause, access, refresh string }{
			{"revoked", revoked.AccessToken, revoked.RefreshToken},
			{"unknown_key", foreign.AccessToken, foreign.RefreshToken},
			{"malformed", "junk", "junk"},
			{"malformed", good.RefreshToken, good.AccessToken},
		} {
			var answer *testkit.Response
			result := seen.want(t, func() { answer = s.Call(tc.access) }, "decision guard refused invalid_token "+tc.cause)
			if result.Reference == "" || !strings.Contains(answer.Body, result.Reference) {
				t.Errorf("the reference %q is not that of %s", result.Reference, answer.Body)
			}
			seen.want(t, func() { c.Refresh(tc.refresh) }, "decision token refresh_token refused invalid_refresh_token "+tc.cause)
		}
		seen.want(t, func() { s.Do(http.MethodPost, files, "", "Authorization", "Bearer "+good.AccessToken) }, "decision guard refused invalid_token other_resource")
		seen.want(t, func() { s.Another(holdingKeys(secondKey)).Call(good.AccessToken) }, "decision guard failed unavailable missing_key")
		seen.want(t, func() { s.Call(good.AccessToken).OK() }, "decision guard ok")
		time.Sleep(91 * 24 * time.Hour)
		seen.want(t, func() { s.Call(good.AccessToken) }, "decision guard refused invalid_token expired")
		seen.want(t, func() { c.Refresh(good.RefreshToken) }, "decision token refresh_token refused invalid_refresh_token expired")
	})
}

func TestAnObserverLearnsWhyAnOutsideTokenIsRefused(t *testing.T) {
	var seen observations
	s, outside := trustOutside(t, seen.option)
	seen.want(t, func() { s.Call(outside.jwt(nil)).OK() }, "decision guard ok", "dependency key_set ok")
	for cause, token := range map[string]string{
		"expired":        outside.jwt(oauthmcptest.Claims{"exp": time.Now().Unix() - 1}),
		"other_resource": outside.jwt(oauthmcptest.Claims{"aud": "https://other.example"}),
	} {
		seen.want(t, func() { s.Call(token) }, "decision guard refused invalid_token "+cause)
	}
}

func TestAnObserverLearnsHowADependencyFailed(t *testing.T) {
	for _, tc := range []struct {
		answer               func() ([]string, error)
		dependency, decision string
		took                 time.Duration
	}{
		{func() ([]string, error) { return nil, oauthmcp.ErrDenied }, "refused", "refused not_entitled", 0},
		{func() ([]string, error) { return nil, &oauthmcp.OverQuotaError{} }, "over_quota", "over_quota over_quota", 0},
		{func() ([]string, error) { return nil, testkit.ErrOutage }, "failed", "failed entitlement_unavailable", 0},
		{func() ([]string, error) { panic("billing") }, "failed panic", "failed entitlement_unavailable panic", 0},
		{func() ([]string, error) { time.Sleep(time.Minute); return nil, nil }, "failed timeout", "failed entitlement_unavailable timeout", 5 * time.Second},
	} {
		runWithFakeClock(t, tc.dependency, func(t *testing.T) {
			defer time.Sleep(time.Minute) // for the call that was abandoned
			var seen observations
			var plans planService
			s := testkit.New(t, seen.option, plans.option)
			token := s.Client().SignIn("alice").AccessToken
			plans.does(tc.answer)
			result := seen.want(t, func() { s.Call(token) }, "dependency entitlements "+tc.dependency, "decision guard "+tc.decision)
			if result.Duration != tc.took {
				t.Errorf("it took %v, want %v", result.Duration, tc.took)
			}
		})
	}
}

func TestAnObserverTellsSheddingAndHangingUpFromAnOutage(t *testing.T) {
	var seen observations
	s := testkit.New(t, seen.option, func(c *oauthmcp.Config) { c.RegistrationRate, c.RegistrationBurst = 0.001, 1 })
	token := s.Register("").SignIn("alice").AccessToken
	seen.want(t, func() { s.TryRegister(`{"redirect_uris":["https://app.example/cb"]}`) }, "decision register shed too_many_registrations")

	ctx, hangUp := context.WithCancel(t.Context())
	hangUp()
	r := httptest.NewRequestWithContext(ctx, http.MethodPost, testkit.Resource, nil)
	r.Header.Set("Authorization", "Bearer "+token)
	seen.want(t, func() { _, _ = s.Verify(r) }, "decision guard canceled unavailable", "dependency store GetGrant canceled")
	s.Store.SetHook(testkit.Down)
	seen.want(t, func() { s.Call(token) }, "decision guard failed unavailable", "dependency store GetGrant failed")
}

func TestAnObserverFollowsAStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var seen observations
		s := testkit.New(t, seen.option)
		c := s.Client()
		token := c.SignIn("alice").AccessToken
		stream := openGuardedStream(t, s, token)
		if seen.running != 1 || stream.Value(operationKey{}) != nil {
			t.Errorf("%d operations are running, and the handler is inside %v", seen.running, stream.Value(operationKey{}))
		}
		seen.want(t, func() { time.Sleep(time.Minute) }, "decision stream ok")
		c.Post("revoke", "token", token).OK()
		seen.want(t, func() { time.Sleep(time.Minute) },
			"decision stream refused invalid_token revoked", "stream listener refused invalid_token revoked")
	})
}

func TestAHookRunsInItsOperationsContext(t *testing.T) {
	var seen observations
	s := testkit.New(t, seen.option, guardRules(oauthmcp.Rules{Default: oauthmcp.Requirement{Check: func(ctx context.Context, _ oauthmcp.Call) error {
		if name := ctx.Value(operationKey{}); name != "call_check" {
			t.Errorf("the check runs inside %v", name)
		}
		return nil
	}}}))
	token := s.Client().SignIn("alice").AccessToken
	seen.want(t, func() { s.Call(token).OK() }, "dependency call_check ok")
}

func TestABrokenObserverChangesNothing(t *testing.T) {
	for name, observer := range map[string]oauthmcp.Observer{
		"it panics": func(context.Context, oauthmcp.Operation) (context.Context, func(oauthmcp.OperationResult)) {
			panic("early")
		},
		"its end panics": func(ctx context.Context, _ oauthmcp.Operation) (context.Context, func(oauthmcp.OperationResult)) {
			return ctx, func(oauthmcp.OperationResult) { panic("late") }
		},
		"it returns nil": func(context.Context, oauthmcp.Operation) (context.Context, func(oauthmcp.OperationResult)) {
			return nil, nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := testkit.New(t, func(c *oauthmcp.Config) { c.Observe = observer })
			s.Call(s.Client().SignIn("alice").AccessToken).OK()
			s.Call("junk").Fails(401, "invalid_token")
			if logged := strings.Contains(s.Log(), "Config.Observe failed"); logged != strings.Contains(name, "panics") {
				t.Errorf("logged: %t", logged)
			}
		})
	}
}
