package oauthmcp

import (
	"context"
	"log/slog"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/cimd"
	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// Config describes a [Server]. Most servers set only its first five fields. Every other field is
// optional: its zero value leaves a feature off, or is a safe default, which is given in parentheses.
//
// A server needs some way of getting a token, but that need not be an Authenticator. One that is
// only a guard needs just Resources and OutsideIssuers.
type Config struct {
	// --- The five that most servers need ---
	//
	// Issuer is the server's public URL: HTTPS, or HTTP on loopback. It may have a path, and a final
	// slash is dropped, except as [MovingIn] describes. Changing it signs everyone out.
	Issuer string
	// Resources are the MCP servers that it issues tokens for.
	Resources []Resource
	// Store keeps clients, authorization codes, grants and revocations.
	Store storage.Store
	// Keys protect tokens and stored grants. The first signs and encrypts, and all are accepted. To
	// rotate, add the new key last on every replica, then move it first, and drop the old one after
	// RefreshIdle. Only the memory store may go without keys.
	Keys []Key
	// Authenticator is the host's own login. Without one, set Providers.
	Authenticator Authenticator

	// --- Other ways to sign in ---
	//
	// Providers sign people in upstream. With an Authenticator too, they are used when
	// it returns [UseProvider].
	Providers []Provider
	// Accounts can refuse people from a provider, a tenant or an outside issuer, or link them to the
	// host's accounts. A provider at which anyone can open an account needs it, if only as [Everyone].
	Accounts AccountLinker
	// Enterprise turns on Enterprise-Managed Authorization.
	Enterprise *enterprise.Config
	// DeviceFlow lets clients that list its grant type sign a person in without a browser of their own.
	DeviceFlow *DeviceFlow

	// --- Who has access ---
	//
	// Entitlements makes the last check on who has access, usually by asking billing.
	Entitlements EntitlementVerifier
	// EntitlementTTL is how long the guard caches a decision to allow access, by Entitlements, a
	// tenant's rules or a resolver, and so how soon it ends a stream that has lost access (1 minute).
	EntitlementTTL time.Duration
	// RefreshDuringEntitlementOutage lets a refresh succeed while Entitlements cannot
	// answer, for clients that sign out on a 503. The guard still fails closed.
	RefreshDuringEntitlementOutage bool

	// --- Many customers ---
	//
	// ResourceResolver gives each customer a URL of its own, by a template in Resources.
	ResourceResolver ResourceResolver
	// WorkspaceResolver limits each grant to one workspace, which the person chooses.
	WorkspaceResolver WorkspaceResolver
	// ProviderResolver lets each customer sign its people in at its own identity provider.
	ProviderResolver ProviderResolver

	// --- Credentials that you already have ---
	//
	// APIKeys lets the host's existing API keys through the guard.
	APIKeys APIKeyVerifier
	// APIKeyHeader names a header that carries them, beside "Authorization: Bearer" or, if an
	// outside issuer has Introspection, in its place.
	APIKeyHeader string
	// OutsideIssuers are other authorization servers whose access tokens the guard takes. With
	// these and no way of getting a token here, the server is only a guard. It then needs a Store,
	// with an Issuer, only to revoke, and Keys only if replicas share MCP sessions.
	OutsideIssuers []OutsideIssuer
	// MovingIn takes over the refresh tokens of a server that this one replaces.
	MovingIn *MovingIn

	// --- More for tools and clients ---
	//
	// LinkProviders are the services at which people can link an account, so that tools and jobs
	// can act for them there, however they signed in. See [Server.UpstreamToken].
	LinkProviders []Provider
	// OpenID lets clients ask who the person is, and for their email address and name.
	OpenID *OpenID
	// DPoP lets clients bind their tokens to a key, so that a stolen one is of no use.
	DPoP *DPoP

	// --- What people see ---
	//
	// Pages brands or replaces what people see.
	Pages Pages
	// FirstPartyClients are the IDs of the host's own clients, which need no consent.
	FirstPartyClients []string
	// RememberConsent skips consent where a live grant has the same subject, User.Data,
	// client, resource and redirect URI, and covers the scopes. Like FirstPartyClients it
	// needs an Authenticator, and never applies to a redirect to the person's device or
	// with prompt=consent.
	RememberConsent bool

	// --- Which clients may connect ---
	//
	// Clients are pre-registered, and come before any other client with their ID.
	Clients []Client
	// ClientCredentials lets pre-registered confidential clients that list that grant
	// type get tokens as themselves.
	ClientCredentials bool
	// ClientPolicy can refuse any client.
	ClientPolicy ClientPolicy
	// Registration says how far Dynamic Client Registration is open.
	Registration RegistrationMode
	// DisableCIMD stops the server from taking URLs as client IDs.
	DisableCIMD bool
	// PinnedDocuments are client ID metadata documents that are used in place of fetching them.
	PinnedDocuments []cimd.Document
	// StaleOnError is how long an expired client ID metadata document may stand in for one that cannot
	// be fetched.
	StaleOnError time.Duration
	// RedirectSchemes are custom schemes that redirect URIs may use, such as "cursor".
	// Any program on a device can claim one, and MCP allows none.
	RedirectSchemes []string
	// RedirectAllowlist, unless empty, has the only redirect URIs that are allowed. An origin followed
	// by "/*" allows all its paths. A loopback URI matches on any port (RFC 8252 §7.3).
	RedirectAllowlist []string
	// StrictAudience refuses a client assertion whose aud is the token endpoint and
	// not the issuer. The standard asks for this, but it shuts out ChatGPT.
	StrictAudience bool

	// --- How long tokens work ---
	//
	// AccessTTL is the life of an access token (1 hour), and EnterpriseAccessTTL that of
	// one for a tenant's person (15 minutes, or AccessTTL if that is less).
	AccessTTL, EnterpriseAccessTTL time.Duration
	// RefreshIdle is how long a grant lives without a refresh, and a link without a use (90 days).
	RefreshIdle time.Duration
	// MaxGrantAge, if set, ends new grants this long after approval, however busy.
	MaxGrantAge time.Duration
	// RefreshGrace is how long a replaced refresh token still works after its successor
	// was first used (5 minutes).
	// A client that authenticates may go on using one, since it is useless without the credentials,
	// unless they are a secret on the person's device: that of a client in the device flow, or of
	// one that has registered itself and has a redirect URI there.
	RefreshGrace time.Duration
	// KeepGrantOnReuse only refuses a token that is past its grace. By default that is
	// taken for theft, and its grant is revoked too.
	KeepGrantOnReuse bool
	// GrantCacheTTL, if set, lets the guard go this long without reading a grant, and so
	// delays revocation by as much. It is at most EntitlementTTL.
	GrantCacheTTL time.Duration
	// RevokedKeys names keys that have leaked or are lost, each by the fingerprint that the log
	// gives or by the key in base64. Their tokens are refused, and their users sign in again.
	// Without this a replica that has none of the keys in use answers 503.
	RevokedKeys []string

	// --- Paths and networks ---
	//
	// PathPrefix is where the endpoints are, below the issuer ("/oauth").
	PathPrefix string
	// DisableRootToken stops an issuer without a path from also taking refreshes at
	// /token, where one SDK sends them after a restart.
	DisableRootToken bool
	// AllowedOrigins, unless empty, are the only web origins whose pages may call a
	// resource; "*" is all. By default any may call with a token, which is never sent as a
	// cookie, and only the resource's own origin may make a public call without one.
	AllowedOrigins []string
	// Network says how documents, key sets and customers' providers are reached. Only an issuer
	// on loopback may allow loopback.
	Network cimd.Network

	// --- Limits ---
	//
	// CallTimeout bounds each call to the store, a hook or another server (5 seconds). A request that
	// would wait over a tenth of it for a busy store gets 503 at once.
	CallTimeout time.Duration
	// MaxBodySize is the most bytes of a call that the guard reads to apply
	// Resource.Rules (4 MiB).
	MaxBodySize int64
	// BodyBudget is the most bytes that all request bodies may hold while they are being
	// read, beyond 16 KiB for each (128 MiB, or four times MaxBodySize if that is more).
	// A quarter of it is for callers who are not signed in.
	BodyBudget int64
	// SessionIdleTimeout is how long the gosdk and mcpgo adapters keep an MCP session that has
	// no request and no open stream (1 hour).
	SessionIdleTimeout time.Duration
	// SignInRate is how many sign-ins at a provider each replica begins a second (50), after
	// a burst of 100 seconds' worth. One that stores over 2 KiB has a fiftieth of that rate.
	SignInRate float64
	// RegistrationRate is how many new clients each replica takes a second (1), after
	// a RegistrationBurst (1,000).
	RegistrationRate  float64
	RegistrationBurst int

	// --- Logs, events and metrics ---
	//
	// Logger gets a line for each event and each failure; slog.Default if nil.
	Logger *slog.Logger
	// Audit is told of each decision, before the request is answered, unless it is too
	// slow for a revocation's many events. It cannot change the outcome.
	Audit func(context.Context, Event)
	// Observe is told of each decision and each call to a dependency, for metrics and traces. See
	// package telemetry.
	Observe Observer
}

// A RegistrationMode says how far Dynamic Client Registration is open.
type RegistrationMode int

const (
	// RegistrationOn lets clients register.
	RegistrationOn RegistrationMode = iota
	// RegistrationExistingOnly keeps registered clients working, and takes no more.
	RegistrationExistingOnly
	// RegistrationOff also refuses the clients that have registered.
	RegistrationOff
)
