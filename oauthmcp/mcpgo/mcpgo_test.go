package mcpgo_test

import (
	"context"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/mcpgo"
)

func TestTheSDKsClientCallsAsItsOwnUser(t *testing.T) {
	inEveryMode(t, func(t *testing.T, m mode) {
		s := newSite(t, m, nil)
		alice, bob := s.as(s.Client().SignIn("alice").AccessToken), s.as("bob")
		wantText(t, s.call(alice, "whoami"), "alice[notes:read]")
		wantText(t, s.call(bob, "whoami"), "bob[]")
	})
}

func TestASessionIsItsOwnersWithOrWithoutTheAdapter(t *testing.T) {
	s := newSite(t, stateful, nil)
	for _, s.handler = range []http.Handler{s.handler, s.Protect(server.NewStreamableHTTPServer(s.tools))} {
		id := s.as("alice").GetSessionId()
		wantText(t, s.send(t.Context(), "POST", "bob", id, toolCall("whoami")).Body.String(), "wrong_session")
		wantText(t, s.send(t.Context(), "POST", "alice", id, toolCall("whoami")).Body.String(), "alice[]")
	}
}

func TestACallThatLosesAccessGetsTheGuardsAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, stateless, nil)
		app := s.Client()
		token := app.SignIn("alice").AccessToken
		time.AfterFunc(time.Second, func() { app.Post("revoke", "token", token) })
		if w := s.send(t.Context(), "POST", token, "", toolCall("wait")); w.Code != http.StatusUnauthorized {
			t.Errorf("got %d %s", w.Code, w.Body)
		}
	})
}

func TestNobodyCancelsAnotherPersonsRequest(t *testing.T) {
	const cancellation = `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":7}}`
	for _, tc := range []struct {
		mode      mode
		canceller string
		ended     int
	}{{stateless, "bob", 0}, {stateful, "alice", 1}} {
		synctest.Test(t, func(t *testing.T) {
			s := newSite(t, tc.mode, nil)
			id := s.as("alice").GetSessionId()
			go s.send(t.Context(), "POST", "alice", id, toolCall("wait"))
			synctest.Wait()
			w := s.send(t.Context(), "POST", tc.canceller, id, cancellation)
			if synctest.Wait(); w.Code != http.StatusAccepted || len(s.ended) != tc.ended {
				t.Errorf("%s got %d, and ended %d calls", tc.canceller, w.Code, len(s.ended))
			}
		})
	}
}

func TestACallWithoutASessionHasAtMostMaxBodySize(t *testing.T) {
	call := toolCall("whoami")
	s := newSite(t, stateless, func(c *oauthmcp.Config) { c.MaxBodySize = int64(len(call)) })
	for body, status := range map[string]int{call: 200, call + " ": 413} {
		if w := s.send(t.Context(), "POST", "alice", "", body); w.Code != status {
			t.Errorf("got %d %s, want %d", w.Code, w.Body, status)
		}
	}
}

func TestAnIdleSessionEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, stateful, nil)
		open := func() string {
			return s.send(t.Context(), "POST", "alice", "", `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{}}`).Header().Get(sessionHeader)
		}
		left, used, listening := open(), open(), open()
		want := func(id string, status int) {
			t.Helper()
			if w := s.send(t.Context(), "POST", "alice", id, toolCall("whoami")); w.Code != status {
				t.Errorf("got %d %s, want %d", w.Code, w.Body, status)
			}
		}
		hangUp := s.listen("alice", listening)
		time.Sleep(59 * time.Minute)
		want(used, 200)
		time.Sleep(2 * time.Minute)
		want(left, 404)
		want(used, 200)
		want(listening, 200)
		hangUp()
		time.Sleep(61 * time.Minute)
		want(listening, 404)
	})
}

func TestARuleThatNamesNothingRefusesWhatHasNoRule(t *testing.T) {
	pro := oauthmcp.Requirement{Entitlements: []string{"pro"}}
	inEveryMode(t, func(t *testing.T, m mode) {
		rules := oauthmcp.Rules{
			Tools:   map[string]oauthmcp.Requirement{"add_notes": pro, "job": pro, "search": {}},
			Prompts: map[string]oauthmcp.Requirement{"summary": pro},
		}
		s := newSite(t, m, withRules(rules), server.WithToolFilter(mcpgo.FilterTools), server.WithPaginationLimit(1))
		addPrompt := func(name string) {
			s.tools.AddPrompt(mcp.NewPrompt(name), func(context.Context, mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
				return &mcp.GetPromptResult{}, nil
			})
		}
		s.tools.AddTool(mcp.NewTool("search"), whoami)
		addPrompt("summary_old")
		alice, prompt := s.as("alice"), mcp.GetPromptRequest{Params: mcp.GetPromptParams{Name: "summary_old"}}
		if got := s.call(alice, "whoami"); strings.Contains(got, "alice") {
			t.Errorf("a tool without a rule said %q", got)
		}
		if _, err := alice.GetPrompt(t.Context(), prompt); err == nil {
			t.Error("a prompt without a rule was served")
		}
		wantText(t, s.call(alice, "search"), "alice[]")
		wantText(t, s.Log(), "add_notes")
		wantText(t, s.Log(), "summary")

		s.tools.AddTool(mcp.NewTool("add_notes"), whoami)
		addPrompt("summary")
		wantText(t, s.call(alice, "whoami"), "alice[]")
		expect.Value(alice.GetPrompt(t.Context(), prompt))
	})
}

func TestFilterToolsListsPrivatelyWhatTheCallerCouldBeAllowed(t *testing.T) {
	rules := oauthmcp.Rules{Tools: map[string]oauthmcp.Requirement{"job": {Entitlements: []string{"pro"}}}}
	s := newSite(t, modes["2026-07-28"], withRules(rules), server.WithToolFilter(mcpgo.FilterTools))
	list := expect.Value(s.as("alice").ListToolsByPage(t.Context(), mcp.ListToolsRequest{}))
	if len(list.Tools) != 2 || list.Tools[0].Name != "wait" || list.CacheScope != mcp.CacheScopePrivate {
		t.Errorf("got the %s list %v", list.CacheScope, list.Tools)
	}
}

func TestExtensionsAreDeclaredOnlyWhenOn(t *testing.T) {
	inEveryMode(t, func(t *testing.T, m mode) {
		for on, want := range map[bool][]string{false: {"a/own"}, true: {"a/own", "io.modelcontextprotocol/oauth-client-credentials"}} {
			s := newSite(t, m, func(c *oauthmcp.Config) { c.ClientCredentials = on }, server.WithExtensions(map[string]any{"a/own": struct{}{}}))
			_, result := s.connect("alice")
			if got := slices.Sorted(maps.Keys(result.Capabilities.Extensions)); !slices.Equal(got, want) {
				t.Errorf("got %v, want %v", got, want)
			}
		}
	})
}

func TestAProxyOnTheSameMachineMayKeepThePublicHost(t *testing.T) {
	s := newSite(t, stateless, withRules(oauthmcp.Rules{Default: public}))
	unchecked := s.Protect(mcpgo.Handler(s.Server.Server, s.tools, stateless.option, server.WithDisableLocalhostProtection(true)))
	onLoopback := context.WithValue(t.Context(), http.LocalAddrContextKey, &net.TCPAddr{IP: net.IPv6loopback})
	for _, tc := range []struct {
		handler       http.Handler
		host, subject string
		status        int
	}{
		{s.handler, "mcp.example.com", "", 200}, {s.handler, "localhost:8080", "", 200}, {s.handler, "rebound.example", "alice", 200},
		{s.handler, "rebound.example", "", 403}, {unchecked, "rebound.example", "", 200},
	} {
		w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(onLoopback, "POST", "http://"+tc.host+"/mcp", strings.NewReader(toolCall("whoami")))
		if r.Header.Set("Content-Type", "application/json"); tc.subject != "" {
			r.Header.Set("Authorization", "Bearer "+tc.subject)
		}
		if tc.handler.ServeHTTP(w, r); w.Code != tc.status {
			t.Errorf("%q at %s got %d, want %d", tc.subject, tc.host, w.Code, tc.status)
		}
	}
}

func TestAMiswiredHandlerServesNobody(t *testing.T) {
	for cause, miswire := range map[string]func(*site){
		"not wrapped in Server.Protect": func(s *site) { s.handler = mcpgo.Handler(s.Server.Server, s.tools) },
		"hooks were replaced":           func(s *site) { server.WithHooks(&server.Hooks{})(s.tools) },
	} {
		s := newSite(t, stateless, nil)
		miswire(s)
		if w := s.send(t.Context(), "POST", "alice", "", toolCall("whoami")); w.Code < 500 {
			t.Errorf("got %d %s", w.Code, w.Body)
		}
		wantText(t, s.Log(), cause)
	}
}

func TestAServerMayBeServedAtTwoResources(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const other = testkit.Issuer + "/other"
		s := newSite(t, stateless, func(c *oauthmcp.Config) {
			c.Resources = append(c.Resources, oauthmcp.Resource{URL: other, Name: "Other"})
		}, withTasks)
		shared := mcpgo.Handler(s.Server.Server, s.tools, stateless.option)
		s.handler = s.ProtectResource(testkit.Resource, shared)
		alice := s.as("alice")
		id := s.begin(alice, "wait")
		wantText(t, s.status(alice, id), "working")
		s.handler = s.ProtectResource(other, shared)
		wantText(t, s.status(alice, id), "task not found")
	})
}
