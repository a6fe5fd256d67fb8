package storagetest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// A directoryProbe makes sample entries and checks what one tenant has.
type directoryProbe struct {
	*probe
	storage.Directory
	users, groups storage.Collection
}

func newDirectoryProbe(p *probe, d storage.Directory) directoryProbe {
	return directoryProbe{probe: p, Directory: d}.in(p.issuer, hexID(0))
}

// in returns a probe of another tenant.
func (p directoryProbe) in(issuer, tenant string) directoryProbe {
	p.users = storage.Collection{Issuer: issuer, Tenant: tenant, Kind: storage.UserEntry}
	p.groups = storage.Collection{Issuer: issuer, Tenant: tenant, Kind: storage.GroupEntry}
	return p
}

func (p directoryProbe) collections() []storage.Collection {
	return []storage.Collection{p.users, p.groups}
}

var noChange storage.MemberChange

func adding(ids ...string) storage.MemberChange { return storage.MemberChange{Add: ids} }

// entry returns a new entry whose ID is hexID(n).
func entry(n int, indexes ...string) storage.Entry {
	return storage.Entry{ID: hexID(n), Version: 1, Name: longestHex(n), Indexes: indexes, Data: document(n)}
}

// revision returns an entry that may replace e.
func revision(e storage.Entry, n int) storage.Entry {
	e.Version++
	e.Data = document(n)
	return e
}

// document returns JSON that a store would change by parsing it.
func document(n int) []byte {
	return fmt.Appendf(nil, `{"zz": %d,  "a":"é\u00e9\u0000<", "e":1e2}`, n)
}

func (p directoryProbe) put(in storage.Collection, entries ...storage.Entry) {
	p.Helper()
	for _, e := range entries {
		p.noError("PutEntry", p.PutEntry(p.ctx, in, e, noChange))
	}
}

// createUsers returns the IDs of count new users.
func (p directoryProbe) createUsers(count int) []string {
	p.Helper()
	for i := range count {
		p.put(p.users, entry(i))
	}
	return hexList(count, hexID)
}

func (p directoryProbe) hasEntry(in storage.Collection, want storage.Entry) {
	p.Helper()
	got, err := p.GetEntry(p.ctx, in, want.ID)
	p.noError(fmt.Sprintf("GetEntry(%q, %q)", in, want.ID), err)
	same(p.probe, "GetEntry", canonical(got), canonical(want))
}

func (p directoryProbe) lacksEntry(in storage.Collection, id string) {
	p.Helper()
	_, err := p.GetEntry(p.ctx, in, id)
	p.errorIs(fmt.Sprintf("GetEntry(%q, %q)", in, id), err, storage.ErrNotFound)
}

func (p directoryProbe) hasPage(in storage.Collection, q storage.EntryQuery, total int, want []storage.Entry) {
	p.Helper()
	got, err := p.ListEntries(p.ctx, in, q)
	call := fmt.Sprintf("ListEntries(%q, %+v)", in, q)
	p.noError(call, err)
	got.Entries = canonical(got.Entries...)
	same(p.probe, call, got, storage.EntryPage{Entries: canonical(want...), Total: total})
}

// finds requires that exactly the wanted entries have the index.
func (p directoryProbe) finds(in storage.Collection, index string, want ...storage.Entry) {
	p.Helper()
	p.hasPage(in, storage.EntryQuery{Index: index, Limit: maxPage}, len(want), inIDOrder(want))
}

func (p directoryProbe) hasMembers(group string, want ...string) {
	p.Helper()
	got, err := p.ListMembers(p.ctx, p.groups, group)
	p.noError("ListMembers", err)
	same(p.probe, "ListMembers", sorted(got), sorted(want))
}

func (p directoryProbe) hasGroups(user string, want ...storage.Entry) {
	p.Helper()
	got, err := p.ListGroupsOf(p.ctx, p.users, user)
	p.noError("ListGroupsOf", err)
	same(p.probe, "ListGroupsOf", canonical(inIDOrder(got)...), canonical(inIDOrder(want)...))
}

// canonical sorts each entry's indexes, whose order means nothing.
func canonical(entries ...storage.Entry) []storage.Entry {
	entries = slices.Clone(entries)
	for i := range entries {
		entries[i].Indexes = sorted(entries[i].Indexes)
	}
	return entries
}

func inIDOrder(entries []storage.Entry) []storage.Entry {
	return slices.SortedFunc(slices.Values(entries), func(a, b storage.Entry) int { return strings.Compare(a.ID, b.ID) })
}
