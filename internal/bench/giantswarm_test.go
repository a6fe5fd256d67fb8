package bench

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/giantswarm/mcp-oauth/handler"
	"github.com/giantswarm/mcp-oauth/providers"
	gs "github.com/giantswarm/mcp-oauth/server"
	"github.com/giantswarm/mcp-oauth/storage"
	"github.com/giantswarm/mcp-oauth/storage/memory"
	"github.com/giantswarm/mcp-oauth/storage/valkey"
	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
)

// startGiantSwarm wires giantswarm/mcp-oauth with its default, opaque tokens. The client is in
// its store, which spares it a document, and its optional auditor, rate limits and encryption
// are off.
func startGiantSwarm(tb testing.TB) (server, func()) {
	return startGiantSwarmOn(tb, memory.New(memory.WithLogger(discard)))
}

// startGiantSwarmOnValkey uses the library's own client, which pipelines concurrent commands.
func startGiantSwarmOnValkey(b *testing.B, address, prefix string) server {
	store, err := valkey.New(valkey.Config{Address: address, KeyPrefix: prefix, Logger: discard})
	expect.NoError(b, err)
	b.Cleanup(store.Close)
	s, stop := startGiantSwarmOn(b, store)
	b.Cleanup(stop)
	return s
}

func startGiantSwarmOn(tb testing.TB, store storage.Combined) (server, func()) {
	const registered client = "registered-client" // it would fetch a URL
	expect.NoError(tb, store.SaveClient(tb.Context(), &storage.Client{
		ClientID: string(registered), ClientType: "public", TokenEndpointAuthMethod: "none", RedirectURIs: []string{redirectURI},
		Scopes: []string{scope}, ResponseTypes: []string{"code"}, GrantTypes: []string{"authorization_code", "refresh_token"},
	}))
	srv, err := gs.New(freeProvider{}, store, store, store, &gs.Config{
		Issuer: issuer, ResourceIdentifier: resource, AllowLocalhostRedirectURIs: true, DisableDNSValidation: true,
	}, discard)
	expect.NoError(tb, err)
	h := handler.New(srv, discard)

	mux := http.NewServeMux()
	mux.HandleFunc("GET /oauth/authorize", h.ServeAuthorization)
	mux.HandleFunc("GET /oauth/callback", h.ServeCallback)
	mux.HandleFunc("POST /oauth/token", h.ServeToken)
	mux.Handle("/mcp", h.ValidateToken(admitted))
	approve := func(subject string) string {
		state := redirected(tb, mustServe(tb, mux, registered.authorizeRequest(subject), http.StatusFound), "state")
		back := newRequest(http.MethodGet, "/oauth/callback?"+url.Values{"state": {state}, "code": {subject}}.Encode(), nil)
		return redirected(tb, mustServe(tb, mux, back, http.StatusFound), "code")
	}
	return server{mux, registered, approve}, func() { expect.NoError(tb, srv.ShutdownWithTimeout(time.Minute)) }
}

// freeProvider is an upstream that costs next to nothing, though the library asks it about
// every guarded request. The library's own mock takes a lock to count its calls. Its codes are
// subjects, and its tokens are those with a prefix.
type freeProvider struct{}

const upstreamPrefix = "upstream-"

func (freeProvider) Name() string                              { return "free" }
func (freeProvider) DefaultScopes() []string                   { return []string{scope} }
func (freeProvider) RevokeToken(context.Context, string) error { return nil }
func (freeProvider) HealthCheck(context.Context) error         { return nil }

func (freeProvider) AuthorizationURL(state, _, _ string, _ []string, _ *providers.AuthorizationURLOptions) string {
	return "https://login.example.com/?state=" + url.QueryEscape(state)
}

func (p freeProvider) ExchangeCode(ctx context.Context, code, _ string) (*oauth2.Token, error) {
	return p.RefreshToken(ctx, upstreamPrefix+code)
}

func (freeProvider) RefreshToken(_ context.Context, token string) (*oauth2.Token, error) {
	return &oauth2.Token{AccessToken: token, RefreshToken: token, TokenType: "Bearer", Expiry: time.Now().Add(time.Hour)}, nil
}

func (freeProvider) ValidateToken(_ context.Context, token string) (*providers.UserInfo, error) {
	subject, ok := strings.CutPrefix(token, upstreamPrefix)
	if !ok {
		return nil, errors.New("not a token of this provider")
	}
	return &providers.UserInfo{ID: subject}, nil
}
