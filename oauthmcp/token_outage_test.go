package oauthmcp_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// tokenOperations each prepare a request that can be sent more than once.
var tokenOperations = map[string]func(*testkit.Server) func() *testkit.Response{
	"redemption": func(s *testkit.Server) func() *testkit.Response {
		c := s.Register("")
		code := c.Code("alice")
		return func() *testkit.Response { return c.Redeem(code) }
	},
	"refresh": func(s *testkit.Server) func() *testkit.Response {
		c := s.Client()
		tokens := c.SignIn("alice")
		return func() *testkit.Response { return c.Refresh(tokens.RefreshToken) }
	},
	"client credentials": func(s *testkit.Server) func() *testkit.Response {
		c := &testkit.Client{Server: s, ID: "robot", Secret: "the robot's long secret"}
		return func() *testkit.Response { return c.Post("token", "grant_type", "client_credentials") }
	},
	"guard": func(s *testkit.Server) func() *testkit.Response {
		tokens := s.Client().SignIn("alice")
		return func() *testkit.Response { return s.Call(tokens.AccessToken) }
	},
}

// waysNotToAnswer are all "don't know". The panic and the late answer carry a no, which must
// not be believed.
var waysNotToAnswer = map[string]func(no error) error{
	"an error": func(error) error { return testkit.ErrOutage },
	"a panic":  func(no error) error { panic(no) },
	"a hang":   func(no error) error { time.Sleep(time.Minute); return no },
}

func wantRetryLater(t *testing.T, id string, request func() *testkit.Response) {
	t.Helper()
	began := time.Now()
	r := request().Fails(503, id)
	wantOAuthCode(t, r, "temporarily_unavailable")
	if r.Header.Get("Retry-After") == "" || r.Header.Get("WWW-Authenticate") != "" {
		t.Errorf("want Retry-After and no challenge, got %v", r.Header)
	}
	if took := time.Since(began); took > 10*time.Second {
		t.Errorf("the answer took %v", took)
	}
}

// wantUsableAnswer checks a success, and any tokens in it.
func wantUsableAnswer(t *testing.T, s *testkit.Server, r *testkit.Response) {
	t.Helper()
	if r.OK().AccessToken != "" {
		s.Call(r.AccessToken).OK()
	}
}

func TestAVerifierOutageCostsNoCredential(t *testing.T) {
	for operation, prepare := range tokenOperations {
		for way, fail := range waysNotToAnswer {
			runWithFakeClock(t, operation+"/"+way, func(t *testing.T) {
				var plans planService
				s := testkit.New(t, plans.option, machineClientOption)
				request := prepare(s)
				plans.does(func() ([]string, error) { return nil, fail(oauthmcp.ErrDenied) })
				wantRetryLater(t, "entitlement_unavailable", request)
				plans.grants()
				wantUsableAnswer(t, s, request())
				time.Sleep(time.Minute) // for the call that hangs
			})
		}
	}
}

func TestAStoreOutageAtAnyStepCostsNoCredential(t *testing.T) {
	for operation, prepare := range tokenOperations {
		for way, fail := range waysNotToAnswer {
			runWithFakeClock(t, operation+"/"+way, func(t *testing.T) {
				s := testkit.New(t, machineClientOption)
				healthy := prepare(s)
				steps := s.Store.Calls(func() { healthy().OK() })
				if len(steps) == 0 {
					t.Fatal("it never calls the store")
				}
				for step := range steps {
					s := testkit.New(t, machineClientOption)
					request := prepare(s)
					var calls atomic.Int64
					s.Store.SetHook(func(_ string, call func() error) error {
						if calls.Add(1) > int64(step) {
							return fail(storage.ErrNotFound)
						}
						return call()
					})
					t.Logf("down from %s, step %d of %v", steps[step], step, steps)
					wantRetryLater(t, "unavailable", request)
					s.Store.SetHook(nil)
					time.Sleep(time.Minute)
					wantUsableAnswer(t, s, request())
				}
			})
		}
	}
}

func TestAWriteThatLandsAndReportsAnErrorCostsNoCredential(t *testing.T) {
	for _, tc := range []struct{ operation, write string }{
		{"redemption", "SwapGrant"}, {"redemption", "ConsumeCode"}, {"refresh", "SwapGrant"}, {"client credentials", "CreateGrant"},
	} {
		runWithFakeClock(t, tc.operation+"/"+tc.write, func(t *testing.T) {
			s := testkit.New(t, machineClientOption)
			request := tokenOperations[tc.operation](s)
			var failed atomic.Bool
			s.Store.SetHook(func(method string, call func() error) error {
				if err := call(); method != tc.write || failed.Swap(true) {
					return err
				}
				return testkit.ErrOutage
			})
			r := request()
			if r.Status == 503 {
				time.Sleep(time.Minute)
				r = request()
			}
			if wantUsableAnswer(t, s, r); !failed.Load() {
				t.Errorf("there was no %s", tc.write)
			}
		})
	}
}

func TestADenialSaysWhyAndPayingRestoresAccess(t *testing.T) {
	denial := &oauthmcp.DeniedError{Reason: "Your trial has ended.", Link: "https://example.com/upgrade"}
	for operation, prepare := range tokenOperations {
		runWithFakeClock(t, operation, func(t *testing.T) {
			var plans planService
			s := testkit.New(t, plans.option, machineClientOption, func(c *oauthmcp.Config) { c.RefreshDuringEntitlementOutage = true })
			request := prepare(s)
			plans.fails(fmt.Errorf("for the log only: %w", denial))
			status, code := 400, "invalid_grant"
			if operation == "guard" {
				status, code = 403, "access_denied"
			}
			r := request().Fails(status, "not_entitled")
			wantOAuthCode(t, r, code)
			if !strings.Contains(r.Description, denial.Reason) || !strings.Contains(r.Description, denial.Link) || r.Header.Get("WWW-Authenticate") != "" {
				t.Errorf("got %v %s, want the reason, the link and no challenge", r.Header, r.Body)
			}
			plans.grants()
			time.Sleep(5 * time.Second)
			wantUsableAnswer(t, s, request())
		})
	}
}

func TestRefreshDuringEntitlementOutageLeavesTheDecisionToTheGuard(t *testing.T) {
	var plans planService
	s := testkit.New(t, plans.option, func(c *oauthmcp.Config) { c.RefreshDuringEntitlementOutage = true })
	c := s.Client()
	tokens, code := c.SignIn("alice"), c.Code("alice")
	plans.fails(testkit.ErrOutage)
	tokens = c.Refresh(tokens.RefreshToken).OK()
	c.Redeem(code).Fails(503, "entitlement_unavailable")
	s.Call(tokens.AccessToken).Fails(503, "entitlement_unavailable")
	plans.grants()
	s.Call(tokens.AccessToken).OK()
	s.Store.SetHook(testkit.Down)
	c.Refresh(tokens.RefreshToken).Fails(503, "unavailable")
}

func TestRevocationDuringAStoreOutageSaysThatItFailed(t *testing.T) {
	for _, broken := range []string{"GetGrant", "DeleteGrant"} {
		s := testkit.New(t)
		c := s.Client()
		tokens := c.SignIn("alice")
		s.Store.SetHook(func(method string, call func() error) error {
			if method == broken {
				return testkit.ErrOutage
			}
			return call()
		})
		c.Post("revoke", "token", tokens.RefreshToken).Fails(503, "unavailable")
		s.Store.SetHook(nil)
		s.Call(tokens.AccessToken).OK()
	}
}

func TestATamperedGrantIsAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.New(t)
		c := s.Client()
		alice, bob := c.SignIn("alice"), c.SignIn("bob")
		row := func(tokens *testkit.Response) storage.Grant {
			g, err := s.Store.GetGrant(t.Context(), storage.Key{Issuer: testkit.Issuer, ID: s.Call(tokens.AccessToken).Principal().GrantID})
			if err != nil {
				t.Fatal(err)
			}
			return g
		}
		write := func(g storage.Grant, data []byte, later int64) {
			g.Data, g.Version = data, g.Version+later
			if err := s.Store.SwapGrant(t.Context(), g); err != nil {
				t.Fatal(err)
			}
		}
		own := row(alice)
		write(own, row(bob).Data, 1)
		wantRetryLater(t, "unavailable", func() *testkit.Response { return s.Call(alice.AccessToken) })
		wantRetryLater(t, "unavailable", func() *testkit.Response { return c.Refresh(alice.RefreshToken) })
		write(own, own.Data, 2)
		wantUsableAnswer(t, s, c.Refresh(alice.RefreshToken))
	})
}
