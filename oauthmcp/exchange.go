package oauthmcp

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/clients"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/guard"
	"github.com/gooauthmcp/go-oauthmcp/internal/mistakes"
	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
)

// An Exchange lets a [Client] trade the access token that a caller sent to one resource for a
// token at another (RFC 8693). Both are URLs in Config.Resources, and may be templates.
//
// The new token is for the same subject, client, tenant and workspace, and has the client that
// made the exchange as its Principal.Actor. Nobody is asked for consent to the second resource, so
// it has only the scopes there whose names the caller's token has, and what those imply. It lasts
// at most 5 minutes and no longer than the caller's token, and ends with the caller's grant.
type Exchange struct {
	From, To string
	// BeyondWorkspace allows a To that has DisableWorkspaces although From has workspaces. The person
	// approved one workspace, so set it only if To's tools keep to Principal.Workspace, or hold
	// nothing that belongs to another.
	BeyondWorkspace bool
}

// ExchangeToken returns a token for the caller whom ctx names, at another resource. It is the token
// exchange of the client in Config.Clients that has the ID actor, without HTTP or a secret. With no
// scopes the token has all that it can. Its Extra("scope") has them, with spaces between them.
//
// Each call writes a record to the store, so keep the token for all of one tool call.
//
// The error is [ErrDenied] if the exchange is refused, as it is for an API key and for a token that
// is another issuer's, bound by DPoP, exchanged already or expired; or else an outage, which is safe
// to retry. An actor that has no Exchanges is a mistake, which no retry cures.
func (s *Server) ExchangeToken(ctx context.Context, actor, resource string, scopes ...string) (*oauth2.Token, error) {
	if c := s.clients.Configured[actor]; c == nil || len(c.Exchanges) == 0 {
		return nil, fmt.Errorf("oauthmcp: ExchangeToken: Config.Clients has no client %q with Exchanges", actor)
	}
	var subject *grant.AccessToken
	if p := guard.FromContext(ctx); p != nil {
		subject = p.Token
	}
	issued, err := s.tokens.ExchangeInProcess(ctx, actor, subject, resource, scopes)
	if catalog.Retryable(err) {
		return nil, fmt.Errorf("oauthmcp: exchanging a token: %w", err)
	} else if err != nil {
		return nil, notAdmittedError{catalog.From(err)}
	}
	t := &oauth2.Token{AccessToken: issued.AccessToken, TokenType: "Bearer", Expiry: time.Now().Add(issued.ExpiresIn)}
	return t.WithExtra(map[string]any{"scope": issued.Scope}), nil
}

func (c Client) exchanges() bool { return len(c.Exchanges) > 0 }

// exchangesOverHTTP reports whether the client can use the token endpoint for its exchanges.
func (c Client) exchangesOverHTTP() bool { return c.exchanges() && c.isConfidential() }

// checkExchanges returns a client's exchanges, with each URL in its one spelling.
func checkExchanges(m *mistakes.List, field string, list []Exchange, resources *resource.Finder) (checked []clients.Exchange) {
	for i, x := range list {
		field := fmt.Sprintf("%s[%d]", field, i)
		from, to := findConfigured(m, field+".From", x.From, resources), findConfigured(m, field+".To", x.To, resources)
		if from == nil || to == nil {
			continue
		}
		exchange := clients.Exchange{From: configuredURL(x.From), To: configuredURL(x.To), BeyondWorkspace: x.BeyondWorkspace}
		isRepeat := slices.ContainsFunc(checked, func(other clients.Exchange) bool { return other.From == exchange.From && other.To == exchange.To })
		switch {
		case exchange.From == exchange.To || isRepeat:
			m.Add(field, "must name two resources, and be no repeat")
		case len(to.Scopes.All) > 0 && len(to.Scopes.Known(from.Scopes.Names)) == 0:
			m.Add(field, "could give no token, since the two resources have no scope in common; give %s a scope with the name of one of %s", x.To, x.From)
		case to.HasWorkspaces && !from.HasWorkspaces:
			m.Add(field, "could give no token, since %s needs a workspace and %s has DisableWorkspaces", x.To, x.From)
		case from.HasWorkspaces && !to.HasWorkspaces && !x.BeyondWorkspace:
			m.Add(field, "would take a token for one workspace to %s, which has DisableWorkspaces; if that holds nothing of other workspaces, set BeyondWorkspace", x.To)
		}
		checked = append(checked, exchange)
	}
	return checked
}
