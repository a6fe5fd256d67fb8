package sqlite

import (
	"context"
	"database/sql"
	"errors"

	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// The first three arguments of a statement that holds theCollection are the
// issuer, the tenant and the kind. Where it holds theEntry, the fourth is the ID.
const (
	theCollection = `(SELECT seq FROM collections WHERE issuer = ?1 AND tenant = ?2 AND kind = ?3)`
	theEntry      = `(SELECT seq FROM entries WHERE collection = ` + theCollection + ` AND id = ?4)`
	entryColumns  = `e.id, e.version, e.name, e.indexes, e.data`
)

var (
	insertCollection = newCommand(`INSERT INTO collections (issuer, tenant, kind) VALUES (?, ?, ?) ON CONFLICT DO NOTHING`)
	findEntry        = newCommand(`SELECT seq, version FROM entries WHERE collection = ` + theCollection + ` AND id = ?4`)
	nameIsTaken      = newCommand(`SELECT count(*) FROM entries WHERE collection = ` + theCollection + ` AND id != ?4 AND name = ?5`)
	upsertEntry      = newCommand(`
		INSERT INTO entries (collection, id, version, name, indexes, data) VALUES (` + theCollection + `, ?4, ?5, ?6, ?7, ?8)
		ON CONFLICT (collection, id) DO UPDATE SET version = ?5, name = ?6, indexes = ?7, data = ?8
		RETURNING seq`)
	unfileEntry = newCommand(`DELETE FROM entry_indexes WHERE entry_seq = ?`)
	fileEntry   = newCommand(`
		INSERT INTO entry_indexes (collection, name, entry_id, entry_seq)
		SELECT e.collection, x.value, e.id, e.seq FROM entries AS e, json_each(e.indexes) AS x WHERE e.seq = ?`)
	deleteEntry = newCommand(`DELETE FROM entries WHERE seq = ` + theEntry)
	selectEntry = newQuery(`SELECT ` + entryColumns + ` FROM entries AS e WHERE collection = ` + theCollection + ` AND id = ?4`)

	// The rest take the index as their fourth argument.
	countAll     = newQuery(`SELECT coalesce(sum(size), 0) FROM collections WHERE issuer = ?1 AND tenant = ?2 AND kind = ?3 AND ?4 = ''`)
	countIndexed = newQuery(`SELECT count(*) FROM entry_indexes WHERE collection = ` + theCollection + ` AND name = ?4`)
	listAll      = newQuery(`
		SELECT ` + entryColumns + ` FROM entries AS e WHERE collection = ` + theCollection + `
		ORDER BY id LIMIT ?5 OFFSET ?6`)
	listIndexed = newQuery(`
		SELECT ` + entryColumns + ` FROM entry_indexes AS x JOIN entries AS e ON e.seq = x.entry_seq
		WHERE x.collection = ` + theCollection + ` AND x.name = ?4
		ORDER BY x.entry_id LIMIT ?5 OFFSET ?6`)
	listAllAfter = newQuery(`
		SELECT ` + entryColumns + ` FROM entries AS e WHERE collection = ` + theCollection + ` AND id > ?6
		ORDER BY id LIMIT ?5`)
	listIndexedAfter = newQuery(`
		SELECT ` + entryColumns + ` FROM entry_indexes AS x JOIN entries AS e ON e.seq = x.entry_seq
		WHERE x.collection = ` + theCollection + ` AND x.name = ?4 AND x.entry_id > ?6
		ORDER BY x.entry_id LIMIT ?5`)
)

func scanEntry(row scanner) (storage.Entry, error) {
	var e storage.Entry
	if err := row.Scan(&e.ID, &e.Version, &e.Name, (*list)(&e.Indexes), &e.Data); err != nil {
		return storage.Entry{}, err
	}
	return e, nil
}

// PutEntry implements [storage.Directory].
func (s *Store) PutEntry(ctx context.Context, in storage.Collection, e storage.Entry, members storage.MemberChange) error {
	return s.write(ctx, func(t transaction) error {
		if err := t.checkEntry(in, e); err != nil {
			return err
		}
		seq, err := t.storeEntry(in, e)
		if err != nil || in.Kind != storage.GroupEntry {
			return err
		}
		return t.changeMembers(in, seq, members)
	})
}

// checkEntry says whether e may be stored.
func (t transaction) checkEntry(in storage.Collection, e storage.Entry) error {
	_, version, err := t.findEntry(in, e.ID)
	creates := e.Version == 1 && errors.Is(err, sql.ErrNoRows)
	if err != nil && !creates {
		return err
	}
	if version != e.Version-1 {
		return storage.ErrConflict
	}
	others, err := scanOne[int64](t.row(nameIsTaken, in.Issuer, in.Tenant, in.Kind, e.ID, e.Name))
	if others > 0 {
		return storage.ErrNameTaken
	}
	return err
}

func (t transaction) findEntry(in storage.Collection, id string) (seq, version int64, err error) {
	err = t.row(findEntry, in.Issuer, in.Tenant, in.Kind, id).Scan(&seq, &version)
	return seq, version, err
}

func (t transaction) storeEntry(in storage.Collection, e storage.Entry) (seq int64, err error) {
	if err := t.exec(insertCollection, in.Issuer, in.Tenant, in.Kind); err != nil {
		return 0, err
	}
	err = t.row(upsertEntry, in.Issuer, in.Tenant, in.Kind, e.ID, e.Version, e.Name, list(e.Indexes), blob(e.Data)).Scan(&seq)
	if err != nil {
		return 0, err
	}
	if err := t.exec(unfileEntry, seq); err != nil {
		return 0, err
	}
	return seq, t.exec(fileEntry, seq)
}

// GetEntry implements [storage.Directory].
func (s *Store) GetEntry(ctx context.Context, in storage.Collection, id string) (storage.Entry, error) {
	e, err := scanEntry(s.row(ctx, selectEntry, in.Issuer, in.Tenant, in.Kind, id))
	return e, wrap(err)
}

// DeleteEntry implements [storage.Directory].
func (s *Store) DeleteEntry(ctx context.Context, in storage.Collection, id string) error {
	return s.write(ctx, func(t transaction) error { return t.exec(deleteEntry, in.Issuer, in.Tenant, in.Kind, id) })
}

// ListEntries implements [storage.Directory].
func (s *Store) ListEntries(ctx context.Context, in storage.Collection, q storage.EntryQuery) (storage.EntryPage, error) {
	count, rows, rowsAfter := countIndexed, listIndexed, listIndexedAfter
	if q.Index == "" {
		count, rows, rowsAfter = countAll, listAll, listAllAfter
	}
	if q.After != "" {
		entries, err := collect(ctx, s.readers.prepared[rowsAfter], scanEntry, in.Issuer, in.Tenant, in.Kind, q.Index, q.Limit, q.After)
		return storage.EntryPage{Entries: entries}, s.checked(err)
	}
	// One snapshot, so that the total and the entries agree.
	tx, err := s.readers.db.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return storage.EntryPage{}, wrap(err)
	}
	defer rollBack(tx)
	var page storage.EntryPage
	err = tx.StmtContext(ctx, s.readers.prepared[count]).QueryRowContext(ctx, in.Issuer, in.Tenant, in.Kind, q.Index).Scan(&page.Total)
	if err != nil {
		return storage.EntryPage{}, wrap(err)
	}
	page.Entries, err = collect(ctx, tx.StmtContext(ctx, s.readers.prepared[rows]), scanEntry,
		in.Issuer, in.Tenant, in.Kind, q.Index, q.Limit, q.Offset)
	return page, s.checked(err)
}
