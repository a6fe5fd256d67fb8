package upstream

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/oauthclient/oidc"
	"github.com/gooauthmcp/go-oauthmcp/internal/sliceset"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// OIDCConfig describes an OpenID Connect provider.
type OIDCConfig struct {
	// ID ends the redirect URL: lowercase letters, digits and hyphens. It is required.
	ID string
	// Name is shown to people. The default is the issuer's host.
	Name string
	// Issuer is exactly the issuer in the provider's discovery document, down to any
	// trailing slash.
	Issuer string
	// DiscoveryURL is where that document is, for a provider that does not keep it at the
	// issuer's /.well-known/openid-configuration.
	DiscoveryURL string
	// ClientID is required. ClientSecret is empty for a public client.
	ClientID, ClientSecret string
	// AuthStyle says how the secret is sent. The default is HTTP Basic, or the request's
	// body if the provider lists only that. Credentials with characters that providers misread
	// in Basic, such as "+", go in the body if it is listed, and by Basic if that is refused.
	AuthStyle oauth2.AuthStyle
	// Scopes are asked for at every sign-in, along with openid. The default is email
	// and profile. offline_access is added if the provider lists it, and left out if the
	// provider lists its scopes without it.
	Scopes []string
	// ScopesFor maps a scope of this server to more of the provider's scopes, which
	// are asked for only when the person approves it.
	ScopesFor map[string][]string
	// DisableOfflineAccess is for a provider that lists offline_access but refuses it to this
	// client, or keeps only one refresh token for each person. Grants without a refresh token
	// end after MaxUnconfirmed.
	DisableOfflineAccess bool
	// ForceOfflineAccess is for a provider that needs that scope, but does not list it.
	ForceOfflineAccess bool
	// DisableGroupsScope is for a provider that lists the scope groups but refuses it to this
	// client. Otherwise that is asked for when a tenant's rules need groups from a claim.
	DisableGroupsScope bool
	// APIOrigins are as in [oauthmcp.ProviderInfo]. The default is the issuer's origin.
	APIOrigins []string
	// OrganizationOptional is as in [oauthmcp.ProviderInfo].
	OrganizationOptional bool
	// ConfirmEvery, MaxUnconfirmed, TokenLifetime and ImpliedScopes are as in [oauthmcp.ProviderInfo].
	ConfirmEvery, MaxUnconfirmed, TokenLifetime time.Duration
	ImpliedScopes                               map[string][]string
	// InvalidGrantErrors are more error codes with which the provider means invalid_grant: that a
	// refresh token will never work again. The usual ones are known. A code about the client is refused.
	InvalidGrantErrors []string
	// Params are added to each sign-in request, such as Auth0's "audience". A "prompt"
	// here, even an empty one, replaces the prompt=consent that goes with offline_access.
	Params map[string]string
	// TrustedAudiences may appear in an ID token's aud beside ClientID. No other may.
	TrustedAudiences []string
	// HTTPClient makes the requests to the provider; nil means [http.DefaultClient].
	HTTPClient *http.Client
}

// OIDC returns a provider for an OpenID Connect issuer, whose endpoints and keys it
// discovers when they are first needed. For Google and Microsoft, use [Google] and [Entra].
//
// The identity's Organization is the ID token's "tenant" claim. Its Claims are those of
// the ID token. If that lacks an email address or groups that are wanted, they are
// completed from the provider's UserInfo endpoint.
func OIDC(c OIDCConfig) (oauthmcp.Provider, error) {
	if len(c.Scopes) == 0 {
		c.Scopes = []string{"email", "profile"}
	}
	app := App{
		ID: c.ID, Name: cmp.Or(c.Name, hostOf(c.Issuer)), ClientID: c.ClientID, ClientSecret: c.ClientSecret,
		Scopes: sliceset.Distinct([]string{"openid"}, c.Scopes), ScopesFor: c.ScopesFor, HTTPClient: c.HTTPClient,
		ConfirmEvery: c.ConfirmEvery, MaxUnconfirmed: c.MaxUnconfirmed, TokenLifetime: c.TokenLifetime, APIOrigins: c.APIOrigins,
	}.withAPI(originOf(c.Issuer))
	var m configErrors
	m.checkApp(app)
	m.checkIssuer(c.Issuer)
	m.checkParams(c.Params)
	m.checkInvalidGrantErrors(c.InvalidGrantErrors)
	if c.DiscoveryURL != "" {
		m.checkEndpoint("DiscoveryURL", c.DiscoveryURL, c.Issuer)
	}
	if c.DisableOfflineAccess && c.ForceOfflineAccess {
		m.add("DisableOfflineAccess and ForceOfflineAccess are both set")
	}
	if err := m.err("OIDC"); err != nil {
		return nil, err
	}
	config := oidc.Config{
		Issuer: c.Issuer, DiscoveryURL: c.DiscoveryURL, AuthStyle: c.AuthStyle, TrustedAudiences: slices.Clone(c.TrustedAudiences),
	}
	p := newOIDCProvider(app, c.Params, config, standard{})
	p.useUserInfo, p.asksForGroups, p.invalidGrantErrors = true, !c.DisableGroupsScope, slices.Clone(c.InvalidGrantErrors)
	switch {
	case c.DisableOfflineAccess:
		p.offline = offlineAsNamed
	case c.ForceOfflineAccess:
		p.offline = offlineAlways
	}
	p.info.ImpliedScopes = cloneLists(c.ImpliedScopes)
	p.info.OpenSignUp, p.info.OrganizationOptional = hasOpenSignUp(c.Issuer), c.OrganizationOptional
	return p, nil
}
