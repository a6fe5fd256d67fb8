package issuer_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/gooauthmcp/go-oauthmcp/issuer"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

// A program keeps its session from one run to the next, and signs in only when it must.
func ExampleClient_Restore() {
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
	srv.Mount(mux)

	var saved issuer.SavedSession // read from the keychain, or a private file
	for run := 1; run <= 2; run++ {
		client := &issuer.Client{Name: "Notes CLI", RedirectURL: "http://127.0.0.1:8123/callback"}
		client.OnSession = func(_ context.Context, s issuer.SavedSession) error {
			saved = s // and write it back
			return nil
		}
		client.SignIn = func(ctx context.Context, server *issuer.Server, scopes ...string) (*issuer.Session, error) {
			fmt.Println("run", run, "opens the browser")
			flow, err := client.Begin(ctx, server, scopes...)
			if err != nil {
				return nil, err
			}
			page, err := oauthmcptest.NewBrowser().Open(flow.URL()) // in place of the person
			if err == nil {
				page, err = page.Submit("decision", "allow")
			}
			if err != nil {
				return nil, err
			}
			return flow.Finish(ctx, page.Answer)
		}

		server, err := client.Discover(context.Background(), web.URL+"/mcp")
		if err != nil {
			panic(err)
		}
		session, err := client.Restore(server, saved)
		if errors.Is(err, issuer.ErrMismatch) {
			session, err = client.SignIn(context.Background(), server)
		}
		if err != nil {
			panic(err)
		}
		// session.HTTPClient calls SignIn by itself once the session has ended. Token only says so.
		_, err = session.Token()
		fmt.Println("run", run, "must sign in again:", errors.Is(err, issuer.ErrSignInRequired))
	}
	// Output:
	// run 1 opens the browser
	// run 1 must sign in again: false
	// run 2 must sign in again: false
}
