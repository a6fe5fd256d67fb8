package simulation

import (
	"slices"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
)

const (
	opsPerTenantHistory = 22
	// maxStall is the longest that calls are kept waiting while the clock moves. None of them times
	// out that way: timeouts are the scheduler's to decide.
	maxStall = time.Second
)

// tenantClockSteps let sign-ins follow a revocation, and decisions, upstream tokens and confirmations expire.
var tenantClockSteps = []time.Duration{
	tick, 5 * tick, time.Second, time.Second, entitlementTTL, entitlementTTL, 2 * entitlementTTL, upstreamLife, confirmEvery,
}

// outside is the state of the other parties in a tenant history.
type outside struct {
	// leaver is whom most ops are about, so that they race.
	leaver  person
	removed map[person]bool
	lapsed  map[org]bool
	// userIDs are globex's SCIM ids, by name.
	userIDs map[string]string

	// A history has outages or scattered faults, or neither.
	hasOutages bool
	down       party
	downUntil  time.Time
}

// tenantHistory works on people who come through a provider or with an ID-JAG, and on the ways in
// which their access ends.
func (r *run) tenantHistory() {
	r.outside = outside{
		leaver:  person{pick(r, []org{globex, globex, globex, acme, acme, social}), names[0]},
		removed: map[person]bool{}, lapsed: map[org]bool{}, userIDs: map[string]string{},
	}
	faultPercent := r.faultPercent / 2 // these requests make more calls
	r.faultPercent = 0
	for _, name := range names {
		r.start(&op{kind: createUser, person: person{globex, name}})
		r.drain()
	}
	r.pass(time.Second)
	r.faultPercent, r.hasOutages = faultPercent, faultPercent == 0 && r.chance(70)

	for r.chosen < opsPerTenantHistory {
		switch n := r.rand.IntN(100); {
		case n < 2 || len(r.unsettled) == 0 && n > 70:
			r.moveClock(pick(r, tenantClockSteps))
		case len(r.unsettled) == 0 && n < 14 && r.refreshable() != nil:
			r.race(r.refreshable())
		case len(r.unsettled) == 0 || n < 20 && len(r.unsettled) < r.maxRunning && r.worthStarting():
			r.choose(r.randomTenantOp())
		default:
			r.advance()
		}
		r.tryShortcut()
		r.varyOutage()
	}

	// Let every delay run out before the last look.
	r.drain()
	r.pass(time.Until(r.downUntil))
	r.faultPercent, r.hasOutages = 0, false
	r.pass(2 * entitlementTTL)
	if len(r.removed) == 0 {
		r.closeStreams()
	}
	r.pass(confirmEvery + entitlementTTL)
	r.closeStreams()
	r.tryEveryGrant()
	r.pass(entitlementTTL + tick) // for the streams' timers
	r.drain()
}

func (r *run) moveClock(d time.Duration) {
	if time.Since(r.busySince)+d <= maxStall && len(r.calls) > 0 {
		r.stepClock(d)
		return
	}
	if d >= upstreamLife && r.chance(80) {
		r.closeStreams() // all their checks would cost more than the rest of the history
	}
	r.pass(d)
}

// race starts a revocation and a SCIM request while two calls need the same upstream refresh.
func (r *run) race(g *grant) {
	r.moveClock(pick(r, []time.Duration{upstreamLife, confirmEvery}))
	r.choose(r.toolCall(g))
	r.choose(pick(r, []*op{r.toolCall(g), r.opOn(g, refresh, newest(g.refresh))}))
	// Without a head start they would be refused before they reach the provider.
	for range r.rand.IntN(30) {
		if len(r.calls) > 0 {
			r.advance()
		}
	}
	who := g.approval.person
	if r.chance(30) {
		return
	}
	if who.org != social && r.chance(40) {
		r.choose(&op{kind: revokeTenant, person: who})
	} else {
		r.choose(r.revocationOf(who))
	}
	if who.org == globex {
		r.choose(r.scimRequest(who))
	}
}

// refreshable returns the leaver's newest grant that seems to have a live upstream token, or nil.
func (r *run) refreshable() *grant {
	for _, g := range slices.Backward(r.grants) {
		if g.approval.person == r.leaver && len(g.refresh) > 0 && !r.looksDead(g) {
			return g
		}
	}
	return nil
}

func (r *run) somebody() person {
	switch n := r.rand.IntN(100); {
	case n < 65:
		return r.leaver
	case n < 80:
		return person{r.leaver.org, names[1]}
	}
	return person{pick(r, orgs), r.leaver.name}
}

func (r *run) randomTenantOp() *op {
	if len(r.grants) == 0 || r.chance(10) {
		return r.wayIn(r.somebody())
	}
	if o := r.undoing(); o != nil && r.chance(25) {
		return o
	}
	g := r.newestGrantOf(r.somebody())
	if last := newest(r.grants); len(last.access) == 0 && !r.looksDead(last) {
		g = last
	}
	who := g.approval.person
	switch n := r.rand.IntN(100); {
	case r.looksDead(g) && r.chance(70):
		return r.wayIn(r.somebody())
	case len(g.access) == 0 && n >= 10:
		return r.opOn(g, redeem, g.code)
	case n < 10:
		return r.revocationOf(who)
	case n < 18 && who.org == globex:
		return r.scimRequest(who)
	case n >= 18 && n < 21 && g.throughProvider():
		return &op{kind: remove, person: who}
	case n >= 21 && n < 24 && who.org != social:
		return &op{kind: lapse, person: who}
	case n >= 24 && n < 42:
		return withStream(r.opOn(g, guard, newest(g.access)))
	case n >= 42 && n < 62 && g.throughProvider():
		return r.opOn(g, refresh, newest(g.refresh))
	case n >= 62 && n < 90 && g.throughProvider():
		return r.toolCall(g)
	}
	return r.opOn(g, guard, r.held(g.access))
}

// undoing returns an op that tries to let somebody back in, or nil.
func (r *run) undoing() *op {
	for _, o := range slices.Backward(r.history) {
		switch o.kind {
		case activate, renew:
			return nil
		case deactivate, deleteUser:
			return &op{kind: activate, person: o.person}
		case lapse:
			return &op{kind: renew, person: o.person}
		}
	}
	return nil
}

func (r *run) toolCall(g *grant) *op {
	o := r.opOn(g, guard, newest(g.access))
	o.usesUpstream = true
	return o
}

// wayIn is a sign-in at the provider or an ID-JAG. Either may rest on an old proof of identity.
func (r *run) wayIn(who person) *op {
	provedAt := time.Now().Add(-pick(r, []time.Duration{0, 0, 0, 0, time.Minute}))
	if who.org == social || r.removed[who] || r.chance(60) {
		return &op{kind: approve, person: who, client: clientIDs[0], signedInAt: provedAt, session: &session{rotates: r.chance(70)}}
	}
	o := &op{kind: idJAG, person: who, client: agent, signedInAt: provedAt.Truncate(time.Second), secondIssuer: who.org == globex && r.chance(40)}
	o.presented.text = r.sign(o, "oauth-id-jag+jwt", oauthmcptest.Claims{
		"sub": o.name, "email": o.email(), "aud": testkit.Issuer, "client_id": agent, "iat": o.signedInAt.Unix(),
	})
	return o
}

func (r *run) revocationOf(who person) *op {
	kinds := []kind{revokeSubject}
	if who.org != social {
		kinds = append(kinds, globalBySubject, globalByEmail, logout, revokePerson, revokeTenant, revokeTenant)
	}
	if who.org == globex {
		kinds = append(kinds, globalByID)
	}
	return &op{kind: pick(r, kinds), person: who, secondIssuer: who.org == globex && r.chance(25)}
}

func (r *run) scimRequest(who person) *op {
	return &op{kind: pick(r, []kind{deactivate, deactivate, deactivate, activate, activate, deleteUser}), person: who}
}
