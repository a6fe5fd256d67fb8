package issuer_test

import (
	"context"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/url"

	"github.com/gooauthmcp/go-oauthmcp/issuer"
)

// A command-line program signs in through the person's browser.
func ExampleClient() {
	ctx := context.Background()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	callbacks := make(chan url.Values, 1)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /callback", func(w http.ResponseWriter, r *http.Request) {
		callbacks <- r.URL.Query()
		fmt.Fprintln(w, "You can close this tab.")
	})
	go func() { log.Print(http.Serve(listener, mux)) }()

	client := &issuer.Client{Name: "Notes CLI", RedirectURL: "http://" + listener.Addr().String() + "/callback"}
	server, err := client.Discover(ctx, "https://mcp.example.com/mcp")
	if err != nil {
		log.Fatal(err)
	}
	flow, err := client.Begin(ctx, server)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("Open", flow.URL())
	session, err := flow.Finish(ctx, <-callbacks)
	if err != nil {
		log.Fatal(err)
	}
	_ = session.HTTPClient() // for the MCP SDK's transport
}

func ExampleParse() {
	_, err := issuer.Parse("https://auth.example.com?tenant=1")
	fmt.Println(err)
	// Output: issuer: identifier "https://auth.example.com?tenant=1" must not have a query
}

func ExampleID_MetadataURLs() {
	for _, u := range issuer.ID("https://auth.example.com/t1").MetadataURLs() {
		fmt.Println(u)
	}
	// Output:
	// https://auth.example.com/.well-known/oauth-authorization-server/t1
	// https://auth.example.com/.well-known/openid-configuration/t1
	// https://auth.example.com/t1/.well-known/openid-configuration
}
