package issuer_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/cimd"
	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/issuer"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

// A program with no person behind it signs in as itself, with a key that never leaves it.
func ExampleClient_SignInAsClient() {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		panic(err)
	}
	point, err := key.PublicKey.Bytes()
	if err != nil {
		panic(err)
	}
	encode := base64.RawURLEncoding.EncodeToString
	jwks := fmt.Sprintf(`{"keys":[{"kid":"k1","kty":"EC","crv":"P-256","x":%q,"y":%q}]}`, encode(point[1:33]), encode(point[33:]))

	// The server knows its public key.
	mux := http.NewServeMux()
	web := httptest.NewServer(mux)
	defer web.Close()
	srv, err := oauthmcp.New(oauthmcp.Config{
		Issuer: web.URL, Store: memory.New(), ClientCredentials: true,
		Resources: []oauthmcp.Resource{{URL: web.URL + "/mcp", Name: "Notes", Scopes: []oauthmcp.Scope{{Name: "notes:read", Default: true}}}},
		Clients:   []oauthmcp.Client{{ID: "backup", JWKS: jwks, GrantTypes: []string{"client_credentials"}}},
	})
	if err != nil {
		panic(err)
	}
	srv.Mount(mux)

	ctx := context.Background()
	client := &issuer.Client{Credentials: []issuer.Credentials{
		{Issuer: issuer.ID(web.URL), ClientID: "backup", Key: key, KeyID: "k1"}, // or a ClientSecret
	}}
	server, err := client.Discover(ctx, web.URL+"/mcp")
	if err != nil {
		panic(err)
	}
	session, err := client.SignInAsClient(ctx, server)
	if err != nil {
		panic(err)
	}
	fmt.Println(session.Scopes())
	// Output: [notes:read]
}

// A person who has signed in to the program at their company's identity provider needs no browser.
func ExampleClient_SignInWithIDJAG() {
	idp := &oauthmcptest.IdP{}
	idpServer := httptest.NewServer(idp)
	defer idpServer.Close()
	idp.Issuer = idpServer.URL
	idp.SignIn(oauthmcptest.Claims{"sub": "alice"})

	// The MCP server trusts that provider.
	tenants, err := enterprise.Static(enterprise.Tenant{
		ID:                "acme",
		Contract:          enterprise.Contract{ManagedAuthorization: true},
		IdentityProviders: []enterprise.IdentityProvider{{Issuer: idp.Issuer}},
		Access:            []enterprise.Rule{{Everyone: true, Scopes: []string{"notes:read"}}},
	})
	if err != nil {
		panic(err)
	}
	const secret = "read this from your secret store"
	mux := http.NewServeMux()
	web := httptest.NewServer(mux)
	defer web.Close()
	srv, err := oauthmcp.New(oauthmcp.Config{
		Issuer: web.URL, Store: memory.New(), Enterprise: &enterprise.Config{Tenants: tenants},
		Resources: []oauthmcp.Resource{{URL: web.URL + "/mcp", Name: "Notes", Scopes: []oauthmcp.Scope{{Name: "notes:read", Default: true}}}},
		Clients:   []oauthmcp.Client{{ID: "assistant", Secrets: []string{secret}, GrantTypes: []string{"urn:ietf:params:oauth:grant-type:jwt-bearer"}}},
		Network:   cimd.Network{AllowLoopback: true}, // only for the fake provider
	})
	if err != nil {
		panic(err)
	}
	srv.Mount(mux)

	// The program's own sign-in gives it an ID token.
	ctx, verifier := context.Background(), oauth2.GenerateVerifier()
	login := oauth2.Config{
		ClientID: "assistant", RedirectURL: "https://assistant.example/callback",
		Endpoint: oauth2.Endpoint{AuthURL: idp.Issuer + "/authorize", TokenURL: idp.Issuer + "/token"},
	}
	page, err := oauthmcptest.NewBrowser().Open(login.AuthCodeURL("state", oauth2.S256ChallengeOption(verifier)))
	if err != nil {
		panic(err)
	}
	token, err := login.Exchange(ctx, page.Answer.Get("code"), oauth2.VerifierOption(verifier))
	if err != nil {
		panic(err)
	}

	client := &issuer.Client{Credentials: []issuer.Credentials{{Issuer: issuer.ID(web.URL), ClientID: "assistant", ClientSecret: secret}}}
	server, err := client.Discover(ctx, web.URL+"/mcp")
	if err != nil {
		panic(err)
	}
	session, err := client.SignInWithIDJAG(ctx, server, issuer.IdentityProvider{
		Credentials: issuer.Credentials{Issuer: issuer.ID(idp.Issuer), ClientID: "assistant", ClientSecret: "its secret at the provider"},
		IDToken:     func(context.Context) (string, error) { return token.Extra("id_token").(string), nil },
	})
	if err != nil {
		panic(err)
	}
	fmt.Println(session.Scopes())
	// Output: [notes:read]
}
