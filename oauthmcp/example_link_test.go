package oauthmcp_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/upstream"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

// A job wants to act for a person at GitHub. A tool makes the same call with its own context, and
// returns the error.
func ExampleLinkRequiredError() {
	github, err := upstream.GitHub(upstream.App{ClientID: "id", ClientSecret: "secret"})
	if err != nil {
		panic(err)
	}
	srv, err := oauthmcp.New(oauthmcp.Config{
		Issuer:    "https://mcp.example.com",
		Resources: []oauthmcp.Resource{{URL: "https://mcp.example.com/mcp", Name: "Notes"}},
		Store:     memory.New(),
		Authenticator: oauthmcp.AuthenticatorFunc(func(http.ResponseWriter, *http.Request, oauthmcp.SignIn) (oauthmcp.User, error) {
			return oauthmcp.User{Subject: "alice"}, nil // from your session
		}),
		LinkProviders: []oauthmcp.Provider{github},
	})
	if err != nil {
		panic(err)
	}

	ctx := oauthmcp.NewContext(context.Background(), oauthmcp.Principal{Subject: "alice"})
	_, err = srv.UpstreamToken(ctx, "github", "repo")
	if required, ok := errors.AsType[*oauthmcp.LinkRequiredError](err); ok {
		page, _, _ := strings.Cut(required.URL, "?")
		fmt.Println("Ask her to link", required.ProviderName, "at", page)
	}
	// Output: Ask her to link GitHub at https://mcp.example.com/oauth/link
}

// Alice links her account at a calendar service. A job then calls its API as her, until an
// administrator revokes the link.
func ExampleServer_UpstreamClient() {
	idp := &oauthmcptest.IdP{}
	idpServer := httptest.NewServer(idp)
	defer idpServer.Close()
	idp.Issuer = idpServer.URL
	idp.SignIn(oauthmcptest.Claims{"sub": "c-42"})
	calendar, err := upstream.OIDC(upstream.OIDCConfig{ID: "calendar", Name: "Calendar", Issuer: idp.Issuer, ClientID: "notes"})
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
		Authenticator: oauthmcp.AuthenticatorFunc(func(http.ResponseWriter, *http.Request, oauthmcp.SignIn) (oauthmcp.User, error) {
			return oauthmcp.User{Subject: "alice"}, nil // from your session
		}),
		LinkProviders: []oauthmcp.Provider{calendar},
	})
	if err != nil {
		panic(err)
	}
	srv.Mount(mux)
	ctx := oauthmcp.NewContext(context.Background(), oauthmcp.Principal{Subject: "alice"}) // a tool's context has its caller already

	// The host's settings page has a "Connect Calendar" button, which she presses.
	address, err := srv.LinkURL(ctx, "calendar", nil, "/settings")
	if err != nil {
		panic(err)
	}
	page, err := oauthmcptest.NewBrowser().Open(address)
	if err != nil {
		panic(err)
	}
	if _, err := page.Submit("decision", "allow"); err != nil {
		panic(err)
	}

	resp, err := srv.UpstreamClient(ctx, "calendar").Get(idp.Issuer + "/userinfo")
	if err != nil {
		panic(err)
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status)

	links, _, err := srv.ListLinks(ctx, oauthmcp.Selector{Subject: "alice"}, "")
	if err != nil {
		panic(err)
	}
	for _, link := range links {
		fmt.Println("revoking", link.Account, "at", link.ProviderName, srv.RevokeLink(ctx, link.ID))
	}
	// Output:
	// 200 OK
	// revoking c-42 at Calendar <nil>
}

// A tool uses a vendor's SDK, which takes a token and not an HTTP client.
func ExampleServer_ReplaceUpstreamToken() {
	idp := &oauthmcptest.IdP{}
	idpServer := httptest.NewServer(idp)
	defer idpServer.Close()
	idp.Issuer = idpServer.URL
	idp.SignIn(oauthmcptest.Claims{"sub": "alice"})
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
	mux.Handle("/mcp", srv.Protect(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		token, err := srv.UpstreamToken(r.Context(), "sso")
		if err != nil {
			panic(err)
		}
		// The SDK reports that the API has answered 401 to it.
		next, err := srv.ReplaceUpstreamToken(r.Context(), "sso", token)
		if err != nil {
			panic(err)
		}
		fmt.Println("refreshed:", next.AccessToken != token.AccessToken)
	})))

	client, err := oauthmcptest.NewBrowser().SignIn(context.Background(), web.URL+"/mcp", nil)
	if err != nil {
		panic(err)
	}
	if _, err := client.Get(web.URL + "/mcp"); err != nil {
		panic(err)
	}
	// Output: refreshed: true
}
