package gosdk_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/gosdk"
)

var (
	public = oauthmcp.Requirement{Public: true}
	modes  = map[string]*mcp.StreamableHTTPOptions{"stateful": nil, "stateless": {Stateless: true}}
)

// A site is a notes server on loopback.
type site struct {
	*testkit.Server
	t     *testing.T
	url   string
	tools *mcp.Server
}

func newSite(t *testing.T, opts *mcp.StreamableHTTPOptions, options ...testkit.Option) *site {
	mux := http.NewServeMux()
	listener := httptest.NewServer(mux)
	t.Cleanup(func() {
		listener.CloseClientConnections()
		listener.Close()
	})
	s := &site{t: t, url: listener.URL + "/mcp", tools: mcp.NewServer(&mcp.Implementation{Name: "notes"}, nil)}
	s.Server = testkit.New(t, append([]testkit.Option{func(c *oauthmcp.Config) {
		c.Issuer, c.Resources[0].URL = listener.URL, s.url
		c.Resources[0].Rules.Tools = map[string]oauthmcp.Requirement{
			"search": public, "add_note": {Scopes: []string{"notes:read", "notes:write"}}, "export": {Entitlements: []string{"pro"}},
		}
	}}, options...)...)
	for _, name := range []string{"whoami", "search", "add_note", "export"} {
		s.addTool(name, func(ctx context.Context) string {
			p, _ := oauthmcp.FromContext(ctx)
			return fmt.Sprint(p.Subject, p.Scopes)
		})
	}
	s.tools.AddReceivingMiddleware(gosdk.FilterTools)
	mux.Handle("/", s.Mux)
	mux.Handle("/mcp", s.Protect(gosdk.Handler(s.Server.Server, s.tools, opts)))
	return s
}

// lazySignIn lets a client connect and list tools without a token.
func lazySignIn(c *oauthmcp.Config) {
	c.Resources[0].Rules.Methods = map[string]oauthmcp.Requirement{
		"server/discover": public, "initialize": public, "notifications/initialized": public, "tools/list": public, "GET": public,
	}
}

func (s *site) addTool(name string, run func(context.Context) string) {
	s.tools.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`)},
		func(ctx context.Context, _ *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: run(ctx)}}}, nil
		})
}

// A person approves whatever the SDK's OAuth client asks for, and remembers the scopes.
type person struct {
	site  *site
	name  string
	mu    sync.Mutex
	asked []string
}

func (p *person) approve(_ context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
	page, err := p.site.Browser(p.name).Open(args.URL)
	if err != nil {
		return nil, err
	}
	if page, err = page.Submit("decision", "allow"); err != nil {
		return nil, err
	}
	address, _ := url.Parse(args.URL)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.asked = append(p.asked, address.Query().Get("scope"))
	return &auth.AuthorizationResult{Code: page.Answer.Get("code"), State: page.Answer.Get("state"), Iss: page.Answer.Get("iss")}, nil
}

func (p *person) approvals() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.asked)
}

// byDocument identifies the SDK's client by a metadata document.
func (s *site) byDocument() *auth.AuthorizationCodeHandlerConfig {
	return &auth.AuthorizationCodeHandlerConfig{
		ClientIDMetadataDocumentConfig: &auth.ClientIDMetadataDocumentConfig{URL: s.Client().ID},
		RedirectURL:                    "http://127.0.0.1:4000/cb",
	}
}

// connect gives the SDK's client nothing but the MCP URL and a person.
func (s *site) connect(user string, cfg *auth.AuthorizationCodeHandlerConfig) (*mcp.ClientSession, *person) {
	s.t.Helper()
	p := &person{site: s, name: user}
	cfg.AuthorizationCodeFetcher = p.approve
	handler, err := auth.NewAuthorizationCodeHandler(cfg)
	if err != nil {
		s.t.Fatal(err)
	}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).
		Connect(s.t.Context(), &mcp.StreamableClientTransport{Endpoint: s.url, OAuthHandler: handler}, nil)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { _ = session.Close() })
	return session, p
}

func wantCall(t *testing.T, session *mcp.ClientSession, tool, want string) {
	t.Helper()
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool})
	if err != nil {
		t.Fatal(err)
	}
	if got := result.Content[0].(*mcp.TextContent).Text; got != want {
		t.Errorf("%s saw %q, want %q", tool, got, want)
	}
}

// send makes one request by hand. Headers are pairs of name and value, left out if empty.
func (s *site) send(method, token, body string, headers ...string) *http.Response {
	s.t.Helper()
	r, _ := http.NewRequestWithContext(s.t.Context(), method, s.url, strings.NewReader(body))
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("Accept", "application/json, text/event-stream")
	if token != "" {
		r.Header.Set("Authorization", "Bearer "+token)
	}
	for name, value := range testkit.Params(headers...) {
		if r.Header.Set(name, value[0]); name == "Host" {
			r.Host = value[0]
		}
	}
	resp, err := http.DefaultClient.Do(r)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { resp.Body.Close() })
	return resp
}

const initialize = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25"}}`

func toolCall(name string) string {
	return `{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"` + name + `"}}`
}
