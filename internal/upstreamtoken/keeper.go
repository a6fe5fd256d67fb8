// Package upstreamtoken keeps people's tokens at other services, sealed in their grants or links, and
// refreshes them: when a tool needs one, and to learn that the provider still vouches for the person.
//
// Providers rotate refresh tokens, and some revoke everything if one is used twice. So a token
// is refreshed by one replica at a time, under a lease in the grant, and the new one is saved
// even if the caller has given up or the store is down for a while.
package upstreamtoken

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/sync/singleflight"

	"github.com/gooauthmcp/go-oauthmcp/internal/audit"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/digest"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/revocation"
)

// ErrEnded means that the provider has withdrawn a token.
var ErrEnded = errors.New("the upstream sign-in has ended")

const (
	// leasePoll is how often a replica looks whether another has finished a refresh.
	leasePoll = 50 * time.Millisecond
	// A refreshed token that the store would not take is offered again every savePoll, until
	// saveTimeout.
	savePoll    = 250 * time.Millisecond
	saveTimeout = 15 * time.Minute
)

// A Refresher renews a token at one provider, within the keeper's Timeout. [ErrEnded] means that
// the provider has refused for good. Any other error is an outage.
type Refresher func(context.Context, *oauth2.Token) (*oauth2.Token, error)

// A Keeper serves one issuer's grants.
type Keeper struct {
	Grants  *grant.Manager
	Revoker *revocation.Revoker
	Audit   *audit.Log
	// RefresherFor finds a grant's provider. [ErrEnded] means that its token must go nowhere any
	// more. Any other error is an outage.
	RefresherFor func(context.Context, *grant.Grant) (Refresher, error)
	// Timeout bounds each call to a provider or the store. Leases are multiples of it.
	Timeout time.Duration

	flights singleflight.Group
	unsaved atomic.Int64
}

// Unsaved returns how many refreshes have begun whose token is not in the store yet.
func (k *Keeper) Unsaved() int64 { return k.unsaved.Load() }

// Usable returns a grant or a link with an unexpired token, other than one that was rejected. If the
// provider will give none, it ends the grant and returns grant.ErrGone.
func (k *Keeper) Usable(ctx context.Context, g *grant.Grant, need Need) (*grant.Grant, error) {
	if !need.wantsRefresh(g.Upstream) {
		return g, nil
	}
	// Any refresh since g was read will do, even one that brought the same access token again.
	seen := g.Upstream
	return k.shared(ctx, digest.Of("token", g.ID, seen.AccessToken), g.ID, func(u grant.Upstream) bool {
		return u.ConfirmedAt == seen.ConfirmedAt && u.AccessToken == seen.AccessToken
	})
}

// Confirm implements admit.Confirmer. It refreshes even a token that is still good, since only
// that makes the provider look at the person again.
func (k *Keeper) Confirm(ctx context.Context, g *grant.Grant) error {
	last := g.Upstream.ConfirmedAt
	confirmed, err := k.shared(ctx, "confirm "+g.ID, g.ID, func(u grant.Upstream) bool { return u.ConfirmedAt == last })
	if err != nil {
		return err
	}
	*g = *confirmed
	return nil
}

// shared runs one [Keeper.current] for all concurrent callers with the same key. A refresh that
// has begun must be saved, so it goes on if the caller gives up.
func (k *Keeper) shared(ctx context.Context, key, id string, needsRefresh func(grant.Upstream) bool) (*grant.Grant, error) {
	flight := k.flights.DoChan(key, func() (any, error) { return k.current(context.WithoutCancel(ctx), id, needsRefresh) })
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case result := <-flight:
		return result.Val.(*grant.Grant), result.Err
	}
}

// current returns the grant, with its token refreshed if it needs that. Providers rotate refresh
// tokens, so only the holder of a lease in the grant may refresh, and the others wait for its result.
func (k *Keeper) current(ctx context.Context, id string, needsRefresh func(grant.Upstream) bool) (*grant.Grant, error) {
	lease, giveUp := rand.Text(), time.Now().Add(2*k.Timeout)
	var refresher Refresher
	var leaseErr error
	for {
		g, err := k.Grants.Load(ctx, id)
		if err != nil {
			return nil, err
		}
		if !needsRefresh(g.Upstream) {
			return g, nil
		}
		if g.Upstream.RefreshToken == "" {
			return nil, k.end(ctx, g)
		}
		if refresher == nil {
			if refresher, err = k.RefresherFor(ctx, g); errors.Is(err, ErrEnded) {
				return nil, k.end(ctx, g)
			} else if err != nil {
				return nil, err
			}
		}
		now := time.Now()
		switch u := g.Upstream; {
		case u.Lease == lease: // the lease is ours, even if its write reported an error
			return k.refresh(ctx, g, refresher)
		case leaseErr != nil:
			return nil, leaseErr
		case now.After(giveUp):
			return nil, errors.New("oauthmcp: another replica is still refreshing the upstream token")
		case now.UnixMilli() < u.LeaseEnds:
			time.Sleep(leasePoll)
		default:
			var wait time.Duration
			if u.Lease != "" {
				// The last holder may be alive, with a token that it could not save until now. It
				// tries again only when a try that hangs has timed out.
				wait = k.Timeout + 4*savePoll
			}
			_, leaseErr = k.Grants.Update(ctx, g, func(next *grant.Grant) bool {
				unchanged := next.Upstream == u
				next.Upstream.Lease, next.Upstream.LeaseEnds = lease, now.Add(wait+4*k.Timeout).UnixMilli()
				return unchanged
			})
			time.Sleep(wait)
		}
	}
}

// refresh renews the token of a grant whose lease this call holds.
func (k *Keeper) refresh(ctx context.Context, g *grant.Grant, refresher Refresher) (*grant.Grant, error) {
	k.unsaved.Add(1)
	defer k.unsaved.Add(-1)
	old := g.Upstream
	t, err := refresher(ctx, ToOAuth2(old))
	if errors.Is(err, ErrEnded) {
		return nil, k.end(ctx, g)
	}
	if err == nil && (t == nil || t.AccessToken == "") {
		err = errors.New("the provider returned no token")
	}
	if err != nil {
		// If this fails too, the lease runs out by itself.
		_, _ = k.Grants.Update(ctx, g, func(next *grant.Grant) bool {
			held := next.Upstream.Lease == old.Lease
			next.Upstream.Lease, next.Upstream.LeaseEnds = "", 0
			return held
		})
		return nil, catalog.ProviderOutage(g.IsLink()).Because(fmt.Errorf("refreshing the upstream token: %w", err))
	}
	renewed := FromOAuth2(old.Provider, t, ExtrasOf(t).Or(Extras{old.Scope, old.InstanceURL}), time.Now())
	renewed.RefreshToken = cmp.Or(renewed.RefreshToken, old.RefreshToken)
	saved, err := k.save(ctx, g, renewed)
	if err == nil || errors.Is(err, grant.ErrGone) {
		return saved, err
	}
	k.unsaved.Add(1)
	go k.keepSaving(ctx, g, renewed)
	// This copy has the row's old version, so a write of it either conflicts or saves the new token.
	unsaved := *g
	unsaved.Upstream = renewed
	return &unsaved, nil
}

// save replaces g's token, whoever has the lease by now, unless that has been done.
func (k *Keeper) save(ctx context.Context, g *grant.Grant, renewed grant.Upstream) (*grant.Grant, error) {
	old := g.Upstream
	return k.Grants.Update(ctx, g, func(next *grant.Grant) bool {
		stored := next.Upstream
		stored.Lease, stored.LeaseEnds = old.Lease, old.LeaseEnds
		next.Upstream = renewed
		return stored == old
	})
}

// keepSaving outlasts an outage of the store: renewed is the only copy of a refresh
// token that may have replaced the stored one, and losing it would sign the person out.
func (k *Keeper) keepSaving(ctx context.Context, g *grant.Grant, renewed grant.Upstream) {
	defer k.unsaved.Add(-1)
	var err error
	for giveUp := time.Now().Add(saveTimeout); time.Now().Before(giveUp); {
		time.Sleep(savePoll)
		_, err = k.save(ctx, g, renewed)
		if err == nil || errors.Is(err, grant.ErrGone) {
			return
		}
	}
	k.Audit.Error(ctx, audit.ForGrant(g), "a refreshed upstream token could not be saved", err)
}

// end ends a grant whose upstream token is dead, unless it has got a new one meanwhile.
func (k *Keeper) end(ctx context.Context, g *grant.Grant) error {
	current, err := k.Grants.Load(ctx, g.ID)
	if err != nil {
		return err
	}
	if current.Upstream != g.Upstream {
		return errors.New("oauthmcp: another replica has taken over the upstream refresh")
	}
	return cmp.Or(k.Revoker.Grant(ctx, g, "upstream"), grant.Gone("The provider at which the person signed in has ended that sign-in."))
}
