package grant

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/digest"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// ClockSkew is how far the clocks of replicas and identity providers may differ.
const ClockSkew = time.Minute

// RevokedSince reports whether one of an owner's cutoffs is from a revocation at or after t. For
// the zero time, which stands for a sign-in of unknown age, it reports false.
func (m *Manager) RevokedSince(ctx context.Context, o Owner, cutoffs Cutoffs, t time.Time) (bool, error) {
	if t.IsZero() || cutoffs == (Cutoffs{}) {
		return false, nil
	}
	kinds, indexes := o.cutoffKeys()
	for i, kind := range kinds {
		if revoked, err := m.isSince(ctx, indexes[i], cutoffs[kind], t); revoked || err != nil {
			return revoked, err
		}
	}
	return false, nil
}

// isSince reports whether the cutoff of one index is from a revocation at or after t.
func (m *Manager) isSince(ctx context.Context, index string, cutoff int64, t time.Time) (bool, error) {
	if cutoff == 0 || t.UnixMilli() > cutoff {
		return false, nil
	}
	// If the sign-in is in the future too, it may be this replica's clock that is wrong.
	now := time.Now()
	if cutoff <= now.UnixMilli() || t.After(now.Add(ClockSkew)) {
		return true, nil
	}
	revokedAt, err := m.timeOfFutureCutoff(ctx, index, cutoff, now)
	return err == nil && t.UnixMilli() <= revokedAt, err
}

// timeOfFutureCutoff returns the time to hold sign-ins against, for a cutoff that a fast clock
// has set and that cannot be lowered. The revocation had happened when a replica first saw it, so
// a mark keeps that time for all of them. Another revocation raises the cutoff, and is dated anew.
func (m *Manager) timeOfFutureCutoff(ctx context.Context, index string, cutoff int64, now time.Time) (int64, error) {
	id := digest.Of("cutoff first seen", index, strconv.FormatInt(cutoff, 10))
	marks, err := m.readMarks(ctx, []string{id})
	if err != nil {
		return 0, err
	}
	ahead := time.UnixMilli(cutoff).Sub(now)
	switch {
	case marks[0] != 0:
		return marks[0], nil
	case ahead <= ClockSkew:
		return cutoff, nil
	}
	// An iat or an auth_time counts whole seconds, and one that is made now must pass.
	seen := now.Truncate(time.Second).UnixMilli() - 1
	err = m.Store.SetMark(ctx, m.key(id), seen, time.UnixMilli(cutoff).Add(time.Hour))
	if err != nil && !errors.Is(err, storage.ErrConflict) {
		return 0, fmt.Errorf("dating a cutoff: %w", err)
	}
	m.Logger.ErrorContext(ctx, "oauthmcp: a revocation is dated in the future, so the clock of the replica that made it is fast, "+
		"or this one's is slow; the revocation holds, and counts as made now", "ahead", ahead.Round(time.Second))
	return seen, nil
}
