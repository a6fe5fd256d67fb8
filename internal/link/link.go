// Package link keeps the accounts that people have linked at other services, and hands their
// tokens to tools and jobs. A link belongs to a person and their tenant, and outlives their grants.
//
// The pages on which a link is made are in package oauthmcp, with the rest of the browser flow.
package link

import (
	"context"
	"errors"
	"slices"

	"github.com/gooauthmcp/go-oauthmcp/internal/admit"
	"github.com/gooauthmcp/go-oauthmcp/internal/audit"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
	"github.com/gooauthmcp/go-oauthmcp/internal/revocation"
	"github.com/gooauthmcp/go-oauthmcp/internal/upstreamtoken"
)

const maxLinksHinted = 100

// ErrNotLinked means that the person has to link the account: for the first time, again, or with
// more scopes.
var ErrNotLinked = errors.New("the account is not linked")

// A ProviderReplacedError refuses a job because the tenant no longer has the identity provider that
// the link's person is from. A new link would cure that.
type ProviderReplacedError struct {
	Link    *grant.Grant
	Refusal *catalog.Entry
}

func (*ProviderReplacedError) Error() string {
	return "the person's identity provider has been replaced"
}

// Accounts are one issuer's links.
type Accounts struct {
	Grants    *grant.Manager
	Gate      *admit.Gate
	Resources *resource.Finder
	Tokens    *upstreamtoken.Keeper
	Revoker   *revocation.Revoker
	Audit     *audit.Log
	// RevokeRemoved and RevokeReplaced revoke a link's token at its provider, if that is safe.
	RevokeRemoved, RevokeReplaced func(context.Context, *grant.Grant)

	recent recentIDs
}

// A Caller is a tool's caller, or the person whom a job names.
type Caller struct {
	*admit.Principal
	// Grant is nil for a job, and for a credential such as an API key.
	Grant *grant.Grant
}

// OutsideCaller returns who holds the caller's outside token. It is nil if they have none, or if the
// host has changed the principal into a job for someone else.
func (c Caller) OutsideCaller() *admit.OutsideCaller {
	if o := c.Outside; o != nil && o.Subject == c.Subject && (o.Person.Tenant == "" || o.Person.Tenant == c.Tenant) {
		return o
	}
	return nil
}

// isJob reports whether the host has named the caller, and no credential of theirs. Any changed copy
// of a caller with an API key is a job too.
func (c Caller) isJob() bool {
	return c.Grant == nil && c.OutsideCaller() == nil && (c.KeyOwner == "" || c.KeyOwner != c.Subject)
}

// Token returns the caller's link with a token that meets the need. Its error is [ErrNotLinked], a
// [*ProviderReplacedError], a refusal of the catalog or an outage.
func (a *Accounts) Token(ctx context.Context, caller Caller, need upstreamtoken.Need) (*grant.Grant, error) {
	link, err := a.load(ctx, grant.LinkKey{Subject: caller.Subject, Tenant: caller.Tenant, Provider: need.Provider.ID}, need)
	if err != nil {
		return nil, err
	}
	if err := a.admit(ctx, caller, link); err != nil {
		return nil, err
	}
	link, err = a.Tokens.Usable(ctx, link, need)
	switch {
	case errors.Is(err, grant.ErrGone):
		return nil, ErrNotLinked
	case err != nil:
		return nil, err
	case !need.IsMetBy(link.Upstream): // a refresh can take scopes away
		return nil, ErrNotLinked
	}
	if err := a.Grants.KeepLink(ctx, link); errors.Is(err, grant.ErrGone) {
		return nil, ErrNotLinked
	} else if err != nil {
		a.Audit.Warn(ctx, audit.ForGrant(link), "a link's life could not be extended", err)
	}
	return link, nil
}

// load returns a link that has the scopes, and that no revocation has ended.
func (a *Accounts) load(ctx context.Context, key grant.LinkKey, need upstreamtoken.Need) (*grant.Grant, error) {
	link, err := a.find(ctx, key)
	if err == nil {
		// The host may have given the provider's ID to another service, which must not get this token.
		moved := need.Provider.Issuer != "" && need.Provider.Issuer != link.Link.Issuer
		if moved || !need.IsMetBy(link.Upstream) {
			return nil, ErrNotLinked
		}
		err = a.Grants.CheckCutoffs(ctx, link.Owner(), link.Cutoffs)
	}
	if errors.Is(err, grant.ErrGone) {
		return nil, ErrNotLinked
	}
	return link, err
}

// OmitsTenant reports whether a job that names no tenant has missed a link because that has one. A job
// that names a tenant learns nothing of links outside it. It is only a hint, so an outage is a no.
func (a *Accounts) OmitsTenant(ctx context.Context, caller Caller, provider string) bool {
	if !caller.isJob() || caller.Tenant != "" {
		return false
	}
	links, _, _ := a.Grants.ListLinks(ctx, caller.Subject, "", "", maxLinksHinted)
	links = slices.DeleteFunc(links, func(g *grant.Grant) bool { return g.Upstream.Provider != provider })
	return len(links) > 0 && !slices.ContainsFunc(links, func(g *grant.Grant) bool { return g.Tenant() == "" })
}

// Save stores a new link, and ends those that it replaces. It can be repeated with the same attempt.
func (a *Accounts) Save(ctx context.Context, link *grant.Grant, attempt string) error {
	// Listed first, so that of two links made at once neither deletes the other.
	older, err := a.Grants.FiledLinks(ctx, link.LinkKey())
	if err != nil {
		return err
	}
	if err := a.adoptPerson(ctx, link, older); err != nil {
		return err
	}
	if err := a.Grants.CreateLink(ctx, link, attempt); err != nil {
		return err
	}
	for _, old := range slices.DeleteFunc(older, func(g *grant.Grant) bool { return g.ID == link.ID }) {
		if err := a.Revoker.Grant(ctx, old, "replaced"); err != nil {
			return err
		}
		if old.IsLink() && old.Upstream.AccessToken != link.Upstream.AccessToken {
			a.RevokeReplaced(ctx, old)
		}
	}
	a.Audit.Record(ctx, audit.ForGrant(link), audit.Linked, "")
	return nil
}

// Remove ends a link, and any other with its key, which would otherwise take its place.
func (a *Accounts) Remove(ctx context.Context, link *grant.Grant, reason string) error {
	ctx = context.WithoutCancel(ctx)
	others, err := a.Grants.FiledLinks(ctx, link.LinkKey())
	if err != nil {
		return err
	}
	others = slices.DeleteFunc(others, func(g *grant.Grant) bool { return g.ID == link.ID })
	// The one that was named goes last, so that a retry still finds it.
	for _, g := range append(others, link) {
		if err := a.Revoker.Grant(ctx, g, reason); err != nil {
			return err
		}
		if g.IsLink() {
			a.RevokeRemoved(ctx, g)
		}
	}
	return nil
}
