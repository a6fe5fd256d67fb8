package oauthmcp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/internal/clients"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/redirect"
	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
)

// A Grant is one approval of one client for one resource: to a person, a connection.
type Grant struct {
	ID              string
	Subject, Tenant string
	// Workspace is the ID of its [Workspace], and WorkspaceName the name that the person saw.
	Workspace, WorkspaceName string
	Client                   ClientInfo
	// RedirectHost is where its code was sent, if it had one.
	RedirectHost string
	// DeviceFlow is set if the person approved by typing a code. A Client with a metadata document is
	// then given as unverified.
	DeviceFlow bool
	Resource   string
	// Scopes are what it can do under today's configuration of its resource and its client, with all
	// that they imply. ApprovedScopes are the names that it was given, retired and removed ones too.
	Scopes, ApprovedScopes []string
	// Inactive is set if it can make no call at present: its resource is gone, or none of its scopes
	// is left. It works again if that is undone before it expires.
	Inactive bool
	// RefreshedAt is zero until the first refresh.
	ApprovedAt, RefreshedAt, ExpiresAt time.Time
	// UsedAt is when its client last made a call or got tokens. It may be up to an hour behind.
	UsedAt time.Time
	// Browser is the browser and the system in which it was approved, such as "Firefox, Linux", or
	// empty. It comes from the User-Agent header, and so is unverified.
	Browser string
}

// describeGrant returns a grant as it was approved. A [describer] knows what is left of it.
func describeGrant(g *grant.Grant, resources *resource.Finder) Grant {
	out := Grant{
		ID: g.ID, Subject: g.Subject, Tenant: g.Tenant(), Workspace: g.Workspace.ID, WorkspaceName: g.Workspace.Name,
		Resource: g.ResourceURL(), Scopes: strings.Fields(g.Scope), ApprovedScopes: strings.Fields(g.Scope),
		Client:     clientInfo(g.Client.ID, g.Client.Name, clients.Kind(g.Client.Kind)),
		ApprovedAt: time.UnixMilli(g.CreatedAt), ExpiresAt: time.UnixMilli(g.ExpiresAt), UsedAt: g.UsedAt(), Browser: g.Device,
	}
	if res := resources.Configured(out.Resource); res != nil {
		out.Resource = res.URL
	}
	if g.DeviceFlow {
		out.DeviceFlow, out.Client = true, out.Client.onDevice()
	}
	if g.RefreshedAt != 0 {
		out.RefreshedAt = time.UnixMilli(g.RefreshedAt)
	}
	if uri, err := redirect.Parse(g.Client.Redirect); err == nil {
		out.RedirectHost = uri.Destination()
	}
	return out
}

// A Selector picks the grants that match all of its fields that are set, such as one person's in one
// workspace. At least one must be set.
type Selector struct {
	Subject, ClientID, Tenant, Workspace string
}

var errEmptySelector = errors.New("oauthmcp: a Selector needs a Subject, a ClientID, a Tenant or a Workspace")

// ListGrants returns up to 100 live grants, in no order. Begin with an empty cursor, and
// go on with next until that is empty: a page may be short before the end.
func (s *Server) ListGrants(ctx context.Context, sel Selector, cursor string) (grants []Grant, next string, err error) {
	ctx, end := s.administer(ctx, "ListGrants")
	defer end(&err)
	if sel == (Selector{}) {
		return nil, "", invalidCall(errEmptySelector)
	}
	selected := grant.Selector(sel)
	page, next, err := s.grants.List(ctx, selected.FiledUnder(), cursor, 100)
	if err != nil {
		return nil, "", fmt.Errorf("oauthmcp: %w", err)
	}
	describer := s.browser.newDescriber()
	for _, g := range slices.DeleteFunc(page, selected.Excludes) {
		described, _ := describer.grant(ctx, g)
		grants = append(grants, described)
	}
	return grants, next, nil
}

// RevokeGrants ends all of the selected grants on every replica, those that are being made at this
// moment too. Without a ClientID or a Workspace, it ends the selected links too. It bans nobody: a
// newer sign-in makes a new grant. After an error, call it again.
//
// The subject of an outside issuer's person also selects the grants for which [MovingIn] has traded
// their old refresh tokens.
func (s *Server) RevokeGrants(ctx context.Context, sel Selector) (err error) {
	ctx, end := s.administer(ctx, "RevokeGrants")
	defer end(&err)
	if sel == (Selector{}) {
		return invalidCall(errEmptySelector)
	}
	if err := s.checkOutsideSubject(sel.Subject); err != nil {
		return invalidCall(err)
	}
	if err := s.revoker.Selected(ctx, grant.Selector(sel), "admin"); err != nil {
		return fmt.Errorf("oauthmcp: %w", err)
	}
	return nil
}

// RevokeGrant ends one grant. One that has already ended is no error.
func (s *Server) RevokeGrant(ctx context.Context, id string) (err error) {
	ctx, end := s.administer(ctx, "RevokeGrant")
	defer end(&err)
	if !grant.IsID(id) {
		return invalidCall(errors.New("oauthmcp: a grant's ID is 32 hexadecimal digits")) // id may be a token, so it is not repeated
	}
	g, err := s.grants.Load(ctx, id)
	if errors.Is(err, grant.ErrGone) {
		return nil
	} else if err != nil {
		g = &grant.Grant{ID: id} // a grant that will not unseal can still be deleted
	}
	if err := s.revoker.Grant(ctx, g, "admin"); err != nil {
		return fmt.Errorf("oauthmcp: %w", err)
	}
	return nil
}

// RevokePerson ends the access of one of a tenant's people as of now, on every replica,
// whether or not they are linked to an account. They can get access again with a newer
// assertion or sign-in.
//
// A tenant or an issuer that the TenantResolver does not list is an error, unless the person
// has grants from when it did. After any other error, call it again.
func (s *Server) RevokePerson(ctx context.Context, r enterprise.Revocation) (err error) {
	ctx, end := s.administer(ctx, "RevokePerson")
	defer end(&err)
	byProvider := r.Subject != "" || r.Email != ""
	if r.Tenant == "" || (byProvider && r.Issuer == "") || (!byProvider && r.DirectoryID == "") {
		return invalidCall(errors.New("oauthmcp: a Revocation needs a Tenant, and a DirectoryID or an Issuer with a Subject or an Email"))
	}
	reason := "admin"
	if r.DirectoryID != "" {
		reason = "directory"
	}
	if err := s.revoker.Person(ctx, s.revocations.Tenants, r, reason); err != nil {
		return fmt.Errorf("oauthmcp: %w", err)
	}
	return nil
}
