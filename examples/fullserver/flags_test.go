//go:build unix

package main

import (
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
)

// serveBilling answers 200 with body, or with another status once that is stored.
func serveBilling(t *testing.T, body func(subject string) string) (address string, status *atomic.Int32) {
	status = new(atomic.Int32)
	status.Store(http.StatusOK)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(int(status.Load()))
		_, _ = io.WriteString(w, body(r.URL.Query().Get("subject")))
	}))
	t.Cleanup(server.Close)
	return server.URL + "/entitlements?product=notes", status
}

func serveIdP(t *testing.T) *oauthmcptest.IdP {
	idp := &oauthmcptest.IdP{}
	server := httptest.NewUnstartedServer(idp)
	idp.Issuer = "http://" + server.Listener.Addr().String()
	server.Start()
	t.Cleanup(server.Close)
	return idp
}

func TestTools(t *testing.T) {
	billing, _ := serveBilling(t, func(subject string) string {
		if subject == "a&b c" {
			return `{"entitlements":[]}`
		}
		return `{"entitlements":["pro"]}`
	})
	p := start(t, nil, "-demo-login", "-billing-url", billing)
	client := p.publicClient()
	p.call("", "whoami", "{}").want(401, "missing_token")

	free := p.signIn(client, "a&b c", "").AccessToken
	p.call(free, "add_note", `{"text":"x"}`).want(403, "insufficient_scope")
	p.call(free, "export_notes", "{}").want(403, "not_entitled")

	alice := p.signIn(client, "alice", "notes:read notes:write").AccessToken
	p.wantText(alice, "whoami", `{"subject":"alice","tenant":"","client_id":"`+client+`","scopes":["notes:read","notes:write"],"entitlements":["pro"]}`)
	p.call(alice, "add_note", `{"text":"buy milk"}`).want(200, "buy milk")
	p.wantText(alice, "export_notes", `{"notes":["buy milk"]}`)
	p.wantText(p.signIn(client, "bob", "").AccessToken, "export_notes", `{"notes":[]}`)
}

func TestPublicDiscovery(t *testing.T) {
	const list = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`
	start(t, nil, "-demo-login").send(http.MethodPost, "/mcp", "", "application/json", list).want(401, "missing_token")
	p := start(t, nil, "-demo-login", "-public-discovery")
	p.send(http.MethodPost, "/mcp", "", "application/json", list).want(200, "whoami")
	p.call("", "whoami", "{}").want(401, "missing_token")
}

func TestBillingHasThreeAnswers(t *testing.T) {
	var body atomic.Pointer[string]
	billing, status := serveBilling(t, func(string) string { return *body.Load() })
	const yes = `{"entitlements":[]}`
	body.Store(new(yes))
	p := start(t, nil, "-demo-login", "-billing-url", billing, "-entitlement-ttl", "1ms")
	client := p.publicClient()
	tokens := p.signIn(client, "alice", "")

	for _, tt := range []struct {
		status         int32
		body           string
		guard, refresh int
	}{
		{402, "", 403, 400},
		{500, yes, 503, 503}, {403, "", 503, 503}, {404, "", 503, 503}, {302, yes, 503, 503},
		{200, "<html>", 503, 503}, {200, "{}", 503, 503}, {200, `{"entitlements":"pro"}`, 503, 503},
		{200, yes, 200, 200}, // none of that has cost the person their grant
	} {
		status.Store(tt.status)
		body.Store(&tt.body)
		time.Sleep(2 * time.Millisecond) // past -entitlement-ttl
		guard, refresh := p.call(tokens.AccessToken, "whoami", "{}").status, p.refresh(client, tokens.RefreshToken).status
		if guard != tt.guard || refresh != tt.refresh {
			t.Errorf("%+v: the guard answered %d and a refresh %d", tt, guard, refresh)
		}
	}
}

func TestLifetimeFlags(t *testing.T) {
	p := start(t, nil, "-demo-login", "-access-ttl", "10m", "-refresh-grace", "1ms")
	client := p.publicClient()
	first := p.signIn(client, "alice", "")
	if first.ExpiresIn != 600 {
		t.Errorf("expires_in %d, want 600", first.ExpiresIn)
	}
	p.call(p.refresh(client, first.RefreshToken).want(200, "").AccessToken, "whoami", "{}").want(200, "alice")
	time.Sleep(5 * time.Millisecond) // past -refresh-grace
	p.refresh(client, first.RefreshToken).want(400, "refresh_token_reused")
}

func TestSQLiteOutlivesSIGTERM(t *testing.T) {
	env, store := []string{keyVariable}, "sqlite:"+filepath.Join(t.TempDir(), "notes.db")
	first := start(t, env, "-demo-login", "-store", store)
	client := first.publicClient()
	tokens := first.signIn(client, "alice", "")
	first.stop()

	second := start(t, env, "-demo-login", "-store", store, "-issuer", first.url+"/")
	second.call(tokens.AccessToken, "whoami", "{}").want(200, "alice")
	second.refresh(client, tokens.RefreshToken).want(200, "")
}

func TestDocumentOverTLS(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"client_id":"https://%s/client.json","client_name":"Jotter","redirect_uris":[%q]}`, r.Host, redirectURI)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	client := server.URL + "/client.json"
	roots := []string{"SSL_CERT_FILE=" + writeFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))}

	p := start(t, roots, "-demo-login", "-allow-loopback-fetch")
	p.call(p.signIn(client, "alice", "").AccessToken, "whoami", "{}").want(200, client)
	for without, p := range map[string]*program{
		"the flag":  start(t, roots, "-demo-login"),
		"the roots": start(t, nil, "-demo-login", "-allow-loopback-fetch"),
	} {
		if page := p.authorize(client, ""); page.Status != 503 {
			t.Errorf("without %s: %d, want 503", without, page.Status)
		}
	}
}

func TestPinnedDocumentsAndSchemes(t *testing.T) {
	server := httptest.NewUnstartedServer(nil) // it holds a port, and never answers
	defer server.Close()
	client := "https://" + server.Listener.Addr().String() + "/client.json"
	pinned := writeFile(t, "\ufeff"+`[{"client_id":"`+client+`","client_name":"Jotter","redirect_uris":["`+redirectURI+`"]}]`)
	p := start(t, nil, "-demo-login", "-pinned-documents", pinned, "-allow-scheme", "jotter")
	p.signIn(client, "alice", "")
	p.register(`"redirect_uris":["jotter://app/cb"]`).want(201, "jotter://app/cb")
	p.register(`"redirect_uris":["other://app/cb"]`).want(400, "invalid_redirect_uri")
}

func TestTenants(t *testing.T) {
	acme, globex := serveIdP(t), serveIdP(t)
	tenants := writeFile(t, fmt.Sprintf(`{"tenants": [{
		"id": "acme", "contract": {"managed_authorization": true, "expires": "2999-01-01"},
		"identity_providers": [{"issuer": %q, "client_id": "notes", "allow_public_clients": true, "backchannel_logout": true}],
		"access": [{"group": "engineering", "scopes": ["notes:read", "notes:write"], "entitlements": ["pro"]}]
	}, {
		"id": "globex", "contract": {"managed_authorization": true},
		"identity_providers": [{"issuer": %q, "allow_public_clients": true}],
		"scim": {"token_sha256": ["%x"]},
		"access": [{"everyone": true, "scopes": ["notes:read"]}]
	}]}`, acme.Issuer, globex.Issuer, sha256.Sum256([]byte("scim-token"))))
	const jwtBearer = "urn:ietf:params:oauth:grant-type:jwt-bearer"
	present := func(p *program, idp *oauthmcptest.IdP, sub string) (client string, a answer) {
		client = p.register(`"grant_types":["`+jwtBearer+`"],"token_endpoint_auth_method":"none"`).want(201, "").ClientID
		return client, p.postForm("/oauth/token", "grant_type", jwtBearer, "client_id", client, "assertion", idp.Sign("oauth-id-jag+jwt",
			oauthmcptest.Claims{"sub": sub, "aud": p.url, "client_id": client, "email": sub + "@example.com", "groups": "engineering"}))
	}

	t.Run("keys on loopback need their flag", func(t *testing.T) {
		_, a := present(start(t, nil, "-tenants", tenants), acme, "alice")
		a.want(503, "temporarily_unavailable")
	})
	t.Run("assertion, revocation and logout", func(t *testing.T) {
		billing, _ := serveBilling(t, func(string) string { return `{"entitlements":["beta"]}` })
		p := start(t, []string{"UPSTREAM_CLIENT_SECRET=secret"}, "-tenants", tenants, "-allow-loopback-fetch", "-billing-url", billing,
			"-upstream-issuer", acme.Issuer, "-upstream-client-id", "notes")
		client, alice := present(p, acme, "alice")
		p.wantText(alice.AccessToken, "whoami", `{"subject":"tenant:acme:`+acme.Issuer+`#alice","tenant":"acme","client_id":"`+client+
			`","scopes":["notes:read","notes:write"],"entitlements":["beta","pro"]}`)
		acme.SignIn(oauthmcptest.Claims{"sub": "bob", "email": "bob@example.com", "groups": "engineering"})
		bob := p.signIn(p.publicClient(), "", "")

		order := acme.Sign("global-token-revocation+jwt", oauthmcptest.Claims{"sub": "notes", "aud": p.url + "/oauth/global-revocation"})
		p.send(http.MethodPost, "/oauth/global-revocation", order, "application/json", `{"sub_id":{"format":"email","email":"alice@example.com"}}`).want(204, "")
		p.call(alice.AccessToken, "whoami", "{}").want(401, "invalid_token")
		p.call(bob.AccessToken, "whoami", "{}").want(200, "tenant:acme:"+acme.Issuer+"#bob")

		p.postForm("/oauth/backchannel-logout", "logout_token", acme.Sign("logout+jwt", oauthmcptest.Claims{
			"sub": "bob", "aud": "notes", "events": map[string]struct{}{"http://schemas.openid.net/event/backchannel-logout": {}},
		})).want(200, "")
		p.call(bob.AccessToken, "whoami", "{}").want(401, "invalid_token")
	})
	t.Run("SCIM", func(t *testing.T) {
		p := start(t, []string{keyVariable}, "-tenants", tenants, "-allow-loopback-fetch", "-store", "sqlite:notes.db")
		_, stranger := present(p, globex, "carol")
		stranger.want(400, "not_in_directory")
		const user = `{"schemas":["urn:ietf:params:scim:schemas:core:2.0:User"],"userName":"carol","externalId":"carol","active":true}`
		p.send(http.MethodPost, "/scim/v2/acme/Users", "scim-token", "application/scim+json", user).want(401, "")
		id := p.send(http.MethodPost, "/scim/v2/globex/Users", "scim-token", "application/scim+json", user).want(201, p.url+"/scim/v2/globex/Users/").ID
		_, carol := present(p, globex, "carol")
		p.call(carol.AccessToken, "whoami", "{}").want(200, "globex")
		p.send(http.MethodDelete, "/scim/v2/globex/Users/"+strings.Trim(string(id), `"`), "scim-token", "", "").want(204, "")
		p.call(carol.AccessToken, "whoami", "{}").want(401, "invalid_token")
	})
}

func TestTheManualsTenantsFile(t *testing.T) {
	manual, err := os.ReadFile("../../docs/enterprise.md")
	if err != nil {
		t.Fatal(err)
	}
	_, example, _ := strings.Cut(string(manual), "```json")
	example, _, _ = strings.Cut(example, "```")
	p := start(t, nil, "-tenants", writeFile(t, example))
	p.send(http.MethodGet, "/.well-known/oauth-authorization-server", "", "", "").want(200, "grant-profile:id-jag")
}

// wantRefusal checks that the program exits with a message that has want, and no secret.
func wantRefusal(t *testing.T, want string, env []string, args ...string) {
	t.Helper()
	cmd, stderr, line := launch(t, env, args...)
	if line != "" {
		_ = cmd.Process.Kill() // it has started, which the exit code will show
	}
	err := cmd.Wait()
	if text := stderr.String(); cmd.ProcessState.ExitCode() < 1 || !strings.Contains(text, want) ||
		strings.Contains(text, "goroutine ") || strings.Contains(text, "hunter2") {
		t.Errorf("%q: %v, with %s\nwant a refusal with %q", args, err, line+text, want)
	}
}

func TestBadFlagsAndFiles(t *testing.T) {
	wantRefusal(t, "give -demo-login, -upstream-issuer or -tenants", nil)
	wantRefusal(t, "OAUTHMCP_KEY", nil, "-demo-login", "-store", "sqlite:notes.db")
	wantRefusal(t, "OAUTHMCP_KEY", []string{"OAUTHMCP_KEY=hunter2"}, "-demo-login")
	wantRefusal(t, "SSL_CERT_FILE", []string{"SSL_CERT_FILE=" + writeFile(t, "no certificate")}, "-demo-login", "-allow-loopback-fetch")
	for _, tt := range []struct{ flag, value, want string }{
		{"-nonsense", "", "not defined: -nonsense"},
		{"serve", "", `unexpected argument "serve"`},
		{"-addr", "127.0.0.1", "-addr: "},
		{"-issuer", "mcp.example.com", "Issuer"},
		{"-access-ttl", "60", "-access-ttl"},
		{"-access-ttl", "-1m", "AccessTTL"},
		{"-store", "mysql:notes", "-store: must be"},
		{"-store", "memory:notes.db", "-store: must be"},
		{"-store", "sqlite:", "must name a file"},
		{"-store", "postgres://notes:hunter2@127.0.0.1:port/notes", "-store: "},
		{"-store", "redis://notes:hunter2@127.0.0.1:port", "invalid port"},
		{"-billing-url", "billing", `-billing-url: "billing" is not an HTTP URL`},
		{"-upstream-client-id", "notes", "-upstream-issuer"},
		{"-allow-scheme", "javascript", "javascript"},
		{"-tenants", "missing.json", "missing.json: no such file"},
		{"-tenants", writeFile(t, "{\"tenants\": [{\n\"id\": \"acme\", \"acess\": []}]}"), "file:2:"},
		{"-pinned-documents", "missing.json", "missing.json: no such file"},
		{"-pinned-documents", writeFile(t, "{}"), "is not a JSON array"},
		{"-pinned-documents", writeFile(t, "[{}]"), "document 1"},
	} {
		wantRefusal(t, tt.want, []string{keyVariable}, "-demo-login", tt.flag, tt.value)
	}
}

func TestDemoLoginOnlyOnLoopback(t *testing.T) {
	// The port is taken, so a program that tried to listen first would fail with another message.
	held, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer held.Close()
	port := held.Addr().(*net.TCPAddr).Port
	for _, host := range []string{"", "0.0.0.0", "[::]"} {
		wantRefusal(t, "must be on loopback", nil, "-demo-login", "-addr", fmt.Sprintf("%s:%d", host, port))
	}
	wantRefusal(t, "address already in use", nil, "-demo-login", "-addr", held.Addr().String())
}
