package clients_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/e2e/harness"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

const (
	accessTokenType = "urn:ietf:params:oauth:token-type:access_token"
	jwtBearerGrant  = "urn:ietf:params:oauth:grant-type:jwt-bearer"
	machineSecret   = "a-secret-that-is-long-enough"
)

// A machine is oauth4webapi, waiting for requests to make.
type machine struct {
	t       *testing.T
	process *harness.Process
	sent    int
}

type machineAnswer struct {
	Error       string `json:"error"`
	AccessToken string `json:"access_token"`
	Active      bool   `json:"active"`
	Subject     string `json:"sub"`
}

func startMachine(t *testing.T, issuer string) *machine {
	return &machine{t: t, process: harness.NewSandbox(t).Start("node", testdata(t, "machine.js"), issuer)}
}

func (m *machine) send(request, clientID, secret string, params map[string]string) (answer machineAnswer) {
	m.t.Helper()
	m.sent++
	line, err := json.Marshal(map[string]any{"id": m.sent, "request": request, "client_id": clientID, "secret": secret, "params": params})
	expect.NoError(m.t, err)
	m.process.Send(string(line))
	expect.NoError(m.t, json.Unmarshal([]byte(m.process.Expect(fmt.Sprintf(`(?m)^\{"id":%d,.*\n`, m.sent))[0]), &answer))
	return answer
}

// whoamiAt calls the tool with the Go SDK, and returns its text.
func whoamiAt(t *testing.T, resource, token string) (string, error) {
	authorized := oauth2.NewClient(t.Context(), oauth2.StaticTokenSource(&oauth2.Token{AccessToken: token}))
	transport := &mcp.StreamableClientTransport{Endpoint: resource, HTTPClient: authorized}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).Connect(t.Context(), transport, nil)
	if err != nil {
		return "", err
	}
	defer session.Close()
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "whoami"})
	if err != nil {
		return "", err
	}
	return result.Content[0].(*mcp.TextContent).Text, nil
}

// savedToken returns the access token that a script has kept.
func (d *desktop) savedToken() string {
	text, err := os.ReadFile(filepath.Join(d.Home, "saved.json"))
	expect.NoError(d.t, err)
	var saved struct{ Tokens machineAnswer }
	expect.NoError(d.t, json.Unmarshal(text, &saved))
	return saved.Tokens.AccessToken
}

// TestMachinesAtFullserver has the Go SDK and oauth4webapi use each member of -clients.
func TestMachinesAtFullserver(t *testing.T) {
	t.Parallel()
	cluster := &oauthmcptest.IdP{}
	discovery := httptest.NewServer(cluster)
	defer discovery.Close()
	cluster.Issuer = discovery.URL
	file := filepath.Join(t.TempDir(), "clients.json")
	harness.WriteFile(t, file, fmt.Sprintf(`[
		{"id": "notes-server", "secret": %q, "introspects": true, "exchanges": true},
		{"id": "job", "workload": {"issuer": %q, "subject": "main"}}]`, machineSecret, cluster.Issuer))
	server := harness.StartServer(t, harness.ServerConfig{Flags: []string{"-demo-login", "-archive", "-clients", file}})
	archive, m := server.URL+"/archive/mcp", startMachine(t, server.Issuer)

	d := newDesktop(t, &deployment{Server: server}, "alice")
	d.checkIdentity(typeScriptSDKv1(d).call(whoami), "")
	subject := d.savedToken()

	exchange := func(token string, scopes ...string) (*oauth2.Token, error) {
		return oauthex.ExchangeToken(t.Context(), server.URL+"/oauth/token", &oauthex.TokenExchangeRequest{
			SubjectToken: token, SubjectTokenType: accessTokenType, RequestedTokenType: accessTokenType, Audience: archive, Resource: archive, Scope: scopes,
		}, &oauthex.ClientCredentials{ClientID: "notes-server", ClientSecretAuth: &oauthex.ClientSecretAuth{ClientSecret: machineSecret}}, nil)
	}
	byGoSDK, err := exchange(subject, "notes:read")
	expect.NoError(t, err)
	byOAuth4WebAPI := m.send(oauthex.GrantTypeTokenExchange, "notes-server", machineSecret, map[string]string{
		"subject_token": subject, "subject_token_type": accessTokenType, "resource": archive,
	})
	for _, token := range []string{byGoSDK.AccessToken, byOAuth4WebAPI.AccessToken} {
		text, err := whoamiAt(t, archive, token)
		expect.NoError(t, err)
		d.checkIdentity(text, "")
		d.wantText(text, `"actor":"notes-server"`)
		if text, err := whoamiAt(t, server.Resource, token); err == nil {
			t.Errorf("the exchanged token works at the first resource: %s", text)
		}
	}
	wantRefusal := func(code, token string, scopes ...string) {
		_, err := exchange(token, scopes...)
		if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); !ok || refusal.ErrorCode != code {
			t.Errorf("got %v, want %s", err, code)
		}
	}
	wantRefusal("invalid_scope", subject, "notes:write")
	wantRefusal("invalid_request", byGoSDK.AccessToken)

	ofJob := m.send(jwtBearerGrant, "job", "", map[string]string{
		"assertion": cluster.Sign("JWT", oauthmcptest.Claims{"sub": "main", "aud": server.Issuer}), "resource": server.Resource,
	})
	for token, want := range map[string]machineAnswer{
		subject: {Active: true, Subject: "alice"}, ofJob.AccessToken: {Active: true, Subject: "client:job"}, byGoSDK.AccessToken: {},
	} {
		if got := m.send("introspect", "notes-server", machineSecret, map[string]string{"token": token}); got != want {
			t.Errorf("introspection says %+v, want %+v", got, want)
		}
	}
}

// serveIssuer runs the library in this process, for a configuration that fullserver has no flags for.
func serveIssuer(t *testing.T, path string, configure func(*oauthmcp.Config)) *oauthmcp.Server {
	mux := http.NewServeMux()
	listening := httptest.NewServer(mux)
	t.Cleanup(listening.Close)
	cfg := oauthmcp.Config{
		Issuer: listening.URL + path, Store: memory.New(), Logger: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
		Resources: []oauthmcp.Resource{{URL: listening.URL + "/mcp", Name: "Notes", Scopes: []oauthmcp.Scope{{Name: "notes:read", Default: true}}}},
	}
	configure(&cfg)
	srv, err := oauthmcp.New(cfg)
	expect.NoError(t, err)
	srv.Mount(mux)
	return srv
}

// TestPythonServerTrustsUsByIntrospection has the TypeScript SDK call a fastmcp server, which sends
// it here to sign in and asks here about each call's token.
func TestPythonServerTrustsUsByIntrospection(t *testing.T) {
	t.Parallel()
	addr := harness.FreeAddr(t)
	resource := "http://" + addr + "/mcp"
	// The issuer has a path, because Python adds a slash to a URL that has none.
	srv := serveIssuer(t, "/accounts", func(c *oauthmcp.Config) {
		c.Resources[0].URL = resource
		c.Clients = []oauthmcp.Client{{ID: "python", Secrets: []string{machineSecret}, Introspects: []string{resource}}}
		c.Authenticator = oauthmcp.AuthenticatorFunc(func(http.ResponseWriter, *http.Request, oauthmcp.SignIn) (oauthmcp.User, error) {
			return oauthmcp.User{Subject: "alice"}, nil
		})
	})
	_, port, err := net.SplitHostPort(addr)
	expect.NoError(t, err)
	harness.NewSandbox(t).Start(harness.Python(t), testdata(t, "introspecting.py"), port, srv.Issuer(), "python", machineSecret).AwaitListening(addr)

	d := newDesktop(t, &deployment{Server: &harness.Server{Resource: resource}}, "alice")
	d.checkIdentity(typeScriptSDKv1(d).call(whoami), "")
	token := d.savedToken()
	text, err := whoamiAt(t, resource, token)
	expect.NoError(t, err)
	d.checkIdentity(text, "")

	expect.NoError(t, srv.RevokeGrants(t.Context(), oauthmcp.Selector{Subject: "alice"}))
	if text, err := whoamiAt(t, resource, token); err == nil || !strings.Contains(err.Error(), "Unauthorized") {
		t.Errorf("after a revocation, the Python server answers %q, %v", text, err)
	}
}
