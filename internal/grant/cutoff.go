package grant

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// Cutoffs say when each of an owner's indexes was last revoked, in Unix milliseconds, or zero
// if it never was.
//
// A grant remembers the cutoffs that it was made under, and is revoked once one is higher. So
// neither a race nor a crash between raising a cutoff and deleting the grants lets one live,
// and no two replicas' clocks are compared. Cutoffs never expire.
type Cutoffs [indexKinds]int64

// RaiseCutoff revokes every grant under index, as of now or floor, whichever is later. Each is
// refused from its next admission on, and at once when it has been deleted.
func (m *Manager) RaiseCutoff(ctx context.Context, index Index, floor time.Time) error {
	at := time.UnixMilli(max(time.Now().UnixMilli(), floor.UnixMilli()))
	if m.TakesOthersTokens {
		return m.RaiseLastingCutoff(ctx, index, at)
	}
	return m.raiseMark(ctx, index, at)
}

func (m *Manager) raiseMark(ctx context.Context, index Index, at time.Time) error {
	if err := m.Store.RaiseMark(ctx, m.key(string(index)), at.UnixMilli()); err != nil {
		return fmt.Errorf("raising a cutoff: %w", err)
	}
	return nil
}

// maxMarksPerRead is the limit of storage.MarkStore.GetMarks.
const maxMarksPerRead = 16

// ReadCutoffs returns an owner's current cutoffs: in one call to the store, or two for a tenant's
// person in a workspace.
func (m *Manager) ReadCutoffs(ctx context.Context, o Owner) (Cutoffs, error) {
	kinds, ids := o.cutoffKeys()
	moreKinds, moreIDs := o.disconnectionKeys()
	kinds, ids = append(kinds, moreKinds...), append(ids, moreIDs...)
	values, err := m.readAllMarks(ctx, ids)
	if err != nil {
		return Cutoffs{}, err
	}
	var cutoffs Cutoffs
	for i, kind := range kinds {
		cutoffs[kind] = values[i]
	}
	return cutoffs, nil
}

// readAllMarks is readMarks for any number of IDs.
func (m *Manager) readAllMarks(ctx context.Context, ids []string) (values []int64, err error) {
	for some := range slices.Chunk(ids, maxMarksPerRead) {
		more, err := m.readMarks(ctx, some)
		if err != nil {
			return nil, err
		}
		values = append(values, more...)
	}
	return values, nil
}

func (m *Manager) readMarks(ctx context.Context, ids []string) ([]int64, error) {
	values, err := m.Store.GetMarks(ctx, m.Issuer, ids)
	if err != nil {
		return nil, fmt.Errorf("reading cutoffs: %w", err)
	}
	if len(values) != len(ids) {
		return nil, fmt.Errorf("the store returned %d marks for %d IDs", len(values), len(ids))
	}
	return values, nil
}

// CheckCutoffs returns [ErrGone] if there has been a revocation since a grant of this owner
// was made under the given cutoffs.
func (m *Manager) CheckCutoffs(ctx context.Context, o Owner, madeUnder Cutoffs) error {
	current, err := m.ReadCutoffs(ctx, o)
	if err == nil && current.revokes(madeUnder) {
		return ErrGone
	}
	return err
}

// CheckGrant is [Manager.CheckCutoffs] for a stored grant, which its person can also have disconnected.
// It returns the cutoffs under which the grant is still live.
func (m *Manager) CheckGrant(ctx context.Context, o Owner, g *Grant) (Cutoffs, error) {
	current, err := m.ReadCutoffs(ctx, o)
	if err == nil && (current.revokes(g.Cutoffs) || g.wasDisconnected(current)) {
		return Cutoffs{}, ErrGone
	}
	return current, err
}

func (c Cutoffs) revokes(madeUnder Cutoffs) bool {
	for kind, cutoff := range c[:byDisconnection] {
		if cutoff > madeUnder[kind] {
			return true
		}
	}
	return c[byActor] > madeUnder[byActor]
}

// ClientWasRevoked reports whether the client's grants have ever been revoked.
func (c Cutoffs) ClientWasRevoked() bool { return c[byClient] != 0 }
