package storagetest

import (
	"errors"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/storage"
)

var directoryValueRules = []rule[directoryProbe]{
	{"Collections", "collections that differ in issuer, tenant or kind, byte for byte, never meet", directoryApart},
	{"Values/Largest", largestRule, directoryLargest},
	{"Values/Slices", slicesRule, directorySlices},
	{"Outage", outageRule, directoryOutage},
}

func directoryApart(p directoryProbe) {
	tenants := []directoryProbe{p.in(p.issuer, "abcd"), p.in(p.issuer+"ab", "cd")}
	for _, issuer := range p.lookalikeIssuers() {
		tenants = append(tenants, p.in(issuer, hexID(0)))
	}
	for _, tenant := range lookalikeHex {
		tenants = append(tenants, p.in(p.issuer, tenant))
	}
	for _, issuer := range p.longestIssuers() {
		tenants = append(tenants, p.in(issuer, longestHex(0)), p.in(issuer, longestHex(1)))
	}
	// All entries have the same ID, name and index.
	id, index := hexID(0), hexID(1)
	sample := func(n int) storage.Entry {
		e := entry(0, index)
		e.Data = document(n)
		return e
	}
	for i, t := range tenants {
		t.lacksEntry(t.groups, id)
		t.noError("PutEntry", t.PutEntry(t.ctx, t.groups, sample(2*i), adding(id)))
		t.lacksEntry(t.users, id)
		t.put(t.users, sample(2*i+1))
		t.hasMembers(id)
		t.noError("ChangeMembers", t.ChangeMembers(t.ctx, t.groups, id, adding(id)))
	}
	for i, t := range tenants {
		group, user := sample(2*i), sample(2*i+1)
		t.hasMembers(id, id)
		t.hasGroups(id, group)
		t.noError("ChangeMembers", t.ChangeMembers(t.ctx, t.groups, id, storage.MemberChange{Clear: i%2 == 0, Remove: []string{id}}))
		t.finds(t.groups, "", group)
		t.put(t.groups, revision(group, -1))
		t.noError("DeleteEntry", t.DeleteEntry(t.ctx, t.groups, id))
		t.finds(t.users, index, user)
		t.noError("DeleteEntry", t.DeleteEntry(t.ctx, t.users, id))
	}
}

func directoryLargest(p directoryProbe) {
	e := entry(0, hexList(maxIndexes, longestHex)...)
	e.ID = longestHex(0)
	e.Data = []byte(`{"a":"` + strings.Repeat("x", storage.MaxDataSize-8) + `"}`)
	p.put(p.users, e)
	p.lacksEntry(p.users, longestHex(1))
	for _, index := range e.Indexes {
		p.finds(p.users, index, e)
	}
	p.finds(p.users, longestHex(maxIndexes))

	// A change may name more IDs than an engine takes arguments.
	many := hexList(10_000, longestHex)
	p.noError("PutEntry", p.PutEntry(p.ctx, p.groups, e, adding(many...)))
	p.hasMembers(e.ID, e.ID)
	p.hasGroups(e.ID, e)
	p.noError("ChangeMembers", p.ChangeMembers(p.ctx, p.groups, e.ID, storage.MemberChange{Remove: many}))
	p.hasMembers(e.ID)
}

func directorySlices(p directoryProbe) {
	sample := func() storage.Entry { return entry(0, hexID(1), hexID(2)) }
	spoil := func(entries ...storage.Entry) {
		for _, e := range entries {
			clear(e.Indexes)
			clear(e.Data)
		}
	}
	user := p.createUsers(1)[0]
	given, change := sample(), adding(user)
	p.noError("PutEntry", p.PutEntry(p.ctx, p.groups, given, change))
	spoil(given)
	clear(change.Add)
	p.hasGroups(user, sample())

	got, getErr := p.GetEntry(p.ctx, p.groups, given.ID)
	page, listErr := p.ListEntries(p.ctx, p.groups, storage.EntryQuery{Limit: 1})
	groups, groupsErr := p.ListGroupsOf(p.ctx, p.users, user)
	members, membersErr := p.ListMembers(p.ctx, p.groups, given.ID)
	p.noError("a read", errors.Join(getErr, listErr, groupsErr, membersErr))
	spoil(got)
	spoil(page.Entries...)
	spoil(groups...)
	clear(members)
	p.hasEntry(p.groups, sample())
	p.hasGroups(user, sample())
	p.hasMembers(given.ID, user)
}

func directoryOutage(p directoryProbe) {
	stored, missing := entry(0), entry(1)
	p.put(p.users, stored)
	p.put(p.groups, stored)
	for _, ctx := range p.doneContexts() {
		for _, e := range []storage.Entry{stored, missing} {
			_, err := p.GetEntry(ctx, p.users, e.ID)
			p.outageError("GetEntry", err)
			_, err = p.ListEntries(ctx, p.users, storage.EntryQuery{Limit: 1})
			p.outageError("ListEntries", err)
			_, err = p.ListMembers(ctx, p.groups, e.ID)
			p.outageError("ListMembers", err)
			_, err = p.ListGroupsOf(ctx, p.users, e.ID)
			p.outageError("ListGroupsOf", err)
			p.outageError("ChangeMembers", p.ChangeMembers(ctx, p.groups, e.ID, adding(e.ID)))
			p.outageError("PutEntry", p.PutEntry(ctx, p.users, e, noChange))
			p.outageError("DeleteEntry", p.DeleteEntry(ctx, p.users, e.ID))
		}
	}
	// The failed calls must have left no lock held and no connection broken.
	p.put(p.users, entry(2))
	p.hasEntry(p.users, entry(2))
}
