package main

import (
	"cmp"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

type service struct {
	t   *testing.T
	url string
}

func start(t *testing.T) service {
	server := httptest.NewUnstartedServer(nil)
	f := flags{issuer: "http://" + server.Listener.Addr().String(), demoLogin: true, allowLoopbackFetch: true, entitlementTTL: time.Millisecond}
	handler, err := newHandler(f, memory.New(), testkit.Key, "secret")
	if err != nil {
		t.Fatal(err)
	}
	server.Config.Handler = handler
	server.Start()
	t.Cleanup(server.Close)
	return service{t, server.URL}
}

// expect sends a request, and checks the status and a part of the answer.
func (s service) expect(client *http.Client, request, token, body string, status int, part string) {
	s.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	req, err := http.NewRequest(method, s.url+path, strings.NewReader(body))
	if err != nil {
		s.t.Fatal(err)
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json, text/event-stream")
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err := cmp.Or(client, http.DefaultClient).Do(req)
	if err != nil {
		s.t.Fatal(err)
	}
	defer resp.Body.Close()
	answer, _ := io.ReadAll(resp.Body)
	if resp.StatusCode != status || !strings.Contains(string(answer), part) {
		s.t.Fatalf("%s: got %d %s, want %d with %s", request, resp.StatusCode, answer, status, part)
	}
}

func (s service) put(id, body string) {
	s.t.Helper()
	s.expect(nil, "PUT /admin/customers/"+id, "secret", body, http.StatusNoContent, "")
}

// connect returns a client that sends one access token, whatever the answer.
func (s service) connect(path, user, workspace string) *http.Client {
	s.t.Helper()
	client, err := oauthmcptest.NewBrowser().SignIn(s.t.Context(), s.url+path, func(page *oauthmcptest.Page) (_ *oauthmcptest.Page, err error) {
		if user != "" {
			page.Fields.Set("user", user)
			page, err = page.Submit("", "")
		}
		if err == nil && workspace != "" {
			page.Fields.Set("workspace", workspace)
		}
		return page, err
	})
	if err != nil {
		s.t.Fatal(err)
	}
	return client
}

const callWhoami = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"whoami"}}`

func (s service) expectSignedOut(client *http.Client, path string) {
	s.t.Helper()
	if resp, err := client.Post(s.url+path, "application/json", strings.NewReader(callWhoami)); err == nil {
		resp.Body.Close()
		if resp.StatusCode != http.StatusUnauthorized {
			s.t.Errorf("an old token for %s got %s", path, resp.Status)
		}
	} else if !strings.Contains(err.Error(), "invalid_grant") { // the client tried to refresh
		s.t.Error(err)
	}
}

// startIdP returns the issuer of a provider at which carol is signed in.
func startIdP(t *testing.T) string {
	idp := &oauthmcptest.IdP{}
	provider := httptest.NewServer(idp)
	t.Cleanup(provider.Close)
	idp.Issuer = provider.URL
	idp.SignIn(oauthmcptest.Claims{"sub": "carol"})
	return idp.Issuer
}

func TestACustomerFromCreationToDeletion(t *testing.T) {
	s, issuer := start(t), startIdP(t)
	s.expect(nil, "POST /t/nobody/mcp", "", callWhoami, http.StatusNotFound, "not_found")
	s.put("acme", `{"name":"Acme","members":["alice"]}`)
	s.put("globex", "\ufeff"+`{"name":"Globex","members":["alice"],"sso":{"issuer":"`+issuer+`","client_id":"notes"}}`)
	own, shared, sso := s.connect("/t/acme/mcp", "alice", ""), s.connect("/mcp", "alice", "globex"), s.connect("/t/globex/mcp", "", "")
	s.put("acme", `{"name":"Acme Ltd","members":["alice","bob"]}`)
	s.expect(own, "POST /t/acme/mcp", "", callWhoami, http.StatusOK, `"tenant":"acme"`)
	s.expect(shared, "POST /mcp", "", callWhoami, http.StatusOK, `"workspace":"globex"`)
	s.expect(sso, "POST /t/globex/mcp", "", callWhoami, http.StatusOK, `"subject":"tenant:globex:`+issuer+`#carol"`)
	s.expect(own, "POST /t/acme/mcp", "", strings.Replace(callWhoami, "whoami", "add_note", 1), http.StatusForbidden, "insufficient_scope")

	s.expect(nil, "DELETE /admin/customers/globex", "secret", "", http.StatusNoContent, "")
	s.put("globex", `{"members":["alice"]}`)
	s.expectSignedOut(shared, "/mcp")
	s.expect(s.connect("/t/globex/mcp", "alice", ""), "POST /t/globex/mcp", "", callWhoami, http.StatusOK, `"tenant":"globex"`)
}

func TestWhoeverIsRemovedAndAddedBackConnectsAgain(t *testing.T) {
	s := start(t)
	both, withSSO := `{"members":["alice","bob"]}`, `{"sso":{"issuer":"`+startIdP(t)+`","client_id":"notes"}}`
	s.put("acme", both)
	s.put("globex", withSSO)
	own, shared, bob := s.connect("/t/acme/mcp", "alice", ""), s.connect("/mcp", "alice", ""), s.connect("/mcp", "bob", "")
	sso, alsoSSO := s.connect("/t/globex/mcp", "", ""), s.connect("/t/globex/mcp", "", "")
	s.put("globex", strings.Replace(withSSO, `"notes"`, `"notes","client_secret":"rotated"`, 1))
	s.expect(alsoSSO, "POST /t/globex/mcp", "", callWhoami, http.StatusOK, `"tenant":"globex"`)

	s.put("acme", `{"members":["bob"]}`)
	s.put("acme", both)
	s.put("globex", `{}`)
	s.put("globex", withSSO)
	s.expectSignedOut(own, "/t/acme/mcp")
	s.expectSignedOut(shared, "/mcp")
	s.expectSignedOut(sso, "/t/globex/mcp")
	s.expect(bob, "POST /mcp", "", callWhoami, http.StatusOK, `"workspace":"acme"`)
	s.expect(s.connect("/mcp", "alice", ""), "POST /mcp", "", callWhoami, http.StatusOK, `"workspace":"acme"`)
}

func TestAdminRefusesBadRequests(t *testing.T) {
	s := start(t)
	s.put("acme", `{}`)
	for _, token := range []string{"", "wrong"} {
		s.expect(nil, "PUT /admin/customers/acme", token, `{}`, http.StatusUnauthorized, "ADMIN_TOKEN")
		s.expect(nil, "DELETE /admin/customers/acme", token, "", http.StatusUnauthorized, "ADMIN_TOKEN")
	}
	s.expect(nil, "PUT /admin/customers/a%20b", "secret", `{}`, http.StatusBadRequest, "An ID is")
	for body, cause := range map[string]string{
		`{"member":[]}`: "member", `{} {}`: "more after", `{"name":"` + strings.Repeat("a", 1<<20) + `"}`: "too large",
		`{"sso":{"issuer":"http://idp.example","client_id":"c"}}`: "https", `{"sso":{"issuer":"https://idp.example"}}`: "ClientID",
		`{"sso":{"issuer":"https://sso.internal","client_id":"c"}}`: "public address",
	} {
		s.expect(nil, "PUT /admin/customers/acme", "secret", body, http.StatusBadRequest, cause)
	}
}
