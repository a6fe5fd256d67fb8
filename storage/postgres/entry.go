package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/gooauthmcp/go-oauthmcp/storage"
)

const uniqueViolation = "23505"

// editDirectory runs the writes to one tenant's directory one at a time. Row
// locks alone would deadlock: a change of members goes from a group to its
// users, and a user's deletion goes the other way. Reads never wait.
func (s *Store) editDirectory(ctx context.Context, in storage.Collection, f func(context.Context, pgx.Tx) error) error {
	return s.withAdvisoryLock(ctx, in.Tenant+" "+in.Issuer, f)
}

// PutEntry implements [storage.Directory].
func (s *Store) PutEntry(ctx context.Context, in storage.Collection, e storage.Entry, members storage.MemberChange) error {
	return s.editDirectory(ctx, in, func(ctx context.Context, tx pgx.Tx) error {
		serial, err := s.writeEntry(ctx, tx, in, e)
		if err != nil {
			return err
		}
		var batch pgx.Batch
		batch.Queue(s.prefix.apply(`DELETE FROM oauthmcp_entry_indexes WHERE entry_serial = $1`), serial)
		batch.Queue(s.prefix.apply(`
			INSERT INTO oauthmcp_entry_indexes (issuer, tenant, kind, id, entry_serial, value)
			VALUES ($1, $2, $3, $4, $5, unnest($6::text[]))`),
			in.Issuer, in.Tenant, in.Kind, e.ID, serial, e.Indexes)
		if in.Kind == storage.GroupEntry {
			s.queueMemberChange(&batch, in, serial, members)
		}
		return tx.SendBatch(ctx, &batch).Close()
	})
}

// writeEntry writes the entry's own row, if its version and name allow.
func (s *Store) writeEntry(ctx context.Context, tx pgx.Tx, in storage.Collection, e storage.Entry) (serial int64, err error) {
	_, stored, err := s.findEntry(ctx, tx, in, e.ID)
	if err != nil && (e.Version != 1 || !errors.Is(err, storage.ErrNotFound)) {
		return 0, err
	}
	if stored != e.Version-1 {
		return 0, storage.ErrConflict
	}
	err = tx.QueryRow(ctx, s.prefix.apply(`
		INSERT INTO oauthmcp_entries (issuer, tenant, kind, id, version, name, indexes, data)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
		ON CONFLICT (issuer, tenant, kind, id) DO UPDATE SET (version, name, indexes, data) = ($5, $6, $7, $8)
		RETURNING serial`),
		in.Issuer, in.Tenant, in.Kind, e.ID, e.Version, e.Name, e.Indexes, e.Data).Scan(&serial)
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok &&
		pgErr.Code == uniqueViolation && pgErr.ConstraintName == s.prefix.apply("oauthmcp_entries_name") {
		return 0, storage.ErrNameTaken
	}
	return serial, err
}

func (s *Store) findEntry(ctx context.Context, tx pgx.Tx, in storage.Collection, id string) (serial, version int64, err error) {
	err = tx.QueryRow(ctx, s.prefix.apply(`SELECT serial, version FROM `+theEntry),
		in.Issuer, in.Tenant, in.Kind, id).Scan(&serial, &version)
	if errors.Is(err, pgx.ErrNoRows) {
		err = storage.ErrNotFound
	}
	return serial, version, err
}

const (
	inCollection = `issuer = $1 AND tenant = $2 AND kind = $3`
	theEntry     = `oauthmcp_entries WHERE ` + inCollection + ` AND id = $4`
	entryColumns = `id, version, name, indexes, data`
)

func scanEntry(row pgx.CollectableRow) (e storage.Entry, err error) {
	err = row.Scan(&e.ID, &e.Version, &e.Name, &e.Indexes, &e.Data)
	return e, err
}

// GetEntry implements [storage.Directory].
func (s *Store) GetEntry(ctx context.Context, in storage.Collection, id string) (storage.Entry, error) {
	return queryOne(ctx, s, scanEntry, `SELECT `+entryColumns+` FROM `+theEntry, in.Issuer, in.Tenant, in.Kind, id)
}

// DeleteEntry implements [storage.Directory].
func (s *Store) DeleteEntry(ctx context.Context, in storage.Collection, id string) error {
	return s.editDirectory(ctx, in, func(ctx context.Context, tx pgx.Tx) error {
		_, err := tx.Exec(ctx, s.prefix.apply(`DELETE FROM `+theEntry), in.Issuer, in.Tenant, in.Kind, id)
		return err
	})
}

// ListEntries implements [storage.Directory].
func (s *Store) ListEntries(ctx context.Context, in storage.Collection, q storage.EntryQuery) (storage.EntryPage, error) {
	matches, serial := `oauthmcp_entries WHERE `+inCollection, `serial`
	args := []any{in.Issuer, in.Tenant, in.Kind, q.Offset, q.Limit}
	if q.Index != "" {
		matches, serial = `oauthmcp_entry_indexes WHERE `+inCollection+` AND value = $6`, `entry_serial`
		args = append(args, q.Index)
	}
	if q.After != "" {
		args[3] = q.After // in place of the offset
		entries, err := queryAll(ctx, s, scanEntry, `
			SELECT `+entryColumns+`
			FROM (SELECT `+serial+` AS wanted FROM `+matches+` AND id > $4 ORDER BY id LIMIT $5) page,
				LATERAL (SELECT * FROM oauthmcp_entries WHERE serial = wanted LIMIT 1) e
			ORDER BY id`, args...)
		return storage.EntryPage{Entries: entries}, err
	}
	// One statement, so that the total and the page agree. The total has a row of
	// its own, which sorts first, since the page may be empty.
	var page storage.EntryPage
	scan := func(row pgx.CollectableRow) (e storage.Entry, err error) {
		var total int
		err = row.Scan(&total, &e.ID, &e.Version, &e.Name, &e.Indexes, &e.Data)
		if e.ID == "" {
			page.Total = total
		}
		return e, err
	}
	rows, err := queryAll(ctx, s, scan, `
		SELECT 0, `+entryColumns+`
		FROM (SELECT `+serial+` AS wanted FROM `+matches+` ORDER BY id OFFSET $4 LIMIT $5) page,
			LATERAL (SELECT * FROM oauthmcp_entries WHERE serial = wanted LIMIT 1) e
		UNION ALL
		SELECT count(*), '', 0, '', NULL, NULL FROM `+matches+`
		ORDER BY id`, args...)
	if err != nil {
		return storage.EntryPage{}, err
	}
	page.Entries = rows[1:]
	return page, nil
}
