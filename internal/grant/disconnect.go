package grant

import (
	"context"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/digest"
)

// A person's "Disconnect all" has cutoffs of its own. They end grants that the store cannot list,
// as after a restore that lost index rows. Unlike a revocation's, they leave the person's links, and
// are never held against the time of a sign-in, so nobody has to sign in again.

func disconnectionKey(subject, tenant string) string {
	return digest.Of("disconnected", subject, tenant)
}

// disconnectionKeys is [Owner.cutoffKeys] for those cutoffs.
func (o Owner) disconnectionKeys() (kinds []indexKind, values []string) {
	kinds, values = []indexKind{byDisconnection}, []string{disconnectionKey(o.Subject, "")}
	if o.Tenant != "" {
		kinds, values = append(kinds, byDisconnectionInTenant), append(values, disconnectionKey(o.Subject, o.Tenant))
	}
	return kinds, values
}

// DisconnectAll ends a subject's grants, or those in one tenant, from their next admission on.
func (m *Manager) DisconnectAll(ctx context.Context, subject, tenant string) error {
	return m.raiseMark(ctx, Index(disconnectionKey(subject, tenant)), time.Now())
}

// neverDisconnected stands in a grant for a cutoff that had not been raised. Zero means that the
// grant's maker did not read that cutoff: a release without them, or one that knew of no tenant yet.
const neverDisconnected = 1

// noteDisconnectionsRead marks g's cutoffs as having been read for its present owner.
func (g *Grant) noteDisconnectionsRead() {
	g.Cutoffs[byDisconnection] = max(g.Cutoffs[byDisconnection], neverDisconnected)
	if g.Tenant() != "" {
		g.Cutoffs[byDisconnectionInTenant] = max(g.Cutoffs[byDisconnectionInTenant], neverDisconnected)
	}
}

// wasDisconnected goes by the grant's age only for a cutoff that its maker did not read.
func (g *Grant) wasDisconnected(current Cutoffs) bool {
	for _, kind := range [...]indexKind{byDisconnection, byDisconnectionInTenant} {
		madeUnder := g.Cutoffs[kind]
		if current[kind] > madeUnder && (madeUnder != 0 || current[kind] >= g.CreatedAt) {
			return !g.IsLink()
		}
	}
	return false
}

// DisconnectedSince reports whether the person has disconnected all at or after t.
func (c Cutoffs) DisconnectedSince(t time.Time) bool {
	last := max(c[byDisconnection], c[byDisconnectionInTenant])
	return last > neverDisconnected && last >= t.UnixMilli()
}
