package oauthmcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/issuer"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

func ExampleAPIKeyVerifier() {
	srv, err := oauthmcp.New(oauthmcp.Config{
		Issuer:    "https://mcp.example.com",
		Resources: []oauthmcp.Resource{{URL: "https://mcp.example.com/mcp", Name: "Notes"}},
		Store:     memory.New(),
		Authenticator: oauthmcp.AuthenticatorFunc(func(http.ResponseWriter, *http.Request, oauthmcp.SignIn) (oauthmcp.User, error) {
			return oauthmcp.User{Subject: "alice"}, nil // from your session
		}),
		APIKeys: oauthmcp.APIKeyVerifierFunc(func(_ context.Context, k oauthmcp.APIKey) (oauthmcp.Principal, error) {
			if k.Key != "bobs-key" { // look its hash up in your own table
				return oauthmcp.Principal{}, oauthmcp.ErrDenied
			}
			return oauthmcp.Principal{Subject: "bob"}, nil
		}),
	})
	if err != nil {
		panic(err)
	}

	for _, key := range []string{"bobs-key", "a-guess"} {
		r := httptest.NewRequest(http.MethodPost, "/mcp", nil)
		r.Header.Set("Authorization", "Bearer "+key)
		caller, err := srv.Verify(r)
		fmt.Printf("%q %t\n", caller.Subject, err == nil)
	}
	// Output:
	// "bob" true
	// "" false
}

// A server that is only a guard needs no store, keys or login. Its metadata sends clients to the
// outside issuer, whose tokens it then accepts.
func ExampleOutsideIssuer() {
	idp := &oauthmcptest.IdP{}
	idpServer := httptest.NewServer(idp)
	defer idpServer.Close()
	idp.Issuer = idpServer.URL
	idp.SignIn(oauthmcptest.Claims{"sub": "alice"})

	mux := http.NewServeMux()
	web := httptest.NewServer(mux)
	defer web.Close()
	srv, err := oauthmcp.New(oauthmcp.Config{
		Resources:      []oauthmcp.Resource{{URL: web.URL + "/mcp", Name: "Notes"}},
		OutsideIssuers: []oauthmcp.OutsideIssuer{{Issuer: idp.Issuer}},
	})
	if err != nil {
		panic(err)
	}
	srv.Mount(mux)
	mux.Handle("/mcp", srv.Protect(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		caller, _ := oauthmcp.FromContext(r.Context())
		fmt.Println(strings.Replace(caller.Subject, idp.Issuer, "ISSUER", 1))
	})))

	client, err := oauthmcptest.NewBrowser().SignIn(context.Background(), web.URL+"/mcp", nil)
	if err != nil {
		panic(err)
	}
	if _, err := client.Get(web.URL + "/mcp"); err != nil {
		panic(err)
	}
	// Output: provider:ISSUER#alice
}

// Each vendor's function knows its claims. Its result can be changed.
func ExampleOutsideIssuer_vendors() {
	entra := oauthmcp.EntraIssuer("https://login.microsoftonline.com/11111111-2222-3333-4444-555555555555/v2.0", "the-api-client-id")
	entra.Claims.ScopePrefix = "api://notes/"
	entra.ListFirst = true
	srv, err := oauthmcp.New(oauthmcp.Config{
		Resources: []oauthmcp.Resource{{URL: "https://mcp.example.com/mcp", Name: "Notes"}},
		OutsideIssuers: []oauthmcp.OutsideIssuer{
			oauthmcp.Auth0Issuer("https://example.auth0.com/", "https://api.example.com"),
			oauthmcp.CognitoIssuer("https://cognito-idp.eu-west-1.amazonaws.com/eu-west-1_example", ""),
			oauthmcp.KeycloakIssuer("https://sso.example.com/realms/main", "notes"),
			oauthmcp.OktaIssuer("https://example.okta.com/oauth2/default", "api://default"),
			oauthmcp.WorkOSIssuer("https://example.authkit.app", ""),
			entra,
		},
	})
	if err != nil {
		panic(err)
	}

	w := httptest.NewRecorder()
	srv.ResourceMetadataHandler().ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/.well-known/oauth-protected-resource/mcp", nil))
	var metadata issuer.ResourceMetadata
	if err := json.NewDecoder(w.Body).Decode(&metadata); err != nil {
		panic(err)
	}
	fmt.Println("clients sign in at", metadata.AuthorizationServers[0])
	// Output: clients sign in at https://login.microsoftonline.com/11111111-2222-3333-4444-555555555555/v2.0
}

// An issuer's access tokens are not as RFC 9068 describes them.
func ExampleClaimMapping() {
	idp := &oauthmcptest.IdP{}
	idpServer := httptest.NewServer(idp)
	defer idpServer.Close()
	idp.Issuer = idpServer.URL
	srv, err := oauthmcp.New(oauthmcp.Config{
		Resources: []oauthmcp.Resource{{URL: "https://mcp.example.com/mcp", Name: "Notes"}},
		OutsideIssuers: []oauthmcp.OutsideIssuer{{
			Issuer: idp.Issuer, Audience: "notes-api", JWKSURI: idp.Issuer + "/keys",
			Claims: oauthmcp.ClaimMapping{
				Markers:      map[string]string{"use": "access"},
				ClientID:     []string{"azp"},
				Entitlements: []string{"account.plan"},
			},
		}},
	})
	if err != nil {
		panic(err)
	}

	r := httptest.NewRequest(http.MethodPost, "/mcp", nil)
	r.Header.Set("Authorization", "Bearer "+idp.Sign("JWT", oauthmcptest.Claims{
		"use": "access", "sub": "alice", "aud": "notes-api", "azp": "jotter", "account": map[string]string{"plan": "pro"},
	}))
	caller, err := srv.Verify(r)
	fmt.Println(caller.ClientID, caller.Entitlements, err)
	// Output: jotter [pro] <nil>
}

// The guard asks an outside issuer about its opaque tokens.
func ExampleIntrospection() {
	sso := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"active":%t,"token_type":"Bearer","sub":"alice","aud":"https://mcp.example.com/mcp"}`, r.PostFormValue("token") == "alices-token")
	}))
	defer sso.Close()
	srv, err := oauthmcp.New(oauthmcp.Config{
		Resources: []oauthmcp.Resource{{URL: "https://mcp.example.com/mcp", Name: "Notes"}},
		OutsideIssuers: []oauthmcp.OutsideIssuer{{
			Issuer:        sso.URL,
			Introspection: &oauthmcp.Introspection{Endpoint: sso.URL + "/introspect", ClientID: "notes", ClientSecret: "secret"},
		}},
	})
	if err != nil {
		panic(err)
	}

	for _, token := range []string{"alices-token", "a-guess"} {
		r := httptest.NewRequest(http.MethodPost, "/mcp", nil)
		r.Header.Set("Authorization", "Bearer "+token)
		_, err := srv.Verify(r)
		fmt.Println(token, err == nil)
	}
	// Output:
	// alices-token true
	// a-guess false
}

// A client refreshes with the old server's token, at the old server's address, and gets new tokens.
func ExampleMovingIn() {
	oldGrants := map[string]oauthmcp.OldGrant{"old-token": {ClientID: "jotter", User: oauthmcp.User{Subject: "alice"}}}
	mux := http.NewServeMux()
	web := httptest.NewServer(mux)
	defer web.Close()
	srv, err := oauthmcp.New(oauthmcp.Config{
		Issuer:    web.URL,
		Resources: []oauthmcp.Resource{{URL: web.URL + "/mcp", Name: "Notes"}},
		Store:     memory.New(), // a real move needs a store that lasts
		Authenticator: oauthmcp.AuthenticatorFunc(func(http.ResponseWriter, *http.Request, oauthmcp.SignIn) (oauthmcp.User, error) {
			return oauthmcp.User{Subject: "alice"}, nil // from your session
		}),
		MovingIn: &oauthmcp.MovingIn{
			TokenEndpoint: web.URL + "/oauth2/token",
			OldTokens: oauthmcp.OldTokenVerifierFunc(func(_ context.Context, t oauthmcp.OldToken) (oauthmcp.OldGrant, error) {
				if old, ok := oldGrants[t.RefreshToken]; ok {
					return old, nil
				}
				return oauthmcp.OldGrant{}, oauthmcp.ErrDenied
			}),
		},
	})
	if err != nil {
		panic(err)
	}
	srv.Mount(mux)
	err = srv.ImportClient(context.Background(), oauthmcp.Client{
		ID: "jotter", RedirectURIs: []string{"https://jotter.example/callback"}, SelfRegistered: true,
		Public: true, // or its Secrets, or their SecretHashes
	})
	if err != nil {
		panic(err)
	}

	resp, err := http.PostForm(web.URL+"/oauth2/token", url.Values{
		"grant_type": {"refresh_token"}, "refresh_token": {"old-token"}, "client_id": {"jotter"},
	})
	if err != nil {
		panic(err)
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status)
	// Output: 200 OK
}
