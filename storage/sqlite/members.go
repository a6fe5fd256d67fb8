package sqlite

import (
	"context"

	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// namedUsers joins a list of IDs, the fourth argument, to the users who have
// them. CROSS makes SQLite walk the list rather than the collection.
const namedUsers = `json_each(?4) AS named CROSS JOIN entries AS u ON u.collection = ` + theCollection + ` AND u.id = named.value`

var (
	clearMembers  = newCommand(`DELETE FROM members WHERE group_seq = ?`)
	removeMembers = newCommand(`DELETE FROM members WHERE group_seq = ?5 AND user_seq IN (SELECT u.seq FROM ` + namedUsers + `)`)
	addMembers    = newCommand(`INSERT OR IGNORE INTO members (group_seq, user_seq) SELECT ?5, u.seq FROM ` + namedUsers)
	listMembers   = newQuery(`SELECT e.id FROM members JOIN entries AS e ON e.seq = user_seq WHERE group_seq = ` + theEntry)
	listGroupsOf  = newQuery(`SELECT ` + entryColumns + ` FROM members JOIN entries AS e ON e.seq = group_seq WHERE user_seq = ` + theEntry)
)

// ChangeMembers implements [storage.Directory].
func (s *Store) ChangeMembers(ctx context.Context, groups storage.Collection, id string, members storage.MemberChange) error {
	return s.write(ctx, func(t transaction) error {
		seq, _, err := t.findEntry(groups, id)
		if err != nil {
			return err
		}
		return t.changeMembers(groups, seq, members)
	})
}

func (t transaction) changeMembers(groups storage.Collection, seq int64, change storage.MemberChange) error {
	if change.Clear {
		if err := t.exec(clearMembers, seq); err != nil {
			return err
		}
	}
	if err := t.exec(removeMembers, groups.Issuer, groups.Tenant, storage.UserEntry, list(change.Remove), seq); err != nil {
		return err
	}
	return t.exec(addMembers, groups.Issuer, groups.Tenant, storage.UserEntry, list(change.Add), seq)
}

// ListMembers implements [storage.Directory].
func (s *Store) ListMembers(ctx context.Context, groups storage.Collection, id string) ([]string, error) {
	return readAll(ctx, s, listMembers, scanOne[string], groups.Issuer, groups.Tenant, groups.Kind, id)
}

// ListGroupsOf implements [storage.Directory].
func (s *Store) ListGroupsOf(ctx context.Context, users storage.Collection, id string) ([]storage.Entry, error) {
	return readAll(ctx, s, listGroupsOf, scanEntry, users.Issuer, users.Tenant, users.Kind, id)
}
