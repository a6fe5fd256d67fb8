package simulation

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing/synctest"
	"time"
)

const opsPerHistory = 24

// clockSteps land on, and just beside, the limits of the rules. A history keeps to one set, or the
// long steps would leave nothing for the short ones to test.
var clockSteps = [][]time.Duration{
	{time.Millisecond, time.Second, replayLeeway, replayLeeway, entitlementTTL},
	{time.Millisecond, refreshGrace / 2, refreshGrace - time.Millisecond, refreshGrace},
	{time.Millisecond, refreshGrace / 2, refreshGrace, entitlementTTL},
	{time.Millisecond, time.Second, refreshGrace, codeLife, accessTTL, refreshIdle / 2},
}

// A run is one history in the making. Only one thing happens at each step, and the next waits
// until every goroutine has stopped.
type run struct {
	*cluster
	rand *rand.Rand
	// Histories differ in how crowded and how unlucky they are.
	maxRunning, faultPercent int
	// shortcutPercent is the share of MCP requests that go to shortcutReplica.
	shortcutPercent int

	history   history
	unsettled []*op
	grants    []*grant
	entries   []entry

	stages [replicas]int
	// lastOldSeal is the last time that a replica may have sealed with the old key.
	lastOldSeal time.Time
}

func (c *cluster) simulate(seed uint64) *run {
	c.reset()
	r := &run{cluster: c, rand: rand.New(rand.NewPCG(seed, 0)), entries: make([]entry, 0, 256)}
	r.maxRunning, r.faultPercent = 1+r.rand.IntN(4), pick(r, []int{0, 3, 10})
	r.shortcutPercent = pick(r, []int{0, 0, 70})
	steps := pick(r, clockSteps)
	for len(r.history) < opsPerHistory {
		switch n := r.rand.IntN(100); {
		case n < 5 || len(r.unsettled) == 0 && n > 70:
			r.stepClock(pick(r, steps))
		case n < 12:
			r.rotateKeys()
		case len(r.unsettled) == 0 || n < 45 && len(r.unsettled) < r.maxRunning && r.worthStarting():
			r.start(r.randomOp())
		default:
			r.advance()
		}
	}
	r.drain()
	// In the end, see what has become of each grant.
	r.faultPercent = 0
	for _, g := range r.grants {
		if last := len(g.access) - 1; last >= 0 {
			r.start(r.opOn(g, guard, g.access[last]))
			r.start(r.opOn(g, refresh, g.refresh[last]))
			r.drain()
		}
	}
	return r
}

func pick[T any](r *run, from []T) T { return from[r.rand.IntN(len(from))] }

func (r *run) chance(percent int) bool { return r.rand.IntN(100) < percent }

func (r *run) note(o *op, what, detail string) {
	r.entries = append(r.entries, entry{r.store.now(), o, what, detail})
}

func (r *run) stepClock(d time.Duration) {
	time.Sleep(d)
	r.store.step++
}

// rotateKeys restarts a replica at its next stage, if an operator who follows the manual could.
func (r *run) rotateKeys() {
	lowest := slices.Min(r.stages[:])
	number, next := slices.Index(r.stages[:], lowest), lowest+1
	draining := slices.ContainsFunc(r.unsettled, func(o *op) bool { return o.replica.stage < lowest })
	if next == len(keyStages) || draining || next == len(keyStages)-1 && time.Since(r.lastOldSeal) < refreshIdle {
		return
	}
	r.stages[number] = next
	r.store.step++
	r.note(nil, fmt.Sprintf("replica %d restarts at key stage %d", number, next), "")
}

// worthStarting keeps a history from using up its ops while there is no grant to work on.
func (r *run) worthStarting() bool { return len(r.grants) > 0 || r.chance(10) }

func (r *run) randomOp() *op {
	if len(r.grants) == 0 || r.chance(4) {
		return r.approval()
	}
	g := r.grants[len(r.grants)-1]
	if r.chance(15) {
		g = pick(r, r.grants)
	}
	var o *op
	switch n := r.rand.IntN(100); {
	case r.looksDead(g) && r.chance(50):
		return r.approval()
	case n < 4:
		return r.opOn(g, pick(r, []kind{revokeSubject, revokeSubject, revokeClient}), credential{})
	case n < 5:
		return r.opOn(g, revokeGrant, credential{})
	case n < 13 || len(g.access) == 0:
		o = r.opOn(g, redeem, g.code)
	case n < 16:
		o = r.opOn(g, revokeToken, r.held(pick(r, [][]credential{g.access, g.refresh})))
	case n < 45:
		return r.opOn(g, guard, r.held(g.access))
	default:
		o = r.opOn(g, refresh, r.held(g.refresh))
	}
	if r.chance(10) {
		o.flaw = pick(r, map[kind][]flaw{
			redeem: {wrongClient, wrongVerifier, unpaid}, refresh: {wrongClient, unpaid}, revokeToken: {wrongClient},
		}[o.kind])
	}
	return o
}

// looksDead only steers the choice of ops.
func (r *run) looksDead(g *grant) bool {
	for _, o := range slices.Backward(r.history) {
		if o.grant == g && o.done && o.flaw == "" && (o.kind != redeem || len(g.access) == 0) {
			return o.answer == no
		}
	}
	return false
}

// held is mostly the newest credential, and otherwise a replay.
func (r *run) held(all []credential) credential {
	if r.chance(60) {
		return all[len(all)-1]
	}
	return pick(r, all)
}

func (r *run) approval() *op {
	o := &op{kind: approve, subject: pick(r, subjects), client: pick(r, clientIDs)}
	if r.chance(50) {
		o.signedInAt = time.Now().Add(-pick(r, []time.Duration{0, 0, time.Minute}))
	}
	return o
}

func (r *run) opOn(g *grant, k kind, presented credential) *op {
	o := &op{kind: k, subject: g.approval.subject, client: g.approval.client, presented: presented}
	if k != revokeSubject && k != revokeClient {
		o.grant = g
	}
	return o
}

// replicaFor chooses where o goes. shortcutReplica gets one request for a grant at a time: two would
// share one check and then race to the store, where the scheduler cannot order them.
func (r *run) replicaFor(o *op) replica {
	busy := slices.ContainsFunc(r.unsettled, func(p *op) bool { return p.replica.number == shortcutReplica && p.grant == o.grant })
	if o.kind == guard && !busy && r.chance(r.shortcutPercent) {
		return replica{shortcutReplica, r.stages[0]}
	}
	number := r.rand.IntN(replicas)
	return replica{number, r.stages[number]}
}

func (r *run) start(o *op) {
	r.store.step++
	o.number, o.replica, o.begin, o.resume = len(r.history)+1, r.replicaFor(o), r.store.now(), make(chan fate)
	r.history, r.unsettled = append(r.history, o), append(r.unsettled, o)
	r.note(o, "", "")
	srv := r.server(o.replica)
	go func() {
		r.perform(srv, o)
		o.done = true
	}()
	r.observe()
}

// advance lets one call go on, or land late.
func (r *run) advance() {
	ready := slices.DeleteFunc(slices.Clone(r.unsettled), func(o *op) bool { return o.waitsAt == "" && len(o.late) == 0 })
	if len(ready) == 0 {
		panic("deadlock:\n" + describe(r.entries))
	}
	r.store.step++
	o := pick(r, ready)
	if len(o.late) > 0 && (o.waitsAt == "" || r.chance(30)) {
		_ = o.late[0]() // nobody is listening any more
		o.late = o.late[1:]
		r.note(o, "a late call lands", "")
	} else {
		outcome := succeeds
		if r.chance(r.faultPercent) || o.faulted && r.chance(40) {
			outcome, o.faulted = pick(r, []fate{fails, losesWord, landsLate}), true
		}
		r.note(o, o.waitsAt, string(outcome))
		o.waitsAt = ""
		o.resume <- outcome
	}
	r.observe()
}

func (r *run) drain() {
	for len(r.unsettled) > 0 {
		r.advance()
	}
}

// observe waits until all has stopped, and hands out what has been answered.
func (r *run) observe() {
	synctest.Wait()
	r.unsettled = slices.DeleteFunc(r.unsettled, func(o *op) bool {
		if o.done && o.end.step == 0 {
			r.finish(o)
		}
		o.settled = r.store.now()
		if keyStages[o.replica.stage][0] == oldKey {
			r.lastOldSeal = time.Now()
		}
		return o.done && len(o.late) == 0
	})
}

func (r *run) finish(o *op) {
	o.end = r.store.now()
	r.note(o, string(o.answer), o.detail)
	switch g := o.grant; {
	case o.answer != yes:
	case o.kind == approve:
		g.code, r.grants = o.code, append(r.grants, g)
	case o.kind == redeem || o.kind == refresh:
		g.access, g.refresh = append(g.access, o.access), append(g.refresh, o.refresh)
	}
}
