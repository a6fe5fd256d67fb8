package copystore

import (
	"bytes"
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/pgtest"
	"github.com/gooauthmcp/go-oauthmcp/storage"
	"github.com/gooauthmcp/go-oauthmcp/storage/postgres"
)

func TestEveryRecordArrivesAndTheSourceIsUntouched(t *testing.T) {
	m := newMove(t)
	before := expect.Value(os.ReadFile(m.Path))
	var copied int64
	m.Progress = func(p Progress) {
		if p.Step == Copying && p.Rows == p.Total {
			if p.Rows == 0 {
				t.Errorf("the fixture has nothing in %s", p.Table)
			}
			copied += p.Rows
		}
	}
	if result := m.succeeds(); result.Rows != copied || result.AlreadyCopied {
		t.Errorf("got %+v after progress to %d rows", result, copied)
	}
	if !bytes.Equal(before, expect.Value(os.ReadFile(m.Path))) || len(expect.Value(os.ReadDir(filepath.Dir(m.Path)))) != 1 {
		t.Error("the source changed, or has new files beside it")
	}

	const expiries = `SELECT (expires_at IS NULL)::text FROM oauthmcp_marks ORDER BY issuer, id`
	if got := m.to.Strings(expiries); !slices.Equal(got, []string{"false", "true", "false", "true"}) {
		t.Errorf("only the cutoffs should never expire: %v", got)
	}
	// New rows are numbered after the copied ones.
	store, key := m.openTarget(), storage.Key{Issuer: issuers[0], ID: "04"}
	users, _ := collections(key.Issuer)
	expect.NoError(t, store.CreateGrant(t.Context(), storage.Grant{Key: key, Version: 1, ExpiresAt: time.Now().Add(time.Hour)}, nil))
	expect.NoError(t, store.PutEntry(t.Context(), users, storage.Entry{ID: "04", Version: 1, Name: "04"}, storage.MemberChange{}))
}

func TestTheCopyKnowsEveryTableAndColumn(t *testing.T) {
	m := newMove(t)
	if result := m.succeeds(); len(result.LeftOut) > 0 {
		t.Errorf("the SQLite store has %v, which tables.go lacks", result.LeftOut)
	}
	known := []string{"oauthmcp_migrations.version"}
	var numbered []string
	for _, table := range tables {
		for _, name := range table.targetColumns() {
			known = append(known, "oauthmcp_"+table.name+"."+name)
		}
		if table.numbered {
			numbered = append(numbered, "oauthmcp_"+table.name+".serial")
		}
	}
	const columns = `SELECT table_name || '.' || column_name FROM information_schema.columns WHERE table_schema = current_schema()`
	for query, want := range map[string][]string{columns: known, columns + ` AND is_identity = 'YES'`: numbered} {
		if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(m.to.Strings(query)))); diff != "" {
			t.Errorf("-tables.go +the PostgreSQL store:\n%s", diff)
		}
	}
	if got := len(expect.Value(postgres.Migrations(""))); got != postgresVersion {
		t.Errorf("the PostgreSQL store has version %d, and tables.go %d", got, postgresVersion)
	}
}

func TestWhatIsNoPartOfTheStoreIsNamed(t *testing.T) {
	m := newMove(t)
	m.editSource(`CREATE TABLE notes (body); ALTER TABLE grants ADD COLUMN extra TEXT; ANALYZE`)
	if got := m.succeeds().LeftOut; !slices.Equal(got, []string{"grants.extra", "notes.body"}) {
		t.Errorf("left out %v", got)
	}
}

func TestTheTablesEndAsTheStoreMakesThem(t *testing.T) {
	const constraints = `
		SELECT conname || pg_get_constraintdef(oid) || convalidated FROM pg_constraint
		WHERE connamespace = current_schema()::regnamespace ORDER BY 1`
	m := newMove(t)
	m.openTarget() // as a host that migrates by itself would
	want := m.to.Strings(constraints)
	m.succeeds()
	if diff := cmp.Diff(want, m.to.Strings(constraints)); diff != "" {
		t.Error(diff)
	}
}

func TestTargets(t *testing.T) {
	t.Run("with a prefix, and the settings of a pool", func(t *testing.T) {
		m := newMove(t)
		m.TablePrefix, m.URL = "auth_", m.URL+"&pool_max_conns=2"
		m.succeeds()
	})
	t.Run("in another time zone, without prepared statements", func(t *testing.T) {
		m := newMove(t)
		m.URL += "&timezone=Asia/Kathmandu&default_query_exec_mode=simple_protocol"
		m.succeeds()
	})
	t.Run("behind PgBouncer", func(t *testing.T) {
		m := newMove(t)
		if m.URL = os.Getenv("OAUTHMCP_TEST_PGBOUNCER"); m.URL == "" {
			t.Skip("OAUTHMCP_TEST_PGBOUNCER is not set")
		}
		// PgBouncer passes no search_path on.
		m.TablePrefix = "copy_" + strings.ToLower(rand.Text()[:12])
		t.Cleanup(func() {
			for _, name := range append((&target{prefix: m.TablePrefix}).names(), m.TablePrefix+"migrations") {
				m.to.Exec("DROP TABLE IF EXISTS public." + name + " CASCADE")
			}
		})
		m.succeeds()
	})
}

func TestACopyCanBeInterruptedAnywhereAndRunAgain(t *testing.T) {
	m := newMove(t)
	m.openTarget()
	for _, table := range tables {
		for _, step := range []Step{Copying, Verifying} {
			ctx, cancel := context.WithCancel(t.Context())
			m.Progress = func(p Progress) {
				if p.Step == step && p.Table == table.name && p.Rows == p.Total {
					cancel()
				}
			}
			m.fails(ctx, "") // the drivers have several words for it
			cancel()
		}
	}
	m.Progress = func(Progress) {}
	first := m.succeeds()
	if again := m.succeeds(); first.AlreadyCopied || !again.AlreadyCopied || again.Rows != first.Rows {
		t.Errorf("got %+v, and then %+v", first, again)
	}
}

func TestAFailedCommitLeavesTheTargetUnused(t *testing.T) {
	m := newMove(t)
	m.openTarget()
	m.to.Exec(`
		CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''the disk is full''; END';
		CREATE CONSTRAINT TRIGGER fail AFTER INSERT ON oauthmcp_marks INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION fail()`)
	m.fails(t.Context(), "run this again to find out")
	m.to.Exec(`DROP FUNCTION fail CASCADE`)
	m.succeeds()
}

func TestVerificationNoticesAChangedRow(t *testing.T) {
	for table, change := range map[string]string{
		"marks":   `new.value := new.value + 1; RETURN new`,
		"grants":  `new.expires_at := new.expires_at + interval '1 ms'; RETURN new`,
		"codes":   `new.data := new.data || '\x00'::bytea; RETURN new`,
		"clients": `new.scopes := ARRAY(SELECT unnest(new.scopes) ORDER BY 1); RETURN new`,
		"members": `RETURN NULL`,
	} {
		t.Run(table, func(t *testing.T) {
			m := newMove(t)
			m.openTarget()
			m.to.Exec(`
				CREATE FUNCTION change() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN ` + change + `; END $$;
				CREATE TRIGGER change BEFORE INSERT ON oauthmcp_` + table + ` FOR EACH ROW EXECUTE FUNCTION change()`)
			m.fails(t.Context(), table+" did not give back")
		})
	}
}

func TestATargetThatHasServedIsRefused(t *testing.T) {
	key := storage.Key{Issuer: issuers[0], ID: "01"}
	grant := storage.Grant{Key: key, Version: 1, ExpiresAt: time.Now().Add(time.Hour)}
	for name, serve := range map[string]func(context.Context, *move){
		"a registration": func(ctx context.Context, m *move) {
			expect.NoError(m.t, m.openTarget().AddClient(ctx, storage.Client{Key: key}))
		},
		"a grant that is gone": func(ctx context.Context, m *move) {
			expect.NoError(m.t, m.openTarget().CreateGrant(ctx, grant, nil))
			expect.NoError(m.t, m.openTarget().DeleteGrant(ctx, key))
		},
		"a deletion after a copy": func(ctx context.Context, m *move) {
			m.succeeds()
			expect.NoError(m.t, m.openTarget().DeleteGrant(ctx, key))
		},
		"a cutoff after a copy": func(ctx context.Context, m *move) {
			m.succeeds()
			expect.NoError(m.t, m.openTarget().RaiseMark(ctx, storage.Key{Issuer: issuers[1], ID: "02"}, 0))
		},
		"a rehearsal": func(ctx context.Context, m *move) {
			m.succeeds()
			source := m.openSource()
			expect.NoError(m.t, source.DeleteGrant(ctx, key))
			expect.NoError(m.t, source.Close())
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMove(t)
			serve(t.Context(), m)
			m.fails(t.Context(), "TO has served")
		})
	}
}

func TestATargetThatCannotTakeTheCopyIsRefused(t *testing.T) {
	m := newMove(t)
	m.URL += "&search_path=missing"
	m.fails(t.Context(), "no schema")

	m.to = pgtest.NewSchema(t)
	m.URL = m.to.URL
	m.openTarget()
	m.URL += "&lock_timeout=10"
	m.to.Exec(`BEGIN; LOCK TABLE oauthmcp_grants`)
	m.fails(t.Context(), "the tables are locked")
	m.to.Exec(`ROLLBACK`)

	m.to.Exec(`INSERT INTO oauthmcp_migrations VALUES (99)`)
	m.fails(t.Context(), "version 99")
}
