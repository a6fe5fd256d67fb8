package simulation

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/storage"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

// This file lends the scheduler to the combined histories, which have requests and a model of their own.

// A Store is also a directory.
type Store interface {
	storage.Store
	storage.Directory
}

// Stepped returns s, at which the calls of a [Racer] wait for their turn. Other calls pass.
func Stepped(s *memory.Store) Store { return &steppedStore{Store: s, onlyInRaces: true} }

// A Racer is a request that runs beside others.
type Racer struct {
	Name string
	// Send makes the request, which must carry the context's values.
	Send func(context.Context)
	op   *op
}

// Before reports whether a had its answer before b began.
func (a *Racer) Before(b *Racer) bool { return a.op.before(b.op) }

// Race runs the racers to their ends, one call at a time, and describes what happened. Most faults show
// only if a whole request falls between another's check and its write. So a racer keeps the lead
// for a while and tends to lose it before a write, and the first one often never does.
func Race(random *rand.Rand, faultPercent int, racers ...*Racer) string {
	r := &run{rand: random, faultPercent: faultPercent, stirred: make(chan struct{}, 1)}
	r.mu.Lock()
	defer r.mu.Unlock()
	yieldPercent, firstIsWhole, leader := pick(r, []int{5, 15, 30}), r.chance(65), newest(racers)
	yields := func(c *call) bool {
		isRead := strings.HasPrefix(c.name, "Get") || strings.HasPrefix(c.name, "List")
		return (leader != racers[0] || !firstIsWhole) && (r.chance(yieldPercent) || (!isRead && r.chance(45)))
	}
	for len(r.history) < len(racers) || len(r.unsettled) > 0 {
		next := slices.IndexFunc(r.calls, func(c *call) bool { return c.op == leader.op && c.resume != nil })
		switch {
		case leader.op == nil:
			r.startRacer(leader)
		case next >= 0 && !yields(r.calls[next]):
			r.release(next)
		default:
			if next < 0 && len(r.history) == len(racers) {
				r.advance()
			}
			leader = pick(r, slices.DeleteFunc(slices.Clone(racers), func(other *Racer) bool { return other == leader }))
		}
		if r.history.has(func(o *op) bool { return o.faulted }) && r.chance(20) {
			r.faultPercent = 0 // or a request that is repeated might never succeed
		}
	}
	r.isOver = true
	return describe(r.entries)
}

func (r *run) startRacer(racer *Racer) {
	o := &op{kind: kind(racer.Name)}
	racer.op = o
	r.launch(o, func() {
		racer.Send(context.WithValue(context.Background(), opKey{}, o))
		o.answer = "ends"
		o.markDone()
	})
}
