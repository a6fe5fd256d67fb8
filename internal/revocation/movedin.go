package revocation

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
)

// underOldSubject returns sel as it reads after a move, if it names a person of an issuer that this
// server has replaced or may yet replace.
func (r *Revoker) underOldSubject(sel grant.Selector) (old grant.Selector, ok bool) {
	issuer, sub, ok := grant.SplitOwnSubject(sel.Subject)
	sel.Subject = grant.OldSubject(sub)
	return sel, ok && (strings.TrimRight(issuer, "/") == r.Grants.Issuer || slices.Contains(r.OutsideIssuers, issuer))
}

// endMovedIn refuses the old tokens that are selected by a [grant.OldSubject], and ends the grants
// that they have made.
func (op operation) endMovedIn(ctx context.Context, old grant.Selector) error {
	if err := op.grants.RaiseResourceCutoffs(ctx, old.Cutoff(), time.Now()); err != nil {
		return err
	}
	return op.deleteAll(ctx, old.FiledUnder(), func(g *grant.Grant) bool {
		renamed := *g
		renamed.Subject = old.Subject
		return old.Excludes(&renamed)
	})
}
