package oauthmcp

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/audit"
	"github.com/gooauthmcp/go-oauthmcp/internal/call"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/upstreamtoken"
)

// A TokenRevoker is a [Provider] that can revoke a token, as when a person removes a link.
type TokenRevoker interface {
	// RevokeToken is called once, and its error is only logged.
	RevokeToken(ctx context.Context, t *oauth2.Token) error
}

// upstreamRevoker revokes the tokens that this server has no more use for, at their providers. Many
// providers then revoke all of the person's tokens for the client, so it holds back wherever
// another may still be needed.
type upstreamRevoker struct {
	signIn, link providerList
	timeout      time.Duration
	audit        *audit.Log
}

// removed revokes the token of a link that has been removed.
func (r upstreamRevoker) removed(ctx context.Context, g *grant.Grant) {
	p, _ := r.link.byID(g.Upstream.Provider)
	if (p.IndependentTokens || !r.sharesConsent(p)) && (p.Issuer == "" || p.Issuer == g.Link.Issuer) {
		r.revoke(ctx, p, upstreamtoken.ToOAuth2(g.Upstream), audit.ForGrant(g))
	}
}

// sharesConsent reports whether sign-ins or other links go through the same registration as p's links.
func (r upstreamRevoker) sharesConsent(p provider) bool {
	sameClient := func(other provider) bool {
		return p.Issuer != "" && other.Issuer == p.Issuer && other.ClientID == p.ClientID
	}
	return slices.ContainsFunc(r.signIn, func(other provider) bool { return other.ID == p.ID || sameClient(other) }) ||
		slices.ContainsFunc(r.link, func(other provider) bool { return other.ID != p.ID && sameClient(other) })
}

// replaced revokes the token of a link that has a successor.
func (r upstreamRevoker) replaced(ctx context.Context, g *grant.Grant) {
	if p, _ := r.link.byID(g.Upstream.Provider); p.IndependentTokens {
		r.removed(ctx, g)
	}
}

func (r upstreamRevoker) revoke(ctx context.Context, p provider, t *oauth2.Token, whose audit.Event) {
	revoker, ok := p.Provider.(TokenRevoker)
	if !ok || t == nil {
		return
	}
	err := call.Tell(context.WithoutCancel(ctx), p.target("RevokeToken"), r.timeout, func(ctx context.Context) error { return revoker.RevokeToken(ctx, t) })
	if err != nil {
		r.audit.Warn(ctx, whose, "a token could not be revoked at provider "+p.ID, err)
	}
}

// discardUnlessRetried revokes the token of a sign-in that keeps none, unless its outcome was an
// outage, whose retry needs the token. GitHub keeps ten tokens for a person and an app, so abandoned
// ones would push out those in use.
func (b *browser) discardUnlessRetried(ctx context.Context, in signedIn, outcome error) {
	p, _ := b.providers.findInEither(b.linkProviders, in.SignIn.Provider)
	if p.IndependentTokens && (!catalog.Retryable(outcome) || errors.Is(outcome, ErrSignInStarted)) {
		b.upstreamRevoker.revoke(ctx, p, in.Identity.Token, b.event)
	}
}
