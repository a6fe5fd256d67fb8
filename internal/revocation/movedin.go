package revocation

import (
	"context"
	"slices"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
)

// oldIssuers returns the issuers that this server has replaced or may yet replace.
func (r *Revoker) oldIssuers() []string {
	return append([]string{r.Grants.Issuer, r.Grants.Issuer + "/"}, r.OutsideIssuers...)
}

// endSelectedMovedIn carries a revocation over a move, if sel names a person of an old issuer.
func (op operation) endSelectedMovedIn(ctx context.Context, sel grant.Selector) error {
	p, ok := grant.SplitOwnSubject(sel.Subject)
	if !ok || !slices.Contains(op.oldIssuers, p.Issuer) {
		return nil
	}
	sel.Subject = grant.OldSubject(p.Subject)
	if p.Tenant == "" {
		return op.endMovedIn(ctx, sel)
	}
	if sel.Tenant != "" && sel.Tenant != p.Tenant {
		return nil
	}
	// The host's hook may leave the tenant out. Only someone of another is known not to be meant.
	for _, sel.Tenant = range []string{p.Tenant, grant.NoTenant} {
		if err := op.endMovedIn(ctx, sel); err != nil {
			return err
		}
	}
	return nil
}

// endPersonMovedIn carries a revocation over a move, if p's indexes have one at an old issuer. A
// tenant can name any sub, so it reaches nobody who has moved in outside that tenant.
func (op operation) endPersonMovedIn(ctx context.Context, p grant.Person, indexes []grant.Index) error {
	for _, issuer := range op.oldIssuers {
		if slices.Contains(indexes, grant.ByIdentity(p.Tenant, issuer, p.Subject)) {
			return op.endMovedIn(ctx, grant.Selector{Subject: grant.OldSubject(p.Subject), Tenant: p.Tenant})
		}
	}
	return nil
}

// endMovedIn refuses the old tokens that are selected by a [grant.OldSubject], and ends the grants
// that they have made.
func (op operation) endMovedIn(ctx context.Context, old grant.Selector) error {
	if err := op.grants.RaiseLastingCutoff(ctx, old.Cutoff(), time.Now()); err != nil {
		return err
	}
	return op.deleteAll(ctx, old.FiledUnder(), old.ExcludesMovedIn)
}
