// Package idp_test checks the fake identity provider of oauthmcptest with go-oidc, an
// independent client that hosts should not have to download.
package idp_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/e2e/harness"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
)

func TestMain(m *testing.M) { harness.MainIsolated(m) }

func TestIdPSatisfiesAnIndependentClient(t *testing.T) {
	idp := &oauthmcptest.IdP{}
	server := httptest.NewServer(idp)
	defer server.Close()
	idp.Issuer = server.URL + "/tenant"
	ctx := t.Context()
	provider, err := oidc.NewProvider(ctx, idp.Issuer)
	if err != nil {
		t.Fatal(err)
	}
	app, verifier := oauth2.Config{ClientID: "app", RedirectURL: server.URL + "/cb", Endpoint: provider.Endpoint()}, oauth2.GenerateVerifier()
	authorize := func() *oauthmcptest.Page {
		page, err := oauthmcptest.NewBrowser().Open(app.AuthCodeURL("s", oauth2.S256ChallengeOption(verifier), oidc.Nonce("n")))
		if err != nil {
			t.Fatal(err)
		}
		return page
	}
	if got := authorize().Answer; got.Get("error") != "access_denied" || got.Get("state") != "s" || got.Get("iss") != idp.Issuer {
		t.Errorf("with nobody signed in: %v", got)
	}

	idp.SignIn(oauthmcptest.Claims{"sub": "alice"})
	code := authorize().Answer.Get("code")
	if _, err := app.Exchange(ctx, code, oauth2.VerifierOption("wrong")); err == nil {
		t.Error("a wrong verifier worked")
	}
	token, err := app.Exchange(ctx, code, oauth2.VerifierOption(verifier))
	if err != nil {
		t.Fatal(err)
	}
	raw, _ := token.Extra("id_token").(string)
	idTokens := provider.Verifier(&oidc.Config{ClientID: "app"})
	if id, err := idTokens.Verify(ctx, raw); err != nil || id.Subject != "alice" || id.Nonce != "n" {
		t.Errorf("ID token %+v, %v", id, err)
	}
	if info, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(token)); err != nil || info.Subject != "alice" {
		t.Errorf("userinfo %+v, %v", info, err)
	}
	if _, err := app.Exchange(ctx, code, oauth2.VerifierOption(verifier)); err == nil {
		t.Error("a code worked twice")
	}
	for _, works := range []bool{true, false} {
		if _, err := app.TokenSource(ctx, &oauth2.Token{RefreshToken: token.RefreshToken}).Token(); (err == nil) != works {
			t.Errorf("refresh: %v, want success %t", err, works)
		}
	}

	exchange := func(ctx context.Context, idToken string) (*oauth2.Token, error) {
		return app.Exchange(ctx, "", oauth2.SetAuthURLParam("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
			oauth2.SetAuthURLParam("subject_token", idToken), oauth2.SetAuthURLParam("audience", "https://mcp.example.com"))
	}
	if _, err := exchange(ctx, token.AccessToken); err == nil {
		t.Error("an access token was traded for an ID-JAG")
	}
	jag, err := exchange(ctx, raw)
	if err != nil {
		t.Fatal(err)
	}
	if id, err := provider.Verifier(&oidc.Config{ClientID: "https://mcp.example.com"}).Verify(ctx, jag.AccessToken); err != nil || id.Subject != "alice" {
		t.Errorf("ID-JAG %+v, %v", id, err)
	}

	if page, err := oauthmcptest.NewBrowser().Open(provider.UserInfoEndpoint()); err != nil || page.Status != http.StatusUnauthorized {
		t.Errorf("userinfo without a token: %+v, %v", page, err)
	}
}
