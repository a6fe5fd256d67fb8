package storagetest

import "github.com/gooauthmcp/go-oauthmcp/storage"

var memberRules = []rule[directoryProbe]{
	{"Members/Change", "a member change clears, then removes, then adds, and leaves the group's entry alone", memberChange},
	{"Members/Unknown", "only a user who exists can join, and only a group that exists can change", memberUnknown},
	{"Members/Put", "PutEntry changes a group's members if and only if it stores the group", memberPut},
	{"Members/Delete", "DeleteEntry removes the entry's memberships, and no others", memberDelete},
}

func memberChange(p directoryProbe) {
	ids := p.createUsers(3)
	a, b, c := ids[0], ids[1], ids[2]
	group, other := entry(10, hexID(1), hexID(2)), entry(11)
	p.put(p.groups, group)
	p.noError("PutEntry", p.PutEntry(p.ctx, p.groups, other, adding(a, c)))
	for _, step := range []struct {
		change storage.MemberChange
		want   []string
	}{
		{noChange, nil},
		{adding(a, b, a), []string{a, b}},
		{adding(b), []string{a, b}},
		{noChange, []string{a, b}},
		{storage.MemberChange{Remove: []string{a, c, a}}, []string{b}},
		{storage.MemberChange{Remove: []string{b, c}, Add: []string{b, c}}, []string{b, c}},
		{storage.MemberChange{Clear: true}, nil},
		{adding(b, c), []string{b, c}},
		{storage.MemberChange{Clear: true, Add: []string{a, b}}, []string{a, b}},
	} {
		p.noError("ChangeMembers", p.ChangeMembers(p.ctx, p.groups, group.ID, step.change))
		p.hasMembers(group.ID, step.want...)
	}
	p.hasEntry(p.groups, group)
	p.hasEntry(p.users, entry(0))
	p.hasGroups(a, group, other)
	p.hasGroups(b, group)
	p.hasGroups(c, other)
}

func memberUnknown(p directoryProbe) {
	user, stranger, group := p.createUsers(1)[0], entry(1), entry(10)
	for _, change := range []storage.MemberChange{adding(user), noChange} {
		p.errorIs("ChangeMembers of a missing group", p.ChangeMembers(p.ctx, p.groups, group.ID, change), storage.ErrNotFound)
	}
	p.hasMembers(group.ID)
	p.hasGroups(stranger.ID)

	p.noError("PutEntry", p.PutEntry(p.ctx, p.groups, group, adding(stranger.ID)))
	p.hasMembers(group.ID)
	p.noError("ChangeMembers", p.ChangeMembers(p.ctx, p.groups, group.ID, adding(stranger.ID, group.ID, user)))
	p.put(p.users, stranger)
	p.hasMembers(group.ID, user)
	p.hasGroups(stranger.ID)
}

func memberPut(p directoryProbe) {
	ids := p.createUsers(2)
	a, b := ids[0], ids[1]
	group, other := entry(10), entry(11)
	p.put(p.groups, other)
	p.noError("PutEntry", p.PutEntry(p.ctx, p.groups, group, adding(a)))

	replace := storage.MemberChange{Clear: true, Add: []string{b}}
	renamed := revision(group, 1)
	renamed.Name = other.Name
	p.errorIs("PutEntry with a taken ID", p.PutEntry(p.ctx, p.groups, group, replace), storage.ErrConflict)
	p.errorIs("PutEntry with a taken name", p.PutEntry(p.ctx, p.groups, renamed, replace), storage.ErrNameTaken)
	p.errorIs("PutEntry of a missing group", p.PutEntry(p.ctx, p.groups, revision(entry(12), 1), replace), storage.ErrNotFound)
	p.hasMembers(hexID(12))

	// Replacing a user or a group keeps its memberships.
	group = revision(group, 2)
	p.put(p.groups, group)
	p.put(p.users, revision(entry(0), 3))
	p.hasMembers(group.ID, a)
	p.hasGroups(a, group)

	group = revision(group, 4)
	p.noError("PutEntry", p.PutEntry(p.ctx, p.groups, group, replace))
	p.hasMembers(group.ID, b)
	p.hasGroups(a)
	p.hasGroups(b, group)
}

func memberDelete(p directoryProbe) {
	// The groups have the same IDs as the users.
	ids := p.createUsers(2)
	for i := range ids {
		p.noError("PutEntry", p.PutEntry(p.ctx, p.groups, entry(i), adding(ids...)))
	}
	p.noError("DeleteEntry", p.DeleteEntry(p.ctx, p.users, ids[0]))
	p.hasMembers(ids[0], ids[1])
	p.put(p.users, entry(0))
	p.hasGroups(ids[0])

	p.noError("DeleteEntry", p.DeleteEntry(p.ctx, p.groups, ids[1]))
	p.hasGroups(ids[1], entry(0))
	p.put(p.groups, entry(1))
	p.hasMembers(ids[1])
	p.hasGroups(ids[1], entry(0))
}
