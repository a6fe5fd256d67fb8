package oauthmcp

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"time"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/admit"
	"github.com/gooauthmcp/go-oauthmcp/internal/call"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/mistakes"
	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
	"github.com/gooauthmcp/go-oauthmcp/internal/sliceset"
	"github.com/gooauthmcp/go-oauthmcp/internal/upstreamtoken"
)

// A provider is a [Provider] with its description.
type provider struct {
	Provider
	ProviderInfo
	api upstreamtoken.Origins
	// The rest is set only for a tenant's own provider.
	tenant, issuer string
	emailDomains   []string
	signInOnly     bool
}

// scopesFor returns the provider's scopes that go with these of ours.
func (p provider) scopesFor(scopes []string) []string {
	upstream := slices.Clone(p.Scopes)
	for _, scope := range scopes {
		upstream = sliceset.Union(upstream, p.ScopesFor[scope])
	}
	return upstream
}

// forTokens returns what the keeper of upstream tokens needs to know.
func (p provider) forTokens() upstreamtoken.Provider {
	return upstreamtoken.Provider{ID: p.ID, Issuer: p.Issuer, TokenLifetime: p.TokenLifetime, ImpliedScopes: p.ImpliedScopes}
}

// A providerList is Config.Providers or Config.LinkProviders, checked.
type providerList []provider

var providerID = regexp.MustCompile(`^[a-z0-9-]{1,64}$`)

func newProviderList(m *mistakes.List, name string, providers []Provider, resources *resource.Finder) providerList {
	var list providerList
	scopes := resources.OfferedScopes()
	for i, p := range providers {
		field := fmt.Sprintf("%s[%d]", name, i)
		if p == nil {
			m.Add(field, "is nil")
			continue
		}
		info := p.Info()
		if _, taken := list.byID(info.ID); taken || !providerID.MatchString(info.ID) || info.Name == "" {
			m.Add(field, "needs a Name, and an ID of its own made of lowercase letters, digits and hyphens; it has %q", info.ID)
		}
		if info.ConfirmEvery < 0 || info.MaxUnconfirmed < 0 || info.TokenLifetime < 0 {
			m.Add(field, "has a negative ConfirmEvery, MaxUnconfirmed or TokenLifetime")
		}
		for scope := range info.ScopesFor {
			if !slices.Contains(scopes, scope) {
				m.Add(field, "ScopesFor names %q, which is not a scope of any resource, or is Retired", scope)
			}
		}
		api, err := upstreamtoken.ParseOrigins(info.APIOrigins)
		if err != nil {
			m.Add(field, "APIOrigins %v", err)
		}
		list = append(list, provider{Provider: p, ProviderInfo: info, api: api})
	}
	return list
}

// newLinkProviderList checks Config.LinkProviders. An ID has one callback and one list of API
// origins, so it cannot name one provider for sign-in and another for links.
func newLinkProviderList(m *mistakes.List, c *Config, signIn providerList, resources *resource.Finder) providerList {
	list := newProviderList(m, "LinkProviders", c.LinkProviders, resources)
	if len(list) > 0 && !c.hasBrowserSignIn() {
		m.Add("LinkProviders", "needs an Authenticator, Providers or a ProviderResolver, since a person signs in to link an account")
	}
	for _, p := range list {
		if other, ok := signIn.byID(p.ID); ok && !reflect.DeepEqual(other.ProviderInfo, p.ProviderInfo) {
			m.Add("LinkProviders", "has another provider with the ID %q than Providers has; use the same one, or another ID", p.ID)
		}
	}
	return list
}

// findInEither finds a provider in this list, or else in the other.
func (list providerList) findInEither(other providerList, id string) (provider, bool) {
	if p, ok := list.byID(id); ok {
		return p, true
	}
	return other.byID(id)
}

// choices returns the providers that a page offers for its own sign-in.
func (list providerList) choices() (ids []string, choices []ProviderChoice) {
	for _, p := range list {
		ids, choices = append(ids, p.ID), append(choices, ProviderChoice{p.ID, p.Name, p.scopesFor(nil)})
	}
	return ids, choices
}

func (list providerList) byID(id string) (provider, bool) {
	i := slices.IndexFunc(list, func(p provider) bool { return p.ID == id })
	if i < 0 {
		return provider{}, false
	}
	return list[i], true
}

// forAdmission returns each provider's settings, by ID.
func (list providerList) forAdmission() map[string]admit.Provider {
	byID := map[string]admit.Provider{}
	for _, p := range list {
		byID[p.ID] = admit.Provider{ConfirmEvery: p.ConfirmEvery, MaxUnconfirmed: p.MaxUnconfirmed, OrganizationOptional: p.OrganizationOptional}
	}
	return byID
}

// refresherFinder finds a grant's provider for the keeper of upstream tokens.
func refresherFinder(signIn, links providerList, tenants *tenantProviders, timeout time.Duration) func(context.Context, *grant.Grant) (upstreamtoken.Refresher, error) {
	return func(ctx context.Context, g *grant.Grant) (upstreamtoken.Refresher, error) {
		list, field := signIn, "Providers"
		if g.IsLink() {
			list, field = links, "LinkProviders"
		} else if g.Person.TenantProvider != "" {
			p, err := tenants.findForPerson(ctx, g.Person)
			if errors.Is(err, admit.ErrProviderGone) {
				return nil, upstreamtoken.ErrEnded
			}
			return p.refresher(timeout), err
		}
		p, ok := list.byID(g.Upstream.Provider)
		if !ok { // another replica may have it
			return nil, catalog.ProviderOutage(g.IsLink()).Because(fmt.Errorf("the grant's provider, %q, is not in Config.%s", g.Upstream.Provider, field))
		}
		return p.refresher(timeout), nil
	}
}

func (p provider) refresher(timeout time.Duration) upstreamtoken.Refresher {
	return func(ctx context.Context, old *oauth2.Token) (*oauth2.Token, error) {
		// A provider built on an oauth2.TokenSource would hand an unexpired token straight back.
		old.Expiry = time.Now().Add(-time.Second)
		t, err := call.Ask(ctx, p.target("Refresh"), timeout, func(ctx context.Context) (*oauth2.Token, error) { return p.Refresh(ctx, old) })
		if errors.Is(err, ErrDenied) {
			return nil, upstreamtoken.ErrEnded
		}
		return t, err
	}
}
