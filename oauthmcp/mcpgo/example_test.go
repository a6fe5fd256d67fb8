package mcpgo_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/mcpgo"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

// A machine client signs in and calls a tool.
func Example() {
	mux := http.NewServeMux()
	web := httptest.NewServer(mux)

	const secret = "read this from your secret store"
	srv, err := oauthmcp.New(oauthmcp.Config{
		Issuer:            web.URL,
		Resources:         []oauthmcp.Resource{{URL: web.URL + "/mcp", Name: "Notes"}},
		Store:             memory.New(),
		ClientCredentials: true,
		Clients:           []oauthmcp.Client{{ID: "backup", Secrets: []string{secret}, GrantTypes: []string{"client_credentials"}}},
	})
	if err != nil {
		log.Fatal(err)
	}

	tools := server.NewMCPServer("notes", "1.0.0")
	tools.AddTool(mcp.NewTool("greet"), func(ctx context.Context, _ mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		p, _ := oauthmcp.FromContext(ctx)
		return mcp.NewToolResultText("Hello, " + p.Subject), nil
	})

	srv.Mount(mux)
	mux.Handle("/mcp", srv.Protect(mcpgo.Handler(srv, tools)))

	greet(web.URL+"/mcp", clientcredentials.Config{ClientID: "backup", ClientSecret: secret, TokenURL: web.URL + "/oauth/token"})
	web.Close()
	// Output: Hello, client:backup
}

func greet(endpoint string, credentials clientcredentials.Config) {
	ctx := context.Background()
	c, err := client.NewStreamableHttpClient(endpoint, transport.WithHTTPBasicClient(credentials.Client(ctx)))
	if err != nil {
		log.Fatal(err)
	}
	if _, err := c.Initialize(ctx, mcp.InitializeRequest{}); err != nil {
		log.Fatal(err)
	}
	result, err := c.CallTool(ctx, mcp.CallToolRequest{Params: mcp.CallToolParams{Name: "greet"}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(mcp.GetTextFromContent(result.Content[0]))
	c.Close()
}
