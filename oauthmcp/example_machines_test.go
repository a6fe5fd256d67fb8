package oauthmcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

// A customer makes a machine client while the server runs, and it gets a token as itself.
func ExampleServer_CreateClient() {
	mux := http.NewServeMux()
	web := httptest.NewServer(mux)
	defer web.Close()
	srv, err := oauthmcp.New(oauthmcp.Config{
		Issuer:            web.URL,
		Resources:         []oauthmcp.Resource{{URL: web.URL + "/mcp", Name: "Notes"}},
		Store:             memory.New(),
		ClientCredentials: true,
	})
	if err != nil {
		panic(err)
	}
	srv.Mount(mux)
	mux.Handle("/mcp", srv.Protect(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		caller, _ := oauthmcp.FromContext(r.Context())
		fmt.Println(caller.Subject == "client:"+caller.ClientID, caller.Tenant)
	})))

	ctx := context.Background()
	backup, err := srv.CreateClient(ctx, oauthmcp.Client{Name: "Backup", GrantTypes: []string{"client_credentials"}, Tenant: "acme"})
	if err != nil {
		panic(err)
	}

	// The customer is shown the secret once, and gives it to their program.
	program := clientcredentials.Config{ClientID: backup.ID, ClientSecret: backup.Secrets[0], TokenURL: web.URL + "/oauth/token"}
	if _, err := program.Client(ctx).Get(web.URL + "/mcp"); err != nil {
		panic(err)
	}
	// Output: true acme
}

// A pod trades its service account's token for an access token, with no secret.
func ExampleWorkload() {
	cluster := &oauthmcptest.IdP{}
	discovery := httptest.NewServer(cluster)
	defer discovery.Close()
	cluster.Issuer = discovery.URL

	const account = "system:serviceaccount:notes:indexer"
	mux := http.NewServeMux()
	web := httptest.NewServer(mux)
	defer web.Close()
	srv, err := oauthmcp.New(oauthmcp.Config{
		Issuer:    web.URL,
		Resources: []oauthmcp.Resource{{URL: web.URL + "/mcp", Name: "Notes"}},
		Store:     memory.New(),
		Clients:   []oauthmcp.Client{{ID: "indexer", Workload: &oauthmcp.Workload{Issuer: cluster.Issuer, Subject: account}}},
		Audit:     func(_ context.Context, e oauthmcp.Event) { fmt.Println(e.Type, "to", e.Subject) },
	})
	if err != nil {
		panic(err)
	}
	srv.Mount(mux)

	resp, err := http.PostForm(web.URL+"/oauth/token", url.Values{
		"grant_type": {"urn:ietf:params:oauth:grant-type:jwt-bearer"},
		"assertion":  {cluster.Sign("JWT", oauthmcptest.Claims{"sub": account, "aud": srv.Issuer()})},
	})
	if err != nil {
		panic(err)
	}
	defer resp.Body.Close()
	// Output: issued to client:indexer
}

// A tool of one resource calls another for its caller.
func ExampleServer_ExchangeToken() {
	mux := http.NewServeMux()
	web := httptest.NewServer(mux)
	defer web.Close()
	notes, archive := web.URL+"/mcp", web.URL+"/archive/mcp"
	srv, err := oauthmcp.New(oauthmcp.Config{
		Issuer:    web.URL,
		Resources: []oauthmcp.Resource{{URL: notes, Name: "Notes"}, {URL: archive, Name: "Archive"}},
		Store:     memory.New(),
		Authenticator: oauthmcp.AuthenticatorFunc(func(http.ResponseWriter, *http.Request, oauthmcp.SignIn) (oauthmcp.User, error) {
			return oauthmcp.User{Subject: "alice"}, nil // from your session
		}),
		Clients: []oauthmcp.Client{{ID: "notes-server", Exchanges: []oauthmcp.Exchange{{From: notes, To: archive}}}},
	})
	if err != nil {
		panic(err)
	}
	srv.Mount(mux)
	mux.Handle("/mcp", srv.Protect(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		token, err := srv.ExchangeToken(r.Context(), "notes-server", archive)
		if err != nil {
			panic(err)
		}
		if _, err := oauth2.NewClient(r.Context(), oauth2.StaticTokenSource(token)).Get(archive); err != nil {
			panic(err)
		}
	})))
	mux.Handle("/archive/mcp", srv.Protect(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		caller, _ := oauthmcp.FromContext(r.Context())
		fmt.Println(caller.Actor, "acts for", caller.Subject)
	})))

	client, err := oauthmcptest.NewBrowser().SignIn(context.Background(), web.URL+"/mcp", nil)
	if err != nil {
		panic(err)
	}
	if _, err := client.Get(web.URL + "/mcp"); err != nil {
		panic(err)
	}
	// Output: notes-server acts for alice
}

// A token for one workspace is exchanged for a resource that has none only if the host allows it.
func ExampleExchange() {
	const notes, help = "https://mcp.example.com/mcp", "https://mcp.example.com/help/mcp"
	for _, allowed := range []bool{false, true} {
		_, err := oauthmcp.New(oauthmcp.Config{
			Issuer:    "https://mcp.example.com",
			Resources: []oauthmcp.Resource{{URL: notes, Name: "Notes"}, {URL: help, Name: "Help", DisableWorkspaces: true}},
			Store:     memory.New(),
			Authenticator: oauthmcp.AuthenticatorFunc(func(http.ResponseWriter, *http.Request, oauthmcp.SignIn) (oauthmcp.User, error) {
				return oauthmcp.User{Subject: "alice"}, nil // from your session
			}),
			WorkspaceResolver: oauthmcp.WorkspaceResolverFunc(func(context.Context, oauthmcp.WorkspaceQuery) ([]oauthmcp.Workspace, error) {
				return []oauthmcp.Workspace{{ID: "sales"}}, nil // from your memberships
			}),
			Clients: []oauthmcp.Client{{ID: "notes-server", Exchanges: []oauthmcp.Exchange{{From: notes, To: help, BeyondWorkspace: allowed}}}},
		})
		fmt.Println("New accepts it:", err == nil)
	}
	// Output:
	// New accepts it: false
	// New accepts it: true
}

// An MCP server in another process asks about the token that it was sent.
func ExampleServer_IntrospectionHandler() {
	const secret = "read this from your secret store"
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
		Clients: []oauthmcp.Client{{
			ID: "python-server", Secrets: []string{secret}, Introspects: []string{web.URL + "/mcp"},
			ChecksAudience: true, // it sends the parameter resource
		}},
	})
	if err != nil {
		panic(err)
	}
	srv.Mount(mux) // with the IntrospectionHandler
	client, err := oauthmcptest.NewBrowser().SignIn(context.Background(), web.URL+"/mcp", nil)
	if err != nil {
		panic(err)
	}

	mux.HandleFunc("/mcp", func(_ http.ResponseWriter, r *http.Request) { // the other process
		resp, err := http.PostForm(web.URL+"/oauth/introspect", url.Values{
			"client_id": {"python-server"}, "client_secret": {secret}, "resource": {web.URL + "/mcp"},
			"token": {strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")},
		})
		if err != nil {
			panic(err)
		}
		defer resp.Body.Close()
		var token struct {
			Active bool
			Sub    string
		}
		err = json.NewDecoder(resp.Body).Decode(&token)
		fmt.Println(token.Active, token.Sub, err)
	})
	if _, err := client.Get(web.URL + "/mcp"); err != nil {
		panic(err)
	}
	// Output: true alice <nil>
}
