package oauthmcp_test

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	"golang.org/x/oauth2/clientcredentials"

	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

// A token outlives a rotation of the keys, but not the revocation of its key.
func ExampleKey_rotation() {
	var old, next oauthmcp.Key // from ParseKey or KeyFromFile
	rand.Read(old[:])
	rand.Read(next[:])
	const secret = "read this from your secret store"
	mux := http.NewServeMux()
	web := httptest.NewServer(mux)
	defer web.Close()
	cfg := oauthmcp.Config{
		Issuer:            web.URL,
		Resources:         []oauthmcp.Resource{{URL: web.URL + "/mcp", Name: "Notes"}},
		Store:             memory.New(),
		Keys:              []oauthmcp.Key{old},
		ClientCredentials: true,
		Clients:           []oauthmcp.Client{{ID: "backup", Secrets: []string{secret}, GrantTypes: []string{"client_credentials"}}},
	}
	deploy := func() *oauthmcp.Server {
		srv, err := oauthmcp.New(cfg)
		if err != nil {
			panic(err)
		}
		return srv
	}
	deploy().Mount(mux)
	program := clientcredentials.Config{ClientID: "backup", ClientSecret: secret, TokenURL: web.URL + "/oauth/token"}
	token, err := program.Token(context.Background())
	if err != nil {
		panic(err)
	}
	r := httptest.NewRequest(http.MethodPost, "/mcp", nil)
	token.SetAuthHeader(r)

	cfg.Keys = []oauthmcp.Key{next, old} // once every replica has run with {old, next}
	_, err = deploy().Verify(r)
	fmt.Println("works after the rotation:", err == nil)

	cfg.Keys, cfg.RevokedKeys = []oauthmcp.Key{next}, []string{base64.StdEncoding.EncodeToString(old[:])}
	_, err = deploy().Verify(r)
	fmt.Println("works after the revocation:", err == nil)
	// Output:
	// works after the rotation: true
	// works after the revocation: false
}

// A host with a metrics library of its own counts decisions. For OpenTelemetry, see package telemetry.
func ExampleObserver() {
	var observer oauthmcp.Observer = func(ctx context.Context, op oauthmcp.Operation) (context.Context, func(oauthmcp.OperationResult)) {
		return ctx, func(r oauthmcp.OperationResult) {
			if op.Kind == oauthmcp.OperationDecision && r.Outcome != oauthmcp.OutcomeOK {
				fmt.Println(op.Name, r.Outcome, r.ErrorID, r.Cause) // a counter's labels
			}
		}
	}
	srv, err := oauthmcp.New(oauthmcp.Config{
		Issuer:    "https://mcp.example.com",
		Resources: []oauthmcp.Resource{{URL: "https://mcp.example.com/mcp", Name: "Notes"}},
		Store:     memory.New(),
		Authenticator: oauthmcp.AuthenticatorFunc(func(http.ResponseWriter, *http.Request, oauthmcp.SignIn) (oauthmcp.User, error) {
			return oauthmcp.User{Subject: "alice"}, nil // from your session
		}),
		Observe: observer,
	})
	if err != nil {
		panic(err)
	}

	r := httptest.NewRequest(http.MethodPost, "/mcp", nil)
	r.Header.Set("Authorization", "Bearer a-guess")
	srv.Protect(http.NotFoundHandler()).ServeHTTP(httptest.NewRecorder(), r)
	// Output: guard refused invalid_token malformed
}

func ExampleEvent() {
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
		Audit: func(_ context.Context, e oauthmcp.Event) { fmt.Printf("%s %q\n", e.Type, e.Subject) },
	})
	if err != nil {
		panic(err)
	}
	srv.Mount(mux)

	if _, err := oauthmcptest.NewBrowser().SignIn(context.Background(), web.URL+"/mcp", nil); err != nil {
		panic(err)
	}
	// Output:
	// client_changed ""
	// approved "alice"
	// issued "alice"
}

// New does no I/O, so ask before serving whether the store, the keys and the clock are right.
func ExampleServer_Check() {
	srv, err := oauthmcp.New(oauthmcp.Config{
		Issuer:    "https://mcp.example.com",
		Resources: []oauthmcp.Resource{{URL: "https://mcp.example.com/mcp", Name: "Notes"}},
		Store:     memory.New(),
		Authenticator: oauthmcp.AuthenticatorFunc(func(http.ResponseWriter, *http.Request, oauthmcp.SignIn) (oauthmcp.User, error) {
			return oauthmcp.User{Subject: "alice"}, nil // from your session
		}),
	})
	if err != nil {
		panic(err)
	}
	fmt.Println(srv.Check(context.Background()))
	// Output: <nil>
}

func ExampleServer_Drain() {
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

	// After SIGTERM, once the load balancer has stopped sending requests:
	ctx, cancel := context.WithTimeout(context.Background(), 25*time.Second)
	defer cancel()
	fmt.Println(srv.Drain(ctx, 10*time.Second, web.Config.Shutdown)) // that of your http.Server
	// Output: <nil>
}
