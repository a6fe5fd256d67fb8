package oauthmcp_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

func TestAnUpgradeDoesNotGetPastTheRules(t *testing.T) {
	s := testkit.New(t, guardRules(oauthmcp.Rules{
		Tools:   map[string]oauthmcp.Requirement{"add": requiresWrite},
		Methods: map[string]oauthmcp.Requirement{"GET": requiresNoOne},
	}))
	echo := s.Protect(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Header.Get("Upgrade")) }))
	s.Mux.Handle("/live", echo)
	token := "Bearer " + s.Client().SignIn("alice").AccessToken
	for _, path := range []string{"/mcp", "/mcp/", "/%6dcp"} {
		for _, protocols := range []string{"websocket", "h2c, WebSocket"} {
			s.Do("GET", testkit.Issuer+path, "", "Upgrade", protocols).Fails(401, "missing_token")
			s.Do("GET", testkit.Issuer+path, "", "Upgrade", protocols, "Authorization", token).Fails(400, "unreadable_call")
		}
		s.Do("GET", testkit.Issuer+path, "", "Upgrade", "h2c", "Authorization", token).OK()
	}
	s.Mux.Handle("/mcp/socket", echo)
	for _, optional := range []string{"", "TLS/1.2", "h2,h2c", "tcp"} {
		if got := s.Do("GET", testkit.Resource+"/socket", "", "Upgrade", optional, "Authorization", token).OK().Body; got != "" {
			t.Errorf("the handler was offered %q", got)
		}
	}
	s.Do("GET", testkit.Resource+"/socket", "", "Upgrade", "websocket", "Authorization", token).Fails(400, "unreadable_call")
	for sent, want := range map[string]string{"websocket": "websocket", "h2c": "", "websocket, H2C": ""} {
		if got := s.Do("GET", testkit.Issuer+"/live", "", "Upgrade", sent, "Authorization", token).OK().Body; got != want {
			t.Errorf("for %q the handler was offered %q", sent, got)
		}
	}

	plain := s.Another(guardRules(oauthmcp.Rules{}))
	plain.Do("GET", testkit.Resource, "", "Upgrade", "websocket", "Authorization", token).OK()

	atRoot := testkit.New(t, guardRules(oauthmcp.Rules{Tools: map[string]oauthmcp.Requirement{"add": requiresWrite}}),
		func(c *oauthmcp.Config) { c.Resources[0].URL = testkit.Issuer })
	token = "Bearer " + atRoot.Client().SignIn("alice").AccessToken
	for path, isRefused := range map[string]bool{"/": true, "/live": false} {
		r := httptest.NewRequest(http.MethodGet, testkit.Issuer+path, nil)
		r.Header = http.Header{"Upgrade": {"websocket"}, "Authorization": {token}}
		if _, err := atRoot.Verify(r); (err != nil) != isRefused {
			t.Errorf("at %s, Verify returned %v", path, err)
		}
	}
}
