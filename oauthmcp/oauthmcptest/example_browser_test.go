package oauthmcptest_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/upstream"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

// A person signs in at a running server, and chooses a workspace.
func ExampleBrowser_SignIn() {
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
		WorkspaceResolver: oauthmcp.WorkspaceResolverFunc(func(context.Context, oauthmcp.WorkspaceQuery) ([]oauthmcp.Workspace, error) {
			return []oauthmcp.Workspace{{ID: "sales"}, {ID: "support"}}, nil
		}),
	})
	if err != nil {
		panic(err)
	}
	srv.Mount(mux)
	mux.Handle("/mcp", srv.Protect(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		caller, _ := oauthmcp.FromContext(r.Context())
		fmt.Println(caller.Subject, "in", caller.Workspace)
	})))

	client, err := oauthmcptest.NewBrowser().SignIn(context.Background(), web.URL+"/mcp", func(page *oauthmcptest.Page) (*oauthmcptest.Page, error) {
		page.Fields.Set("workspace", "support")
		return page, nil
	})
	if err != nil {
		panic(err)
	}
	if _, err := client.Get(web.URL + "/mcp"); err != nil {
		panic(err)
	}
	// Output: alice in support
}

// A server's people sign in at a fake provider, which can also turn them away.
func ExampleIdP() {
	idp := &oauthmcptest.IdP{}
	idpServer := httptest.NewServer(idp)
	defer idpServer.Close()
	idp.Issuer = idpServer.URL
	sso, err := upstream.OIDC(upstream.OIDCConfig{ID: "sso", Issuer: idp.Issuer, ClientID: "notes"})
	if err != nil {
		panic(err)
	}
	mux := http.NewServeMux()
	web := httptest.NewServer(mux)
	defer web.Close()
	srv, err := oauthmcp.New(oauthmcp.Config{
		Issuer:    web.URL,
		Resources: []oauthmcp.Resource{{URL: web.URL + "/mcp", Name: "Notes"}},
		Store:     memory.New(),
		Providers: []oauthmcp.Provider{sso},
	})
	if err != nil {
		panic(err)
	}
	srv.Mount(mux)

	for _, person := range []oauthmcptest.Claims{{"sub": "alice"}, nil} {
		idp.SignIn(person)
		_, err := oauthmcptest.NewBrowser().SignIn(context.Background(), web.URL+"/mcp", nil)
		fmt.Println("signed in:", err == nil)
	}
	// Output:
	// signed in: true
	// signed in: false
}
