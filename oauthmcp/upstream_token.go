package oauthmcp

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/upstreamtoken"
)

// ErrNoUpstreamToken means that the caller did not sign in through a [Provider] that
// gave a token.
var ErrNoUpstreamToken = errors.New("oauthmcp: the caller has no upstream token")

var errUpstreamEnded = fmt.Errorf("%w: the upstream sign-in has ended, so the client has to sign in again", ErrDenied)

// UpstreamTokenSource returns the caller's token at the provider that they signed in with,
// for use with oauth2.NewClient. It is refreshed once, however many requests and replicas
// want it. Never send it to the MCP client.
//
// The source's error is [ErrNoUpstreamToken]; or [ErrDenied] if the provider has withdrawn
// the token, which also ends the grant; or else an outage, which is safe to retry.
func (s *Server) UpstreamTokenSource(ctx context.Context) oauth2.TokenSource {
	p, _ := FromContext(ctx)
	return upstreamSource{s.upstreamTokens, ctx, p.GrantID}
}

type upstreamSource struct {
	keeper  *upstreamtoken.Keeper
	ctx     context.Context // oauth2.TokenSource has no other way to get one
	grantID string
}

func (src upstreamSource) Token() (*oauth2.Token, error) {
	if src.grantID == "" {
		return nil, ErrNoUpstreamToken
	}
	t, err := src.keeper.Token(src.ctx, src.grantID)
	switch {
	case errors.Is(err, upstreamtoken.ErrNoToken):
		return nil, ErrNoUpstreamToken
	case errors.Is(err, upstreamtoken.ErrEnded):
		return nil, errUpstreamEnded
	}
	return t, err
}
