package gosdk_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gooauthmcp/go-oauthmcp/internal/sdkadapter"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/gosdk"
)

func TestAFloodOfSessionsEndsOnlyIdleAnonymousOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.New(t, lazySignIn)
		adapter, tools := sdkadapter.New(s.Server), mcp.NewServer(&mcp.Implementation{Name: "notes"}, nil)
		handler := s.Protect(gosdk.NewHandler(adapter, func(*http.Request) *mcp.Server { return tools }, nil))
		defer func() {
			for session := range tools.Sessions() {
				_ = session.Close()
			}
		}()
		send := func(ctx context.Context, method, token, session, body string) *httptest.ResponseRecorder {
			r, w := httptest.NewRequestWithContext(ctx, method, testkit.Resource, strings.NewReader(body)), httptest.NewRecorder()
			r.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, "Mcp-Session-Id": {session}}
			if token != "" {
				r.Header.Set("Authorization", "Bearer "+token)
			}
			handler.ServeHTTP(w, r)
			return w
		}
		open := func(token string) string {
			return send(t.Context(), "POST", token, "", initialize).Header().Get("Mcp-Session-Id")
		}
		want := func(status int, name, token, session string) {
			t.Helper()
			if w := send(t.Context(), "POST", token, session, `{"jsonrpc":"2.0","id":2,"method":"ping"}`); w.Code != status || session == "" {
				t.Errorf("the session %s got %d, want %d: %s", name, w.Code, status, w.Body)
			}
		}
		alice := s.Client().SignIn("alice").AccessToken
		alices, signedInLater, listening, usedAgain, oldest := open(alice), open(""), open(""), open(""), open("")
		want(200, "that alice signs in on", alice, signedInLater)
		go send(t.Context(), "GET", "", listening, "")
		synctest.Wait()
		want(200, "that is used again", "", usedAgain)

		for i := range 9_998 { // in the SDK, so many would take seconds
			adapter.Idle.Opened(t.Context(), strconv.Itoa(i), nil)
		}
		newest := open("")
		synctest.Wait()
		want(200, "that is used again", "", usedAgain)
		want(200, "of alice", alice, alices)
		want(200, "that alice signed in on", alice, signedInLater)
		want(200, "with a stream", "", listening)
		want(200, "that is newest", "", newest)
		want(200, "that alice opens now", alice, open(alice))
		want(404, "that is oldest", "", oldest)

		for i := range 9_996 { // three are idle, since even the 404 has counted as a use
			adapter.Idle.Opened(t.Context(), "more"+strconv.Itoa(i), nil)
		}
		send(t.Context(), "POST", "", "", initialize+strings.Repeat(" ", 16<<10)) // which counts as two
		synctest.Wait()
		want(200, "that a large one leaves", "", newest)
		want(404, "that a large one pushes out", "", usedAgain)
	})
}
