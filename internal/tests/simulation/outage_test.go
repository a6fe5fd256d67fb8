package simulation

import (
	"fmt"
	"time"
)

// longOutage outlasts the lease on an upstream refresh. It ends between two tries to save a token,
// so that another replica can be the first to find the store back.
const longOutage = lease + 5*time.Second + tick

func (r *run) isDown(c *call) bool { return c.party == r.down && time.Now().Before(r.downUntil) }

func (r *run) beginOutage(of party, d time.Duration) {
	r.down, r.downUntil = of, time.Now().Add(d)
	r.note(nil, fmt.Sprintf("the %s is down for %v", of, d), "")
}

// varyOutage begins one, or waits for its end before it has used up the history's ops.
func (r *run) varyOutage() {
	switch left := time.Until(r.downUntil); {
	case !r.hasOutages:
	case left > 0 && r.chance(6):
		r.pass(left)
	case left <= 0 && r.rand.IntN(150) == 0:
		r.beginOutage(pick(r, []party{theStore, theProvider}), pick(r, []time.Duration{time.Second, longOutage}))
	}
}

// afterUpstreamRefresh may take the store down at the worst moment: a new refresh token is yet to be saved.
func (r *run) afterUpstreamRefresh() {
	if r.hasOutages && !time.Now().Before(r.downUntil) && r.chance(30) {
		r.beginOutage(theStore, pick(r, []time.Duration{time.Second, longOutage}))
	}
}
