package oauthmcp

import (
	"context"
	"log/slog"
	"slices"

	"github.com/gooauthmcp/go-oauthmcp/internal/admit"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/guard"
	"github.com/gooauthmcp/go-oauthmcp/internal/mcpcall"
	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
	"github.com/gooauthmcp/go-oauthmcp/internal/sliceset"
)

// A Principal is who is calling, and what they may do.
type Principal struct {
	// Subject identifies the caller. It is the host's own ID for its users and for linked
	// accounts. For all others it has a reserved prefix:
	//
	//	provider:ISSUER#SUB       signed in upstream
	//	tenant:TENANT:ISSUER#SUB  a tenant's person
	//	client:ID                 a machine
	Subject string
	// Tenant is the ID of the caller's tenant, if any: the one whose identity provider vouches for
	// them, or that their [User], [Client] or [Workspace] names.
	Tenant string
	// Workspace is the ID of the one [Workspace] that the call may touch, if the resource has them.
	Workspace string
	ClientID  string
	// Actor is the ID of the client that got the caller's token by an [Exchange], and calls for them.
	// ClientID is then still the application that they connected.
	Actor string
	// Resource is the URL of the resource that is being called.
	Resource string
	// Scopes include all that they imply.
	Scopes       []string
	Entitlements []string
	// GrantID is public, and safe to log. It is empty for an API key, for an outside issuer's token, and
	// until a grant is made.
	GrantID string
	// Data is the host's, from [User].
	Data []byte

	resource *resource.Resource
	// obtainable are the scopes that the caller could get by asking.
	obtainable []string
	// token is what [Server.ExchangeToken] trades.
	token   *grant.AccessToken
	outside *admit.OutsideCaller
	// keyOwner is as in an [admit.Principal].
	keyOwner string
}

// CouldCallTool reports whether the resource's Rules would let p call a tool, if need be
// after signing in or asking for more scopes. It is for deciding what to list, never
// what to allow: a Principal made by hand has no rules, so for it the answer is always true.
func (p Principal) CouldCallTool(tool string) bool {
	if p.resource == nil || p.Subject == "" {
		return true
	}
	need := p.resource.Rules.ForCall(mcpcall.Call{Method: "tools/call", Kind: mcpcall.Tool, Name: tool})
	return sliceset.ContainsAll(p.Entitlements, need.Entitlements) && sliceset.ContainsAll(p.obtainable, need.Scopes)
}

// LogValue leaves out Data.
func (p Principal) LogValue() slog.Value {
	attrs := []slog.Attr{
		slog.String("subject", p.Subject), slog.String("tenant", p.Tenant), slog.String("workspace", p.Workspace),
		slog.String("client", p.ClientID), slog.String("grant", p.GrantID),
	}
	if p.Actor != "" {
		attrs = append(attrs, slog.String("actor", p.Actor))
	}
	return slog.GroupValue(attrs...)
}

// NewContext returns a context that carries p, for a guard built from [Server.Verify]
// and for tests.
func NewContext(ctx context.Context, p Principal) context.Context {
	return guard.NewContext(ctx, p.internal())
}

// FromContext returns the caller. It reports false outside the guard, and for a public
// call by someone who is not signed in.
func FromContext(ctx context.Context) (Principal, bool) {
	p := guard.FromContext(ctx)
	if p == nil {
		return Principal{}, false
	}
	return publicPrincipal(p), p.Subject != ""
}

// publicPrincipal returns a copy for the host, which must not be able to change a cached one.
func publicPrincipal(p *admit.Principal) Principal {
	return Principal{
		Subject: p.Subject, Tenant: p.Tenant, Workspace: p.Workspace, ClientID: p.ClientID, GrantID: p.GrantID, Resource: p.ResourceURL,
		Scopes: slices.Clone(p.Scopes), Entitlements: slices.Clone(p.Entitlements), Data: slices.Clone(p.Data),
		Actor: p.Actor, resource: p.Resource, obtainable: p.Obtainable, token: p.Token, outside: p.Outside, keyOwner: p.KeyOwner,
	}
}

// internal returns a copy that the host can no longer change.
func (p Principal) internal() *admit.Principal {
	return &admit.Principal{
		Subject: p.Subject, Tenant: p.Tenant, Workspace: p.Workspace, ClientID: p.ClientID, GrantID: p.GrantID, ResourceURL: p.Resource,
		Scopes: slices.Clone(p.Scopes), Entitlements: slices.Clone(p.Entitlements), Data: slices.Clone(p.Data),
		Actor: p.Actor, Resource: p.resource, Obtainable: p.obtainable, Token: p.token, Outside: p.outside, KeyOwner: p.keyOwner,
	}
}
