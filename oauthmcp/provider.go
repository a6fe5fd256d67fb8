package oauthmcp

import (
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"time"

	"golang.org/x/oauth2"
)

// A Provider signs people in at an upstream service. Package upstream has
// providers for OpenID Connect and plain OAuth.
type Provider interface {
	// Info describes the provider. It does no I/O, and always returns the same.
	Info() ProviderInfo
	// SignInURL returns the address to send the browser to. Any error is an outage.
	SignInURL(ctx context.Context, in ProviderSignIn) (string, error)
	// Identify finishes the sign-in that began with the same in. The callback's query has the right
	// state; all else in it is unchecked. ErrDenied means that the person or the provider denied the
	// request, and ErrBadCallback that the answer cannot be trusted. Any other error is an outage.
	Identify(ctx context.Context, in ProviderSignIn, callback url.Values) (Identity, error)
	// Refresh renews a token that has a refresh token. That is also how the person is confirmed,
	// so t is always marked as expired. ErrDenied means that the provider has withdrawn the token
	// for good. Any other error is an outage.
	Refresh(ctx context.Context, t *oauth2.Token) (*oauth2.Token, error)
}

// A TokenChecker is a [Provider] that can say whether an access token still works. It is asked when
// an API answers 401 to a token that cannot be refreshed, since APIs do that for other reasons too.
type TokenChecker interface {
	// CheckToken returns ErrDenied if the token is no longer valid, which ends its grant or its link.
	CheckToken(ctx context.Context, t *oauth2.Token) error
}

// ErrBadCallback is how a [Provider] rejects a callback with the wrong issuer, a code that does not
// work or an invalid ID token.
var ErrBadCallback = errors.New("oauthmcp: invalid answer from the sign-in provider")

// ProviderInfo describes a [Provider].
type ProviderInfo struct {
	// ID ends the callback's path: lowercase letters, digits and hyphens.
	ID string
	// Name is shown to people.
	Name string
	// Issuer is that of every [Identity] from the provider, or empty if it can differ.
	Issuer string
	// ClientID is this server's there. Providers with the same Issuer and ClientID share a person's consent.
	ClientID string
	// Scopes are the provider's scopes that every sign-in asks for.
	Scopes []string
	// ScopesFor maps a scope of this server to more of the provider's scopes,
	// which are asked for only when the person approves it.
	ScopesFor map[string][]string
	// ConfirmEvery is how often the upstream token of a grant in use is refreshed, to confirm that the
	// person still has access at the provider (12 hours). MaxUnconfirmed is how long a grant lasts that
	// has no upstream refresh token (30 days, or for a tenant's person the time between confirmations).
	// Where the person's tenant has set a time too, the shorter holds.
	ConfirmEvery, MaxUnconfirmed time.Duration
	// OpenSignUp means that anyone can open an account there, so [New] demands Config.Accounts.
	OpenSignUp bool
	// OrganizationOptional lets in people who have no Organization, without a tenant, even though a
	// tenant lists their issuer by organization.
	OrganizationOptional bool
	// APIOrigins are where [Server.UpstreamClient] sends a person's token, such as
	// "https://api.example.com". In "https://*.example.com" the star stands for one label.
	APIOrigins []string
	// TokenLifetime is how long a token counts as good that has a refresh token but no expiry
	// (10 minutes).
	TokenLifetime time.Duration
	// ImpliedScopes maps a scope that the provider grants to those that it stands for, as GitHub's
	// "user" does for "user:email".
	ImpliedScopes map[string][]string
	// IndependentTokens means that revoking one of a person's tokens leaves their others. A
	// [TokenRevoker] is then also given the tokens that are not kept, such as the connections page's.
	IndependentTokens bool
}

// ProviderSignIn is one sign-in at a [Provider].
type ProviderSignIn struct {
	// RedirectURL is this server's callback.
	RedirectURL string
	// State, Nonce and Verifier (for PKCE) are random, and used once.
	State, Nonce, Verifier string
	// Scopes are the provider's scopes to ask for.
	Scopes    []string
	LoginHint string
	// Fresh asks for a new sign-in, even if the person has a session there.
	Fresh bool
	// SelectAccount, which comes only with Fresh, asks for a choice of account too. If the provider
	// answers that with an error, it is asked again without.
	SelectAccount bool
	// MaxAge, unless zero, is the oldest sign-in that the client accepts. If Identity.SignedInAt is
	// older or unknown, the provider is asked again with Fresh.
	MaxAge time.Duration
	// IdentifyOnly is set if no token will be kept. Otherwise the provider should try to get a
	// refresh token, with which the person is confirmed.
	IdentifyOnly bool
	// ForLink is set if the account is being linked, which is of little use without a refresh token.
	ForLink bool
	// GroupsClaim, if set, names the claim from which a tenant's rules will read the person's groups.
	GroupsClaim string
}

// An Identity is a person as an upstream provider, or a tenant's identity
// provider, knows them.
type Identity struct {
	// Issuer, a URL without a fragment, and Subject identify the person. A Subject that is over
	// 512 bytes, or has a NUL, is refused.
	Issuer, Subject string
	// Organization is the person's organization at an issuer that serves many. It
	// is compared with the Tenant of an enterprise.IdentityProvider.
	Organization string
	// Email is never an identifier. Unless EmailVerified, it may be anyone's.
	Email         string
	EmailVerified bool
	Name          string
	// SignedInAt is when the person last proved who they are, or zero if unknown.
	SignedInAt time.Time
	// Claims is the JSON object of the provider's verified claims.
	Claims json.RawMessage
	// Token, if set, is stored encrypted in the grant for tools to use. It is never printed or encoded.
	Token *oauth2.Token `json:"-"`
}
