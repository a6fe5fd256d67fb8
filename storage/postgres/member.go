package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// The statements here probe an index once per member, by subqueries that the
// planner cannot turn into joins. Statistics lag behind a tenant that is being
// provisioned, and a join chosen for a small group would read all of a large one.

// ChangeMembers implements [storage.Directory].
func (s *Store) ChangeMembers(ctx context.Context, groups storage.Collection, id string, members storage.MemberChange) error {
	return s.editDirectory(ctx, groups, func(ctx context.Context, tx pgx.Tx) error {
		serial, _, err := s.findEntry(ctx, tx, groups, id)
		if err != nil {
			return err
		}
		var batch pgx.Batch
		s.queueMemberChange(&batch, groups, serial, members)
		return tx.SendBatch(ctx, &batch).Close()
	})
}

func (s *Store) queueMemberChange(batch *pgx.Batch, groups storage.Collection, serial int64, members storage.MemberChange) {
	const namedUsers = `unnest($4::text[]) AS named (id),
		LATERAL (SELECT serial FROM oauthmcp_entries WHERE ` + inCollection + ` AND id = named.id LIMIT 1) users`
	if members.Clear {
		batch.Queue(s.prefix.apply(`DELETE FROM oauthmcp_members WHERE group_serial = $1`), serial)
	}
	if len(members.Remove) > 0 {
		batch.Queue(s.prefix.apply(`
			DELETE FROM oauthmcp_members WHERE ctid = ANY (ARRAY(
				SELECT (SELECT ctid FROM oauthmcp_members WHERE group_serial = $5 AND user_serial = users.serial)
				FROM `+namedUsers+`))`),
			groups.Issuer, groups.Tenant, storage.UserEntry, members.Remove, serial)
	}
	if len(members.Add) > 0 {
		batch.Queue(s.prefix.apply(`
			INSERT INTO oauthmcp_members (group_serial, user_serial)
			SELECT $5, users.serial FROM `+namedUsers+` ON CONFLICT DO NOTHING`),
			groups.Issuer, groups.Tenant, storage.UserEntry, members.Add, serial)
	}
}

// ListMembers implements [storage.Directory].
func (s *Store) ListMembers(ctx context.Context, groups storage.Collection, id string) ([]string, error) {
	return queryAll(ctx, s, pgx.RowTo[string], `
		SELECT (SELECT id FROM oauthmcp_entries WHERE serial = user_serial)
		FROM oauthmcp_members WHERE group_serial = (SELECT serial FROM `+theEntry+`)`,
		groups.Issuer, groups.Tenant, groups.Kind, id)
}

// ListGroupsOf implements [storage.Directory].
func (s *Store) ListGroupsOf(ctx context.Context, users storage.Collection, id string) ([]storage.Entry, error) {
	return queryAll(ctx, s, scanEntry, `
		SELECT `+entryColumns+`
		FROM oauthmcp_members, LATERAL (SELECT * FROM oauthmcp_entries WHERE serial = group_serial LIMIT 1) e
		WHERE user_serial = (SELECT serial FROM `+theEntry+`)`,
		users.Issuer, users.Tenant, users.Kind, id)
}
