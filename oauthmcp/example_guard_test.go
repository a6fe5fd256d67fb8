package oauthmcp_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

// A call without a token gets the challenge that tells a client where to sign in.
func ExampleServer_Protect() {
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
	guarded := srv.Protect(http.NotFoundHandler()) // your MCP handler goes here

	w := httptest.NewRecorder()
	guarded.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/mcp", nil))
	fmt.Println(w.Code, w.Header().Get("WWW-Authenticate"))
	// Output: 401 Bearer resource_metadata="https://mcp.example.com/.well-known/oauth-protected-resource/mcp"
}

// One tool is public, one needs a further scope, and the rest need the default.
func ExampleRules() {
	mux := http.NewServeMux()
	web := httptest.NewServer(mux)
	defer web.Close()
	srv, err := oauthmcp.New(oauthmcp.Config{
		Issuer: web.URL,
		Resources: []oauthmcp.Resource{{
			URL: web.URL + "/mcp", Name: "Notes",
			Scopes: []oauthmcp.Scope{
				{Name: "notes:read", Description: "Read your notes", Default: true},
				{Name: "notes:write", Description: "Add notes", Implies: []string{"notes:read"}},
				{Name: "notes:private", Description: "See private notes too", CheckedByHandler: true},
			},
			Rules: oauthmcp.Rules{
				Tools:         map[string]oauthmcp.Requirement{"search": {Public: true}, "add_note": {Scopes: []string{"notes:write"}}},
				Methods:       map[string]oauthmcp.Requirement{"notes/sync": {Scopes: []string{"notes:write"}}},
				CustomMethods: []string{"notes/sync"},
				Default:       oauthmcp.Requirement{Scopes: []string{"notes:read"}},
			},
		}},
		Store: memory.New(),
		Authenticator: oauthmcp.AuthenticatorFunc(func(http.ResponseWriter, *http.Request, oauthmcp.SignIn) (oauthmcp.User, error) {
			return oauthmcp.User{Subject: "alice"}, nil // from your session
		}),
	})
	if err != nil {
		panic(err)
	}
	srv.Mount(mux)
	mux.Handle("/mcp", srv.Protect(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})))

	client, err := oauthmcptest.NewBrowser().SignIn(context.Background(), web.URL+"/mcp", nil)
	if err != nil {
		panic(err)
	}
	status := func(client *http.Client, tool string) int {
		resp, err := client.Post(web.URL+"/mcp", "application/json",
			strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"`+tool+`"}}`))
		if err != nil {
			panic(err)
		}
		defer resp.Body.Close()
		return resp.StatusCode
	}
	for _, tool := range []string{"search", "list_notes", "add_note"} {
		fmt.Println(tool, "without a token:", status(web.Client(), tool), "with notes:read:", status(client, tool))
	}
	// Output:
	// search without a token: 200 with notes:read: 200
	// list_notes without a token: 401 with notes:read: 200
	// add_note without a token: 401 with notes:read: 403
}

// A rule's Check lets people list only their own notebooks.
func ExampleDecodeArguments() {
	type input struct {
		Notebook string `json:"notebook"`
	}
	owners := map[string]string{"recipes": "alice", "diary": "bob"}
	rule := oauthmcp.Requirement{Check: func(_ context.Context, call oauthmcp.Call) error { // for Rules.Tools
		in, err := oauthmcp.DecodeArguments[input](call)
		if err != nil {
			return err
		}
		if owners[in.Notebook] != call.Principal.Subject {
			return &oauthmcp.DeniedError{Reason: "That notebook is not yours."}
		}
		return nil
	}}

	for _, arguments := range []string{`{"notebook":"recipes"}`, `{"notebook":"diary"}`} {
		call := oauthmcp.Call{Principal: oauthmcp.Principal{Subject: "alice"}, Arguments: []byte(arguments)}
		fmt.Println(rule.Check(context.Background(), call))
	}
	// Output:
	// <nil>
	// oauthmcp: denied: That notebook is not yours.
}

// The scope notes:read is now called notes:view. A client that asks for the old name gets the new one.
func ExampleScope_renamed() {
	mux := http.NewServeMux()
	web := httptest.NewServer(mux)
	defer web.Close()
	srv, err := oauthmcp.New(oauthmcp.Config{
		Issuer: web.URL,
		Resources: []oauthmcp.Resource{{URL: web.URL + "/mcp", Name: "Notes", Scopes: []oauthmcp.Scope{
			{Name: "notes:view", Description: "Read your notes", Default: true},
			{Name: "notes:read", Retired: true, Implies: []string{"notes:view"}},
		}}},
		Store: memory.New(),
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
		fmt.Println(caller.Scopes)
	})))

	client, err := oauthmcptest.NewBrowser().SignIn(context.Background(), web.URL+"/mcp", nil, "notes:read")
	if err != nil {
		panic(err)
	}
	if _, err := client.Get(web.URL + "/mcp"); err != nil {
		panic(err)
	}
	// Output: [notes:view]
}

// Billing allows a call, refuses it, puts it off, or cannot be reached.
func ExampleEntitlementVerifier() {
	owners := map[string]string{"key-1": "paying", "key-2": "lapsed", "key-3": "busy", "key-4": "unknown"}
	srv, err := oauthmcp.New(oauthmcp.Config{
		Issuer:    "https://mcp.example.com",
		Resources: []oauthmcp.Resource{{URL: "https://mcp.example.com/mcp", Name: "Notes"}},
		Store:     memory.New(),
		Authenticator: oauthmcp.AuthenticatorFunc(func(http.ResponseWriter, *http.Request, oauthmcp.SignIn) (oauthmcp.User, error) {
			return oauthmcp.User{Subject: "alice"}, nil // from your session
		}),
		APIKeys: oauthmcp.APIKeyVerifierFunc(func(_ context.Context, k oauthmcp.APIKey) (oauthmcp.Principal, error) {
			if owners[k.Key] == "" {
				return oauthmcp.Principal{}, oauthmcp.ErrDenied
			}
			return oauthmcp.Principal{Subject: owners[k.Key]}, nil
		}),
		Entitlements: oauthmcp.EntitlementVerifierFunc(func(_ context.Context, p oauthmcp.Principal) ([]string, error) {
			switch p.Subject { // ask your billing service
			case "paying":
				return []string{"pro"}, nil
			case "lapsed":
				return nil, &oauthmcp.DeniedError{Reason: "Your trial has ended.", Link: "https://example.com/upgrade"}
			case "busy":
				return []string{"pro"}, &oauthmcp.OverQuotaError{Reason: "You have used today's calls.", RetryAfter: time.Hour}
			}
			return nil, errors.New("billing is down")
		}),
	})
	if err != nil {
		panic(err)
	}
	guarded := srv.Protect(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))

	for _, key := range []string{"key-1", "key-2", "key-3", "key-4"} {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/mcp", nil)
		r.Header.Set("Authorization", "Bearer "+key)
		guarded.ServeHTTP(w, r)
		fmt.Println(owners[key], w.Code)
	}
	// Output:
	// paying 200
	// lapsed 403
	// busy 429
	// unknown 503
}

// A guard of the host's own, with one more check.
func ExampleServer_Verify() {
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
	var calls atomic.Int64
	mux.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) {
		caller, err := srv.Verify(r)
		if err == nil && calls.Add(1) > 1 {
			err = &oauthmcp.OverQuotaError{Reason: "You have used today's calls."}
		}
		if err != nil {
			srv.WriteError(w, r, err)
			return
		}
		fmt.Println("Hello,", caller.Subject) // pass r on with oauthmcp.NewContext(r.Context(), caller)
	})

	client, err := oauthmcptest.NewBrowser().SignIn(context.Background(), web.URL+"/mcp", nil)
	if err != nil {
		panic(err)
	}
	for range 2 {
		resp, err := client.Get(web.URL + "/mcp")
		if err != nil {
			panic(err)
		}
		resp.Body.Close()
		fmt.Println(resp.Status)
	}
	// Output:
	// Hello, alice
	// 200 OK
	// 429 Too Many Requests
}

func ExampleError() {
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
	r := httptest.NewRequest(http.MethodPost, "/mcp", nil)
	r.Header.Set("Authorization", "Bearer a-guess")
	_, err = srv.Verify(r)
	if failure, ok := errors.AsType[*oauthmcp.Error](err); ok {
		fmt.Println(failure.Status, failure.ID, failure.Cause)
	}
	// Output: 401 invalid_token malformed
}

// Any client may bind its tokens to a key, and at this resource every client must.
func ExampleDPoP() {
	srv, err := oauthmcp.New(oauthmcp.Config{
		Issuer:    "https://mcp.example.com",
		Resources: []oauthmcp.Resource{{URL: "https://mcp.example.com/mcp", Name: "Notes", RequireDPoP: true}},
		Store:     memory.New(),
		Authenticator: oauthmcp.AuthenticatorFunc(func(http.ResponseWriter, *http.Request, oauthmcp.SignIn) (oauthmcp.User, error) {
			return oauthmcp.User{Subject: "alice"}, nil // from your session
		}),
		DPoP: &oauthmcp.DPoP{},
	})
	if err != nil {
		panic(err)
	}

	w := httptest.NewRecorder()
	srv.Protect(http.NotFoundHandler()).ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/mcp", nil))
	scheme, _, _ := strings.Cut(w.Header().Get("WWW-Authenticate"), " ")
	fmt.Println(w.Code, scheme)
	// Output: 401 DPoP
}
