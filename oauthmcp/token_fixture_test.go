package oauthmcp_test

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// What the tests of tokens and of the guard share.

// A planService is an EntitlementVerifier whose answer a test can change. It begins with yes.
type planService struct {
	mu     sync.Mutex
	answer func() ([]string, error)
	asked  int
}

func (b *planService) option(c *oauthmcp.Config) { c.Entitlements = b }

func (b *planService) VerifyEntitlement(context.Context, oauthmcp.Principal) ([]string, error) {
	b.mu.Lock()
	answer := b.answer
	b.asked++
	b.mu.Unlock()
	if answer == nil {
		return nil, nil
	}
	return answer()
}

func (b *planService) does(answer func() ([]string, error)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.answer = answer
}

func (b *planService) grants(entitlements ...string) {
	b.does(func() ([]string, error) { return entitlements, nil })
}

func (b *planService) fails(err error) { b.does(func() ([]string, error) { return nil, err }) }

func (b *planService) questions() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.asked
}

func guardRules(rules oauthmcp.Rules) testkit.Option {
	return func(c *oauthmcp.Config) { c.Resources[0].Rules = rules }
}

var (
	requiresWrite = oauthmcp.Requirement{Scopes: []string{"notes:write"}}
	requiresPro   = oauthmcp.Requirement{Entitlements: []string{"pro"}}
	requiresNoOne = oauthmcp.Requirement{Public: true}
)

const readAndWrite = "notes:read notes:write"

// postToGuard sends a body to the default resource, with a token unless that is empty.
func postToGuard(s *testkit.Server, token, body string, headers ...string) *testkit.Response {
	if token != "" {
		headers = append(headers, "Authorization", "Bearer "+token)
	}
	return s.Do(http.MethodPost, testkit.Resource, body, headers...)
}

func rpcCall(method, params string) string {
	return `{"jsonrpc":"2.0","id":1,"method":"` + method + `","params":` + params + `}`
}

// raceRequests makes n requests at once, in a synctest bubble. Each store call takes a moment, so
// that all have read before any writes.
func raceRequests(s *testkit.Server, n int, request func() *testkit.Response) []*testkit.Response {
	s.Store.SetHook(func(_ string, call func() error) error {
		time.Sleep(time.Millisecond)
		return call()
	})
	defer s.Store.SetHook(nil)
	responses := make([]*testkit.Response, n)
	start := make(chan struct{})
	var wg sync.WaitGroup
	for i := range responses {
		wg.Go(func() {
			<-start
			responses[i] = request()
		})
	}
	close(start)
	wg.Wait()
	return responses
}

func runWithFakeClock(t *testing.T, name string, f func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { synctest.Test(t, f) })
}

func wantOAuthCode(t *testing.T, r *testkit.Response, code string) {
	t.Helper()
	if r.Error != code {
		t.Errorf("error is %q, want %q", r.Error, code)
	}
}

func wantCallerScopes(t *testing.T, r *testkit.Response, scopes ...string) {
	t.Helper()
	if got := r.Principal().Scopes; !slices.Equal(got, scopes) {
		t.Errorf("the caller has the scopes %q, want %q", got, scopes)
	}
}
