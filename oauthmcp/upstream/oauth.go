package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/oauthclient"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// OAuthConfig describes a provider that has OAuth 2 but not OpenID Connect.
type OAuthConfig struct {
	// ID ends the redirect URL: lowercase letters, digits and hyphens. It is required.
	ID string
	// Name is shown to people. The default is the issuer's host.
	Name string
	// Issuer is a URL that names the provider, and is part of each person's identity:
	// never change it. If the provider's callbacks have an iss, it must be that value.
	Issuer string
	// RequireIssuer refuses callbacks without an iss. Set it if the provider always sends one.
	RequireIssuer bool
	// Endpoint needs an AuthURL and a TokenURL. Its AuthStyle is never detected: the
	// default is HTTP Basic.
	Endpoint oauth2.Endpoint
	// RevocationURL is the provider's revocation endpoint (RFC 7009), if it has one.
	RevocationURL string
	// ClientID is required. ClientSecret is empty for a public client.
	ClientID, ClientSecret string
	// Scopes are asked for at every sign-in.
	Scopes []string
	// ScopesFor maps a scope of this server to more of the provider's scopes, which
	// are asked for only when the person approves it.
	ScopesFor map[string][]string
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
	// Params are added to each sign-in request.
	Params map[string]string
	// BotToken is for a provider that answers as Slack does, with a bot's token and the person's.
	// It keeps the bot's.
	BotToken bool
	// User finds out who has signed in, and is required. The client adds their token to
	// every request, so use it for the provider alone. The Subject must never change or
	// pass to someone else, so it is seldom a user name. Issuer and Token are filled in
	// afterwards. Return [oauthmcp.ErrDenied] to refuse; any other error is an outage.
	User func(ctx context.Context, client *http.Client, token *oauth2.Token) (oauthmcp.Identity, error)
	// HTTPClient makes the requests to the provider; nil means [http.DefaultClient].
	HTTPClient *http.Client
}

// OAuth returns a provider for a plain OAuth 2 service. OAuth has no way to pass on a
// login hint or to ask for a new sign-in, so the provider does neither.
func OAuth(c OAuthConfig) (oauthmcp.Provider, error) {
	app := App{
		ID: c.ID, Name: cmp.Or(c.Name, hostOf(c.Issuer)), ClientID: c.ClientID, ClientSecret: c.ClientSecret,
		Scopes: c.Scopes, ScopesFor: c.ScopesFor, HTTPClient: c.HTTPClient,
		ConfirmEvery: c.ConfirmEvery, MaxUnconfirmed: c.MaxUnconfirmed, TokenLifetime: c.TokenLifetime, APIOrigins: c.APIOrigins,
	}.withAPI(originOf(c.Issuer))
	var m configErrors
	m.checkApp(app)
	m.checkIssuer(c.Issuer)
	m.checkEndpoint("Endpoint.AuthURL", c.Endpoint.AuthURL, c.Issuer)
	m.checkEndpoint("Endpoint.TokenURL", c.Endpoint.TokenURL, c.Issuer)
	if c.RevocationURL != "" {
		m.checkEndpoint("RevocationURL", c.RevocationURL, c.Issuer)
	}
	m.checkParams(c.Params)
	m.checkInvalidGrantErrors(c.InvalidGrantErrors)
	if c.User == nil {
		m.add("User is nil: give a function that asks the provider who has signed in")
	}
	if err := m.err("OAuth"); err != nil {
		return nil, err
	}
	p := newOAuthProvider(app, c.Endpoint, c.Params)
	if c.RevocationURL != "" {
		p.revoke = func(ctx context.Context, t *oauth2.Token) error { return p.client.Revoke(ctx, c.RevocationURL, t) }
	}
	p.info.Issuer, p.issuerRequired, p.user = c.Issuer, c.RequireIssuer, c.User
	p.invalidGrantErrors, p.client.BotToken = slices.Clone(c.InvalidGrantErrors), c.BotToken
	p.info.ImpliedScopes = cloneLists(c.ImpliedScopes)
	p.info.OpenSignUp, p.info.OrganizationOptional = hasOpenSignUp(c.Issuer), c.OrganizationOptional
	return p, nil
}

type oauthProvider struct {
	base
	client         *oauthclient.Client
	issuerRequired bool
	user           func(context.Context, *http.Client, *oauth2.Token) (oauthmcp.Identity, error)
	// adjust, if set, puts a sign-in in the provider's own terms.
	adjust func(in oauthmcp.ProviderSignIn, r *oauthclient.Request)
	// revoke is nil if the provider has no way to.
	revoke func(context.Context, *oauth2.Token) error
	// badCodes are the provider's own errors for a code that does not work.
	badCodes []string
}

func newOAuthProvider(a App, e oauth2.Endpoint, params map[string]string) *oauthProvider {
	hc := oauthclient.NewHTTPClient(a.HTTPClient, requestTimeout)
	return &oauthProvider{
		base:   newBase(a, params),
		client: &oauthclient.Client{ID: a.ClientID, Secret: a.ClientSecret, Endpoint: e, HTTP: hc},
	}
}

func (p *oauthProvider) SignInURL(_ context.Context, in oauthmcp.ProviderSignIn) (string, error) {
	if err := checkSignIn(in); err != nil {
		return "", err
	}
	r := p.request(in)
	if p.adjust != nil {
		p.adjust(in, &r)
	}
	return p.client.AuthorizationURL(r), nil
}

func (p *oauthProvider) Identify(ctx context.Context, in oauthmcp.ProviderSignIn, callback url.Values) (oauthmcp.Identity, error) {
	code, err := oauthclient.Code(callback, p.issuerRequired, func(iss string) bool { return iss == p.info.Issuer })
	if err != nil {
		return oauthmcp.Identity{}, p.signInError(err, p.badCodes...)
	}
	token, err := p.client.Exchange(ctx, p.request(in), code)
	if err != nil {
		return oauthmcp.Identity{}, p.signInError(err, p.badCodes...)
	}
	if oauthclient.IsBotToken(token) && !p.client.BotToken {
		return oauthmcp.Identity{}, errors.New("upstream: the provider gave only a bot's token: ask for a user_scope, or set BotToken")
	}
	identity, err := p.user(ctx, oauthclient.WithToken(p.client.HTTP, token), token)
	if err != nil {
		return oauthmcp.Identity{}, fmt.Errorf("upstream: finding the user: %w", withoutToken(err, token))
	}
	if identity.Subject == "" {
		return oauthmcp.Identity{}, errors.New("upstream: OAuthConfig.User returned no Subject")
	}
	identity.Issuer, identity.Token = p.info.Issuer, token
	return identity, nil
}

func (p *oauthProvider) Refresh(ctx context.Context, t *oauth2.Token) (*oauth2.Token, error) {
	return p.refresh(ctx, t, p.client.Refresh)
}

// RevokeToken implements [oauthmcp.TokenRevoker].
func (p *oauthProvider) RevokeToken(ctx context.Context, t *oauth2.Token) error {
	if p.revoke == nil {
		return nil
	}
	if err := p.revoke(ctx, t); err != nil {
		return wrap(err)
	}
	return nil
}
