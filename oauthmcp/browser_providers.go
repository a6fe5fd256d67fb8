package oauthmcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
)

// offeredProviders returns the providers that a hand-over leaves the person to choose from. tenant
// is the one whose address they came to, if any.
func (b *browser) offeredProviders(ctx context.Context, to handOverError, tenant string) (providerList, error) {
	if p, ok := b.providers.byID(to.id); ok {
		return providerList{p}, nil
	}
	if to.tenant != "" && b.tenantProviders == nil {
		return nil, catalog.HostMistake.Because(errors.New("UseTenantProvider needs Config.ProviderResolver"))
	}
	if to.id != "" || (len(b.providers) == 0 && b.tenantProviders == nil) {
		return nil, catalog.HostMistake.Because(fmt.Errorf("UseProvider(%q) matches nothing in Config.Providers", to.id))
	}
	tenant = cmp.Or(to.tenant, tenant)
	p, err := b.tenantProviders.findAnonymously(ctx, ProviderQuery{Tenant: tenant})
	switch {
	case !errors.Is(err, ErrNoProvider):
		return providerList{p}, err
	case to.tenant != "" || len(b.providers) == 0:
		return nil, catalog.NoSignIn.Because(fmt.Errorf("there is no provider for the tenant %.100q", tenant))
	}
	return b.providers, nil
}

// findProvider returns one of Config.Providers or a tenant's own, or else ErrNoProvider or an outage.
func (b *browser) findProvider(ctx context.Context, id string) (provider, error) {
	if id, ok := strings.CutPrefix(id, tenantProviderPrefix); ok {
		return b.tenantProviders.findAnonymously(ctx, ProviderQuery{ID: id})
	}
	if p, ok := b.providers.byID(id); ok {
		return p, nil
	}
	return provider{}, ErrNoProvider
}

// chosenProvider returns the form's choice among those that the page offered.
func (b *browser) chosenProvider(ctx context.Context, offered []string) (provider, error) {
	notOffered := catalog.MalformedRequest.Withf("That sign-in provider was not offered.")
	if len(offered) == 0 {
		return provider{}, notOffered
	}
	id := cmp.Or(b.form.Get("provider"), offered[0])
	if !slices.Contains(offered, id) {
		return provider{}, notOffered
	}
	found, err := b.findProviders(ctx, []string{id})
	if err != nil {
		return provider{}, err
	}
	return found[0], nil
}

// findProviders returns providers that a page offered.
func (b *browser) findProviders(ctx context.Context, offered []string) (found providerList, err error) {
	for _, id := range offered {
		p, err := b.findProvider(ctx, id)
		if errors.Is(err, ErrNoProvider) {
			return nil, catalog.FormExpired.Withf("Its sign-in provider has been removed.")
		} else if err != nil {
			return nil, err
		}
		found = append(found, p)
	}
	return found, nil
}

// signInForPage takes the choice of a provider on a page that no client asked for.
func (b *browser) signInForPage(ctx context.Context, form sealedForm, in upstreamSignIn) error {
	p, err := b.chosenProvider(ctx, form.Providers)
	if err != nil {
		return err
	}
	in.Scopes = p.scopesFor(nil)
	return b.startSignIn(ctx, p, in.withPrompt(prompt{selectAccount: form.SelectAccount}))
}

// providerOf returns the provider at which a sign-in began. If a tenant has changed it since, the
// answer of the old issuer must not go to the new one (RFC 9700 §4.4).
func (b *browser) providerOf(ctx context.Context, in upstreamSignIn) (provider, error) {
	if p, ok := b.linkProviders.byID(in.Provider); ok && in.Link != nil {
		return p, nil
	}
	p, err := b.findProvider(ctx, in.Provider)
	if errors.Is(err, ErrNoProvider) || (err == nil && (p.tenant != in.Tenant || p.issuer != in.Issuer)) {
		return provider{}, catalog.BadCallback.Because(errors.New("the provider has been removed or changed"))
	}
	return p, err
}
