package main

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/gooauthmcp/go-oauthmcp/examples/internal/demo"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// resolvers tell the library about customers. Here each is one tenant with one workspace.
type resolvers struct{ db database }

func (r resolvers) ResolveResource(ctx context.Context, q oauthmcp.ResourceQuery) (oauthmcp.Resource, error) {
	c, err := r.db.get(ctx, q.Customer)
	if errors.Is(err, errNoCustomer) {
		return oauthmcp.Resource{}, oauthmcp.ErrNoResource
	}
	// The name stays the template's: anyone can read it, so it should not be the customer's.
	return oauthmcp.Resource{ID: c.UniqueID, Tenant: c.ID}, err
}

func (r resolvers) ResolveWorkspaces(ctx context.Context, q oauthmcp.WorkspaceQuery) ([]oauthmcp.Workspace, error) {
	if q.SSOTenant != "" { // whoever signs in at a customer's provider belongs to it
		c, err := r.db.get(ctx, q.SSOTenant)
		if errors.Is(err, errNoCustomer) {
			return nil, nil
		}
		return []oauthmcp.Workspace{c.workspace(c.SSOMembership)}, err
	}
	customers, err := r.db.ofMember(ctx, q.Subject)
	var workspaces []oauthmcp.Workspace
	for _, c := range customers {
		workspaces = append(workspaces, c.workspace(c.Memberships[q.Subject]))
	}
	return workspaces, err
}

func (r resolvers) ResolveProvider(ctx context.Context, q oauthmcp.ProviderQuery) (oauthmcp.TenantProvider, error) {
	c, err := r.db.get(ctx, cmp.Or(q.ID, q.Tenant))
	switch {
	case errors.Is(err, errNoCustomer), err == nil && c.SSO == nil:
		return oauthmcp.TenantProvider{}, oauthmcp.ErrNoProvider
	case err != nil:
		return oauthmcp.TenantProvider{}, err
	}
	return c.provider(), nil
}

func (c customer) workspace(membership string) oauthmcp.Workspace {
	return oauthmcp.Workspace{ID: c.ID, Name: c.Name, Tenant: c.ID, MembershipID: membership}
}

func (c customer) provider() oauthmcp.TenantProvider {
	return oauthmcp.TenantProvider{ID: c.ID, Tenant: c.ID, Issuer: c.SSO.Issuer, ClientID: c.SSO.ClientID, ClientSecret: c.SSO.ClientSecret}
}

// loginOrSSO is the host's login, unless the person has come to a customer that has its own provider.
type loginOrSSO struct {
	demo.Login
	db database
}

func (l loginOrSSO) Authenticate(w http.ResponseWriter, r *http.Request, in oauthmcp.SignIn) (oauthmcp.User, error) {
	if in.Tenant != "" {
		c, err := l.db.get(r.Context(), in.Tenant)
		if err != nil && !errors.Is(err, errNoCustomer) {
			return oauthmcp.User{}, err
		}
		if c.SSO != nil {
			return oauthmcp.User{}, oauthmcp.UseTenantProvider(c.ID)
		}
	}
	return l.Login.Authenticate(w, r, in)
}
