package oauthmcp

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/cimd"
	"github.com/gooauthmcp/go-oauthmcp/internal/mistakes"
	"github.com/gooauthmcp/go-oauthmcp/internal/netpolicy"
	"github.com/gooauthmcp/go-oauthmcp/internal/oauthclient"
	"github.com/gooauthmcp/go-oauthmcp/internal/safehttp"
	"github.com/gooauthmcp/go-oauthmcp/internal/sharedissuer"
	"github.com/gooauthmcp/go-oauthmcp/internal/tenantid"
)

// A ProviderResolver finds the OpenID Connect provider that a customer's administrator has
// supplied. It is asked at each step of a sign-in, at every token issue, and for each grant in
// use once per EntitlementTTL. So removing a provider, or changing its issuer, signs its people out.
type ProviderResolver interface {
	// ResolveProvider returns the provider, or ErrNoProvider. Any other error, and a provider that
	// fails [TenantProvider.Validate], is an outage.
	ResolveProvider(ctx context.Context, q ProviderQuery) (TenantProvider, error)
}

// ProviderResolverFunc makes a function a [ProviderResolver].
type ProviderResolverFunc func(ctx context.Context, q ProviderQuery) (TenantProvider, error)

// ResolveProvider calls f.
func (f ProviderResolverFunc) ResolveProvider(ctx context.Context, q ProviderQuery) (TenantProvider, error) {
	return f(ctx, q)
}

// ErrNoProvider is a [ProviderResolver]'s answer if none matches.
var ErrNoProvider = errors.New("oauthmcp: no such provider")

// A ProviderQuery has either an ID, or a Tenant whose people are about to sign in. Anyone can have
// sent it.
type ProviderQuery struct{ ID, Tenant string }

// A TenantProvider is a customer's own identity provider. It is not trusted as Config.Providers
// are: it is reached only at public addresses, everyone who signs in there is that tenant's person
// whatever it says of them, and no email address of theirs counts as verified.
type TenantProvider struct {
	// ID is spelt like a tenant's, and may be the same. The redirect URI to register at the provider is
	// this server's issuer followed by "/oauth/callback/sso/" and the ID, with the default PathPrefix.
	// Hooks see it as "sso/" and the ID.
	ID     string
	Tenant string
	// Name is shown to people. The default is the issuer's host.
	Name string
	// Issuer is exactly the issuer in the provider's discovery document.
	Issuer string
	// ClientID is required. ClientSecret is empty for a public client.
	ClientID, ClientSecret string
	// AuthStyle says how the secret is sent. If it is zero, the provider's metadata decides.
	AuthStyle oauth2.AuthStyle
	// Scopes are asked for along with openid and, if the provider lists it, offline_access. The
	// default is email and profile.
	Scopes []string
	// ForceOfflineAccess is for a provider that needs that scope, but does not list it.
	ForceOfflineAccess bool
	// EmailDomains are those that you have checked to be the customer's. After a sign-in here,
	// Config.OpenID passes on User.EmailVerified only for an address at exactly one of them, since the
	// customer's administrator can sign in as any account that is linked to this provider.
	EmailDomains []string
	// SignInOnly matters only with Config.Enterprise. It lets people in although the TenantResolver
	// does not know their tenant, and so with no contract, rules or directory.
	SignInOnly bool
	// ConfirmEvery and MaxUnconfirmed are as in [ProviderInfo].
	ConfirmEvery, MaxUnconfirmed time.Duration
}

// Validate names every mistake in p, for the host to show to the administrator before it saves p.
// Pass Config.Network, whose zero value allows only a public issuer. It does no I/O, so a public name
// that resolves to a private address is refused only at sign-in.
func (p TenantProvider) Validate(network cimd.Network) error {
	var m mistakes.List
	if !tenantid.Valid(p.ID) {
		m.Add("ID", "%.100q %s", p.ID, tenantid.Rule)
	}
	if !tenantid.Valid(p.Tenant) {
		m.Add("Tenant", "%.100q %s", p.Tenant, tenantid.Rule)
	}
	m.Check("Issuer", checkTenantIssuer(p.Issuer, network))
	if p.ClientID == "" {
		m.Add("ClientID", "is required")
	}
	m.Check("ClientID", oauthclient.CheckOneLine(p.ClientID))
	m.Check("ClientSecret", oauthclient.CheckOneLine(p.ClientSecret))
	if size := len(p.ClientID) + len(p.ClientSecret) + len(strings.Join(p.Scopes, " ")); size > 8<<10 {
		m.Add("ClientID, ClientSecret, Scopes", "have %d bytes in all; the limit is 8 KiB", size)
	}
	m.Check("AuthStyle", checkAuthStyle(p.AuthStyle))
	if p.ConfirmEvery < 0 || p.MaxUnconfirmed < 0 {
		m.Add("ConfirmEvery, MaxUnconfirmed", "must not be negative")
	}
	return errors.Join(m...)
}

func checkTenantIssuer(issuer string, network cimd.Network) error {
	u, err := safehttp.ParseURL(issuer)
	switch {
	case err != nil:
		return err
	case netpolicy.Policy{Loopback: network.AllowLoopback}.CheckHost(u.Hostname()) != nil:
		return errors.New("must be at a public address; only a development server, with Config.Network.AllowLoopback, reaches its own machine")
	case len(issuer) > maxSubjectSize || strings.ContainsAny(issuer, "?# "): // OpenID Connect Discovery §3
		return fmt.Errorf("must have no query, fragment or space, and at most %d bytes", maxSubjectSize)
	case strings.Contains(issuer, "/.well-known/"):
		return errors.New("is the address of a discovery document; give the issuer that the document names")
	case sharedissuer.Check(issuer, "") != nil:
		return errors.New("is shared by everyone who has an account there, so all of them would be this tenant's people")
	}
	return nil
}

func checkAuthStyle(style oauth2.AuthStyle) error {
	if style < oauth2.AuthStyleAutoDetect || style > oauth2.AuthStyleInHeader {
		return errors.New("is not one of x/oauth2's")
	}
	return nil
}
