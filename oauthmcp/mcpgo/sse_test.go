package mcpgo_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/mark3labs/mcp-go/server"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
)

func TestAnSSEEndpointThatEchoesItsRequestBindsNoOtherSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, stateless, nil)
		h := s.Protect(server.NewSSEServer(s.tools, server.WithAppendQueryToMessageEndpoint()))
		send := func(ctx context.Context, w http.ResponseWriter, method, user, target, body string) {
			r := httptest.NewRequestWithContext(ctx, method, testkit.Issuer+target, strings.NewReader(body))
			r.Header.Set("Content-Type", "application/json")
			r.Header.Set("Authorization", "Bearer "+user)
			h.ServeHTTP(w, r)
		}
		// open returns the session IDs in the endpoint of a new stream.
		open := func(user, query string) []string {
			w := httptest.NewRecorder()
			go send(t.Context(), w, "GET", user, "/sse?"+query, "")
			synctest.Wait()
			return expect.Value(url.Parse(strings.Fields(w.Body.String())[3])).Query()["sessionId"]
		}
		post := func(user, id string) int {
			w := httptest.NewRecorder()
			send(t.Context(), w, "POST", user, "/message?sessionId="+id, toolCall("whoami"))
			return w.Code
		}

		alices := open("alice", "theme=dark")[0]
		unbound, _, _ := strings.Cut(alices, ".")
		for _, id := range open("bob", "sessionId="+unbound) {
			if status := post("bob", id); status != http.StatusNotFound {
				t.Errorf("alice's session is %s, and bob's post to %s got %d", unbound, id, status)
			}
		}
		if status := post("alice", alices); status != http.StatusAccepted {
			t.Errorf("alice's own post got %d", status)
		}
	})
}
