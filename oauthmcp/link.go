package oauthmcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
)

// A LinkRequiredError says that the person has to link their account at one of
// Config.LinkProviders: for the first time, again, or with more scopes. A tool returns it, wrapped or
// not, and the gosdk and mcpgo adapters ask the person in the way that their client supports.
type LinkRequiredError struct {
	// Provider is the provider's ID, and ProviderName what people call it.
	Provider, ProviderName string
	// Scopes are those that the caller asked for.
	Scopes []string
	// URL is a page of this server that links the account. It holds no authority: it works only for
	// someone who is signed in as that person, and for 24 hours. It is empty if they have no way to
	// sign in by browser.
	URL string

	// providerReplaced is set if there is a link, made by a sign-in that the person's tenant no longer has.
	providerReplaced bool
}

// Error returns words for the person, or for the model that tells them.
func (e *LinkRequiredError) Error() string {
	switch {
	case e.URL == "":
		return "This needs a linked " + e.ProviderName + " account, and the caller has no way to sign in by browser to link one."
	case e.providerReplaced:
		return "Your organization has changed how you sign in, so your " + e.ProviderName + " account has to be linked again. Open " + e.URL + " to link it."
	}
	return "This needs access to your " + e.ProviderName + " account. Open " + e.URL + " to link it, then try again."
}

// Unwrap returns [ErrNoUpstreamToken].
func (e *LinkRequiredError) Unwrap() error { return ErrNoUpstreamToken }

// A Link is an account that a person has linked at one of Config.LinkProviders.
type Link struct {
	ID              string
	Subject, Tenant string
	// Provider is the provider's ID, and ProviderName what people call it.
	Provider, ProviderName string
	// Account is the person's subject there, and AccountName what the provider calls them.
	Account, AccountName string
	// Scopes are the provider's, as it granted them.
	Scopes []string
	// UsedAt may be up to an hour behind. Each use extends ExpiresAt.
	LinkedAt, UsedAt, ExpiresAt time.Time
}

func describeLink(g *grant.Grant, providers providerList) Link {
	p, _ := providers.byID(g.Upstream.Provider) // it may have been removed since
	return Link{
		ID: g.ID, Subject: g.Subject, Tenant: g.Tenant(),
		Provider: g.Upstream.Provider, ProviderName: cmp.Or(p.Name, g.Upstream.Provider),
		Account: g.Link.Account, AccountName: g.Link.Name, Scopes: strings.Fields(g.Upstream.Scope),
		LinkedAt: time.UnixMilli(g.CreatedAt), UsedAt: time.UnixMilli(g.RefreshedAt), ExpiresAt: time.UnixMilli(g.ExpiresAt),
	}
}

// ListLinks returns up to 100 links of a Subject, a Tenant or both, in no order. It pages as
// [Server.ListGrants] does.
func (s *Server) ListLinks(ctx context.Context, sel Selector, cursor string) (links []Link, next string, err error) {
	ctx, end := s.administer(ctx, "ListLinks")
	defer end(&err)
	if sel == (Selector{}) || sel != (Selector{Subject: sel.Subject, Tenant: sel.Tenant}) {
		return nil, "", invalidCall(errors.New("oauthmcp: a link belongs to a person, so its Selector has a Subject, a Tenant or both, and nothing else"))
	}
	page, next, err := s.grants.ListLinks(ctx, sel.Subject, sel.Tenant, cursor, 100)
	if err != nil {
		return nil, "", fmt.Errorf("oauthmcp: %w", err)
	}
	for _, g := range page {
		links = append(links, describeLink(g, s.browser.linkProviders))
	}
	return links, next, nil
}

// RevokeLink ends a link, and tries once to revoke its token at the provider. One that has already
// ended is no error. After an error, call it again.
func (s *Server) RevokeLink(ctx context.Context, id string) (err error) {
	ctx, end := s.administer(ctx, "RevokeLink")
	defer end(&err)
	if !grant.IsID(id) {
		return invalidCall(errors.New("oauthmcp: a link's ID is 32 hexadecimal digits"))
	}
	g, err := s.grants.Load(ctx, id)
	if errors.Is(err, grant.ErrGone) {
		return nil
	}
	if err == nil && !g.IsLink() {
		return invalidCall(errors.New("oauthmcp: that is the ID of a grant, which RevokeGrant ends"))
	}
	if err == nil {
		err = s.browser.links.Remove(ctx, g, "admin")
	}
	if err != nil {
		return fmt.Errorf("oauthmcp: %w", err)
	}
	return nil
}
