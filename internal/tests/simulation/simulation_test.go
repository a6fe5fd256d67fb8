package simulation

import (
	"flag"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
)

const quickSet = 1000

var (
	histories = flag.Uint64("histories", quickSet, "how many histories to run")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first history; the others count up from it")
)

// situations must each come up in the quick set, or a rule of the model is judging nothing.
var situations = []string{
	string(approve), string(redeem), string(refresh), string(guard), "refresh in grace", "outage", "old key retired",
	string(wrongClient), string(wrongVerifier), string(unpaid), "expired", "code spent", "reuse", "cut off", "already dead", "sign-in too old",
	"revoked by index", "revoked by ID", "revoked by its client", "revoked for a replay", "revoked for reuse",
	"shortcut: yes", "shortcut: no",
}

func TestHistories(t *testing.T) {
	const perCluster = 1000 // bounds the servers' caches, and how far a bubble's clock runs
	seen, requests := map[string]int{}, 0
	for done := uint64(0); done < *histories; done += perCluster {
		synctest.Test(t, func(t *testing.T) {
			c := newCluster(t)
			for i := range min(perCluster, *histories-done) {
				seed := *firstSeed + done + i
				r := c.simulate(seed)
				requests += len(r.history)
				for _, o := range r.history {
					if broken := r.history.judge(o, seen); broken != "" {
						t.Fatalf("-seed %d: %v got %q, but %s\n%s", seed, o, o.answer, broken, describe(r.entries))
					}
					if o.replica.stage == len(keyStages)-1 && o.kind == refresh && o.answer == yes {
						seen["old key retired"]++
					}
					if r.history.meetsShortcut(o) {
						seen["shortcut: "+string(o.answer)]++
					}
				}
				if *histories == 1 {
					t.Log("\n" + describe(r.entries))
				}
			}
		})
	}
	t.Logf("%d histories, %d requests", *histories, requests)
	for _, name := range slices.Sorted(maps.Keys(seen)) {
		t.Logf("%8d %s", seen[name], name)
	}
	for _, name := range situations {
		if seen[name] == 0 && *histories >= quickSet {
			t.Errorf("no history came to %q", name)
		}
	}
}

func TestASeedAlwaysGivesTheSameHistory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t)
		for seed := range uint64(50) {
			if first, second := describe(c.simulate(seed).entries), describe(c.simulate(seed).entries); first != second {
				t.Fatalf("seed %d gave\n%s\nand then\n%s", seed, first, second)
			}
		}
	})
}
