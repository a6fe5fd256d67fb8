package simulation

import (
	"context"
	"math/rand/v2"
	"slices"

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
func Stepped(s *memory.Store) Store { return &steppedStore{Store: s} }

// A Racer is a request that runs beside others.
type Racer struct {
	Name string
	// Send makes the request, which must carry the context's values.
	Send func(context.Context)
	op   *op
}

// Before reports whether a had its answer before b began.
func (a *Racer) Before(b *Racer) bool { return a.op.before(b.op) }

// Race runs the racers to their ends, one call at a time, and describes what happened. One racer
// tends to keep the lead, since most faults show only if a whole request falls between two calls of another.
func Race(random *rand.Rand, faultPercent int, racers ...*Racer) string {
	r := &run{rand: random, faultPercent: faultPercent, stirred: make(chan struct{}, 1)}
	r.mu.Lock()
	defer r.mu.Unlock()
	switchPercent, leader := pick(r, []int{15, 30, 60}), pick(r, racers)
	for len(r.history) < len(racers) || len(r.unsettled) > 0 {
		next := slices.IndexFunc(r.calls, func(c *call) bool { return c.op == leader.op && c.resume != nil })
		switch {
		case leader.op == nil:
			r.startRacer(leader)
			continue
		case next >= 0:
			r.release(next)
		case len(r.history) == len(racers):
			r.advance()
		}
		if r.history.has(func(o *op) bool { return o.faulted }) && r.chance(20) {
			r.faultPercent = 0 // or a request that is repeated might never succeed
		}
		if next < 0 || r.chance(switchPercent) {
			leader = pick(r, racers)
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
