// Package oidc_test signs in through npm's oidc-provider.
package oidc_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/e2e/harness"
	"github.com/gooauthmcp/go-oauthmcp/issuer"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/gosdk"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/upstream"
)

const (
	clientID     = "notes"
	clientSecret = "a secret with spaces & symbols/+"
	redirectURL  = "http://127.0.0.1/callback"
)

func TestMain(m *testing.M) { harness.MainIsolated(m) }

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func startProvider(t *testing.T, addr, serverIssuer string) *harness.Process {
	harness.NodeModule(t, "oidc-provider")
	script := must(filepath.Abs("testdata/provider.js"))(t)
	p := harness.NewSandbox(t).Start("node", script, addr, serverIssuer+"/oauth/callback/oidc")
	p.AwaitListening(addr)
	return p
}

// begin approves a new client, and stops at the provider's login page.
func begin(t *testing.T, resource string) (*issuer.Flow, *harness.UserAgent, *harness.Page) {
	client := &issuer.Client{Name: "Test", RedirectURL: redirectURL}
	flow := must(client.Begin(t.Context(), must(client.Discover(t.Context(), resource))(t)))(t)
	agent := harness.NewUserAgent("")
	agent.StopAt = redirectURL
	return flow, agent, must(agent.Approve(flow.URL()))(t)
}

func signIn(t *testing.T, resource, user string) *mcp.ClientSession {
	flow, agent, page := begin(t, resource)
	for _, entries := range []url.Values{{"login": {user}, "password": {"any"}}, nil} { // its login, then its consent
		if len(page.Forms) == 0 {
			t.Fatalf("no form at %s: %d %s", page.URL, page.Status, page.Body)
		}
		page = must(agent.Submit(page.Forms[0], entries))(t)
	}
	transport := &mcp.StreamableClientTransport{Endpoint: resource, HTTPClient: must(flow.Finish(t.Context(), page.URL.Query()))(t).HTTPClient()}
	session := must(mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil))(t)
	t.Cleanup(func() { session.Close() })
	return session
}

// call returns the text members of a tool's JSON result.
func call(t *testing.T, session *mcp.ClientSession, tool string) (out struct{ Sub, Subject, Email string }) {
	t.Helper()
	text := must(session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool}))(t).Content[0].(*mcp.TextContent).Text
	if err := json.Unmarshal([]byte(text), &out); err != nil {
		t.Fatalf("%s answered: %s", tool, text)
	}
	return out
}

func userInfo(ctx context.Context, address string, source oauth2.TokenSource) (string, error) {
	resp, err := oauth2.NewClient(ctx, source).Get(address)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return "", errors.New(resp.Status)
	}
	body, err := io.ReadAll(resp.Body)
	return string(body), err
}

func TestToolCallsUserInfoAfterTheUpstreamTokenHasExpired(t *testing.T) {
	addr := harness.FreeAddr(t)
	endpoint := "http://" + addr + "/me"
	sso := must(upstream.OIDC(upstream.OIDCConfig{
		ID: "oidc", Issuer: "http://" + addr, ClientID: clientID, ClientSecret: clientSecret, Scopes: []string{"email", "offline_access"},
	}))(t)
	var used atomic.Pointer[oauth2.Token]
	ts := oauthmcptest.NewServer(t, oauthmcp.Config{Providers: []oauthmcp.Provider{sso}}, func(srv *oauthmcp.Server) http.Handler {
		tools := mcp.NewServer(&mcp.Implementation{Name: "profile"}, nil)
		mcp.AddTool(tools, &mcp.Tool{Name: "profile"}, func(ctx context.Context, _ *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
			token, err := srv.UpstreamToken(ctx, "oidc")
			if err != nil {
				return nil, nil, err
			}
			used.Store(token)
			text, err := userInfo(ctx, endpoint, oauth2.StaticTokenSource(token))
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, err
		})
		return gosdk.Handler(srv, tools, nil)
	})
	provider := startProvider(t, addr, ts.Issuer()) // after the server, which must start without it
	session := signIn(t, ts.ResourceURL, "alice")

	// The second expiry needs the refresh token that the first refresh brought.
	for expiries := range 3 {
		if expiries > 0 {
			provider.Await("refusing the old token", func() bool {
				_, err := userInfo(t.Context(), endpoint, oauth2.StaticTokenSource(used.Load()))
				return err != nil && strings.HasPrefix(err.Error(), "401")
			})
		}
		if got := call(t, session, "profile"); got.Sub != "alice" || got.Email != "alice@example.com" {
			t.Fatalf("after %d expiries, userinfo is %+v", expiries, got)
		}
	}
	provider.Expect(`(?s)granted refresh_token.*granted refresh_token`)
	if strings.Contains(provider.Output(), "refused") {
		t.Error("the provider refused a token request")
	}
}

func TestFullserverSignsInUpstream(t *testing.T) {
	addr := harness.FreeAddr(t)
	server := harness.StartServer(t, harness.ServerConfig{
		Flags: []string{"-upstream-issuer", "http://" + addr, "-upstream-client-id", clientID},
		Env:   []string{"UPSTREAM_CLIENT_SECRET=" + clientSecret},
	})
	startProvider(t, addr, server.Issuer)
	if got, want := call(t, signIn(t, server.Resource, "alice"), "whoami").Subject, "provider:http://"+addr+"#alice"; got != want {
		t.Errorf("subject %q, want %q", got, want)
	}

	flow, agent, login := begin(t, server.Resource)
	cancelled := must(agent.Get(login.URL.String() + "/abort"))(t)
	_, err := flow.Finish(t.Context(), cancelled.URL.Query())
	if refusal, ok := errors.AsType[*issuer.Error](err); !ok || refusal.Code != "access_denied" {
		t.Errorf("after cancelling at the provider: %v", err)
	}
}
