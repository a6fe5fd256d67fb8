package oauthmcp_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

func TestACallThatIsCancelledBeforeItsFirstByteGetsTheRefusal(t *testing.T) {
	for loss, tc := range map[string]struct {
		lose   func(s *testkit.Server, plans *planService, token string)
		status int
		text   string
	}{
		"nothing": {func(*testkit.Server, *planService, string) {}, 200, ""},
		"revoked": {func(s *testkit.Server, _ *planService, token string) { s.Client().Post("revoke", "token", token).OK() }, 401, "invalid_token"},
		"unpaid":  {func(_ *testkit.Server, plans *planService, _ string) { plans.fails(oauthmcp.ErrDenied) }, 403, "not_entitled"},
		"outage":  {func(s *testkit.Server, _ *planService, _ string) { s.Store.SetHook(testkit.Down) }, 503, "unavailable"},
	} {
		for then, answer := range map[string]func(http.ResponseWriter){
			"returns": func(http.ResponseWriter) {},
			"flushes": func(w http.ResponseWriter) { _ = http.NewResponseController(w).Flush() },
			"answers": func(w http.ResponseWriter) { w.WriteHeader(http.StatusOK); _, _ = io.WriteString(w, "the result") },
		} {
			runWithFakeClock(t, loss+"/"+then, func(t *testing.T) {
				var plans planService
				s := testkit.New(t, plans.option)
				token := s.Client().SignIn("alice").AccessToken
				w := sendAs(s.Protect(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
					w.Header().Set("Content-Type", "text/event-stream")
					w.Header().Set(sessionHeader, "new")
					tc.lose(s, &plans, token)
					time.Sleep(90 * time.Second)
					answer(w)
				})), token, testkit.Resource)
				wantRecorded(t, w, tc.status, tc.text)
				h := w.Result().Header
				if tc.status != 200 && (!json.Valid(w.Body.Bytes()) || h.Get("Content-Type") != "application/json" || h.Get(sessionHeader) != "") {
					t.Errorf("the refusal has some of the handler's answer: %v %s", h, w.Body)
				}
				if (h.Get("WWW-Authenticate") != "") != (tc.status == 401) || (h.Get("Retry-After") != "") != (tc.status == 503) {
					t.Errorf("the headers are %v", h)
				}
			})
		}
	}
}

func TestWritesFailAfterAccessIsLostOnAWriterWithoutDeadlines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.New(t)
		token := s.Client().SignIn("alice").AccessToken
		w := sendAs(s.Protect(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.WriteString(w, "hello ")
			s.Client().Post("revoke", "token", token).OK()
			<-r.Context().Done()
			_, _ = io.WriteString(w, "goodbye")
			time.Sleep(time.Second)
			if _, err := io.WriteString(w, " and more"); err == nil {
				t.Error("a late write succeeded")
			}
		})), token, testkit.Resource)
		if w.Body.String() != "hello goodbye" {
			t.Errorf("the client got %q", w.Body)
		}
	})
}

func TestARequestThatStandsInForACallIsRefused(t *testing.T) {
	rules := oauthmcp.Rules{
		Tools: map[string]oauthmcp.Requirement{"add": requiresWrite}, Methods: map[string]oauthmcp.Requirement{"GET": requiresNoOne},
	}
	s := testkit.New(t, guardRules(rules))
	token := "Bearer " + s.Client().SignIn("alice").AccessToken
	for name, value := range map[string]string{"X-Original-Method": "POST", "X-Forwarded-Method": "DELETE", "Mcp-Method": "tools/call"} {
		s.Do("GET", testkit.Resource, "", "Authorization", token, name, value).Fails(400, "unreadable_call")
		s.Do("GET", testkit.Resource, "", name, value).Fails(401, "missing_token")
	}
	s.Do("GET", testkit.Resource, "", "Authorization", token, "X-Original-Method", "GET").OK()
	s.Do("GET", testkit.Resource, "").OK()

	// Where every call has the same rule, the body does not matter.
	uniform := s.Another(guardRules(oauthmcp.Rules{Default: requiresWrite}))
	writer := "Bearer " + s.Client().SignIn("alice", "scope", "notes:write").AccessToken
	uniform.Do("GET", testkit.Resource, "", "Authorization", writer, "X-Original-Method", "POST").OK()
}

func TestAnAccessTokenCountsOnlyInAuthorization(t *testing.T) {
	var keys keyTable
	s := testkit.New(t, keys.option)
	token := s.Client().SignIn("alice").AccessToken
	s.Do("GET", testkit.Resource, "", "X-API-Key", token).Fails(401, "invalid_token")
	s.Do("GET", testkit.Resource, "", "Authorization", "Bearer "+token).OK()
}

func TestAForeignPageNeedsATokenForAPublicCall(t *testing.T) {
	const page = "https://page.example"
	s := testkit.New(t, guardRules(sampleRules))
	search, token := rpcCall("tools/call", `{"name":"search"}`), s.Client().SignIn("alice").AccessToken
	for _, origin := range []string{page, "null", "http://localhost:3000", testkit.Issuer + ".page.example"} {
		h := postToGuard(s, "", search, "Origin", origin).Fails(401, "missing_token").Header
		if h.Get("WWW-Authenticate") == "" || h.Get("Access-Control-Allow-Origin") != "*" {
			t.Errorf("a page cannot sign in from %v", h)
		}
		postToGuard(s, token, search, "Origin", origin).OK()
	}
	postToGuard(s, "", search).OK()
	postToGuard(s, "", search, "Origin", testkit.Issuer).OK()
	for _, listed := range []string{page, "*"} {
		open := s.Another(func(c *oauthmcp.Config) { c.AllowedOrigins = []string{listed} })
		postToGuard(open, "", search, "Origin", page).OK()
	}
}

func TestAnEscapedAPIKeyIsNotLogged(t *testing.T) {
	asJSON := func(key string) string {
		text, _ := json.Marshal(key)
		return string(text)
	}
	for _, key := range []string{`sk_a\QZX"WVU`, `"QZX<'>WVU/+==`, "QZXé\tWVU", `\"\"%`} {
		for name, escape := range map[string]func(string) string{
			"%q": strconv.Quote, "%+q": strconv.QuoteToASCII, "JSON": asJSON, "URL": url.QueryEscape, "HTML": html.EscapeString,
			"twice":  func(key string) string { return asJSON(strconv.Quote(key)) },
			"SQL":    func(key string) string { return strings.ReplaceAll(key, "'", "''") },
			"hex":    func(key string) string { return fmt.Sprintf("%x", key) },
			"base64": func(key string) string { return base64.StdEncoding.EncodeToString([]byte(key)) },
		} {
			for _, fail := range []func(string) error{errors.New, func(text string) error { return &oauthmcp.DeniedError{Reason: text} }} {
				s := testkit.New(t, func(c *oauthmcp.Config) {
					c.APIKeyHeader = "X-API-Key"
					c.APIKeys = oauthmcp.APIKeyVerifierFunc(func(_ context.Context, k oauthmcp.APIKey) (oauthmcp.Principal, error) {
						return oauthmcp.Principal{}, fail("no row for " + escape(k.Key) + " in keys")
					})
				})
				s.Do("GET", testkit.Resource, "", "X-API-Key", key)
				log, quoted := s.Log(), strconv.Quote(escape(key))
				if strings.Contains(log, "QZX") || strings.Contains(log, "WVU") || strings.Contains(log, quoted[1:len(quoted)-1]) || !strings.Contains(log, "[API key]") {
					t.Errorf("%s of %q: %s", name, key, log)
				}
			}
		}
	}
}

func TestAnAPIKeyHasAtMost8KiB(t *testing.T) {
	var keys keyTable
	s := testkit.New(t, keys.option)
	longest := strings.Repeat("k", 8192)
	keys.owners.Store(longest, oauthmcp.Principal{Subject: "alice"})
	keys.owners.Store(longest+"k", oauthmcp.Principal{Subject: "alice"})
	s.Call(longest).OK()
	for _, r := range []*testkit.Response{s.Call(longest + "k"), s.Do("GET", testkit.Resource, "", "X-API-Key", longest+"k")} {
		if r.Fails(401, "invalid_token"); !strings.Contains(r.Description, "8192 bytes") {
			t.Errorf("the refusal does not state the limit: %s", r.Description)
		}
	}
}

func TestTheLimitsOnBatchesAndNestingAreAsStated(t *testing.T) {
	s := testkit.New(t, guardRules(sampleRules))
	token, call := s.Client().SignIn("alice").AccessToken, rpcCall("tools/call", `{"name":"search"}`)
	batch := func(n int) string { return "[" + strings.Repeat(call+",", n-1) + call + "]" }
	nested := func(depth int) string {
		return rpcCall("tools/call", `{"name":"search","arguments":`+strings.Repeat("[", depth-2)+strings.Repeat("]", depth-2)+"}")
	}
	for _, body := range []func(int) string{batch, nested} {
		postToGuard(s, token, body(10_000)).OK()
		postToGuard(s, token, body(10_001)).Fails(400, "unreadable_call")
	}
}

func TestARefusedClientLosesItsTokenAndStreamWithinEntitlementTTL(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var refused atomic.Bool
		s := testkit.New(t, func(c *oauthmcp.Config) {
			c.EntitlementTTL = 10 * time.Second
			c.ClientPolicy = oauthmcp.ClientPolicyFunc(func(context.Context, oauthmcp.ClientInfo) error {
				if refused.Load() {
					return oauthmcp.ErrDenied
				}
				return nil
			})
		})
		token, ended := s.Client().SignIn("alice").AccessToken, make(chan struct{}, 1)
		go sendAs(s.Protect(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			select {
			case <-r.Context().Done():
				ended <- struct{}{}
			case <-t.Context().Done():
			}
		})), token, testkit.Resource)
		time.Sleep(time.Minute + time.Second)
		s.Call(token).OK()
		if len(ended) > 0 {
			t.Fatal("the stream of an accepted client ended")
		}
		refused.Store(true)
		time.Sleep(10 * time.Second)
		synctest.Wait()
		if len(ended) == 0 {
			t.Error("the stream is still open")
		}
		s.Call(token).Fails(401, "invalid_token")
	})
}

func TestTheTokenOfAClientWhoseKindIsSwitchedOffGets401(t *testing.T) {
	s := testkit.New(t)
	token := s.Register(publicRegistration(`"client_name":"App"`)).SignIn("alice").AccessToken
	s.Another(func(c *oauthmcp.Config) { c.Registration = oauthmcp.RegistrationExistingOnly }).Call(token).OK()
	s.Another(func(c *oauthmcp.Config) { c.Registration = oauthmcp.RegistrationOff }).Call(token).Fails(401, "invalid_token")
}
