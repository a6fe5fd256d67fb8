package storagetest

import (
	"errors"
	"slices"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/storage"
)

var listRules = []rule[storeProbe]{
	{"Lists/Indexes", "a grant is listed, as it now is, under each of its indexes and no other", listIndexes},
	{"Lists/Pages", "the pages of a list keep to the limit and hold each grant once", listPages},
	{"Lists/DeleteBetweenPages", "a list skips no grant when others are deleted between pages", listWhileDeleting},
	{"Lists/ChangeBetweenPages", "a list holds each grant once when grants are swapped or created between pages", listWhileChanging},
	{"Lists/CreateRace", "a list holds every grant whose creation has returned", listCreateRace},
}

func listIndexes(p storeProbe) {
	// An index may be spelled like an ID.
	shared := p.key(0).ID
	grants := make([]storage.Grant, len(lookalikeHex))
	for i, index := range lookalikeHex {
		p.hasList(p.issuer, index)
		grants[i] = p.grant(p.key(i), i)
		p.noError("CreateGrant", p.CreateGrant(p.ctx, grants[i], []string{index, shared}))
	}
	grants[0] = successor(grants[0], -1)
	grants[0].ExpiresAt = p.future.Add(time.Hour)
	p.noError("SwapGrant", p.SwapGrant(p.ctx, grants[0]))
	for i, index := range lookalikeHex {
		p.hasList(p.issuer, index, grants[i])
	}
	p.hasList(p.issuer, shared, grants...)

	p.noError("DeleteGrant", p.DeleteGrant(p.ctx, grants[0].Key))
	again := p.grant(grants[0].Key, -2)
	p.noError("CreateGrant with a deleted grant's key", p.CreateGrant(p.ctx, again, []string{hexID(1)}))
	p.hasList(p.issuer, hexID(1), again)
	p.hasList(p.issuer, lookalikeHex[0])
	p.hasList(p.issuer, shared, grants[1:]...)
}

func listPages(p storeProbe) {
	// Enough that an engine which ignores the limit for small sets is found out.
	const count = 150
	grants := p.createGrants(count, hexID(0))
	for _, limit := range []int{1, 7, count / 2, count - 1, count, count + 1, maxPage} {
		p.sameGrants(p.list(storage.GrantQuery{Issuer: p.issuer, Index: hexID(0), Limit: limit}, nil), grants)
	}
}

// listWhileDeleting does what a revocation does.
func listWhileDeleting(p storeProbe) {
	grants := p.createGrants(30, hexID(0))
	got := p.list(storage.GrantQuery{Issuer: p.issuer, Index: hexID(0), Limit: 4}, func(page []storage.Grant) {
		for _, g := range page {
			p.noError("DeleteGrant", p.DeleteGrant(p.ctx, g.Key))
		}
	})
	p.sameGrants(got, grants)
	p.hasList(p.issuer, hexID(0))
}

func listWhileChanging(p storeProbe) {
	const count, changes = 20, 4
	grants := p.createGrants(count, hexID(0))
	changed := 0
	got := p.list(storage.GrantQuery{Issuer: p.issuer, Index: hexID(0), Limit: 3}, func([]storage.Grant) {
		changed++
		if changed > changes {
			return
		}
		// Reorder the grants by expiry and by time of last write.
		for i := range grants {
			i = (i*7 + changed) % count
			grants[i] = successor(grants[i], i)
			grants[i].ExpiresAt = p.future.Add(time.Duration(i*changed*3%count-count/2) * time.Minute)
			p.noError("SwapGrant", p.SwapGrant(p.ctx, grants[i]))
		}
		p.noError("CreateGrant", p.CreateGrant(p.ctx, p.grant(p.key(count+changed), 0), []string{hexID(0)}))
	})
	times := make(map[storage.Key]int)
	for _, g := range got {
		times[g.Key]++
	}
	for _, g := range grants {
		if n := times[g.Key]; n != 1 {
			p.failf("ListGrants returned grant %s %d times, want once", g.Key.ID, n)
		}
	}
}

func listCreateRace(p storeProbe) {
	var want []storage.Grant
	for round := range rounds / 2 {
		grants := make([]storage.Grant, racers)
		p.noError("a concurrent CreateGrant", errors.Join(race(func(i int) error {
			grants[i] = p.grant(p.key(round*racers+i), i)
			// Opposite orders deadlock a store that locks indexes as they come.
			indexes := []string{hexID(0), hexID(1)}
			if i%2 == 1 {
				slices.Reverse(indexes)
			}
			return p.CreateGrant(p.ctx, grants[i], indexes)
		})...))
		want = append(want, grants...)
		p.hasList(p.issuer, hexID(round%2), want...)
	}
}
