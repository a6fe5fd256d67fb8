package managed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/internal/call"
	"github.com/gooauthmcp/go-oauthmcp/internal/directory"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/observe"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// ErrNotListed means that a revocation names a tenant or an issuer that is not there now.
var ErrNotListed = errors.New("the TenantResolver does not list it")

// Names finds all the indexes that the grants of one of a tenant's people can be under, from
// the names that a revocation has for them. It never leaves the tenant.
type Names struct {
	authority *Authority
	// tenant has only its ID if the resolver does not know it.
	tenant enterprise.Tenant
}

// Names returns the names of who's tenant. With an error, which is [ErrNotListed] or an outage,
// they still find the grants that have who's own names. The authority may be nil.
func (a *Authority) Names(ctx context.Context, who enterprise.Revocation) (Names, error) {
	alone := Names{tenant: enterprise.Tenant{ID: who.Tenant}}
	if a == nil {
		return alone, fmt.Errorf("tenant %q: Config.Enterprise is not set, so %w", who.Tenant, ErrNotListed)
	}
	tenant, err := call.Resolve(ctx, observe.TenantResolver, a.Timeout, func(ctx context.Context) (enterprise.Tenant, error) {
		return a.Tenants.ResolveTenant(ctx, enterprise.TenantQuery{ID: who.Tenant})
	})
	switch {
	case errors.Is(err, enterprise.ErrNoTenant), err == nil && tenant.ID != who.Tenant:
		return alone, fmt.Errorf("tenant %q: %w", who.Tenant, ErrNotListed)
	case err != nil:
		return alone, fmt.Errorf("resolving a tenant: %w", err)
	}
	names := Names{a, tenant}
	if who.Issuer != "" && !slices.Contains(names.issuers(), who.Issuer) {
		return alone, fmt.Errorf("issuer %q of tenant %q: %w", who.Issuer, who.Tenant, ErrNotListed)
	}
	return names, nil
}

// Indexes returns the indexes of whoever has these names. If the directory fails, it returns
// those that it takes no directory to know, with the error.
func (n Names) Indexes(ctx context.Context, who grant.Person) ([]grant.Index, error) {
	indexes := n.Identities(who)
	if who.SessionID != "" {
		indexes = append(indexes, grant.BySession(n.tenant.ID, who.Issuer, who.SessionID))
	}
	if who.Email != "" {
		for _, issuer := range append(n.issuers(), who.Issuer) {
			indexes = append(indexes, grant.ByEmail(n.tenant.ID, issuer, who.Email))
		}
	}
	if n.tenant.SCIM == nil {
		return indexes, nil
	}
	if n.authority.Directory == nil { // another replica may have a directory, and serve the person
		return indexes, errNoDirectory(n.tenant.ID)
	}
	more, err := call.Ask(ctx, observe.Directory, n.authority.Timeout, func(ctx context.Context) ([]grant.Index, error) {
		return n.fromDirectory(ctx, who)
	})
	return append(indexes, more...), err
}

// Identities returns the indexes by p's sub and directory user. Unlike an email address, these
// are the person's alone, so a revocation follows them from any grant that it finds.
func (n Names) Identities(p grant.Person) (indexes []grant.Index) {
	if p.Tenant != n.tenant.ID {
		return nil
	}
	if p.Subject != "" {
		indexes = append(indexes, grant.ByIdentity(n.tenant.ID, p.Issuer, p.Subject))
		indexes = append(indexes, n.matchingSubject(p.Subject)...)
	}
	if p.DirectoryID != "" {
		indexes = append(indexes, grant.ByDirectoryID(n.tenant.ID, p.DirectoryID))
	}
	return indexes
}

// matchingSubject returns a sub's index at each of the tenant's issuers, if the directory knows
// people by their sub. Otherwise one sub at two issuers is two people.
func (n Names) matchingSubject(subject string) (indexes []grant.Index) {
	if scim := n.tenant.SCIM; scim == nil || cmp.Or(scim.MatchClaim, "sub") != "sub" || subject == "" {
		return nil
	}
	for _, issuer := range n.issuers() {
		indexes = append(indexes, grant.ByIdentity(n.tenant.ID, issuer, subject))
	}
	return indexes
}

// fromDirectory returns the indexes of the directory users whom who names. Their subs reach
// grants from before the tenant had a directory.
func (n Names) fromDirectory(ctx context.Context, who grant.Person) (indexes []grant.Index, err error) {
	attribute := cmp.Or(n.tenant.SCIM.MatchAttribute, directory.ExternalID)
	users, err := n.directoryUsers(ctx, who, attribute)
	if err != nil {
		return nil, err
	}
	for _, user := range users {
		values, err := directory.Values(user, attribute)
		if err != nil {
			return nil, err
		}
		indexes = append(indexes, grant.ByDirectoryID(n.tenant.ID, user.ID))
		for _, value := range values {
			indexes = append(indexes, n.matchingSubject(value)...)
		}
	}
	return indexes, nil
}

func (n Names) directoryUsers(ctx context.Context, who grant.Person, matchAttribute string) (found []storage.Entry, err error) {
	users := directory.Users{
		Directory: n.authority.Directory, Collection: directory.Collection(n.authority.Issuer, n.tenant.ID, storage.UserEntry),
	}
	// A provider that provisions may name a user by the id that it was given for them.
	for _, id := range []string{who.DirectoryID, who.Subject} {
		entries, err := users.WithID(ctx, id)
		if err != nil {
			return nil, err
		}
		found = append(found, entries...)
	}
	email := strings.TrimSpace(who.Email)
	type query struct{ attribute, value string }
	queries := []query{{matchAttribute, who.Subject}, {directory.Emails, email}, {directory.UserName, email}}
	if cmp.Or(n.tenant.SCIM.MatchClaim, "sub") != "sub" && matchAttribute != directory.ExternalID {
		// The externalId is the provider's own identifier (RFC 7643, section 3.1). It alone leads
		// from a sub to a person whose grants all came through another issuer.
		queries = append(queries, query{directory.ExternalID, who.Subject})
	}
	for _, q := range queries {
		entries, err := users.With(ctx, q.attribute, q.value)
		if err != nil {
			return nil, err
		}
		found = append(found, entries...)
	}
	return found, nil
}

func (n Names) issuers() (issuers []string) {
	for _, p := range n.tenant.IdentityProviders {
		issuers = append(issuers, p.Issuer)
	}
	return issuers
}
