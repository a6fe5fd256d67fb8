package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/examples/internal/demo"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/upstream"
)

// addSignIn lets people sign in by the demo login, at a provider, or by either.
func addSignIn(cfg *oauthmcp.Config, f flags) error {
	login := demo.Login{Issuer: f.issuer, Key: cfg.Keys[0]}
	if f.upstreamIssuer != "" || f.upstreamClientID != "" {
		provider, err := upstream.OIDC(upstream.OIDCConfig{
			ID: "oidc", Issuer: f.upstreamIssuer, ClientID: f.upstreamClientID, ClientSecret: os.Getenv("UPSTREAM_CLIENT_SECRET"),
			Scopes: append([]string{"email", "profile", "offline_access"}, strings.Fields(f.upstreamScopes)...),
		})
		if err != nil {
			return fmt.Errorf("-upstream-issuer, -upstream-client-id, -upstream-scopes: %w", err)
		}
		cfg.Providers, login.Provider = []oauthmcp.Provider{provider}, provider.Info().ID
	}
	if f.demoLogin {
		cfg.Authenticator = login
	}
	return nil
}
