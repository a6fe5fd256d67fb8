package oauthmcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/audit"
	"github.com/gooauthmcp/go-oauthmcp/internal/call"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/guard"
	"github.com/gooauthmcp/go-oauthmcp/internal/link"
	"github.com/gooauthmcp/go-oauthmcp/internal/oauthclient"
	"github.com/gooauthmcp/go-oauthmcp/internal/upstreamtoken"
)

// ErrNoUpstreamToken means that the caller has no token of that [Provider], or none with the scopes.
// If they could link an account there, the error is a [*LinkRequiredError].
var ErrNoUpstreamToken = errors.New("oauthmcp: the caller has no upstream token")

var errUpstreamEnded = fmt.Errorf("%w: the upstream sign-in has ended, so the client has to sign in again", ErrDenied)

// UpstreamClient returns a client that calls a provider's API as the caller whom ctx names, with a
// token from [Server.UpstreamToken]; a request can fail as that does. It sends the token only to
// the provider's [ProviderInfo.APIOrigins]: a request for another origin fails, and a redirect to
// one is followed without the token.
//
// After a 401 it refreshes the token, and sends the request once more if its body can be read again.
// A token that cannot be refreshed is dropped only if the provider is a [TokenChecker] and says that
// it is invalid. The client is built on the one that ctx has under [oauth2.HTTPClient], or else on
// [http.DefaultClient].
//
// Its requests end when ctx does. If neither ctx nor a request has a deadline, and the client has no
// Timeout, the request fails with [context.DeadlineExceeded] unless its response begins in 30 seconds.
// An upload may take longer, as long as it never stalls for that time.
func (s *Server) UpstreamClient(ctx context.Context, provider string, scopes ...string) *http.Client {
	p, _ := s.browser.providers.findInEither(s.browser.linkProviders, provider) // an unknown one has no origins
	client := *oauth2.NewClient(ctx, nil)
	base := cmp.Or(client.Transport, http.DefaultTransport)
	if s.audit.Observer != nil {
		base = observedAPI{s.audit.Observer.Attach(ctx), p.target("API"), base}
	}
	client.Transport = &upstreamtoken.Transport{
		Provider: provider, API: p.api, Base: upstreamtoken.BoundedTransport{Context: ctx, Base: base},
		Token: func(rejected *oauth2.Token) (*oauth2.Token, error) {
			isDead := func() bool { return p.isDead(s.audit.Observer.Attach(ctx), s.upstreamTokens.Timeout, rejected) }
			return s.upstreamToken(ctx, provider, scopes, rejection(rejected, isDead))
		},
	}
	return &client
}

// UpstreamToken returns the caller's access token at a provider, with at least these scopes, for an
// SDK that cannot use [Server.UpstreamClient]. It is the token of their sign-in, or else that of an
// account that they have linked. A job names the person with [NewContext].
//
// The token is refreshed once, however many requests and replicas want it. Send it to that provider
// alone. Its Extra("scope") has the scopes that were granted, with spaces between them.
//
// The error is a [*LinkRequiredError], or another [ErrNoUpstreamToken]; or [ErrDenied] if the person
// no longer has access, or the provider has withdrawn a sign-in's token, which ends the grant; or
// else an outage, which is an [*Error] with a RetryAfter. A tool can pass on the text of each: the
// cause of an outage is only in the log.
func (s *Server) UpstreamToken(ctx context.Context, provider string, scopes ...string) (*oauth2.Token, error) {
	return s.upstreamToken(ctx, provider, scopes, nil)
}

// ReplaceUpstreamToken is [Server.UpstreamToken] after the provider's API has said that a token is
// not valid, as by a 401. Unless another caller has done so, it refreshes that token. If it cannot
// be refreshed, its grant or its link ends.
func (s *Server) ReplaceUpstreamToken(ctx context.Context, provider string, rejected *oauth2.Token, scopes ...string) (*oauth2.Token, error) {
	return s.upstreamToken(ctx, provider, scopes, rejection(rejected, func() bool { return true }))
}

func rejection(t *oauth2.Token, isDead func() bool) *upstreamtoken.Rejection {
	if t == nil {
		return nil
	}
	return &upstreamtoken.Rejection{AccessToken: t.AccessToken, IsDead: isDead}
}

// isDead reports whether the provider itself says that a token no longer works.
func (p provider) isDead(ctx context.Context, timeout time.Duration, t *oauth2.Token) bool {
	checker, ok := p.Provider.(TokenChecker)
	return ok && errors.Is(call.Tell(ctx, p.target("CheckToken"), timeout, func(ctx context.Context) error { return checker.CheckToken(ctx, t) }), ErrDenied)
}

func (s *Server) upstreamToken(ctx context.Context, provider string, scopes []string, rejected *upstreamtoken.Rejection) (*oauth2.Token, error) {
	ctx = s.audit.Observer.Attach(ctx)
	p, isConfigured := s.browser.providers.findInEither(s.browser.linkProviders, provider)
	scopes, err := splitUpstreamScopes(scopes)
	if err != nil {
		return nil, err
	}
	need := upstreamtoken.Need{Provider: p.forTokens(), Scopes: scopes, Rejected: rejected}
	need.Provider.ID = provider // a tenant's own is in neither list
	caller, err := s.upstreamCaller(ctx, provider)
	if err != nil {
		return nil, err
	}
	if caller.Grant != nil && need.IsMetBy(p.withAskedScopes(caller.Grant)) {
		if caller.Grant, err = s.upstreamTokens.Usable(ctx, caller.Grant, need); err != nil {
			return nil, s.signInFailure(ctx, caller, provider, err)
		}
		if u := p.withAskedScopes(caller.Grant); need.IsMetBy(u) {
			return need.Provider.ForTool(u), nil
		}
	}
	if p, ok := s.browser.linkProviders.byID(provider); ok && caller.Subject != "" {
		return s.linkedToken(ctx, caller, p, need)
	}
	switch {
	case !isConfigured:
		return nil, fmt.Errorf("%w from provider %q, which is in neither Config.Providers nor Config.LinkProviders", ErrNoUpstreamToken, provider)
	case len(need.Scopes) > 0:
		return nil, fmt.Errorf("%w from provider %q with the scopes %q", ErrNoUpstreamToken, provider, need.Scopes)
	}
	return nil, fmt.Errorf("%w from provider %q", ErrNoUpstreamToken, provider)
}

// splitUpstreamScopes takes scopes one by one, or with spaces between them.
func splitUpstreamScopes(given []string) ([]string, error) {
	scopes := strings.Fields(strings.Join(given, " "))
	if err := oauthclient.CheckScopes(scopes); err != nil {
		return nil, fmt.Errorf("oauthmcp: the list of scopes %w", err)
	}
	return scopes, nil
}

// upstreamCaller returns whom ctx names, with their grant if they have one.
func (s *Server) upstreamCaller(ctx context.Context, provider string) (link.Caller, error) {
	caller := link.Caller{Principal: guard.FromContext(ctx)}
	switch {
	case caller.Principal == nil:
		return caller, fmt.Errorf("%w: the context names nobody; a tool passes its own, and a job one from NewContext", ErrNoUpstreamToken)
	case caller.GrantID == "" && caller.Subject == "":
		return caller, fmt.Errorf("%w: the Principal has no Subject", ErrNoUpstreamToken)
	case caller.GrantID == "":
		return caller, nil
	}
	g, err := s.grants.Load(ctx, caller.GrantID)
	if err != nil {
		return caller, s.signInFailure(ctx, caller, provider, err)
	}
	if g.IsLink() || cmp.Or(caller.Subject, g.Subject) != g.Subject {
		return caller, errors.New("oauthmcp: the Principal's GrantID is not one of its Subject's grants; a job leaves it empty")
	}
	caller.Grant = g
	return caller, nil
}

// signInFailure is for an error in loading the caller's grant or refreshing its token.
func (s *Server) signInFailure(ctx context.Context, caller link.Caller, provider string, err error) error {
	if errors.Is(err, grant.ErrGone) {
		return errUpstreamEnded
	}
	return s.hideOutage(ctx, caller, provider, err)
}

// hideOutage logs an outage, and returns it without its cause in the text, which a tool passes on to
// the client. Any other error it returns as it is.
func (s *Server) hideOutage(ctx context.Context, caller link.Caller, provider string, err error) error {
	if !catalog.Retryable(err) {
		return err
	}
	event := audit.Event{Subject: caller.Subject, Tenant: caller.Tenant, ClientID: caller.ClientID, GrantID: caller.GrantID, Provider: provider}
	failure := s.audit.Answer(ctx, event, err)
	return newError(outageError{"oauthmcp: no upstream token for now: " + failure.DescriptionWithReference(), err}, failure)
}

type outageError struct {
	text  string
	cause error
}

func (e outageError) Error() string { return e.text }
func (e outageError) Unwrap() error { return e.cause }

// withAskedScopes returns a grant's token. An older grant does not say which scopes that has, so it
// is taken to have those that the provider was asked for.
func (p provider) withAskedScopes(g *grant.Grant) grant.Upstream {
	u := g.Upstream
	if u.Scope == "" {
		u.Scope = strings.Join(p.scopesFor(strings.Fields(g.Scope)), " ")
	}
	return u
}
