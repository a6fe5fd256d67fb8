package upstream

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/oauthclient"
	"github.com/gooauthmcp/go-oauthmcp/internal/oauthclient/oidc"
	"github.com/gooauthmcp/go-oauthmcp/internal/sliceset"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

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
	oidc.Prompt{Fresh: in.Fresh, MaxAge: in.MaxAge, SelectAccount: in.SelectAccount}.AddTo(params, in.Scopes)
	return in.Scopes
}

func (standard) complete(identity *oauthmcp.Identity, claims oidc.Claims) {
	identity.Organization = claims.Text("tenant")
}

// An offlinePolicy says when a sign-in whose token is kept asks for offline_access.
type offlinePolicy int

const (
	offlineIfListed offlinePolicy = iota
	offlineAsNamed                // if the host's scopes have it
	offlineAlways
)

type oidcProvider struct {
	base
	client      *oidc.Provider
	vendor      vendor
	useUserInfo bool
	// asksForGroups adds the scope groups, if it is listed and a tenant's rules need the claim.
	asksForGroups bool
	offline       offlinePolicy
}

// newOIDCProvider completes c with the app's credentials and HTTP client.
func newOIDCProvider(a App, params map[string]string, c oidc.Config, v vendor) *oidcProvider {
	c.ClientID, c.ClientSecret = a.ClientID, a.ClientSecret
	c.HTTP = oauthclient.NewHTTPClient(a.HTTPClient, requestTimeout)
	p := &oidcProvider{base: newBase(a, params), client: oidc.New(c), vendor: v}
	p.info.Issuer = c.Issuer
	return p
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
	var err error
	if r.Scopes, err = p.scopes(ctx, in, r.Scopes); err != nil {
		return "", wrap(err)
	}
	in.Scopes = r.Scopes // the vendor sees the host's scopes too
	r.Scopes = p.vendor.request(in, r.Params)
	address, err := p.client.AuthorizationURL(ctx, r)
	if err != nil {
		return "", wrap(err)
	}
	return address, nil
}

// scopes adapts those that the host has named to what the provider lists.
func (p *oidcProvider) scopes(ctx context.Context, in oauthmcp.ProviderSignIn, named []string) ([]string, error) {
	scopes, err := p.client.Scopes(ctx, named, oidc.Needs{
		RefreshToken: p.offline == offlineIfListed && !in.IdentifyOnly, Groups: p.asksForGroups && in.GroupsClaim != "",
	})
	if (p.offline == offlineAlways && !in.IdentifyOnly) || (p.offline == offlineAsNamed && slices.Contains(named, oidc.OfflineAccess)) {
		scopes = sliceset.Distinct(scopes, []string{oidc.OfflineAccess})
	}
	return scopes, err
}

func (p *oidcProvider) Identify(ctx context.Context, in oauthmcp.ProviderSignIn, callback url.Values) (oauthmcp.Identity, error) {
	r := oidc.Request{Request: p.request(in), Nonce: in.Nonce}
	r.WantsEmail = p.useUserInfo && slices.Contains(r.Scopes, "email")
	if p.useUserInfo {
		r.GroupsClaim = in.GroupsClaim
		if r.GroupsClaim == "" && slices.Contains(r.Scopes, oidc.Groups) {
			r.GroupsClaim = oidc.Groups
		}
	}
	person, err := p.client.Identify(ctx, r, callback)
	if err != nil {
		return oauthmcp.Identity{}, p.signInError(err)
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
	return p.refresh(ctx, t, p.client.Refresh)
}

// RevokeToken implements [oauthmcp.TokenRevoker].
func (p *oidcProvider) RevokeToken(ctx context.Context, t *oauth2.Token) error {
	if err := p.client.Revoke(ctx, t); err != nil {
		return wrap(err)
	}
	return nil
}
