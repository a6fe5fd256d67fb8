package mcpgo_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/mcpgo"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

// A person's client signs in and calls a tool.
func Example() {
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
	tools := server.NewMCPServer("notes", "1.0.0", server.WithToolFilter(mcpgo.FilterTools))
	tools.AddTool(mcp.NewTool("greet"), func(ctx context.Context, _ mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		caller, _ := oauthmcp.FromContext(ctx)
		return mcp.NewToolResultText("Hello, " + caller.Subject), nil
	})
	srv.Mount(mux)
	mux.Handle("/mcp", srv.Protect(mcpgo.Handler(srv, tools)))

	ctx := context.Background()
	alice, err := oauthmcptest.NewBrowser().SignIn(ctx, web.URL+"/mcp", nil)
	if err != nil {
		panic(err)
	}
	session, err := client.NewStreamableHttpClient(web.URL+"/mcp", transport.WithHTTPBasicClient(alice))
	if err != nil {
		panic(err)
	}
	defer session.Close()
	if _, err := session.Initialize(ctx, mcp.InitializeRequest{}); err != nil {
		panic(err)
	}
	result, err := session.CallTool(ctx, mcp.CallToolRequest{Params: mcp.CallToolParams{Name: "greet"}})
	if err != nil {
		panic(err)
	}
	fmt.Println(mcp.GetTextFromContent(result.Content[0]))
	// Output: Hello, alice
}
