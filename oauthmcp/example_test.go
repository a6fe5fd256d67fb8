package oauthmcp_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

// A server with the host's own login. A new client registers itself, the person allows it, and its
// call arrives with their name.
func Example() {
	mux := http.NewServeMux()
	web := httptest.NewServer(mux)
	defer web.Close()
	srv, err := oauthmcp.New(oauthmcp.Config{
		Issuer:    web.URL,
		Resources: []oauthmcp.Resource{{URL: web.URL + "/mcp", Name: "Notes"}},
		Store:     memory.New(), // any other store needs Keys too
		Authenticator: oauthmcp.AuthenticatorFunc(func(http.ResponseWriter, *http.Request, oauthmcp.SignIn) (oauthmcp.User, error) {
			return oauthmcp.User{Subject: "alice"}, nil // from your session
		}),
	})
	if err != nil {
		panic(err)
	}
	srv.Mount(mux)
	mux.Handle("/mcp", srv.Protect(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		caller, _ := oauthmcp.FromContext(r.Context())
		fmt.Println("Hello,", caller.Subject)
	})))

	client, err := oauthmcptest.NewBrowser().SignIn(context.Background(), web.URL+"/mcp", nil)
	if err != nil {
		panic(err)
	}
	if _, err := client.Get(web.URL + "/mcp"); err != nil {
		panic(err)
	}
	// Output: Hello, alice
}

// The endpoints go on any router.
func ExampleServer_Routes() {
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
	for _, route := range srv.Routes() {
		if route.Path == "/oauth/authorize" {
			fmt.Println(route.Method, route.Path) // router.Handle(route.Method, route.Path, route.Handler)
		}
	}
	// Output:
	// GET /oauth/authorize
	// POST /oauth/authorize
}

// Every lifetime and limit has a default. New checks those that are set against each other.
func ExampleConfig_tuning() {
	cfg := oauthmcp.Config{
		Issuer:    "https://mcp.example.com",
		Resources: []oauthmcp.Resource{{URL: "https://mcp.example.com/mcp", Name: "Notes"}},
		Store:     memory.New(),
		Authenticator: oauthmcp.AuthenticatorFunc(func(http.ResponseWriter, *http.Request, oauthmcp.SignIn) (oauthmcp.User, error) {
			return oauthmcp.User{Subject: "alice"}, nil // from your session
		}),

		AccessTTL:          15 * time.Minute,
		RefreshIdle:        7 * 24 * time.Hour,
		MaxGrantAge:        30 * 24 * time.Hour,
		EntitlementTTL:     30 * time.Second,
		SessionIdleTimeout: 20 * time.Minute,

		CallTimeout:      2 * time.Second,
		MaxBodySize:      1 << 20,
		BodyBudget:       32 << 20,
		SignInRate:       10,
		RegistrationRate: 0.5,
		DeviceFlow:       &oauthmcp.DeviceFlow{Rate: 2},
		DPoP:             &oauthmcp.DPoP{Window: time.Minute, ReplayCacheSize: 100_000},

		RedirectSchemes:   []string{"cursor"},
		RedirectAllowlist: []string{"https://assistant.example/*", "http://127.0.0.1/callback", "cursor://app/callback"},
		AllowedOrigins:    []string{"https://app.example.com"},
		RememberConsent:   true,
	}
	_, err := oauthmcp.New(cfg)
	fmt.Println(err)

	cfg.GrantCacheTTL = time.Minute
	_, err = oauthmcp.New(cfg)
	fmt.Println(err)
	// Output:
	// <nil>
	// oauthmcp: invalid configuration:
	// GrantCacheTTL: is 1m0s; it must be at most EntitlementTTL, which is 30s
}
