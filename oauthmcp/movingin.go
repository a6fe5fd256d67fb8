package oauthmcp

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/admit"
	"github.com/gooauthmcp/go-oauthmcp/internal/call"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/httpapi"
	"github.com/gooauthmcp/go-oauthmcp/internal/jwks"
	"github.com/gooauthmcp/go-oauthmcp/internal/loopback"
	"github.com/gooauthmcp/go-oauthmcp/internal/mistakes"
	"github.com/gooauthmcp/go-oauthmcp/internal/oauthclient"
	"github.com/gooauthmcp/go-oauthmcp/internal/observe"
	"github.com/gooauthmcp/go-oauthmcp/internal/redact"
	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
	"github.com/gooauthmcp/go-oauthmcp/internal/tokenapi"
	"github.com/gooauthmcp/go-oauthmcp/internal/upstreamtoken"
)

// MovingIn lets this server replace another without signing anybody out. Each old refresh token
// is traded for a grant when its client next refreshes. Those clients must be known here by
// then: see [Server.ImportClient].
//
// Some clients compare the issuer and the token endpoint with those that they remember, byte for
// byte. So while this is set, even if empty, clients see Config.Issuer with its final slash.
// And a login session from before a revocation at an earlier guard has to sign in again.
type MovingIn struct {
	// OldTokens is asked about refresh tokens that are not this server's. Remove it once
	// [EventMovedIn] has become rare.
	OldTokens OldTokenVerifier
	// TokenEndpoint, if set, is the URL of the old server's token endpoint, which clients may
	// remember. Its path is served as a token endpoint too. On the issuer's origin, it is also the
	// one that the metadata names.
	TokenEndpoint string
}

// An OldToken is a refresh token that this server did not issue. Anyone can have sent it.
type OldToken struct {
	// RefreshToken is printable ASCII, of at most 8 KiB.
	RefreshToken string
	// ClientID is the client that presents it, and has authenticated unless it is public.
	ClientID string
}

// Format leaves out RefreshToken.
func (t OldToken) Format(f fmt.State, verb rune) {
	type plain OldToken
	t.RefreshToken = redact.Secret(t.RefreshToken)
	redact.Format(f, verb, plain(t))
}

// LogValue leaves out RefreshToken.
func (t OldToken) LogValue() slog.Value { return redact.LogValue(t) }

// An OldGrant is what an [OldToken] stood for at the old server.
type OldGrant struct {
	// ClientID is the client that it was issued to, and is required. Any other is refused.
	ClientID string
	// User is whose it is. SignedInAt is when they signed in, and never when the token was issued
	// or rotated, which would let in someone who was revoked in between. Without it the sign-in
	// counts as older than every revocation of that user, client or tenant.
	User User
	// Provider and Identity take the place of User for someone who signs in through that one of
	// Config.Providers. They get the subject, the tenant and the confirmations of such a sign-in.
	Provider string
	Identity Identity
	// Scopes are by this server's names. Those that the resource lacks are dropped, and a client
	// with none left is signed out: keep an old name as a Retired [Scope]. They are required if the
	// resource has any.
	Scopes []string
	// Resource is the URL of its resource. It can be left out if there is only one.
	Resource string
	// Workspace is the ID of its workspace. Unless this, User or Config.Accounts names one, that is
	// the person's only one. With several they have to connect again, and choose.
	Workspace string
	// DPoPKey is the thumbprint (jkt) of the key that the old server bound the token to, if it did.
	// Only a request with a proof by that key can then use it.
	DPoPKey string
}

// An OldTokenVerifier knows the refresh tokens of the server that this one has replaced.
type OldTokenVerifier interface {
	// VerifyOldToken returns the grant of a token that the old server would honour, spelled exactly
	// as it was issued. It must consume nothing, since it may be asked again: this server sees to
	// it that one token makes one grant. ErrDenied signs the client out, and any other error is an
	// outage.
	VerifyOldToken(ctx context.Context, t OldToken) (OldGrant, error)
}

// OldTokenVerifierFunc makes a function an [OldTokenVerifier].
type OldTokenVerifierFunc func(ctx context.Context, t OldToken) (OldGrant, error)

// VerifyOldToken calls f.
func (f OldTokenVerifierFunc) VerifyOldToken(ctx context.Context, t OldToken) (OldGrant, error) {
	return f(ctx, t)
}

func (c *Config) takesOldTokens() bool { return c.MovingIn != nil && c.MovingIn.OldTokens != nil }

// checkMovingIn checks Config.MovingIn, and returns the path of the old token endpoint, if any.
func checkMovingIn(m *mistakes.List, c *Config, urls httpapi.URLs, resources *resource.Finder) (tokenPath string) {
	in := c.MovingIn
	if in == nil {
		return ""
	}
	if in.OldTokens != nil && !c.hasBrowserSignIn() {
		m.Add("MovingIn.OldTokens", "needs an Authenticator or Providers, without which there are no refresh tokens; "+
			"this server takes over the old one's sign-in too")
	}
	if in.OldTokens != nil && c.inMemory() && !loopback.IsURL(c.Issuer) {
		m.Add("MovingIn.OldTokens", "needs a store that lasts, such as sqlite.Open, unless Issuer is on loopback; "+
			"after a restart on the memory store, every spent or revoked old token would work again")
	}
	if in.TokenEndpoint == "" {
		return ""
	}
	const field = "MovingIn.TokenEndpoint"
	u, err := oauthclient.ParseURL(in.TokenEndpoint)
	if err != nil {
		m.Add(field, "%v; give the old server's token_endpoint", err)
		return ""
	}
	_, path, _ := resource.Canonical(in.TokenEndpoint)
	switch {
	case !c.issuesTokens():
		m.Add(field, "has no use, since this server issues no tokens")
	case path == "" || !resource.IsPlainPath(path):
		m.Add(field, "needs a path; %s", resource.PlainPathRule)
	case resources.MayServe(urls.Origin+path) || (urls.IsEndpoint(path) && path != urls.Path(httpapi.Token)):
		m.Add(field, "has the path of a resource or of another endpoint; see PathPrefix")
	}
	return u.Path
}

// keepOldAddresses makes urls publish what the old server's clients remember. givenIssuer is
// Config.Issuer as the host wrote it.
func (in *MovingIn) keepOldAddresses(urls httpapi.URLs, givenIssuer string) httpapi.URLs {
	if in == nil {
		return urls
	}
	if strings.HasSuffix(givenIssuer, "/") {
		urls.Identifier += "/"
	}
	if strings.HasPrefix(in.TokenEndpoint, urls.Origin+"/") {
		urls.PublishedToken = in.TokenEndpoint
	}
	return urls
}

// oldTokensHook adapts the host's verifier to the token endpoint. It returns nil for none.
func oldTokensHook(c *Config, providers providerList) func(ctx context.Context, token, clientID string) (tokenapi.OldGrant, error) {
	if !c.takesOldTokens() {
		return nil
	}
	verifier, timeout := c.MovingIn.OldTokens, c.CallTimeout
	return func(ctx context.Context, token, clientID string) (tokenapi.OldGrant, error) {
		old, err := call.Ask(ctx, observe.OldTokens, timeout, func(ctx context.Context) (OldGrant, error) {
			return verifier.VerifyOldToken(ctx, OldToken{RefreshToken: token, ClientID: clientID})
		})
		if err != nil {
			return tokenapi.OldGrant{}, catalog.WithoutSecret(classify(err, catalog.InvalidRefreshToken, catalog.Unavailable), token, "[old token]")
		}
		return old.internal(providers)
	}
}

// internal holds the host's answer to its contract.
func (old OldGrant) internal(providers providerList) (g tokenapi.OldGrant, err error) {
	g = tokenapi.OldGrant{ClientID: old.ClientID, Scopes: old.Scopes, Resource: old.Resource, Workspace: old.Workspace, DPoPKey: old.DPoPKey}
	_, isProvider := providers.byID(old.Provider)
	switch {
	case old.ClientID == "":
		err = errors.New("MovingIn.OldTokens returned no ClientID; give the client that the token was issued to")
	case old.DPoPKey != "" && !jwks.IsThumbprint(old.DPoPKey):
		err = errors.New("MovingIn.OldTokens returned a DPoPKey that is not a SHA-256 thumbprint in 43 base64url characters")
	case old.User.Subject != "" && old.Provider == "":
		g.User, g.SignedInAt = admit.User(old.User), old.User.SignedInAt
		return g, checkUser(old.User)
	case old.User.Subject != "" || !isProvider:
		err = errors.New("MovingIn.OldTokens must return either a User with a Subject, or an Identity with the ID of one of Config.Providers")
	}
	if err != nil {
		return g, catalog.HostMistake.Because(err)
	}
	identity, err := checkIdentity(admit.Identity(old.Identity))
	g.External, g.SignedInAt = &admit.ExternalUser{Identity: identity, Provider: old.Provider}, identity.SignedInAt
	g.Upstream = upstreamtoken.FromOAuth2(old.Provider, identity.Token, upstreamtoken.ExtrasOf(identity.Token), time.Now())
	if g.Upstream.RefreshToken != "" {
		g.Upstream.ConfirmedAt = 0 // only the old server has vouched for them, so the provider is asked at once
	}
	return g, err
}
