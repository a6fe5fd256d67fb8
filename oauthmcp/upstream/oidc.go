package upstream

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/oauthclient"
	"github.com/gooauthmcp/go-oauthmcp/internal/oauthclient/oidc"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

const offlineAccess = "offline_access"

// OIDCConfig describes an OpenID Connect provider.
type OIDCConfig struct {
	// ID ends the redirect URL: lowercase letters, digits and hyphens. It is required.
	ID string
	// Name is shown to people. The default is the issuer's host.
	Name string
	// Issuer is exactly the issuer in the provider's discovery document, down to any
	// trailing slash.
	Issuer string
	// ClientID is required. ClientSecret is empty for a public client.
	ClientID, ClientSecret string
	// AuthStyle says how the secret is sent. The default is HTTP Basic, or the request's
	// body if the provider lists only that.
	AuthStyle oauth2.AuthStyle
	// Scopes are asked for at every sign-in, along with openid. The default is email
	// and profile. If the provider lists offline_access, that is asked for too.
	Scopes []string
	// ScopesFor maps a scope of this server to more of the provider's scopes, which
	// are asked for only when the person approves it.
	ScopesFor map[string][]string
	// DisableOfflineAccess is for a provider that lists offline_access but refuses it to this
	// client, or keeps only one refresh token for each person. Grants without a refresh token
	// end after MaxUnconfirmed.
	DisableOfflineAccess bool
	// APIOrigins are as in [oauthmcp.ProviderInfo]. The default is the issuer's origin.
	APIOrigins []string
	// OrganizationOptional is as in [oauthmcp.ProviderInfo].
	OrganizationOptional bool
	// ConfirmEvery and MaxUnconfirmed are as in [oauthmcp.ProviderInfo].
	ConfirmEvery, MaxUnconfirmed time.Duration
	// EndedErrors are more error codes with which the provider says that a refresh token will
	// never work again. The usual ones are known. A code about the client is refused.
	EndedErrors []string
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
// the ID token. If that lacks an email address that was asked for, they are completed
// from the provider's UserInfo endpoint.
func OIDC(c OIDCConfig) (oauthmcp.Provider, error) {
	if len(c.Scopes) == 0 {
		c.Scopes = []string{"email", "profile"}
	}
	app := App{
		ID: c.ID, Name: cmp.Or(c.Name, hostOf(c.Issuer)), ClientID: c.ClientID, ClientSecret: c.ClientSecret,
		Scopes: union([]string{"openid"}, c.Scopes), ScopesFor: c.ScopesFor, HTTPClient: c.HTTPClient,
		ConfirmEvery: c.ConfirmEvery, MaxUnconfirmed: c.MaxUnconfirmed, APIOrigins: c.APIOrigins,
	}.withAPI(originOf(c.Issuer))
	var m configErrors
	m.checkApp(app)
	m.checkIssuer(c.Issuer)
	m.checkParams(c.Params)
	m.checkEndedErrors(c.EndedErrors)
	if err := m.err("OIDC"); err != nil {
		return nil, err
	}
	config := oidc.Config{Issuer: c.Issuer, AuthStyle: c.AuthStyle, TrustedAudiences: slices.Clone(c.TrustedAudiences)}
	p := newOIDCProvider(app, c.Params, config, standard{})
	p.useUserInfo, p.asksOffline, p.endedErrors = true, !c.DisableOfflineAccess, slices.Clone(c.EndedErrors)
	p.info.Public, p.info.OrganizationOptional = isPublic(c.Issuer), c.OrganizationOptional
	return p, nil
}

// A vendor is what differs between OpenID Connect providers, besides their [oidc.Config].
type vendor interface {
	// request adds to params what asks for a refresh token or a fresh sign-in, and
	// returns the scopes to send.
	request(in oauthmcp.ProviderSignIn, params map[string]string) (scopes []string)
	// complete sets the fields of an identity that come from the vendor's own claims.
	complete(identity *oauthmcp.Identity, claims oidc.Claims)
}

// standard is OpenID Connect as it is specified.
type standard struct{}

func (standard) request(in oauthmcp.ProviderSignIn, params map[string]string) []string {
	if _, set := params["prompt"]; !set && slices.Contains(in.Scopes, offlineAccess) {
		params["prompt"] = "consent" // without it the scope is ignored (OpenID Connect Core, section 11)
	}
	if in.Fresh {
		params["prompt"] = strings.Join(union([]string{"login"}, strings.Fields(params["prompt"])), " ")
		params["max_age"] = "0"
	}
	return in.Scopes
}

func (standard) complete(identity *oauthmcp.Identity, claims oidc.Claims) {
	identity.Organization = claims.Text("tenant")
}

type oidcProvider struct {
	base
	client      *oidc.Provider
	vendor      vendor
	useUserInfo bool
	// asksOffline adds offline_access to a sign-in for a grant, if the provider lists it.
	asksOffline bool
}

// newOIDCProvider completes c with the app's credentials and HTTP client.
func newOIDCProvider(a App, params map[string]string, c oidc.Config, v vendor) *oidcProvider {
	c.ClientID, c.ClientSecret = a.ClientID, a.ClientSecret
	c.HTTP = oauthclient.NewHTTPClient(a.HTTPClient, requestTimeout)
	return &oidcProvider{base: newBase(a, params), client: oidc.New(c), vendor: v}
}

func (p *oidcProvider) SignInURL(ctx context.Context, in oauthmcp.ProviderSignIn) (string, error) {
	if in.Nonce == "" {
		return "", errors.New("upstream: an OpenID Connect sign-in needs a Nonce")
	}
	if err := checkSignIn(in); err != nil {
		return "", err
	}
	r := oidc.Request{Request: p.request(in), Nonce: in.Nonce}
	r.Params["login_hint"] = cmp.Or(in.LoginHint, r.Params["login_hint"])
	if p.asksOffline && !in.IdentifyOnly {
		listed, err := p.client.SupportsScope(ctx, offlineAccess)
		if err != nil {
			return "", wrap(err)
		}
		if listed {
			r.Scopes = union(r.Scopes, []string{offlineAccess})
		}
	}
	in.Scopes = r.Scopes // the vendor sees the host's scopes too
	r.Scopes = p.vendor.request(in, r.Params)
	address, err := p.client.AuthorizationURL(ctx, r)
	if err != nil {
		return "", wrap(err)
	}
	return address, nil
}

func (p *oidcProvider) Identify(ctx context.Context, in oauthmcp.ProviderSignIn, callback url.Values) (oauthmcp.Identity, error) {
	r := oidc.Request{Request: p.request(in), Nonce: in.Nonce}
	r.WantsEmail = p.useUserInfo && slices.Contains(r.Scopes, "email")
	person, err := p.client.Identify(ctx, r, callback)
	if err != nil {
		return oauthmcp.Identity{}, p.signInError(err, "")
	}
	identity := oauthmcp.Identity{
		Issuer:        person.IDToken.Issuer,
		Subject:       person.IDToken.Subject,
		Name:          person.Name,
		Email:         person.Email,
		EmailVerified: person.EmailVerified,
		SignedInAt:    person.IDToken.AuthTime,
		Claims:        person.Claims,
		Token:         person.Token,
	}
	p.vendor.complete(&identity, person.IDToken.Claims)
	return identity, nil
}

func (p *oidcProvider) Refresh(ctx context.Context, t *oauth2.Token) (*oauth2.Token, error) {
	if t == nil || t.RefreshToken == "" {
		return nil, errNoRefreshToken
	}
	token, err := p.client.Refresh(ctx, t.RefreshToken)
	if err != nil {
		return nil, p.refreshError(err)
	}
	return token, nil
}
