package revocation

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gooauthmcp/go-oauthmcp/internal/audit"
	"github.com/gooauthmcp/go-oauthmcp/internal/managed"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// wasCarriedOut reports whether an order is a replay, which must not end a later sign-in
// (Back-Channel Logout 1.0 §2.6).
func (r *Revoker) wasCarriedOut(ctx context.Context, order managed.Order) (bool, error) {
	if order.ReplayKey == "" {
		return false, nil
	}
	marks, err := r.Grants.Store.GetMarks(ctx, r.Grants.Issuer, []string{order.ReplayKey})
	if err != nil {
		return false, fmt.Errorf("checking a logout token for replay: %w", err)
	}
	return slices.Equal(marks, []int64{1}), nil
}

// noteCarriedOut comes last, so that an order that failed can be sent again.
func (r *Revoker) noteCarriedOut(ctx context.Context, order managed.Order) {
	if order.ReplayKey == "" {
		return
	}
	err := r.Grants.Store.SetMark(ctx, storage.Key{Issuer: r.Grants.Issuer, ID: order.ReplayKey}, 1, order.RememberUntil)
	if err != nil && !errors.Is(err, storage.ErrConflict) {
		r.Audit.Warn(ctx, audit.Event{Tenant: order.Tenant}, "a logout token could not be marked as used", err)
	}
}
