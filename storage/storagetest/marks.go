package storagetest

import (
	"errors"
	"slices"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/storage"
)

var markRules = []rule[storeProbe]{
	{"Marks/Set", "SetMark stores a value if its key is free, and otherwise changes nothing", markSet},
	{"Marks/SetRace", "SetMark is atomic: of all calls for one key, exactly one succeeds", markSetRace},
	{"Marks/Raise", "RaiseMark sets a mark to the greater of the floor and its value plus one", markRaise},
	{"Marks/RaiseRace", "RaiseMark is atomic: every call raises the mark", markRaiseRace},
	{"Marks/Get", "GetMarks returns a value for each ID, in order, with 0 for a missing mark", markGet},
	{"Marks/Range", "a mark keeps any value from 1 to 2^53-1 exactly", markRange},
}

func markSet(p storeProbe) {
	key := p.key(0)
	p.hasMark(key, 0)
	p.noError("SetMark", p.SetMark(p.ctx, key, 7, p.future))
	for _, value := range []int64{6, 7, 8} {
		p.errorIs("SetMark with a taken key", p.SetMark(p.ctx, key, value, p.future.Add(time.Hour)), storage.ErrConflict)
		p.hasMark(key, 7)
	}
	p.noError("SetMark with no expiry", p.SetMark(p.ctx, p.key(1), 9, time.Time{}))
	p.errorIs("SetMark with a taken key", p.SetMark(p.ctx, p.key(1), 1, p.future), storage.ErrConflict)
	p.hasMark(p.key(1), 9)
}

func markSetRace(p storeProbe) {
	for round := range rounds {
		key := p.key(round)
		errs := race(func(i int) error { return p.SetMark(p.ctx, key, int64(i+1), p.future) })
		p.hasMark(key, int64(p.winner("SetMark", errs, storage.ErrConflict)+1))
	}
}

func markRaise(p storeProbe) {
	for _, step := range []struct{ floor, want int64 }{{0, 1}, {0, 2}, {9, 9}, {9, 10}, {2, 11}, {100, 100}, {101, 101}} {
		p.noError("RaiseMark", p.RaiseMark(p.ctx, p.key(0), step.floor))
		p.hasMark(p.key(0), step.want)
	}
	p.noError("RaiseMark", p.RaiseMark(p.ctx, p.key(1), 50))
	p.hasMark(p.key(1), 50)
}

func markRaiseRace(p storeProbe) {
	const floor = 1000
	for round := range rounds {
		// Each key is raced for twice: when missing, and when stored.
		key := p.key(round / 2)
		p.noError("a concurrent RaiseMark", errors.Join(race(func(int) error { return p.RaiseMark(p.ctx, key, floor) })...))
		p.hasMark(key, int64(floor-1+racers*(round%2+1)))
	}
}

func markGet(p storeProbe) {
	ids := hexList(maxMarkIDs, hexID)
	values := make([]int64, len(ids))
	for i := range ids {
		switch i % 3 {
		case 1:
			values[i] = int64(i)
			p.noError("SetMark", p.SetMark(p.ctx, p.key(i), values[i], p.future))
		case 2:
			values[i] = int64(i)
			p.noError("RaiseMark", p.RaiseMark(p.ctx, p.key(i), values[i]))
		}
	}
	check := func(ids []string, want []int64) {
		p.Helper()
		got, err := p.GetMarks(p.ctx, p.issuer, ids)
		p.noError("GetMarks", err)
		same(p.probe, "GetMarks", got, want)
	}
	check(nil, nil)
	check([]string{ids[1], ids[0], ids[1]}, []int64{1, 0, 1})
	check(ids, values)
	slices.Reverse(ids)
	slices.Reverse(values)
	check(ids, values)
}

func markRange(p storeProbe) {
	for i, value := range []int64{1, 1 << 31, 1<<32 + 1, 1_700_000_000_123_457, maxMark - 1} {
		set, raised := p.key(2*i), p.key(2*i+1)
		p.noError("SetMark", p.SetMark(p.ctx, set, value+1, p.future))
		p.hasMark(set, value+1)
		p.noError("RaiseMark", p.RaiseMark(p.ctx, raised, value))
		p.hasMark(raised, value)
		p.noError("RaiseMark", p.RaiseMark(p.ctx, raised, 1))
		p.hasMark(raised, value+1)
	}
}
