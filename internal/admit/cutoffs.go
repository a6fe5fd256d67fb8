package admit

import (
	"context"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
)

// readCutoffs keeps a session or an assertion from before a revocation from making a new grant.
func (c *check) readCutoffs(ctx context.Context, provedAt time.Time) error {
	if c.request.Way.skips(Cutoffs) {
		return nil
	}
	cutoffs, err := c.gate.Grants.ReadCutoffs(ctx, c.Owner())
	if err != nil {
		return err
	}
	stale, err := c.gate.Grants.RevokedSince(ctx, c.Owner(), cutoffs, provedAt)
	mayBeOld := c.mayPredateMove(provedAt)
	if err == nil && !stale && (mayBeOld || c.request.Way == OutsideToken) {
		stale, err = c.revokedAtResource(ctx, mayBeOld, provedAt)
	}
	if err == nil && !stale && mayBeOld { // the resource may be newer than the revocation
		stale, err = c.gate.Grants.OldSubjectRevokedSince(ctx, c.Owner(), provedAt)
	}
	if err != nil {
		return err
	}
	if stale {
		return ErrStaleProof
	}
	c.Cutoffs = cutoffs
	return nil
}

// mayPredateMove reports whether a proof can be from the time of the server that this one has
// replaced. That is so of an old token, and of a session at a login that both servers use.
func (c *check) mayPredateMove(provedAt time.Time) bool {
	way := c.request.Way
	isSession := (way == ConsentPage || way == Approval || way == ConnectionsPage) && !provedAt.IsZero()
	return way == MovingIn || (isSession && c.gate.ReplacesServer)
}

func (c *check) compareCutoffs(ctx context.Context) error {
	if c.request.Way.skips(Cutoffs) {
		return nil
	}
	if g := c.request.Grant; g != nil {
		if _, err := c.gate.Grants.CheckGrant(ctx, c.Owner(), g); err != nil || !g.HasMovedIn() {
			return err
		}
		revoked, err := c.revokedAtResource(ctx, true, time.UnixMilli(g.OldSignInAt))
		if revoked {
			return grant.ErrGone
		}
		return err
	}
	return c.gate.Grants.CheckCutoffs(ctx, c.Owner(), c.request.Cutoffs)
}

// revokedAtResource holds a sign-in at another server to the revocations that were made for this
// resource under any issuer, as by a guard before a move. The connections page is about all resources.
func (c *check) revokedAtResource(ctx context.Context, movesIn bool, signedInAt time.Time) (bool, error) {
	grants := c.gate.Grants
	if res := c.request.Resource; res != nil {
		return grants.RevokedAtResource(ctx, res.ConfiguredURL(), c.Owner(), movesIn, signedInAt)
	}
	for _, url := range grants.Resources {
		if revoked, err := grants.RevokedAtResource(ctx, url, c.Owner(), movesIn, signedInAt); revoked || err != nil {
			return revoked, err
		}
	}
	return false, nil
}
