package oauthmcp_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

// chat is a provider for a service whose sign-in is not OAuth. For one that is, see package upstream.
type chat struct{}

var (
	_ oauthmcp.TokenChecker = chat{} // optional
	_ oauthmcp.TokenRevoker = chat{} // optional
)

func (chat) Info() oauthmcp.ProviderInfo {
	return oauthmcp.ProviderInfo{
		ID: "chat", Name: "Chat", Issuer: "https://chat.example", APIOrigins: []string{"https://api.chat.example"},
		OpenSignUp: true, IndependentTokens: true,
	}
}

func (chat) SignInURL(_ context.Context, in oauthmcp.ProviderSignIn) (string, error) {
	// A real one returns the service's login page, which leads to this address.
	return in.RedirectURL + "?" + url.Values{"state": {in.State}, "ticket": {"t-" + in.Nonce}}.Encode(), nil
}

func (chat) Identify(_ context.Context, in oauthmcp.ProviderSignIn, callback url.Values) (oauthmcp.Identity, error) {
	if callback.Get("ticket") != "t-"+in.Nonce { // a real one redeems the ticket at the service
		return oauthmcp.Identity{}, oauthmcp.ErrBadCallback
	}
	return oauthmcp.Identity{Issuer: "https://chat.example", Subject: "42", Token: &oauth2.Token{AccessToken: "a-token"}}, nil
}

// Refresh is never called, since these tokens have no refresh token.
func (chat) Refresh(context.Context, *oauth2.Token) (*oauth2.Token, error) {
	return nil, oauthmcp.ErrDenied
}

// A real one asks the service, and returns ErrDenied if the token no longer works.
func (chat) CheckToken(context.Context, *oauth2.Token) error { return nil }

func (chat) RevokeToken(context.Context, *oauth2.Token) error { return nil }

func ExampleProvider() {
	mux := http.NewServeMux()
	web := httptest.NewServer(mux)
	defer web.Close()
	srv, err := oauthmcp.New(oauthmcp.Config{
		Issuer:    web.URL,
		Resources: []oauthmcp.Resource{{URL: web.URL + "/mcp", Name: "Notes"}},
		Store:     memory.New(),
		Providers: []oauthmcp.Provider{chat{}},
		Accounts:  oauthmcp.Everyone,
	})
	if err != nil {
		panic(err)
	}
	srv.Mount(mux)
	mux.Handle("/mcp", srv.Protect(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		caller, _ := oauthmcp.FromContext(r.Context())
		fmt.Println(caller.Subject)
	})))

	client, err := oauthmcptest.NewBrowser().SignIn(context.Background(), web.URL+"/mcp", nil)
	if err != nil {
		panic(err)
	}
	if _, err := client.Get(web.URL + "/mcp"); err != nil {
		panic(err)
	}
	// Output: provider:https://chat.example#42
}
