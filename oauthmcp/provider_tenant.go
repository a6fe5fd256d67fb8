package oauthmcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/cimd"
	"github.com/gooauthmcp/go-oauthmcp/internal/admit"
	"github.com/gooauthmcp/go-oauthmcp/internal/cache"
	"github.com/gooauthmcp/go-oauthmcp/internal/call"
	"github.com/gooauthmcp/go-oauthmcp/internal/capacity"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/display"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/oauthclient"
	"github.com/gooauthmcp/go-oauthmcp/internal/observe"
	"github.com/gooauthmcp/go-oauthmcp/internal/sliceset"
	"github.com/gooauthmcp/go-oauthmcp/internal/tenantid"
)

const (
	// tenantProviderPrefix keeps the IDs of tenants' providers apart from those of Config.Providers.
	tenantProviderPrefix = "sso/"
	// maxTenantResponse and maxTenantClients bound the memory of discovery documents and key sets
	// that customers choose. A provider that is forgotten is only discovered again.
	maxTenantResponse = 128 << 10
	maxTenantClients  = 1000
)

// tenantProviders makes providers of the answers of Config.ProviderResolver. It is nil without one.
type tenantProviders struct {
	resolver ProviderResolver
	timeout  time.Duration
	network  cimd.Network
	http     *http.Client
	clients  *cache.Cache[string, *tenantClient]
	// lookups are for those who have yet to sign in.
	lookups *capacity.Lookups
}

func newTenantProviders(c *Config, meter *capacity.Meter) *tenantProviders {
	if c.ProviderResolver == nil {
		return nil
	}
	guarded := &http.Client{Transport: newSafeClient(c, false).RoundTripper(maxTenantResponse)}
	return &tenantProviders{
		resolver: c.ProviderResolver, timeout: c.CallTimeout, network: c.Network, lookups: meter.NewLookups(),
		http:    oauthclient.NewHTTPClient(guarded, c.CallTimeout),
		clients: cache.ByString(cache.Options[string, *tenantClient]{Size: maxTenantClients}),
	}
}

// findAnonymously is find within the share of callers who are not signed in.
func (t *tenantProviders) findAnonymously(ctx context.Context, q ProviderQuery) (provider, error) {
	if t == nil || !tenantid.Valid(q.ID+q.Tenant) {
		return provider{}, ErrNoProvider
	}
	asked := q.ID + "/" + q.Tenant
	release, err := capacity.ShareOf(t.lookups.Attach(ctx, asked)).Acquire(ctx)
	if err != nil {
		return provider{}, err
	}
	defer release()
	p, err := t.find(context.WithoutCancel(ctx), q) // hanging up must not free the slot early
	if err == nil {
		t.lookups.Found.Add(asked)
	}
	return p, err
}

// find returns a provider, ErrNoProvider or an outage.
func (t *tenantProviders) find(ctx context.Context, q ProviderQuery) (provider, error) {
	p, err := call.Resolve(ctx, observe.ProviderResolver, t.timeout, func(ctx context.Context) (TenantProvider, error) { return t.resolver.ResolveProvider(ctx, q) })
	switch {
	case errors.Is(err, ErrNoProvider):
		return provider{}, ErrNoProvider
	case err != nil:
	case cmp.Or(q.ID, p.ID) != p.ID || cmp.Or(q.Tenant, p.Tenant) != p.Tenant:
		err = fmt.Errorf("ID, Tenant: the answer has %.100q and %.100q", p.ID, p.Tenant)
	default:
		err = p.Validate(t.network)
	}
	if err != nil {
		return provider{}, catalog.Unavailable.Because(fmt.Errorf("Config.ProviderResolver, for %+v: %w", q, err))
	}

	issuer, _ := url.Parse(p.Issuer)
	info := ProviderInfo{
		ID: tenantProviderPrefix + p.ID, Name: cmp.Or(display.Name(p.Name), issuer.Host),
		Scopes: sliceset.Union([]string{"openid"}, p.Scopes), ConfirmEvery: p.ConfirmEvery, MaxUnconfirmed: p.MaxUnconfirmed,
	}
	if len(p.Scopes) == 0 {
		info.Scopes = append(info.Scopes, "email", "profile")
	}
	client := &tenantOIDC{info: info, forceOfflineAccess: p.ForceOfflineAccess, client: func() *tenantClient { return t.clientFor(p) }}
	return provider{Provider: client, ProviderInfo: info, tenant: p.Tenant, issuer: p.Issuer, emailDomains: p.EmailDomains, signInOnly: p.SignInOnly}, nil
}

func (t *tenantProviders) clientFor(p TenantProvider) *tenantClient {
	c, found := t.clients.GetIfPresent(p.ID)
	if !found {
		c = t.clients.SetIfAbsent(p.ID, newTenantClient(p, t.http))
	}
	if c.credentials != p.credentials() {
		c = newTenantClient(p, t.http)
		t.clients.Set(p.ID, c)
	}
	return c
}

// findForPerson returns the provider that a person signed in with, or admit.ErrProviderGone. So their
// upstream refresh token goes to no issuer but the one that is sealed with it.
func (t *tenantProviders) findForPerson(ctx context.Context, person grant.Person) (provider, error) {
	if t == nil { // another replica may have it
		return provider{}, catalog.ProviderUnavailable.Because(errors.New("the person signed in at a tenant's provider, and Config.ProviderResolver is not set"))
	}
	p, err := t.find(ctx, ProviderQuery{ID: strings.TrimPrefix(person.TenantProvider, tenantProviderPrefix)})
	if errors.Is(err, ErrNoProvider) || (err == nil && (p.tenant != person.Tenant || p.issuer != person.Issuer)) {
		return provider{}, admit.ErrProviderGone
	}
	return p, err
}

// forAdmission is [tenantProviders.findForPerson], for admission.
func (t *tenantProviders) forAdmission(ctx context.Context, person grant.Person) (admit.Provider, error) {
	p, err := t.findForPerson(ctx, person)
	return admit.Provider{ConfirmEvery: p.ConfirmEvery, MaxUnconfirmed: p.MaxUnconfirmed, EmailDomains: p.emailDomains, SignInOnly: p.signInOnly}, err
}
