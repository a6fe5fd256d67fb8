package gosdk_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/gosdk"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

// A person's client sees the tools of their plan, and calls one.
func Example() {
	mux := http.NewServeMux()
	web := httptest.NewServer(mux)
	defer web.Close()
	srv, err := oauthmcp.New(oauthmcp.Config{
		Issuer: web.URL,
		Resources: []oauthmcp.Resource{{URL: web.URL + "/mcp", Name: "Notes", Rules: oauthmcp.Rules{
			Tools: map[string]oauthmcp.Requirement{"export": {Entitlements: []string{"pro"}}},
		}}},
		Store: memory.New(),
		Authenticator: oauthmcp.AuthenticatorFunc(func(http.ResponseWriter, *http.Request, oauthmcp.SignIn) (oauthmcp.User, error) {
			return oauthmcp.User{Subject: "alice"}, nil // from your session
		}),
	})
	if err != nil {
		panic(err)
	}
	greet := func(ctx context.Context, _ *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
		caller, _ := oauthmcp.FromContext(ctx)
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "Hello, " + caller.Subject}}}, nil, nil
	}
	tools := mcp.NewServer(&mcp.Implementation{Name: "notes", Version: "1.0.0"}, nil)
	mcp.AddTool(tools, &mcp.Tool{Name: "greet"}, greet)
	mcp.AddTool(tools, &mcp.Tool{Name: "export"}, greet)
	tools.AddReceivingMiddleware(gosdk.FilterTools)
	srv.Mount(mux)
	mux.Handle("/mcp", srv.Protect(gosdk.Handler(srv, tools, nil)))

	ctx := context.Background()
	client, err := oauthmcptest.NewBrowser().SignIn(ctx, web.URL+"/mcp", nil)
	if err != nil {
		panic(err)
	}
	session, err := mcp.NewClient(&mcp.Implementation{}, nil).Connect(ctx, &mcp.StreamableClientTransport{Endpoint: web.URL + "/mcp", HTTPClient: client}, nil)
	if err != nil {
		panic(err)
	}
	defer session.Close()
	for tool, err := range session.Tools(ctx, nil) {
		if err != nil {
			panic(err)
		}
		fmt.Println("listed:", tool.Name)
	}
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "greet"})
	if err != nil {
		panic(err)
	}
	fmt.Println(result.Content[0].(*mcp.TextContent).Text)
	// Output:
	// listed: greet
	// Hello, alice
}

// The handbook is the same for everyone, so a shared cache may keep it.
func ExampleAllowSharedCache() {
	mux := http.NewServeMux()
	web := httptest.NewServer(mux)
	defer web.Close()
	srv, err := oauthmcp.New(oauthmcp.Config{
		Issuer:    web.URL,
		Resources: []oauthmcp.Resource{{URL: web.URL + "/mcp", Name: "Notes"}},
		Store:     memory.New(),
		Authenticator: oauthmcp.AuthenticatorFunc(func(http.ResponseWriter, *http.Request, oauthmcp.SignIn) (oauthmcp.User, error) {
			return oauthmcp.User{Subject: "alice"}, nil // from your session
		}),
	})
	if err != nil {
		panic(err)
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "notes", Version: "1.0.0"}, nil)
	server.AddResource(&mcp.Resource{URI: "notes://handbook", Name: "Handbook"}, func(ctx context.Context, _ *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		gosdk.AllowSharedCache(ctx)
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{Text: "Be kind."}}}, nil
	})
	srv.Mount(mux)
	mux.Handle("/mcp", srv.Protect(gosdk.Handler(srv, server, &mcp.StreamableHTTPOptions{Stateless: true})))

	ctx := context.Background()
	client, err := oauthmcptest.NewBrowser().SignIn(ctx, web.URL+"/mcp", nil)
	if err != nil {
		panic(err)
	}
	session, err := mcp.NewClient(&mcp.Implementation{}, nil).Connect(ctx, &mcp.StreamableClientTransport{Endpoint: web.URL + "/mcp", HTTPClient: client}, nil)
	if err != nil {
		panic(err)
	}
	defer session.Close()
	result, err := session.ReadResource(ctx, &mcp.ReadResourceParams{URI: "notes://handbook"})
	if err != nil {
		panic(err)
	}
	fmt.Println(result.CacheScope)
	// Output: public
}
