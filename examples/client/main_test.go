package main

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gooauthmcp/go-oauthmcp/cimd"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/gosdk"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
)

const documentURL = "https://cli.example/client.json"

func startServer(t *testing.T) *oauthmcptest.Server {
	type note struct {
		Text string `json:"text"`
	}
	tools := mcp.NewServer(&mcp.Implementation{Name: "notes"}, nil)
	mcp.AddTool(tools, &mcp.Tool{Name: "whoami"}, func(ctx context.Context, _ *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, []string, error) {
		p, _ := oauthmcp.FromContext(ctx)
		return nil, []string{p.Subject, p.ClientID}, nil
	})
	mcp.AddTool(tools, &mcp.Tool{Name: "add_note"}, func(_ context.Context, _ *mcp.CallToolRequest, n note) (*mcp.CallToolResult, note, error) {
		if n.Text == "" {
			return nil, n, errors.New("the note is empty")
		}
		return nil, n, nil
	})
	return oauthmcptest.NewServer(t, oauthmcp.Config{
		Resources: []oauthmcp.Resource{{
			URL: "/mcp", Name: "Notes", Scopes: []oauthmcp.Scope{{Name: "notes:read", Default: true}, {Name: "notes:write"}},
			Rules: oauthmcp.Rules{Tools: map[string]oauthmcp.Requirement{"add_note": {Scopes: []string{"notes:write"}}}},
		}},
		PinnedDocuments: []cimd.Document{{ClientID: documentURL, ClientName: "CLI", RedirectURIs: []string{"http://127.0.0.1/callback"}}},
		Authenticator: oauthmcp.AuthenticatorFunc(func(http.ResponseWriter, *http.Request, oauthmcp.SignIn) (oauthmcp.User, error) {
			return oauthmcp.User{Subject: "alice"}, nil
		}),
	}, func(srv *oauthmcp.Server) http.Handler { return gosdk.Handler(srv, tools, nil) })
}

// person answers the consent page. A stray request reaches the client's port first.
func person(t *testing.T, decision string) func(string) {
	return func(address string) {
		browser := oauthmcptest.NewBrowser()
		page, err := browser.Open(address)
		if err == nil {
			page, err = page.Submit("decision", decision)
		}
		if err != nil {
			t.Fatal(err)
		}
		callback, err := url.Parse(page.Header.Get("Location"))
		if err != nil {
			t.Fatal(err)
		}
		if stray, err := browser.Open("http://" + callback.Host + "/callback?error=access_denied"); err != nil || stray.Status != http.StatusNotFound {
			t.Fatalf("a stray request: %+v, %v", stray, err)
		}
		page, err = browser.Open(callback.String())
		if err != nil || !strings.Contains(page.Text(), "close this tab") {
			t.Fatalf("the callback: %+v, %v", page, err)
		}
	}
}

func TestRun(t *testing.T) {
	ts, write := startServer(t), []string{"notes:write"}
	for name, tc := range map[string]struct {
		options
		decision, output, err string
	}{
		"by registration":  {options{}, "allow", `["alice","client_`, ""},
		"by document":      {options{documentURL: documentURL}, "allow", `["alice","` + documentURL + `"]`, ""},
		"another tool":     {options{scopes: write, tool: "add_note", arguments: `{"text":"Hello"}`}, "allow", `{"text":"Hello"}`, ""},
		"a failing tool":   {options{scopes: write, tool: "add_note", arguments: `{"text":""}`}, "allow", "the note is empty", "tool failed"},
		"a missing scope":  {options{tool: "add_note", arguments: `{"text":"Hello"}`}, "allow", "", "Forbidden"},
		"declined":         {options{}, "deny", "", "access_denied"},
		"broken arguments": {options{arguments: "[]"}, "allow", "", "JSON object"},
	} {
		t.Run(name, func(t *testing.T) {
			var out strings.Builder
			tc.mcpURL = ts.ResourceURL
			err := run(t.Context(), tc.options, person(t, tc.decision), &out)
			if (err == nil) != (tc.err == "") || (err != nil && !strings.Contains(err.Error(), tc.err)) || !strings.Contains(out.String(), tc.output) {
				t.Errorf("printed %q and returned %v; want %q and %q", out.String(), err, tc.output, tc.err)
			}
		})
	}
}

func TestInterruptEndsTheWait(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err := run(ctx, options{mcpURL: startServer(t).ResourceURL}, func(string) { cancel() }, t.Output())
	if err == nil || !strings.Contains(err.Error(), "interrupted") {
		t.Errorf("got %v", err)
	}
}
