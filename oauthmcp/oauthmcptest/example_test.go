package oauthmcptest_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/gosdk"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/upstream"
)

// A test calls a protected tool as alice.
func Example() {
	t := &exampleT{} // in a test, its *testing.T
	defer t.end()

	cfg := oauthmcp.Config{Resources: []oauthmcp.Resource{{ // the host's own
		URL: "https://mcp.example.com/mcp", Name: "Notes",
		Scopes: []oauthmcp.Scope{{Name: "notes:read", Default: true}, {Name: "notes:write"}},
		Rules:  oauthmcp.Rules{Tools: map[string]oauthmcp.Requirement{"add_note": {Scopes: []string{"notes:write"}}}},
	}}}
	tools := mcp.NewServer(&mcp.Implementation{Name: "notes"}, nil)
	mcp.AddTool(tools, &mcp.Tool{Name: "add_note"}, func(ctx context.Context, _ *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
		caller, _ := oauthmcp.FromContext(ctx)
		return nil, map[string]string{"author": caller.Subject}, nil
	})

	ts := oauthmcptest.NewServer(t, cfg, func(srv *oauthmcp.Server) http.Handler { return gosdk.Handler(srv, tools, nil) })
	transport := &mcp.StreamableClientTransport{Endpoint: ts.ResourceURL, HTTPClient: ts.Client(oauthmcp.User{Subject: "alice"}, "notes:write")}
	session, err := mcp.NewClient(&mcp.Implementation{}, nil).Connect(t.Context(), transport, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "add_note"})
	if err != nil {
		t.Fatal(err)
	}
	fmt.Println(result.StructuredContent)
	// Output: map[author:alice]
}

// A test calls a customer's own URL.
func ExampleServer_ForCustomer() {
	t := &exampleT{} // in a test, its *testing.T
	defer t.end()

	ts := oauthmcptest.NewServer(t, oauthmcp.Config{
		Resources: []oauthmcp.Resource{{URL: "https://{customer}.example.com/mcp", Name: "Notes"}},
		ResourceResolver: oauthmcp.ResourceResolverFunc(func(_ context.Context, q oauthmcp.ResourceQuery) (oauthmcp.Resource, error) {
			return oauthmcp.Resource{ID: q.Customer, Tenant: q.Customer}, nil
		}),
	}, func(*oauthmcp.Server) http.Handler {
		return http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
	})

	alice := ts.ForCustomer("acme").Client(oauthmcp.User{Subject: "alice", Tenant: "acme"})
	for _, customer := range []string{"acme", "globex"} {
		resp, err := alice.Get(ts.ForCustomer(customer).ResourceURL)
		if err != nil {
			t.Fatal(err)
		}
		resp.Body.Close()
		fmt.Println(customer, resp.Status)
	}
	// Output:
	// acme 200 OK
	// globex 401 Unauthorized
}

// A test gives alice a linked account, without asking GitHub, and finds it on her connections page.
func ExampleServer_Link() {
	t := &exampleT{} // in a test, its *testing.T
	defer t.end()

	github, err := upstream.GitHub(upstream.App{ClientID: "id", ClientSecret: "secret"})
	if err != nil {
		t.Fatal(err)
	}
	cfg, alice := oauthmcp.Config{LinkProviders: []oauthmcp.Provider{github}}, oauthmcp.User{Subject: "alice"}
	ts := oauthmcptest.NewServer(t, cfg, func(*oauthmcp.Server) http.Handler { return http.NotFoundHandler() })
	ts.Link(alice, "github", &oauth2.Token{AccessToken: "a-token"}, "repo")

	page, err := ts.Browser(alice).Open(ts.Issuer() + "/oauth/connections")
	if err != nil {
		t.Fatal(err)
	}
	fmt.Println(strings.Contains(page.Text(), "GitHub"))
	// Output: true
}

// An exampleT stands in for the *testing.T that an example does not have.
type exampleT struct {
	testing.TB
	cleanups []func()
}

func (*exampleT) Helper()                           {}
func (*exampleT) Failed() bool                      { return false }
func (*exampleT) Context() context.Context          { return context.Background() }
func (*exampleT) Fatal(args ...any)                 { log.Panic(args...) }
func (*exampleT) Fatalf(format string, args ...any) { log.Panicf(format, args...) }
func (t *exampleT) Cleanup(f func())                { t.cleanups = append(t.cleanups, f) }

func (t *exampleT) end() {
	for _, f := range t.cleanups {
		f()
	}
}
