// Package revocation ends access, and says so in the audit trail: one grant, all of a subject,
// a client or a tenant, or all of one of a tenant's people. It also serves the endpoints at
// which a tenant's identity provider asks for that.
//
// Every operation raises its cutoffs, deletes the grants, and only then calls the host's audit
// hook. It can be repeated, so after an error the caller tries again.
package revocation

import (
	"context"
	"slices"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/audit"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
)

// maxHeldEvents bounds the memory of a large revocation. Its cutoff has ended access by then.
const maxHeldEvents = 10_000

// A Revoker ends one issuer's grants. Each method takes the Reason for its events.
type Revoker struct {
	Grants *grant.Manager
	Audit  *audit.Log
	// OutsideIssuers are the identifiers of those whose tokens the guard takes.
	OutsideIssuers []string
	// HasLinks is set if people can link accounts.
	HasLinks bool
}

// Grant ends one grant.
func (r *Revoker) Grant(ctx context.Context, g *grant.Grant, reason string) error {
	op := r.begin(reason)
	defer op.events.Deliver(ctx)
	return op.delete(ctx, []*grant.Grant{g})
}

// Selected ends all the selected grants, those that are being made at this moment too. Sign-ins
// from before now can make no new ones.
func (r *Revoker) Selected(ctx context.Context, sel grant.Selector, reason string) error {
	whose := audit.Event{Subject: sel.Subject, ClientID: sel.ClientID, Tenant: sel.Tenant, Workspace: sel.Workspace}
	op := r.begin(reason)
	defer op.events.Deliver(ctx)
	op.events.Record(ctx, whose, audit.RevocationRequested, reason)
	if err := r.Grants.RaiseCutoff(ctx, sel.Cutoff(), time.Time{}); err != nil {
		return err
	}
	if err := op.endSelectedMovedIn(ctx, sel); err != nil {
		return err
	}
	return op.deleteAll(ctx, sel.FiledUnder(), sel.Excludes)
}

// Disconnect ends a person's selected grants and unredeemed codes, even if their browser hangs up. It
// signs nobody out, and leaves their links.
func (r *Revoker) Disconnect(ctx context.Context, sel grant.Selector, reason string) error {
	ctx = context.WithoutCancel(ctx)
	op := r.begin(reason)
	defer op.events.Deliver(ctx)
	if sel.ClientID == "" && sel.Workspace == "" {
		if err := r.Grants.DisconnectAll(ctx, sel.Subject, sel.Tenant); err != nil {
			return err
		}
	}
	return op.deleteAll(ctx, sel.FiledUnder(), func(g *grant.Grant) bool { return g.IsLink() || sel.Excludes(g) })
}

// An operation is one revocation under way.
type operation struct {
	grants *grant.Manager
	events *audit.Batch
	reason string
	// oldIssuers are those whose people may have moved in.
	oldIssuers []string
	hasLinks   bool
}

func (r *Revoker) begin(reason string) operation {
	return operation{r.Grants, r.Audit.NewBatch(), reason, r.oldIssuers(), r.HasLinks}
}

// delete records the end of just those grants that it has deleted.
func (op operation) delete(ctx context.Context, grants []*grant.Grant) error {
	deleted, err := op.grants.DeleteEach(ctx, grants)
	for _, g := range deleted {
		ended := audit.Revoked
		if g.IsLink() {
			ended = audit.Unlinked
		}
		op.events.Record(ctx, audit.ForGrant(g), ended, op.reason)
	}
	return err
}

func (op operation) deleteAll(ctx context.Context, index grant.Index, spared func(*grant.Grant) bool) error {
	for page, err := range op.grants.Filed(ctx, index) {
		if err != nil {
			return err
		}
		if op.events.Len() >= maxHeldEvents {
			op.events.Send(ctx)
		}
		if err := op.delete(ctx, slices.DeleteFunc(page, spared)); err != nil {
			return err
		}
	}
	return nil
}
