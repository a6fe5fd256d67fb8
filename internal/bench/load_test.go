package bench

import (
	"context"
	"database/sql"
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"path/filepath"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/storage"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

// A million grants would take the better part of an hour to make through the server, so they
// are written straight into the stores' tables.

// A row is a grant, and the indexes that it is filed under.
type row struct {
	storage.Grant
	indexes []string
}

type recordingStore struct {
	*memory.Store
	rows []row
}

func (s *recordingStore) CreateGrant(ctx context.Context, g storage.Grant, indexes []string) error {
	if len(indexes) > 0 { // the key check has none, and is nobody's grant
		s.rows = append(s.rows, row{g, indexes})
	}
	return s.Store.CreateGrant(ctx, g, indexes)
}

// recordGrants signs n people in, and returns their tokens and their rows. The rows are
// shuffled, so that taking the people in turn jumps about a table.
func recordGrants(b *testing.B, n int) ([]tokens, []row) {
	store := &recordingStore{Store: memory.New()}
	s, _ := newOAuthMCP(b, defaults(store))
	live, rows := s.populate(b, n), store.rows
	for i := range rows {
		var err error
		rows[i].Grant, err = store.GetGrant(b.Context(), rows[i].Key)
		expect.NoError(b, err)
	}
	rand.New(rand.NewPCG(1, 2)).Shuffle(n, func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	return live, rows
}

// scatter yields total rows: the live ones, evenly among filler. A filler row is a live one
// with another key, expiry and subject, so it is as large and is filed under the same client.
// Filler keys span the whole key space, but in order, which is what makes loading quick.
func scatter(live []row, total int) iter.Seq[row] {
	now := time.Now()
	return func(yield func(row) bool) {
		spacing, stride := total/len(live), math.MaxUint64/uint64(total)
		for i := range total {
			r := live[i/spacing%len(live)]
			if i%spacing != 0 || i/spacing >= len(live) {
				r.Key.ID = fmt.Sprintf("%016x%016x", uint64(i)*stride, i)
				r.ExpiresAt = now.Add(24*time.Hour + time.Duration(i)*time.Second)
				r.indexes = append([]string{r.Key.ID}, r.indexes[1:]...) // the first is the subject's
			}
			if !yield(r) {
				return
			}
		}
	}
}

func loadSQLite(b *testing.B, rows iter.Seq[row]) storage.Store {
	path := filepath.Join(b.TempDir(), "store.db")
	expect.NoError(b, openSQLite(b, path).Close()) // which makes the tables
	db, err := sql.Open("sqlite", path+"?_pragma=journal_mode(off)&_pragma=cache_size(-262144)")
	expect.NoError(b, err)
	defer db.Close()
	tx, err := db.Begin()
	expect.NoError(b, err)
	insert, err := tx.Prepare(`INSERT INTO grants (seq, issuer, id, version, expires_at, data) VALUES (?, ?, ?, ?, ?, ?)`)
	expect.NoError(b, err)
	file, err := tx.Prepare(`INSERT INTO grant_indexes (grant_seq, issuer, name) VALUES (?, ?, ?)`)
	expect.NoError(b, err)
	var seq int64
	for r := range rows {
		seq++
		_, err := insert.Exec(seq, r.Key.Issuer, r.Key.ID, r.Version, r.ExpiresAt.UnixMilli(), r.Data)
		expect.NoError(b, err)
		for _, index := range r.indexes {
			_, err := file.Exec(seq, r.Key.Issuer, index)
			expect.NoError(b, err)
		}
	}
	expect.NoError(b, tx.Commit())
	expect.NoError(b, db.Close())
	return openSQLite(b, path)
}

func loadPostgres(b *testing.B, rows iter.Seq[row]) storage.Store {
	store, pool := openPostgres(b, postgresConfig(b))
	fillPostgres(b, pool, rows)
	return store
}

func fillPostgres(b *testing.B, pool *pgxpool.Pool, rows iter.Seq[row]) {
	copyInto := func(table string, columns []string, values iter.Seq[[]any]) {
		next, stop := iter.Pull(values)
		defer stop()
		_, err := pool.CopyFrom(b.Context(), pgx.Identifier{table}, columns, pgx.CopyFromFunc(func() ([]any, error) {
			value, _ := next()
			return value, nil
		}))
		expect.NoError(b, err)
	}
	// A foreign key is far quicker to check for a whole table than row by row.
	var constraint, definition string
	expect.NoError(b, pool.QueryRow(b.Context(), `SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint
		WHERE conrelid = 'oauthmcp_grant_indexes'::regclass AND contype = 'f'`).Scan(&constraint, &definition))
	execute(b, pool, "ALTER TABLE oauthmcp_grant_indexes DROP CONSTRAINT "+constraint)

	copyInto("oauthmcp_grants", []string{"serial", "issuer", "id", "version", "expires_at", "data"}, func(yield func([]any) bool) {
		var serial int64
		for r := range rows {
			serial++
			if !yield([]any{serial, r.Key.Issuer, r.Key.ID, r.Version, r.ExpiresAt, r.Data}) {
				return
			}
		}
	})
	copyInto("oauthmcp_grant_indexes", []string{"grant_serial", "issuer", "value"}, func(yield func([]any) bool) {
		var serial int64
		for r := range rows {
			serial++
			for _, index := range r.indexes {
				if !yield([]any{serial, r.Key.Issuer, index}) {
					return
				}
			}
		}
	})

	execute(b, pool, "ALTER TABLE oauthmcp_grant_indexes ADD CONSTRAINT "+constraint+" "+definition)
	execute(b, pool, "SELECT setval(pg_get_serial_sequence('oauthmcp_grants', 'serial'), max(serial)) FROM oauthmcp_grants")
	execute(b, pool, "VACUUM ANALYZE oauthmcp_grants, oauthmcp_grant_indexes") // or it would begin in the middle of a run
}
