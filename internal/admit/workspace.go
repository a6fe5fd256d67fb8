package admit

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
)

// A Workspace is something that a person may connect, as in oauthmcp.Workspace.
type Workspace struct {
	ID, Name, Tenant string
	Scopes           []string
	MembershipID     string
}

// Continues reports whether w is still the membership that a grant was made in, as far as the grant
// and the host's answer can tell.
func (w Workspace) Continues(granted grant.Workspace) bool {
	rejoined := granted.MembershipID != "" && w.MembershipID != "" && w.MembershipID != granted.MembershipID
	leftTenant := granted.Tenant != "" && w.Tenant != granted.Tenant
	return !rejoined && !leftTenant
}

func (w Workspace) forGrant() grant.Workspace {
	return grant.Workspace{ID: w.ID, Name: w.Name, Tenant: w.Tenant, MembershipID: w.MembershipID}
}

// A WorkspaceQuery asks for someone's workspaces, as in oauthmcp.WorkspaceQuery.
type WorkspaceQuery struct {
	Subject, ClientID, Resource string
	SSOTenant                   string
	ID                          string
}

// workspace limits the principal to the workspace that their credential names, or else to their
// only one. Nobody gets a resource that has workspaces without one.
func (c *check) workspace(ctx context.Context) error {
	p, way := &c.Principal, c.request.Way
	switch {
	case way.skips(InWorkspace), p.Workspace == "" && !p.Resource.HasWorkspaces:
		return nil
	case c.gate.Workspaces == nil && way == APIKey:
		return nil // the host's verifier has just named the workspace
	case c.gate.Workspaces == nil && c.request.GrantID != "": // an outage, since another replica may have the setting
		return errors.New("the grant is for a workspace, and Config.WorkspaceResolver is not set")
	case c.gate.Workspaces == nil:
		return catalog.HostMistake.Because(errors.New("a hook has set the Workspace of a User or an OldGrant, which needs Config.WorkspaceResolver"))
	}
	found, err := c.memberships(ctx)
	if err != nil {
		return c.refuseWorkspace(c.endIfLeft(ctx, err))
	}
	// The resource's tenant is a setting, and not the host's word on who has left. So it ends no grant.
	if owner := p.Resource.Tenant; owner != "" {
		found = slices.DeleteFunc(found, func(w Workspace) bool { return cmp.Or(w.Tenant, p.Tenant) != owner })
	}
	c.Workspaces = found
	switch {
	case len(found) == 0:
		return c.refuseWorkspace(c.notAMember())
	case len(found) == 1:
		return c.enter(ctx, found[0])
	case way == ConsentPage: // the page asks the person to choose
		return nil
	case way == LinkedAccount: // a link is for all of the person's workspaces in its tenant
		return nil
	}
	return c.refuseWorkspace(catalog.WorkspaceNotChosen)
}

// memberships returns the workspaces that the principal is in: at least one, or else the host's no or
// an outage.
func (c *check) memberships(ctx context.Context) ([]Workspace, error) {
	p := &c.Principal
	found, err := c.gate.Workspaces(ctx, WorkspaceQuery{
		Subject: p.Subject, ClientID: p.ClientID, Resource: p.ResourceURL, SSOTenant: c.Person.Tenant, ID: p.Workspace,
	})
	found = slices.DeleteFunc(found, func(w Workspace) bool { return !c.mayConnect(w) })
	switch {
	case err != nil:
		return nil, err
	case len(found) == 0:
		return nil, c.notAMember()
	case !found[0].Continues(c.request.GrantedIn):
		return nil, catalog.WorkspaceRefused.Withf("The connection is from an earlier membership of its workspace.")
	}
	return found, nil
}

func (c *check) notAMember() error {
	if c.Principal.Workspace == "" {
		return catalog.NoWorkspace
	}
	return catalog.WorkspaceRefused.Withf("The account is not in the workspace that the connection is for.")
}

// mayConnect checks that the host's answer fits the query, so that a careless resolver admits nobody.
func (c *check) mayConnect(w Workspace) bool {
	p := &c.Principal
	switch {
	case p.Workspace != "" && w.ID != p.Workspace:
		return false
	case c.Person.Tenant != "" && w.Tenant != c.Person.Tenant:
		return false // a tenant's identity provider vouches for nothing outside the tenant
	}
	return p.Tenant == "" || w.Tenant == "" || w.Tenant == p.Tenant
}

// enter gives the principal a workspace. A grant keeps the first that it gets, and likewise the
// first tenant and membership.
func (c *check) enter(ctx context.Context, w Workspace) error {
	p := &c.Principal
	p.Workspace, p.Tenant = w.ID, cmp.Or(w.Tenant, p.Tenant)
	if len(w.Scopes) > 0 {
		scopes := &p.Resource.Scopes
		p.Scopes, p.Obtainable = scopes.Within(p.Scopes, w.Scopes), scopes.Within(p.Obtainable, w.Scopes)
		if scopes.LostAll(c.request.Scope, p.Scopes) {
			return c.refuseWorkspace(catalog.WorkspaceRefused.Withf("In %s, the account has none of the permissions that were asked for.", w.Name))
		}
	}
	g := c.request.Grant
	if g == nil {
		return nil
	}
	if had := g.Workspace; had.ID != w.ID || had.Tenant != w.Tenant || (had.MembershipID == "" && w.MembershipID != "") {
		return c.gate.Grants.Join(ctx, g, w.forGrant(), p.Tenant)
	}
	return nil
}

// refuseWorkspace tells the holder of an access token to authorize again, since the person may
// have another workspace to choose.
func (c *check) refuseWorkspace(err error) error {
	if c.request.Way != AccessToken {
		return err
	}
	refusal := catalog.From(err)
	detail := refusal.Description()
	if refusal.Detail != "" && !refusal.HostWords { // it is about this workspace, and they may have others
		detail = refusal.Detail
	}
	return asInvalidToken(err, detail)
}
