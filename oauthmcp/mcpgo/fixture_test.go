package mcpgo_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/mcpgo"
)

const sessionHeader = "Mcp-Session-Id"

// A mode is how the server keeps sessions, and which protocol the client speaks.
type mode struct {
	option server.StreamableHTTPOption
	legacy bool
}

var (
	stateless = mode{server.WithStateLess(true), true}
	stateful  = mode{server.WithStateful(true), true}
	modes     = map[string]mode{
		"stateless": stateless, "stateful": stateful,
		"default": {server.WithStateful(false), true}, "2026-07-28": {server.WithStateful(false), false},
	}
	public    = oauthmcp.Requirement{Public: true}
	withTasks = server.WithTaskCapabilities(true, true, true)
)

func inEveryMode(t *testing.T, test func(*testing.T, mode)) {
	for name, m := range modes {
		t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, m) }) })
	}
}

// A site is a notes server in process. An API key of "subject" or "subject@tenant" signs in too.
type site struct {
	*testkit.Server
	mode
	t       *testing.T
	tools   *server.MCPServer
	handler http.Handler
	// finish ends the tools that wait, and ended gets the error of each one's context.
	finish chan struct{}
	ended  chan error
}

func newSite(t *testing.T, m mode, option testkit.Option, serverOptions ...server.ServerOption) *site {
	s := &site{
		t: t, mode: m, tools: server.NewMCPServer("notes", "1", serverOptions...),
		finish: make(chan struct{}), ended: make(chan error, 100),
	}
	s.Server = testkit.New(t, func(c *oauthmcp.Config) {
		c.APIKeys = oauthmcp.APIKeyVerifierFunc(func(_ context.Context, k oauthmcp.APIKey) (oauthmcp.Principal, error) {
			subject, tenant, _ := strings.Cut(k.Key, "@")
			return oauthmcp.Principal{Subject: subject, Tenant: tenant}, nil
		})
		if option != nil {
			option(c)
		}
	})
	t.Cleanup(func() { close(s.finish) })
	wait := func(ctx context.Context) {
		select {
		case <-ctx.Done():
		case <-s.finish:
		}
		s.ended <- ctx.Err()
	}
	s.tools.AddTool(mcp.NewTool("whoami"), whoami)
	s.tools.AddTool(mcp.NewTool("wait", mcp.WithTaskSupport(mcp.TaskSupportOptional)),
		func(ctx context.Context, r mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			wait(ctx)
			return whoami(ctx, r)
		})
	s.tools.AddTaskTool(mcp.NewTool("job", mcp.WithTaskSupport(mcp.TaskSupportRequired)),
		func(ctx context.Context, _ mcp.CallToolRequest) (*mcp.CreateTaskResult, error) {
			wait(ctx)
			return nil, errors.New("a private failure")
		})
	s.handler = s.Protect(mcpgo.Handler(s.Server.Server, s.tools, m.option))
	return s
}

func whoami(ctx context.Context, _ mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	p, _ := oauthmcp.FromContext(ctx)
	return mcp.NewToolResultText(fmt.Sprint(p.Subject, p.Scopes)), nil
}

func withRules(rules oauthmcp.Rules) testkit.Option {
	return func(c *oauthmcp.Config) { c.Resources[0].Rules = rules }
}

// RoundTrip serves the SDK's client.
func (s *site) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	s.handler.ServeHTTP(w, r.Clone(r.Context()))
	return w.Result(), nil
}

// connect returns the SDK's client, with a credential unless that is empty.
func (s *site) connect(credential string) (*client.Client, *mcp.InitializeResult) {
	s.t.Helper()
	headers := map[string]string{}
	if credential != "" {
		headers["Authorization"] = "Bearer " + credential
	}
	var options []client.ClientOption
	if s.legacy {
		options = append(options, client.WithLegacyProtocolOnly()) //nolint:staticcheck // older clients have sessions
	}
	wire := expect.Value(transport.NewStreamableHTTP(testkit.Resource, transport.WithHTTPBasicClient(&http.Client{Transport: s}), transport.WithHTTPHeaders(headers)))
	c := client.NewClient(wire, options...)
	result := expect.Value(c.Initialize(s.t.Context(), mcp.InitializeRequest{}))
	if mcp.IsModernProtocol(result.ProtocolVersion) == s.legacy {
		s.t.Fatalf("the client speaks %s", result.ProtocolVersion)
	}
	return c, result
}

func (s *site) as(credential string) *client.Client {
	c, _ := s.connect(credential)
	return c
}

// call returns a tool's text, or its error's.
func (s *site) call(c *client.Client, tool string) string {
	result, err := c.CallTool(s.t.Context(), mcp.CallToolRequest{Params: mcp.CallToolParams{Name: tool}})
	if err != nil {
		return err.Error()
	}
	return mcp.GetTextFromContent(result.Content[0])
}

// send makes one request by hand.
func (s *site) send(ctx context.Context, method, credential, session, body string) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, method, testkit.Resource, strings.NewReader(body))
	r.Header.Set("Content-Type", "application/json")
	if credential != "" {
		r.Header.Set("Authorization", "Bearer "+credential)
	}
	if session != "" {
		r.Header.Set(sessionHeader, session)
	}
	s.handler.ServeHTTP(w, r)
	return w
}

// listen opens a stream, and returns the function that closes it and says what it carried.
func (s *site) listen(credential, session string) func() string {
	ctx, cancel := context.WithCancel(s.t.Context())
	answer := make(chan *httptest.ResponseRecorder)
	go func() { answer <- s.send(ctx, "GET", credential, session, "") }()
	synctest.Wait()
	return func() string {
		synctest.Wait()
		cancel()
		w := <-answer
		if w.Code != http.StatusOK {
			s.t.Errorf("the stream got %d %s", w.Code, w.Body)
		}
		return string(expect.Value(io.ReadAll(w.Body)))
	}
}

func toolCall(name string) string {
	return `{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"` + name + `"}}`
}

func wantText(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("got %q, want it to have %q", got, want)
	}
}
