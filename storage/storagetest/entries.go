package storagetest

import (
	"fmt"

	"github.com/gooauthmcp/go-oauthmcp/storage"
)

var entryRules = []rule[directoryProbe]{
	{"Entries/Versions", "PutEntry creates at version 1, and otherwise replaces only the version before", entryVersions},
	{"Entries/Names", "no two entries of a collection share a name, and a name is free once given up", entryNames},
	{"Entries/Indexes", "an entry is found by each of the indexes of its last put, and no other", entryIndexes},
	{"Entries/Pages", "ListEntries pages in order of ID, and its total counts all matches", entryPages},
	{"Entries/Delete", "DeleteEntry removes that entry alone, and a missing one is no error", entryDelete},
}

func entryVersions(p directoryProbe) {
	for _, in := range p.collections() {
		e := entry(0)
		p.errorIs("PutEntry of a missing entry's version 2", p.PutEntry(p.ctx, in, revision(e, 1), noChange), storage.ErrNotFound)
		p.lacksEntry(in, e.ID)
		for i := range 3 {
			p.put(in, e)
			for _, version := range []int64{1, e.Version, e.Version + 2} {
				for _, name := range []string{e.Name, longestHex(9)} {
					wrong := storage.Entry{ID: e.ID, Version: version, Name: name, Indexes: []string{hexID(9)}, Data: document(9)}
					call := fmt.Sprintf("PutEntry from version %d to %d", e.Version, version)
					p.errorIs(call, p.PutEntry(p.ctx, in, wrong, noChange), storage.ErrConflict)
				}
			}
			p.hasEntry(in, e)
			e = revision(e, i+1)
		}
		p.finds(in, hexID(9))
		p.put(in, entry(9)) // the refused puts did not take its name
	}
}

func entryNames(p directoryProbe) {
	for _, in := range p.collections() {
		named := func(e storage.Entry, name string) storage.Entry {
			e.Name = name
			return e
		}
		a, b := entry(0), entry(1, hexID(1))
		p.put(in, a, b)
		p.errorIs("PutEntry of a new entry with a taken name", p.PutEntry(p.ctx, in, named(entry(2), a.Name), noChange), storage.ErrNameTaken)
		p.lacksEntry(in, hexID(2))
		p.errorIs("PutEntry that renames to a taken name", p.PutEntry(p.ctx, in, named(revision(entry(1), 5), a.Name), noChange), storage.ErrNameTaken)
		p.finds(in, "", a, b)
		p.finds(in, hexID(1), b)

		p.put(in, named(revision(a, 6), longestHex(6)), named(entry(2), a.Name))
		p.errorIs("PutEntry with a renamed entry's name", p.PutEntry(p.ctx, in, entry(6), noChange), storage.ErrNameTaken)
		p.noError("DeleteEntry", p.DeleteEntry(p.ctx, in, b.ID))
		p.put(in, named(entry(3), b.Name))
		for i, name := range lookalikeHex {
			p.put(in, named(entry(10+i), name))
		}
	}
}

func entryIndexes(p directoryProbe) {
	for _, in := range p.collections() {
		x, y, z := lookalikeHex[0], lookalikeHex[1], lookalikeHex[2]
		a, b := entry(0, y, x), entry(1, y)
		p.put(in, a, b)
		p.finds(in, x, a)
		p.finds(in, y, a, b)
		p.finds(in, z)
		p.finds(in, a.Name)
		p.finds(in, a.ID)

		a, b = revision(a, 2), revision(b, 3)
		a.Indexes, b.Indexes = []string{z, y}, nil
		p.put(in, a, b)
		p.finds(in, x)
		p.finds(in, y, a)
		p.finds(in, z, a)
		p.hasEntry(in, b)
	}
}

func entryPages(p directoryProbe) {
	p.finds(p.users, "")
	var all, indexed []storage.Entry
	for i := range 25 {
		e := entry(i)
		if i < len(lookalikeHex) {
			e.ID = lookalikeHex[i]
		}
		if i%2 == 0 {
			e.Indexes = []string{hexID(0), hexID(1)}
			indexed = append(indexed, e)
		}
		all = append(all, e)
	}
	p.put(p.users, all...)
	for index, want := range map[string][]storage.Entry{"": inIDOrder(all), hexID(0): inIDOrder(indexed)} {
		n := len(want)
		for _, offset := range []int{0, 1, 6, n - 1, n, n + 100} {
			for _, limit := range []int{0, 1, 5, n, maxPage} {
				q := storage.EntryQuery{Index: index, Offset: offset, Limit: limit}
				p.hasPage(p.users, q, n, want[min(offset, n):min(offset+limit, n)])
			}
		}
		for offset := 1; offset <= n; offset++ {
			q := storage.EntryQuery{Index: index, Offset: offset, Limit: 5, After: want[offset-1].ID}
			got, err := p.ListEntries(p.ctx, p.users, q)
			call := fmt.Sprintf("ListEntries(%q, %+v)", p.users, q)
			p.noError(call, err)
			same(p.probe, call, canonical(got.Entries...), canonical(want[offset:min(offset+5, n)]...))
		}
	}
}

func entryDelete(p directoryProbe) {
	for _, in := range p.collections() {
		gone, kept := entry(0, hexID(0)), entry(1, hexID(0))
		p.put(in, gone, revision(gone, 2), kept)
		p.noError("DeleteEntry", p.DeleteEntry(p.ctx, in, gone.ID))
		p.lacksEntry(in, gone.ID)
		p.noError("DeleteEntry of a missing entry", p.DeleteEntry(p.ctx, in, gone.ID))
		p.finds(in, "", kept)
		p.put(in, entry(0))
		p.finds(in, hexID(0), kept)
	}
}
