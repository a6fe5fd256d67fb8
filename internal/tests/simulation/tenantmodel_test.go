package simulation

import "time"

// These are the model's rules for tenants, directories, providers and streams. With those for
// revocation they hold two properties. Once a revocation is acknowledged, no credential from before
// it works past the documented delay: that is each must. Nobody else is signed out, not even by an
// outage: every no needs a may.

const (
	// lease is how long a failed upstream refresh can keep others from trying.
	lease = 4 * callTimeout
	// takeover is how long a replica that finds a lease run out waits for its holder to save a token.
	takeover = callTimeout + time.Second
	// checkTime is the longest that the scheduler lets one check take.
	checkTime = maxStall + 10*tick
	// streamDelay is how long docs/streams.md lets a stream outlive its caller's access.
	streamDelay = entitlementTTL + entitlementTTL/100 + checkTime
)

// mayRevoke is selects, and also matches an activation that finishes a deactivation which broke off.
func (h history) mayRevoke(p, approval *op) bool {
	return selects(p, approval) || p.kind == activate && p.person == approval.person && h.has(func(q *op) bool {
		finished := q.answer == yes && q.before(p)
		return (q.kind == deactivate || q.kind == deleteUser) && q.person == p.person && q.begin.step < p.end.step && !finished
	})
}

// firstWriteCovers reports whether a revocation's first cutoff is one of the approval's own. The
// person's other names follow.
func firstWriteCovers(revocation, approval *op) bool {
	switch revocation.kind {
	case globalByID:
		return false
	case globalBySubject, globalByEmail, logout, revokePerson:
		return !revocation.secondIssuer && !approval.secondIssuer
	}
	return true
}

// inactive: the directory shuts a user out from a deactivation until an activation.
func (h history) inactive(o *op) reason {
	return h.switchedOff(o, "inactive",
		func(p *op) bool { return (p.kind == deactivate || p.kind == deleteUser) && p.person == o.person },
		func(p *op) bool { return p.kind == activate && p.person == o.person })
}

// lapsed: a tenant without a contract has no access, and loses no grant.
func (h history) lapsed(o *op) reason {
	return h.switchedOff(o, "no contract",
		func(p *op) bool { return p.kind == lapse && p.org == o.org },
		func(p *op) bool { return p.kind == renew && p.org == o.org })
}

// switchedOff is a reason that one op brings about and another undoes. The guard may learn of
// either an EntitlementTTL late.
func (h history) switchedOff(o *op, name string, off, on func(*op) bool) reason {
	r := reason{name: name}
	known := func(p *op) bool { return p.answer == yes && p.before(o) && !h.mayUseCheckFromBefore(o, p.end) }
	for _, p := range h {
		if !off(p) || p.begin.step > o.end.step {
			continue
		}
		undone := h.has(func(q *op) bool { return on(q) && p.settled.step < q.begin.step && known(q) && !h.mayFindCached(o, q) })
		mayBeUndone := h.has(func(q *op) bool { return on(q) && p.begin.step < q.settled.step && q.begin.step < o.end.step })
		r.may = r.may || !undone
		r.must = r.must || known(p) && !mayBeUndone
	}
	return r
}

// mayFindCached reports whether a stream's checks may meet a refusal from before q.
func (h history) mayFindCached(o, q *op) bool {
	return o.kind == stream && o.begin.time.Sub(q.end.time) < entitlementTTL+h.leaseWait(o)
}

// userGone: SCIM answers 404 only once a deletion has begun.
func (h history) userGone(o *op) reason {
	r := reason{name: "user deleted"}
	for _, p := range h {
		if p != o && p.kind == deleteUser && p.person == o.person && p.begin.step < o.end.step {
			r.must, r.may = r.must || p.answer == yes && p.before(o), true
		}
	}
	return r
}

// removed: whom the provider no longer knows is out by the next confirmation. A rotated refresh
// token that was lost may end a grant too, as docs/outages.md says.
func (h history) removed(o *op) reason {
	r := reason{name: "not confirmed"}
	var delay time.Duration
	switch {
	case o.kind == approve:
		r.name = "unknown to the provider"
	case o.kind == idJAG || !o.grant.throughProvider():
		return r
	default:
		lost := o.grant.approval.session.lost.step
		r.may, delay = lost != 0 && lost <= o.end.step, confirmEvery
	}
	if o.kind == guard {
		delay += entitlementTTL + h.leaseWait(o)
	}
	for _, p := range h {
		if p.kind == remove && p.person == o.person && p.begin.step < o.end.step {
			r.may = true
			r.must = r.must || o.kind != redeem && p.before(o) && o.begin.time.Sub(p.end.time) >= delay
		}
	}
	return r
}

// holdsUp reports whether o may have had to wait for an upstream refresh of p's.
func holdsUp(p, o *op) bool {
	return sharesLease(p, o) && o.begin.time.Sub(p.settled.time) <= takeover+lease
}

func sharesLease(p, o *op) bool {
	return o.grant != nil && p.grant == o.grant && o.grant.throughProvider() && p.begin.step < o.end.step
}

// leaseWait is how much longer a check for o may take, because a fault has left a lease behind.
func (h history) leaseWait(o *op) time.Duration {
	if h.has(func(p *op) bool { return p.faulted && sharesLease(p, o) }) {
		return 2*callTimeout + takeover
	}
	return 0
}

// grantExpired: a stream outlives its access token, unless that is all that its grant has.
func (h history) grantExpired(o *op) reason {
	if len(o.grant.refresh) == 0 {
		return expired(o)
	}
	return reason{may: !o.end.time.Before(o.grant.refresh[0].expiresAt)}
}

// overdue returns the last streamDelay of a stream. No reason to refuse may have held all through it.
func (h history) overdue(s *op) *op {
	last := *s
	last.begin = moment{time: s.end.time.Add(-streamDelay - h.leaseWait(s))}
	for _, p := range h {
		for _, m := range append([]moment{p.end}, p.raised...) {
			if !m.time.After(last.begin.time) {
				last.begin.step = max(last.begin.step, m.step+1)
			}
		}
	}
	return &last
}
