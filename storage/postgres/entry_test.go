package postgres

import (
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

func TestPagingByAfterReadsEachRowAFewTimes(t *testing.T) {
	const rows, limit = 5000, 250
	underEachPlan(t, func(t *testing.T, s *Store, analyze func()) {
		addUsers(t, s, rows)
		execute(t, s.pools.host, `INSERT INTO oauthmcp_entry_indexes SELECT entry_serial, issuer, tenant, kind, $1, id FROM oauthmcp_entry_indexes`, everyone)
		analyze()
		rowsRead := func() int {
			execute(t, s.pools.host, `SELECT pg_stat_force_next_flush()`)
			return count(t, s.pools.host, `SELECT
						(SELECT sum(seq_tup_read) FROM pg_stat_user_tables WHERE schemaname = current_schema) +
						(SELECT sum(idx_tup_read) FROM pg_stat_user_indexes WHERE schemaname = current_schema)`)
		}
		for _, index := range []string{"", everyone} {
			before := rowsRead()
			for q := (storage.EntryQuery{Index: index, Limit: limit}); q.Offset < rows; q.Offset += limit {
				page, err := s.ListEntries(t.Context(), users, q)
				expect.NoError(t, err)
				q.After = page.Entries[limit-1].ID
			}
			if read := rowsRead() - before; read < rows || read > 5*rows {
				t.Errorf("with index %q, %d rows were read to list %d", index, read, rows)
			}
		}
	})
}
