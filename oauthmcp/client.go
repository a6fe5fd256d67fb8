package oauthmcp

import (
	"context"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/call"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/clients"
	"github.com/gooauthmcp/go-oauthmcp/internal/observe"
)

// A Client is one that the host registers: in [Config], or at run time.
type Client struct {
	ID string
	// Name is shown to people.
	Name         string
	RedirectURIs []string
	// GrantTypes are "authorization_code" and "refresh_token" if empty. A client that has a Workload,
	// Exchanges or Introspects, and no RedirectURIs, has no default. The other values are
	// [GrantTypeDeviceCode], "client_credentials" and "urn:ietf:params:oauth:grant-type:jwt-bearer".
	GrantTypes []string
	// Scopes, unless empty, are the only ones that it may be given.
	Scopes []string
	// Secrets are all valid at once, so that one can replace another. They should be
	// random: only their SHA-256 is kept.
	Secrets []string
	// SecretHashes are more secrets, each as its SHA-256 in hex, for an import from a server that
	// kept only that. Nothing slows the guessing of these, so they must be long and random.
	SecretHashes []string
	// JWKS is a JSON Web Key Set for private_key_jwt, and JWKSURI the address of one. A
	// client with neither, and no secret, is public.
	JWKS, JWKSURI string
	// Public says that it is meant to have no secret and no keys. [Server.ImportClient] demands it of
	// such a client that is SelfRegistered or is imported while MovingIn.OldTokens is set, since one
	// that has merely lost its secret would let anyone use its old refresh tokens.
	Public bool
	// RequireDPoP refuses its token requests that have no DPoP proof, as dpop_bound_access_tokens
	// does for a client that registers itself. It needs Config.DPoP.
	RequireDPoP bool
	// SelfRegistered is for [Server.ImportClient], and a client that came to another server by
	// Dynamic Client Registration. It stays unverified, and expires when it is no longer used.
	SelfRegistered bool
	// Tenant, if set, is the tenant of the tokens that it gets as itself, by client_credentials or as a Workload.
	// It says nothing about the people who use the client. Tokens keep the tenant that they were
	// issued with: after changing it, revoke the client's grants.
	Tenant string

	// The fields below are only for Config.Clients, since a store does not keep them. Workload, Exchanges
	// and Introspects each turn their feature on, and need no entry in GrantTypes. A client that has
	// one, and neither GrantTypes nor RedirectURIs, can do nothing else.

	// Workload lets a program get tokens as this client with its platform's JWT.
	Workload *Workload
	// Exchanges let it trade a caller's token for one at another resource: by
	// [Server.ExchangeToken] or, if it has a secret or a key set, at the token endpoint.
	Exchanges []Exchange
	// Introspects are the URLs of those in Config.Resources whose tokens it may ask about
	// (RFC 7662). It needs a secret or a key set.
	Introspects []string
	// ChecksDPoP says that the server which introspects checks the proof of a token that has cnf
	// (RFC 9449 §6.2). Without it such a token is not active, since it could pass for a bearer token.
	ChecksDPoP bool
	// ChecksAudience says that the server which introspects compares aud with the URL that was called,
	// or sends that URL as the parameter resource. New demands it if Introspects has several resources
	// or a template, since a token for one of them is otherwise active at each.
	ChecksAudience bool
}

// ClientInfo says which client a request is from.
type ClientInfo struct {
	ID string
	// Name is chosen by the client, and so is unverified, unless the host registered it. It is empty for
	// a ClientPolicy, which is asked before a document is fetched.
	Name string
	// Host, for a client with a metadata document, is the host that publishes it, in
	// lower-case ASCII. It is the one thing about such a client that is verified.
	Host string
	// SelfRegistered is set for Dynamic Client Registration, where nothing is verified. A ClientPolicy
	// also sees it for a metadata document's client on a device: see [DeviceFlow].
	SelfRegistered bool
}

func clientInfo(id, name string, kind clients.Kind) ClientInfo {
	return ClientInfo{ID: id, Name: name, Host: clients.DocumentHost(id, kind), SelfRegistered: kind == clients.SelfRegistered}
}

// A ClientPolicy decides which clients the server trusts. It is asked before a
// document is fetched, and again at every redemption and refresh.
type ClientPolicy interface {
	// AllowClient returns nil or ErrDenied. Any other error is an outage.
	AllowClient(ctx context.Context, c ClientInfo) error
}

// ClientPolicyFunc makes a function a [ClientPolicy].
type ClientPolicyFunc func(ctx context.Context, c ClientInfo) error

// AllowClient calls f.
func (f ClientPolicyFunc) AllowClient(ctx context.Context, c ClientInfo) error { return f(ctx, c) }

// clientPolicyHook adapts the host's policy to the registry. It returns nil for none.
func clientPolicyHook(policy ClientPolicy, timeout time.Duration) func(context.Context, string, clients.Kind) error {
	if policy == nil {
		return nil
	}
	return func(ctx context.Context, id string, kind clients.Kind) error {
		err := call.Tell(ctx, observe.ClientPolicy, timeout, func(ctx context.Context) error { return policy.AllowClient(ctx, clientInfo(id, "", kind)) })
		if err != nil {
			return classify(err, catalog.ClientRefused, catalog.Unavailable)
		}
		return nil
	}
}
