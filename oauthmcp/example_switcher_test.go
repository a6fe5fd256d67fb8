package oauthmcp_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"

	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

// chooser is the host's login. It has a page for choosing among a person's accounts.
type chooser struct{}

func (chooser) Authenticate(http.ResponseWriter, *http.Request, oauthmcp.SignIn) (oauthmcp.User, error) {
	return oauthmcp.User{Subject: "alice"}, nil // from your session
}

func (chooser) SwitchAccount(w http.ResponseWriter, r *http.Request, in oauthmcp.SignIn) error {
	http.Redirect(w, r, "/accounts?next="+url.QueryEscape(in.ReturnTo), http.StatusSeeOther)
	return oauthmcp.ErrSignInStarted
}

// With a SwitchAccount method on the login, the pages have "Use another account".
func ExampleAccountSwitcher() {
	mux := http.NewServeMux()
	web := httptest.NewServer(mux)
	defer web.Close()
	srv, err := oauthmcp.New(oauthmcp.Config{
		Issuer:        web.URL,
		Resources:     []oauthmcp.Resource{{URL: web.URL + "/mcp", Name: "Notes"}},
		Store:         memory.New(),
		Authenticator: chooser{},
	})
	if err != nil {
		panic(err)
	}
	srv.Mount(mux)

	page, err := oauthmcptest.NewBrowser().Open(web.URL + "/oauth/connections")
	if err != nil {
		panic(err)
	}
	if page, err = page.Submit("decision", "switch"); err != nil {
		panic(err)
	}
	fmt.Println(page.URL.Path)
	// Output: /accounts
}
