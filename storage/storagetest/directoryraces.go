package storagetest

import (
	"errors"

	"github.com/gooauthmcp/go-oauthmcp/storage"
)

var directoryRaceRules = []rule[directoryProbe]{
	{"Races/Versions", "PutEntry is atomic: of all puts of one version, exactly one succeeds, with its indexes and members", entryVersionRace},
	{"Races/Names", "PutEntry is atomic: of all puts that take one name, exactly one succeeds", entryNameRace},
	{"Races/Members", "concurrent member changes never conflict, and none is lost", memberRace},
	{"Races/Replace", "a member change is atomic: a reader sees all of it or none", memberReplaceRace},
	{"Races/Delete", "no membership outlives its user or its group", memberDeleteRace},
}

func entryVersionRace(p directoryProbe) {
	users := p.createUsers(racers)
	for round := range rounds {
		// Each group is raced for twice: to create it, and to replace it.
		attempt := func(i int) storage.Entry {
			e := entry(round/2, hexID(round*racers+i))
			e.Version, e.Data = int64(round%2+1), document(i)
			return e
		}
		won := p.winner("PutEntry", race(func(i int) error {
			return p.PutEntry(p.ctx, p.groups, attempt(i), storage.MemberChange{Clear: true, Add: []string{users[i]}})
		}), storage.ErrConflict)
		p.finds(p.groups, attempt(won).Indexes[0], attempt(won))
		p.finds(p.groups, attempt((won + 1) % racers).Indexes[0])
		p.hasMembers(attempt(won).ID, users[won])
	}
}

func entryNameRace(p directoryProbe) {
	// Racers create their entries until they win, and from then on rename them.
	versions := make([]int64, racers)
	for round := range rounds {
		attempt := func(i int) storage.Entry {
			return storage.Entry{ID: hexID(i), Version: versions[i] + 1, Name: longestHex(round), Data: document(round)}
		}
		errs := race(func(i int) error { return p.PutEntry(p.ctx, p.users, attempt(i), noChange) })
		won := p.winner("PutEntry", errs, storage.ErrNameTaken)
		p.hasEntry(p.users, attempt(won))
		versions[won]++
	}
}

func memberRace(p directoryProbe) {
	users := p.createUsers(2 * racers)
	leaving, joining := users[:racers], users[racers:]
	group := entry(0)
	p.noError("PutEntry", p.PutEntry(p.ctx, p.groups, group, adding(leaving...)))
	for range rounds / 2 {
		p.noError("a concurrent ChangeMembers", errors.Join(race(func(i int) error {
			// Each user is added by two racers, in opposite orders.
			change := storage.MemberChange{Remove: []string{leaving[i]}, Add: []string{joining[i], joining[i^1]}}
			return p.ChangeMembers(p.ctx, p.groups, group.ID, change)
		})...))
		p.hasMembers(group.ID, joining...)
		leaving, joining = joining, leaving
	}
}

func memberReplaceRace(p directoryProbe) {
	users, group := p.createUsers(racers), entry(0)
	p.noError("PutEntry", p.PutEntry(p.ctx, p.groups, group, adding(users[0])))
	for range rounds / 2 {
		seen := make([][]string, racers)
		p.noError("a concurrent ChangeMembers or ListMembers", errors.Join(race(func(i int) (err error) {
			if i%2 == 0 {
				err = p.ChangeMembers(p.ctx, p.groups, group.ID, storage.MemberChange{Clear: true, Add: []string{users[i]}})
			}
			if err == nil {
				seen[i], err = p.ListMembers(p.ctx, p.groups, group.ID)
			}
			return err
		})...))
		for _, members := range seen {
			if len(members) != 1 {
				p.failf("ListMembers returned %q, though every change left one member", members)
			}
		}
	}
}

func memberDeleteRace(p directoryProbe) {
	for round := range rounds {
		e, in := entry(round), p.collections()[round%2]
		p.put(p.users, e)
		p.put(p.groups, e)
		p.noError("a concurrent ChangeMembers or DeleteEntry", errors.Join(race(func(i int) error {
			if i == racers/2 {
				return p.DeleteEntry(p.ctx, in, e.ID)
			}
			err := p.ChangeMembers(p.ctx, p.groups, e.ID, adding(e.ID))
			if in == p.groups && errors.Is(err, storage.ErrNotFound) {
				return nil
			}
			return err
		})...))
		p.put(in, e)
		p.hasMembers(e.ID)
		p.hasGroups(e.ID)
	}
}
