package mcpgo_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// begin starts a task, and returns its ID. The SDK's client has no call that returns one.
func (s *site) begin(c *client.Client, tool string) string {
	s.t.Helper()
	params := map[string]any{"name": tool, "task": map[string]any{}}
	request := transport.JSONRPCRequest{JSONRPC: "2.0", ID: mcp.NewRequestId("begin"), Method: "tools/call", Params: params}
	if !s.legacy {
		params["_meta"] = map[string]any{mcp.MetaKeyProtocolVersion: "2026-07-28", mcp.MetaKeyClientCapabilities: map[string]any{}}
		request.Header = map[string][]string{"Mcp-Method": {"tools/call"}, "Mcp-Name": {tool}}
	}
	response := expect.Value(c.GetTransport().SendRequest(s.t.Context(), request))
	var created mcp.CreateTaskResult
	if err := json.Unmarshal(response.Result, &created); err != nil || created.Task.TaskId == "" {
		s.t.Fatalf("no task in %s: %v, %v", response.Result, response.Error, err)
	}
	synctest.Wait()
	return created.Task.TaskId
}

// status returns a task's status, or the error's text.
func (s *site) status(c *client.Client, id string) string {
	task, err := c.GetTask(s.t.Context(), mcp.GetTaskRequest{Params: mcp.GetTaskParams{TaskId: id}})
	if err != nil {
		return err.Error()
	}
	return string(task.Status)
}

func (s *site) wantListed(c *client.Client, want ...string) {
	s.t.Helper()
	page := expect.Value(c.ListTasksByPage(s.t.Context(), mcp.ListTasksRequest{}))
	var got []string
	for _, task := range page.Tasks {
		got = append(got, task.TaskId)
	}
	if slices.Sort(want); !slices.Equal(got, want) || page.NextCursor != "" {
		s.t.Errorf("listed %v with the cursor %q, want %v", got, page.NextCursor, want)
	}
}

func TestATaskBelongsToItsOwner(t *testing.T) {
	inEveryMode(t, func(t *testing.T, m mode) {
		s, ctx := newSite(t, m, nil, withTasks, server.WithPaginationLimit(1)), t.Context()
		alice := s.as("alice@acme")
		id, second := s.begin(alice, "wait"), s.begin(alice, "wait")
		result := mcp.TaskResultRequest{Params: mcp.TaskResultParams{TaskId: id}}
		cancel := mcp.CancelTaskRequest{Params: mcp.CancelTaskParams{TaskId: second}}
		for _, other := range []*client.Client{s.as("bob@acme"), s.as("alice@globex"), s.as("alice")} {
			wantText(t, s.status(other, id), "task not found")
			_, err := other.CancelTask(ctx, cancel)
			wantText(t, fmt.Sprint(err), "task not found")
			if m.legacy { // 2026-07-28 has neither of these
				s.wantListed(other)
				_, err = other.TaskResult(ctx, result)
				wantText(t, fmt.Sprint(err), "task not found")
				s.wantListed(other, s.begin(other, "wait"))
			}
		}
		wantText(t, s.status(alice, second), "working")
		expect.Value(alice.CancelTask(ctx, cancel))
		wantText(t, s.status(alice, second), "cancelled")
		if m.legacy {
			s.wantListed(alice, id, second)
			synctest.Wait()
			for range 4 {
				s.finish <- struct{}{}
			}
			wantText(t, mcp.GetTextFromContent(expect.Value(alice.TaskResult(ctx, result)).Content[0]), "alice")
		}
	})
}

func TestAnAnonymousTaskIsForWhoeverHoldsItsID(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, stateless, withRules(oauthmcp.Rules{Default: public}), withTasks)
		nobody, alice := s.as(""), s.as("alice")
		anonymous, alices := s.begin(nobody, "wait"), s.begin(alice, "wait")
		s.wantListed(s.as(""))
		s.wantListed(alice, alices)
		wantText(t, s.status(nobody, anonymous), "working")
		wantText(t, s.status(alice, anonymous), "working")
		wantText(t, s.status(nobody, alices), "task not found")
	})
}

func TestATasksStatusReachesOnlyItsOwner(t *testing.T) {
	for name, m := range map[string]mode{"stateless": stateless, "stateful": stateful} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newSite(t, m, nil, withTasks)
				alice, bob := s.as("alice"), s.as("bob")
				bobHeard, aliceHeard := s.listen("bob", bob.GetSessionId()), s.listen("alice", alice.GetSessionId())
				id := s.begin(alice, "job")
				s.finish <- struct{}{}
				s.tools.SendNotificationToAllClients("notifications/tools/list_changed", nil)
				wantText(t, aliceHeard(), "a private failure")
				if heard := bobHeard(); strings.Contains(heard, id) || !strings.Contains(heard, "list_changed") {
					t.Errorf("bob heard %q", heard)
				}
			})
		})
	}
}

func TestATaskIsCancelledWithinEntitlementTTLOfARevocation(t *testing.T) {
	inEveryMode(t, func(t *testing.T, m mode) {
		s := newSite(t, m, nil, withTasks)
		for _, tool := range []string{"wait", "job"} {
			app := s.Client()
			token := app.SignIn("alice").AccessToken
			s.begin(s.as(token), tool)
			if time.Sleep(10 * time.Minute); len(s.ended) > 0 {
				t.Fatalf("%s ended while its grant lived", tool)
			}
			app.Post("revoke", "token", token).OK()
			if time.Sleep(61 * time.Second); len(s.ended) == 0 || !errors.Is(<-s.ended, context.Canceled) {
				t.Errorf("%s outlived its grant", tool)
			}
		}
	})
}

func TestAFinishedTaskIsNoLongerChecked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, stateless, nil, withTasks)
		s.begin(s.as(s.Client().SignIn("alice").AccessToken), "wait")
		checks := func() int { return len(s.Store.Calls(func() { time.Sleep(5 * time.Minute) })) }
		running := checks()
		s.finish <- struct{}{}
		synctest.Wait()
		if finished := checks(); running == 0 || finished > 0 {
			t.Errorf("%d store calls while it ran, and %d after", running, finished)
		}
	})
}

func TestATaskThatCannotBeWatchedIsCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hooks := &server.Hooks{}
		hooks.AddBeforeTaskResult(func(context.Context, any, *mcp.TaskResultRequest) { panic("the host's bug") })
		s := newSite(t, stateless, nil, withTasks, server.WithHooks(hooks))
		alice := s.as("alice")
		wantText(t, s.status(alice, s.begin(alice, "wait")), "cancelled")
		wantText(t, s.Log(), "the host's bug")
	})
}

func TestAServerThatDeclaresNoTasksStartsNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, stateless, nil)
		go func() { s.finish <- struct{}{} }()
		w := s.send(t.Context(), "POST", "alice", "", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"wait","task":{}}}`)
		wantText(t, w.Body.String(), "alice[]")
	})
}
