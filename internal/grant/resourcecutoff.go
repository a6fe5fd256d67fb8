package grant

import (
	"context"
	"slices"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/digest"
)

// This server's own tokens end when its issuer changes. Outside and old tokens do not: they are for
// a resource, whatever server guards it. So a server that takes them raises each cutoff once more
// for each of its resources, where the next server at that URL finds it and no other does.

// atResource returns the manager of the cutoffs that a resource keeps. It has no grants.
func (m *Manager) atResource(url string) *Manager {
	return &Manager{Issuer: "urn:oauthmcp:resource:" + digest.Of("resource", url), Store: m.Store, Logger: m.Logger}
}

// RaiseLastingCutoff raises a cutoff under the issuer and under each resource, so that it outlasts
// a change of either.
func (m *Manager) RaiseLastingCutoff(ctx context.Context, index Index, at time.Time) error {
	if err := m.raiseMark(ctx, index, at); err != nil {
		return err
	}
	for _, url := range m.Resources {
		if err := m.atResource(url).raiseMark(ctx, index, at); err != nil {
			return err
		}
	}
	return nil
}

// RevokedAtResource is [Manager.RevokedSince] for the cutoffs that a resource keeps. For someone
// who moves in, those of their [OldSubject] count too.
func (m *Manager) RevokedAtResource(ctx context.Context, url string, o Owner, movesIn bool, t time.Time) (bool, error) {
	_, indexes := o.cutoffKeys()
	if movesIn {
		indexes = append(indexes, o.oldCutoffKeys()...)
	}
	return m.atResource(url).anyIsSince(ctx, indexes, t)
}

// anyIsSince reads cutoffs, and reports whether one is from a revocation at or after t.
func (m *Manager) anyIsSince(ctx context.Context, indexes []string, t time.Time) (bool, error) {
	indexes = slices.Compact(slices.Sorted(slices.Values(indexes)))
	values, err := m.readAllMarks(ctx, indexes)
	if err != nil {
		return false, err
	}
	for i, index := range indexes {
		if revoked, err := m.isSince(ctx, index, values[i], t); revoked || err != nil {
			return revoked, err
		}
	}
	return false, nil
}
