package simulation

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// A run is one history in the making. Only one thing happens at each step, and the next waits
// until every goroutine has stopped.
type run struct {
	*cluster
	rand *rand.Rand
	// Histories differ in how crowded and how unlucky they are.
	maxRunning, faultPercent int
	// shortcutPercent is the share of MCP requests that go to shortcutReplica.
	shortcutPercent int

	step    int
	history history
	// chosen counts the ops towards the history's length.
	chosen int
	// unsettled are the ops that are running, open streams aside, or that have a call waiting.
	unsettled []*op
	streams   []*op
	grants    []*grant
	entries   []entry
	// machineGrants have an access token and nothing else.
	machineGrants []*grant
	// touched is the grant of the op that ended last, until tryShortcut has seen it.
	touched *grant

	// The scheduler holds mu except while it waits, so that a goroutine which a timer wakes sees
	// what it wrote. An op's goroutine pokes stirred when it stops.
	mu      sync.Mutex
	calls   []*call
	stirred chan struct{}
	// replyIsLost is set while a call takes effect whose caller will not hear of it.
	replyIsLost bool
	// busySince is the last time that no call was waiting.
	busySince time.Time
	// isOver is set after a [Race]. What that has left to do in the background no longer waits.
	isOver bool

	stages [replicas]int
	// lastOldSeal is the last time that a replica may have sealed with the old key.
	lastOldSeal time.Time

	outside
}

// A simulator makes a token history of each odd seed, and a tenant history of each even one.
type simulator struct{ tokens, tenants *cluster }

func newSimulator(t *testing.T) simulator {
	return simulator{newCluster(t).withMachines(), newTenantCluster(t)}
}

func (s simulator) simulate(seed uint64) *run {
	r := &run{cluster: s.tokens, rand: rand.New(rand.NewPCG(seed, 0)), entries: make([]entry, 0, 512), stirred: make(chan struct{}, 1)}
	r.maxRunning, r.faultPercent = 1+r.rand.IntN(4), pick(r, []int{0, 3, 10})
	r.shortcutPercent = pick(r, []int{0, 30, 70})
	makeHistory := r.tokenHistory
	if seed%2 == 0 {
		r.cluster, makeHistory = s.tenants, r.tenantHistory
	}
	// An iat and the time of a stream's first check depend on the fraction of a second.
	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
	r.reset()
	r.mu.Lock()
	defer r.mu.Unlock()
	makeHistory()
	return r
}

func pick[T any](r *run, from []T) T { return from[r.rand.IntN(len(from))] }

func (r *run) chance(percent int) bool { return r.rand.IntN(100) < percent }

func (r *run) now() moment { return moment{r.step, time.Now()} }

func (r *run) note(o *op, what, detail string) {
	r.entries = append(r.entries, entry{r.now(), o, what, detail})
}

func (r *run) startAt(at replica, o *op) {
	o.replica = at
	srv := r.server(at)
	r.launch(o, func() { r.perform(srv, o) })
}

// launch lets an op run until its first call.
func (r *run) launch(o *op, perform func()) {
	r.step++
	r.record(o)
	r.unsettled = append(r.unsettled, o)
	go func() {
		perform()
		r.stir()
	}()
	r.observe()
}

func (r *run) record(o *op) {
	o.run, o.number, o.begin = r, len(r.history)+1, r.now()
	r.history = append(r.history, o)
	r.note(o, "", "")
}

// advance lets one call go on, or land late. If there is none, the running ops are asleep.
func (r *run) advance() {
	if len(r.calls) == 0 {
		if !r.awaitTimer(time.Hour) {
			panic("deadlock:\n" + describe(r.entries))
		}
		return
	}
	i := r.rand.IntN(len(r.calls))
	if r.calls[i].resume == nil && r.chance(50) {
		i = r.rand.IntN(len(r.calls)) // a late call tends to be overtaken
	}
	r.release(i)
}

// release decides the fate of one of the waiting calls.
func (r *run) release(i int) {
	r.step++
	c := r.calls[i]
	r.calls = slices.Delete(r.calls, i, i+1)
	o := c.op
	o.refreshedUpstream = o.refreshedUpstream || c.name == "Refresh" && !r.isDown(c)
	if c.resume == nil {
		r.replyIsLost = true
		_ = c.do() // nobody is listening any more
		r.note(o, c.name, "lands late")
	} else {
		outcome := r.fateOf(c)
		r.replyIsLost = outcome == losesWord
		o.faulted, o.calls = o.faulted || outcome != succeeds, o.calls+1
		r.note(o, c.name, string(outcome))
		c.resume <- outcome
	}
	o.settled = r.now()
	r.observe()
	if o.kind == stream && !r.waits(o) {
		// A check that is already overdue is set off at once or 1% of EntitlementTTL later, by chance.
		r.stepClock(tick)
	}
}

func (r *run) fateOf(c *call) fate {
	switch {
	case c.party == theTool:
	case r.isDown(c):
		c.op.metOutage = c.party
		return fails
	case r.faultPercent > 0 && (r.chance(r.faultPercent) || c.op.faulted && r.chance(40)):
		return pick(r, []fate{fails, losesWord, landsLate})
	}
	return succeeds
}

func (r *run) waits(o *op) bool {
	return slices.ContainsFunc(r.calls, func(c *call) bool { return c.op == o })
}

func (r *run) drain() {
	for len(r.unsettled) > 0 {
		r.advance()
	}
}

// observe waits until all has stopped, and hands out what has been answered.
func (r *run) observe() {
	r.unlocked(synctest.Wait)
	select {
	case <-r.stirred:
	default:
	}
	for _, o := range r.unsettled {
		if o.done && o.end.step == 0 {
			r.finish(o)
		}
		o.settled = r.now()
		if keyStages[o.replica.stage][0] == oldKey {
			r.lastOldSeal = time.Now()
		}
	}
	r.observeStreams()

	// Timers can set off several calls at once, in any order.
	slices.SortStableFunc(r.calls, func(a, b *call) int { return cmp.Or(a.op.number-b.op.number, cmp.Compare(a.name, b.name)) })
	r.unsettled = slices.DeleteFunc(r.unsettled, func(o *op) bool { return (o.done || o.kind == stream) && !r.waits(o) })
	for _, c := range r.calls {
		if !slices.Contains(r.unsettled, c.op) {
			r.unsettled = append(r.unsettled, c.op)
		}
	}
	if len(r.calls) == 0 {
		r.busySince = time.Now()
	}
}

func (r *run) finish(o *op) {
	o.end, o.settled = r.now(), r.now()
	r.note(o, string(o.answer), o.detail)
	if o.replica.number != shortcutReplica && len(r.grants) > 0 {
		r.touched = cmp.Or(o.grant, r.newestGrantOf(o.person))
	}
	switch g := o.grant; {
	case o.answer != yes:
	case o.child != nil:
		r.machineGrants = append(r.machineGrants, o.child)
	case o.kind == approve:
		g.code, r.grants = o.code, append(r.grants, g)
	case o.kind == idJAG:
		g.access, r.grants = append(g.access, o.access), append(r.grants, g)
	case o.kind == redeem || o.kind == refresh:
		g.access, g.refresh = append(g.access, o.access), append(g.refresh, o.refresh)
	case o.stream != nil:
		r.open(o)
	}
}
