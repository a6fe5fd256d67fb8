package simulation_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
)

const quickSet, stepsPerHistory = 10, 200

var (
	histories = flag.Uint64("combined", quickSet, "how many combined histories to run")
	firstSeed = flag.Uint64("combined-seed", 1, "the seed of the first combined history")
)

// situations are what the quick set has to come to.
var situations = []string{
	"sign in: code: allowed", "sign in: device: allowed", "sign in: workload: allowed",
	"sign in: code: another customer's provider vouched", "sign in: device: another customer's resource",
	"call: code: allowed", "call: device: allowed", "call: old token: allowed", "call: outside token: allowed",
	"call: workload: allowed", "call: exchange: allowed",
	"call: outside token: revoked", "call: outside token: another customer's provider vouched", "call: exchange: revoked",
	"call: exchange: its parent is refused", "call: the URL has changed hands", "call: the provider was replaced",
	"call: not in the workspace", "call: from an earlier membership", "call: without its key", "call: at another resource",
	"move in: allowed", "move in: revoked", "move in: without its key", "refresh: allowed",
	"exchange: allowed", "exchange: bound", "exchange: not in the workspace",
	"introspect: allowed", "UserInfo: allowed", "UserInfo: revoked",
	"fetch link: allowed", "fetch link: outside token: allowed", "job: allowed", "job: no link", "outage",
	"sign in: ID-JAG: allowed", "call: ID-JAG: revoked", "sign in: not in the directory", "SCIM PATCH: allowed", "SCIM DELETE: allowed",
	"stream lasts: code", "stream lasts: outside token", "stream ends: revoked",
	"race: code wins", "race: code loses", "race: device wins", "race: device loses", "race: refresh wins", "race: refresh loses",
	"race: exchange wins", "race: exchange loses", "race: fetch link wins", "race: fetch link loses",
	"race: move in loses", "race: ID-JAG loses", "race: link wins",
}

func TestCombinedHistories(t *testing.T) {
	seen := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+*histories && !t.Failed(); seed++ {
		synctest.Test(t, func(t *testing.T) {
			h := &history{site: newSite(t), t: t, rand: rand.New(rand.NewPCG(seed, 0)), seen: seen}
			defer func() {
				if t.Failed() || *histories == 1 {
					t.Logf("-combined-seed %d:\n%s", seed, strings.Join(h.log, "\n"))
				}
			}()
			h.server = h.replicas[0]
			for _, subject := range people {
				h.provision(subject)
			}
			for range stepsPerHistory {
				h.step()
			}
		})
	}
	if t.Failed() {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(seen)) {
		t.Logf("%6d %s", seen[name], name)
	}
	for _, name := range situations {
		if seen[name] == 0 && *histories >= quickSet {
			t.Errorf("the histories never came to %q", name)
		}
	}
}

// A history takes one step each second: a request, a change or a race.
type history struct {
	*site
	t    *testing.T
	rand *rand.Rand
	// server is the replica of this step.
	server  *testkit.Server
	streams []*stream
	log     []string
	seen    map[string]int
}

func pick[T any](h *history, all ...T) T { return all[h.rand.IntN(len(all))] }

func (h *history) chance(percent int) bool { return h.rand.IntN(100) < percent }

func (h *history) step() {
	h.server = pick(h, h.replicas[:]...)
	switch n := h.rand.IntN(100); {
	case n < 16 || len(h.accesses) == 0:
		pick(h, h.signIn, h.signIn, h.signIn, h.presentIDJAG, h.issueOldToken, h.issueOutsideToken, h.issueOutsideToken)(h.newAccess())
	case n < 17:
		h.presentWorkload(h.newAccess())
	case n < 26:
		h.callRecent() // which leaves decisions in the cache for the change to outdate
		pick(h, h.revokeSelected, h.revokeSelected, h.revokePerson, h.revokeToken, h.changeDirectory,
			h.changeMembership, h.changeMembership, h.replaceCustomer, h.replaceProvider)()
		h.noteVerdicts()
		h.callRecent()
	case n < 31:
		h.runJob(linkKey{pick(h, people...), pick(h, customers...)})
	case n < 43:
		h.race()
	default:
		h.use(pick(h, h.recent(8)...))
	}
	h.pass(time.Second)
	if subject := pick(h, people...); h.inactive[subject] && h.chance(15) {
		h.provision(subject)
	}
}

func (h *history) pass(d time.Duration) {
	h.noteVerdicts()
	time.Sleep(d)
	h.noteVerdicts()
	h.judgeStreams()
}

func (h *history) recent(n int) []*access { return h.accesses[max(0, len(h.accesses)-n):] }

func (h *history) callRecent() {
	for _, a := range h.recent(3) {
		if a.accessToken != "" {
			h.call(a)
		}
	}
}

func (h *history) use(a *access) {
	switch {
	case a.accessToken == "" || (a.refreshToken != "" && h.chance(12)):
		h.refresh(a)
	case a.openID && h.chance(15):
		h.askUserInfo(a)
	default:
		pick(h, h.call, h.call, h.call, h.call, h.exchange, h.exchange, h.introspect, h.useLink, h.useLink, h.openStream, h.openStream)(a)
	}
}

func (h *history) note(format string, args ...any) {
	h.log = append(h.log, fmt.Sprintf("%s %s", time.Now().UTC().Format("04:05"), fmt.Sprintf(format, args...)))
}

// An answer is yes, or an outage, or else no.
type answer struct {
	yes, outage bool
	detail      string
}

func answerOf(r *testkit.Response) answer {
	return answer{yes: r.Status == 200, outage: r.Status >= 500 || r.Status == 429, detail: r.ErrorID()}
}

// judge holds an answer to the model's verdict, and reports whether it was yes.
func (h *history) judge(what string, a *access, want verdict, got answer) bool {
	h.t.Helper()
	h.note("%s %v: %s, and got %+v", what, a, want, got)
	h.seen[what+": "+string(want)]++
	if a != nil {
		h.seen[what+": "+string(a.way)+": "+string(want)]++
	}
	if got.outage || (want != either && got.yes != (want == allowed)) {
		h.t.Fatal(h.log[len(h.log)-1])
	}
	return got.yes
}

// despiteOutage sometimes fails one of a request's calls to the store, before or after it takes effect.
// That may put the request off, and must change nothing about its answer when it is repeated.
func (h *history) despiteOutage(request func() answer) answer {
	if !h.chance(20) {
		return request()
	}
	var calls atomic.Int64
	failing, lands := 1+h.rand.Int64N(5), h.chance(50)
	h.server.Store.SetHook(func(_ string, call func() error) error {
		if calls.Add(1) != failing {
			return call()
		} else if lands {
			_ = call()
		}
		return testkit.ErrOutage
	})
	got := request()
	h.server.Store.SetHook(nil)
	if !got.outage || calls.Load() < failing {
		return got
	}
	h.seen["outage"]++
	return request()
}

// recentGrant is a recent access or, if that was exchanged for, its parent.
func (h *history) recentGrant() *access {
	a := pick(h, h.recent(4)...)
	if a.parent != nil {
		return a.parent
	}
	return a
}

func (h *history) changeMembership() {
	a := h.recentGrant()
	member := [2]string{a.subject, a.workspace}
	h.edit(func() {
		if h.members[member] {
			h.leave(member)
		} else {
			h.members[member] = true
		}
	})
	h.note("membership %q: %t", member, h.members[member])
}

func (h *history) replaceCustomer() {
	address := urlOf(pick(h, customers...))
	h.edit(func() { h.rows[address]++ })
	h.note("a new customer has %s", address)
	h.pass(2 * entitlementTTL) // until no replica has the last one, or a decision that rests on it
}

func (h *history) replaceProvider() {
	customer := pick(h, customers...)
	h.edit(func() { h.providers[customer]++ })
	h.note("%s has a new provider", customer)
}
