package oauthmcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/gooauthmcp/go-oauthmcp/internal/admit"
	"github.com/gooauthmcp/go-oauthmcp/internal/call"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/display"
	"github.com/gooauthmcp/go-oauthmcp/internal/observe"
	"github.com/gooauthmcp/go-oauthmcp/internal/tenantid"
)

// A Workspace is a part of the host's product that a person can connect: a team, a project or a
// customer's account. Each grant is limited to one, which arrives in [Principal].
type Workspace struct {
	// ID has 1 to 128 bytes of UTF-8, on one line. No two workspaces share one, even in different
	// tenants.
	ID string
	// Name is shown to people; ID if empty.
	Name string
	// Tenant, if set, is the customer that it belongs to, and becomes the principal's. Someone who
	// has a tenant already can connect no other tenant's workspace.
	Tenant string
	// Scopes, unless empty, are the only ones that the person may have there.
	Scopes []string
	// MembershipID, if set, is new each time that the person joins: the ID or the creation time of
	// your membership's row, in up to 128 bytes. A grant from an earlier membership then ends even if
	// it was never used while they were away.
	MembershipID string
}

// A WorkspaceResolver says what a person may connect. It is asked for the consent page, at approval
// and at every token issue, and by the guard once per EntitlementTTL. Once it leaves out a grant's
// workspace, the person's grants there are revoked, and joining again does not restore them.
type WorkspaceResolver interface {
	// ResolveWorkspaces returns up to 10,000 workspaces that q.Subject is a member of, in the order
	// to show them. None is a refusal, and so is ErrDenied. Any other error is an outage, which
	// revokes nothing.
	ResolveWorkspaces(ctx context.Context, q WorkspaceQuery) ([]Workspace, error)
}

// WorkspaceResolverFunc makes a function a [WorkspaceResolver].
type WorkspaceResolverFunc func(ctx context.Context, q WorkspaceQuery) ([]Workspace, error)

// ResolveWorkspaces calls f.
func (f WorkspaceResolverFunc) ResolveWorkspaces(ctx context.Context, q WorkspaceQuery) ([]Workspace, error) {
	return f(ctx, q)
}

// A WorkspaceQuery asks for someone's workspaces.
type WorkspaceQuery struct {
	// Subject, ClientID and Resource are as in [Principal].
	Subject, ClientID, Resource string
	// SSOTenant is the tenant whose identity provider vouches for the person, if one does.
	SSOTenant string
	// ID, if set, is the only workspace that matters, so the answer may leave out the rest. It can
	// be anything that the person has posted: return it only if they are a member.
	ID string
}

const (
	maxWorkspaces      = 10_000
	maxWorkspaceIDSize = 128
)

func isWorkspaceID(id string) bool {
	return id != "" && len(id) <= maxWorkspaceIDSize && utf8.ValidString(id) && !strings.ContainsFunc(id, unicode.IsControl)
}

// workspacesHook adapts the host's resolver to admission. It returns nil for none.
func workspacesHook(resolver WorkspaceResolver, timeout time.Duration) func(context.Context, admit.WorkspaceQuery) ([]admit.Workspace, error) {
	if resolver == nil {
		return nil
	}
	return func(ctx context.Context, q admit.WorkspaceQuery) ([]admit.Workspace, error) {
		if q.ID != "" && !isWorkspaceID(q.ID) {
			return nil, nil // and the host's database is spared a NUL
		}
		found, err := call.Resolve(ctx, observe.WorkspaceResolver, timeout, func(ctx context.Context) ([]Workspace, error) {
			return resolver.ResolveWorkspaces(ctx, WorkspaceQuery(q))
		})
		var checked []admit.Workspace
		if err == nil {
			checked, err = checkWorkspaces(found, q.ID)
		}
		if err != nil {
			refusal := catalog.NoWorkspace
			if q.ID != "" { // they may have others
				refusal = catalog.WorkspaceRefused
			}
			return nil, classify(fmt.Errorf("Config.WorkspaceResolver: %w", err), refusal, catalog.Unavailable)
		}
		return checked, nil
	}
}

// checkWorkspaces returns a copy of the host's answer or, if id is set, of that one in it.
func checkWorkspaces(found []Workspace, id string) (checked []admit.Workspace, err error) {
	if len(found) > maxWorkspaces {
		return nil, errors.New("the answer is over the limit of 10,000 workspaces")
	}
	seen := map[string]bool{}
	for i, w := range found {
		switch {
		case id != "" && w.ID != id:
			continue
		case !isWorkspaceID(w.ID) || seen[w.ID]:
			return nil, fmt.Errorf("[%d].ID: %.200q is a repeat, or not 1 to %d bytes of UTF-8 on one line", i, w.ID, maxWorkspaceIDSize)
		case w.Tenant != "" && !tenantid.Valid(w.Tenant):
			return nil, fmt.Errorf("[%d].Tenant: %.100q %s", i, w.Tenant, tenantid.Rule)
		case len(w.MembershipID) > maxWorkspaceIDSize:
			return nil, fmt.Errorf("[%d].MembershipID: is over the limit of %d bytes", i, maxWorkspaceIDSize)
		}
		seen[w.ID] = true
		w.Name, w.Scopes = cmp.Or(display.Name(w.Name), display.Name(w.ID)), slices.Clone(w.Scopes)
		checked = append(checked, admit.Workspace(w))
	}
	return checked, nil
}
