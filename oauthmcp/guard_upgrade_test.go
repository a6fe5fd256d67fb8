package oauthmcp_test

import (
	"io"
	"net/http"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

func TestAnUpgradeDoesNotGetPastTheRules(t *testing.T) {
	s := testkit.New(t, guardRules(oauthmcp.Rules{
		Tools:   map[string]oauthmcp.Requirement{"add": requiresWrite},
		Methods: map[string]oauthmcp.Requirement{"GET": requiresNoOne},
	}))
	s.Mux.Handle("/live", s.Protect(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.Header.Get("Upgrade"))
	})))
	token := "Bearer " + s.Client().SignIn("alice").AccessToken
	for _, path := range []string{"/mcp", "/mcp/", "/%6dcp"} {
		for _, protocols := range []string{"websocket", "h2c, WebSocket"} {
			s.Do("GET", testkit.Issuer+path, "", "Upgrade", protocols).Fails(401, "missing_token")
			s.Do("GET", testkit.Issuer+path, "", "Upgrade", protocols, "Authorization", token).Fails(400, "unreadable_call")
		}
		s.Do("GET", testkit.Issuer+path, "", "Upgrade", "h2c", "Authorization", token).OK()
	}
	s.Mux.Handle("/mcp/socket", s.Protect(http.NotFoundHandler()))
	s.Do("GET", testkit.Resource+"/socket", "", "Upgrade", "websocket", "Authorization", token).Fails(400, "unreadable_call")
	for sent, want := range map[string]string{"websocket": "websocket", "h2c": "", "websocket, H2C": ""} {
		if got := s.Do("GET", testkit.Issuer+"/live", "", "Upgrade", sent, "Authorization", token).OK().Body; got != want {
			t.Errorf("for %q the handler was offered %q", sent, got)
		}
	}

	plain := s.Another(guardRules(oauthmcp.Rules{}))
	plain.Do("GET", testkit.Resource, "", "Upgrade", "websocket", "Authorization", token).OK()
}
