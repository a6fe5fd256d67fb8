package oauthmcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/upstreamtoken"
)

// ErrNoUpstreamToken means that the caller did not sign in through that [Provider], or that it
// gave no token.
var ErrNoUpstreamToken = errors.New("oauthmcp: the caller has no upstream token")

var errUpstreamEnded = fmt.Errorf("%w: the upstream sign-in has ended, so the client has to sign in again", ErrDenied)

// UpstreamClient returns a client that calls a provider's API as the caller whom ctx names. It
// sends their token only to the provider's [ProviderInfo.APIOrigins]: a request for another origin
// fails, and a redirect to one is followed without the token.
//
// A request can also fail as [Server.UpstreamToken] does. The client is built on the one that ctx
// has under [oauth2.HTTPClient], or else on [http.DefaultClient].
func (s *Server) UpstreamClient(ctx context.Context, provider string) *http.Client {
	p, _ := s.browser.providers.byID(provider) // an unknown one has no origins
	client := *oauth2.NewClient(ctx, nil)
	client.Transport = &upstreamtoken.Transport{
		Provider: provider, API: p.api, Base: cmp.Or(client.Transport, http.DefaultTransport),
		Token: func() (*oauth2.Token, error) { return s.UpstreamToken(ctx, provider) },
	}
	return &client
}

// UpstreamToken returns the caller's access token at a provider, for an SDK that cannot use
// [Server.UpstreamClient]. It is refreshed once, however many requests and replicas want it.
// Send it to that provider alone.
//
// The error is [ErrNoUpstreamToken]; or [ErrDenied] if the provider has withdrawn the token,
// which also ends the grant; or else an outage, which is safe to retry.
func (s *Server) UpstreamToken(ctx context.Context, provider string) (*oauth2.Token, error) {
	caller, _ := FromContext(ctx)
	if caller.GrantID == "" {
		return nil, ErrNoUpstreamToken
	}
	t, err := s.upstreamTokens.Token(ctx, caller.GrantID, provider)
	switch {
	case errors.Is(err, upstreamtoken.ErrNoToken):
		return nil, fmt.Errorf("%w from provider %q", ErrNoUpstreamToken, provider)
	case errors.Is(err, upstreamtoken.ErrEnded):
		return nil, errUpstreamEnded
	}
	return t, err
}
