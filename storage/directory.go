package storage

import (
	"context"
	"errors"
)

// ErrNameTaken is how a [Directory] refuses a second entry with the same Name.
var ErrNameTaken = errors.New("storage: another entry has this name")

// An EntryKind tells users from groups.
type EntryKind string

// The kinds of directory entry.
const (
	UserEntry  EntryKind = "user"
	GroupEntry EntryKind = "group"
)

// A Collection is all the users, or all the groups, of one tenant.
type Collection struct {
	Issuer string
	// Tenant is lowercase hex.
	Tenant string
	Kind   EntryKind
}

// An Entry is a user or a group that an identity provider has provisioned.
// Entries never expire.
type Entry struct {
	// ID is lowercase hex.
	ID string
	// Version is 1 at creation and rises by one with each put.
	Version int64
	// Name is lowercase hex that no other entry of the collection may share.
	Name string
	// Indexes are up to 16 distinct lowercase hex values, in any order, by which
	// the entry can be found. Entries may share them, and a put replaces them.
	Indexes []string
	// Data is JSON that means nothing to the store, and is kept byte for byte.
	Data []byte
}

// A MemberChange edits a group's members, which are user IDs, in the order of
// its fields. Adding a member again, adding a user who does not exist and
// removing one who is no member all do nothing. The lists may be as long as the
// group.
type MemberChange struct {
	Clear  bool
	Remove []string
	Add    []string
}

// An EntryQuery asks for part of a collection, in order of ID.
type EntryQuery struct {
	// Index, unless empty, keeps only the entries that have it.
	Index string
	// Offset entries are skipped, and at most Limit (0 to 1,000) are returned.
	Offset, Limit int
	// After, unless empty, is the last ID of the page before, and means that the
	// caller ignores Total. A store in which skipping or counting is slow returns the
	// entries after that ID instead, and counts nothing. Any other may ignore it.
	After string
}

// An EntryPage is the answer to an [EntryQuery].
type EntryPage struct {
	Entries []Entry
	// Total counts all matches, whatever the offset and the limit.
	Total int
}

// A Directory keeps the users and groups that identity providers provision by
// SCIM. It is optional, and follows the package's contract. Finding an entry by
// index, changing one membership and listing a user's groups must not take
// longer as a collection or a group grows.
type Directory interface {
	// PutEntry stores e and, for a group, applies members in the same atomic
	// step. Version 1 creates, and gets ErrConflict if the ID is taken. A higher
	// one replaces the entry whose Version is one less, and otherwise gets
	// ErrConflict, or ErrNotFound if there is none. If the Version is right, a Name
	// that another entry has is ErrNameTaken.
	PutEntry(ctx context.Context, in Collection, e Entry, members MemberChange) error
	// GetEntry returns the entry, or ErrNotFound.
	GetEntry(ctx context.Context, in Collection, id string) (Entry, error)
	// DeleteEntry removes the entry and its memberships. A missing one is no error.
	DeleteEntry(ctx context.Context, in Collection, id string) error
	// ListEntries returns the entries that q asks for.
	ListEntries(ctx context.Context, in Collection, q EntryQuery) (EntryPage, error)
	// ChangeMembers edits a group's members and leaves its Version alone, so
	// concurrent changes never conflict. A missing group is ErrNotFound.
	ChangeMembers(ctx context.Context, groups Collection, id string, members MemberChange) error
	// ListMembers returns the IDs of a group's members, in any order: none for a
	// missing group.
	ListMembers(ctx context.Context, groups Collection, id string) ([]string, error)
	// ListGroupsOf returns the groups that a user is in, in any order: none for a
	// missing user.
	ListGroupsOf(ctx context.Context, users Collection, id string) ([]Entry, error)
}
