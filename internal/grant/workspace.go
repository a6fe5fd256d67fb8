package grant

import (
	"context"
	"errors"
	"time"
)

// A Workspace is the one of the host's workspaces that a grant is limited to. Its Name is as the
// person saw it.
type Workspace struct {
	ID, Name string
	// Tenant is the workspace's own, and MembershipID tells the person's membership from a later one.
	// The host need give neither.
	Tenant, MembershipID string
}

// Join limits a grant that was made without them to a workspace, and to that workspace's tenant.
// It updates g. The store cannot file the grant anew, so a revocation of either reaches it by its
// cutoff alone. One since the grant was made is [ErrGone].
func (m *Manager) Join(ctx context.Context, g *Grant, w Workspace, tenant string) error {
	before, after := g.Owner(), g.Owner()
	after.Workspace, after.Tenant = w.ID, tenant
	cutoffs, err := m.ReadCutoffs(ctx, after)
	if err != nil {
		return err
	}
	if g.wasDisconnected(cutoffs) {
		return ErrGone
	}
	var raised Cutoffs
	for kind, cutoff := range cutoffs {
		if cutoff > g.Cutoffs[kind] {
			raised[kind] = cutoff
		}
	}
	// These the grant was under already, so no clock is needed to tell that they have risen.
	kinds, _ := before.cutoffKeys()
	for _, kind := range kinds {
		if raised[kind] != 0 {
			return ErrGone
		}
	}
	if revoked, err := m.RevokedSince(ctx, after, raised, time.UnixMilli(g.CreatedAt)); err != nil {
		return err
	} else if revoked {
		return ErrGone
	}
	joined, err := m.Update(ctx, g, func(next *Grant) bool {
		unchanged := next.Owner().selector() == before.selector()
		next.Workspace, next.Cutoffs = w, cutoffs
		if next.Person.Tenant == "" {
			next.HostTenant = tenant
		}
		next.noteDisconnectionsRead()
		return unchanged
	})
	if err != nil {
		return err
	}
	if joined.Owner().selector() != after.selector() {
		return errors.New("another request has put the grant in another workspace")
	}
	*g = *joined
	return nil
}
