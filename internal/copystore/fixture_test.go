package copystore

import (
	"context"
	"database/sql"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/pgtest"
	"github.com/gooauthmcp/go-oauthmcp/storage"
	"github.com/gooauthmcp/go-oauthmcp/storage/postgres"
	"github.com/gooauthmcp/go-oauthmcp/storage/sqlite"
)

type fullStore interface {
	storage.Store
	storage.Directory
}

var issuers = []string{"https://a.example", "https://b.example/É"}

func collections(issuer string) (users, groups storage.Collection) {
	return storage.Collection{Issuer: issuer, Tenant: "7e", Kind: storage.UserEntry}, storage.Collection{Issuer: issuer, Tenant: "7e", Kind: storage.GroupEntry}
}

// fill stores every kind of record, with awkward values, and under the same IDs for each issuer.
func fill(t *testing.T, s fullStore) {
	ctx := t.Context()
	for i, issuer := range issuers {
		key := func(id string) storage.Key { return storage.Key{Issuer: issuer, ID: id} }
		later, data := time.Now().Add(time.Duration(i+1)*time.Hour), []byte("\x00\xff\\N\t\n"+issuer)
		expect.NoError(t, s.PutClient(ctx, storage.Client{Key: key("bare")}))
		expect.NoError(t, s.PutClient(ctx, storage.Client{
			Key: key(`it's "a" \N`), Name: "Jotter\t😀\n<&>", SelfRegistered: true, RedirectURIs: []string{"z", `{"a",b}\`, "NULL", ""},
			GrantTypes: []string{"g"}, Scopes: []string{"s", "r"}, SecretHashes: []string{"5e"}, JWKS: `{ "keys": [] }`, JWKSURI: issuer, ExpiresAt: later,
		}))
		expect.NoError(t, s.CreateCode(ctx, storage.Code{Key: key("01"), ExpiresAt: later}))
		expect.NoError(t, s.CreateCode(ctx, storage.Code{Key: key("02"), ExpiresAt: later, Data: data}))
		expect.NoError(t, s.ConsumeCode(ctx, key("02"), "ec"))
		for _, id := range []string{"01", "02", "03"} {
			expect.NoError(t, s.CreateGrant(ctx, storage.Grant{Key: key(id), Version: 1, ExpiresAt: later}, []string{"aa", id}))
		}
		expect.NoError(t, s.DeleteGrant(ctx, key("02")))
		expect.NoError(t, s.SwapGrant(ctx, storage.Grant{Key: key("03"), Version: 2, ExpiresAt: later.AddDate(200, 0, 0), Data: data}))
		expect.NoError(t, s.SetMark(ctx, key("01"), 7, later))
		expect.NoError(t, s.RaiseMark(ctx, key("02"), 1<<53-1-int64(i)))

		users, groups := collections(issuer)
		for _, id := range []string{"01", "02"} {
			expect.NoError(t, s.PutEntry(ctx, users, storage.Entry{ID: id, Version: 1, Name: "e" + id, Indexes: []string{"aa", id}, Data: data}, storage.MemberChange{}))
		}
		expect.NoError(t, s.PutEntry(ctx, groups, storage.Entry{ID: "01", Version: 1, Name: "0f"}, storage.MemberChange{}))
		expect.NoError(t, s.PutEntry(ctx, groups, storage.Entry{ID: "01", Version: 2, Name: "1f"}, storage.MemberChange{Add: []string{"02"}}))
	}
}

// contents is all that a store says about what fill gave it.
type contents struct {
	Clients []storage.Client
	Codes   []storage.Code
	Grants  [][]storage.Grant
	Marks   [][]int64
	Entries [][]storage.Entry
	Members [][]string
}

func readContents(ctx context.Context, s fullStore) (c contents) {
	for _, issuer := range issuers {
		key := func(id string) storage.Key { return storage.Key{Issuer: issuer, ID: id} }
		users, groups := collections(issuer)
		c.Clients = append(c.Clients, expect.Value(s.GetClient(ctx, key("bare"))), expect.Value(s.GetClient(ctx, key(`it's "a" \N`))))
		c.Codes = append(c.Codes, expect.Value(s.GetCode(ctx, key("01"))), expect.Value(s.GetCode(ctx, key("02"))))
		c.Marks = append(c.Marks, expect.Value(s.GetMarks(ctx, issuer, []string{"01", "02", "03"})))
		c.Members = append(c.Members, expect.Value(s.ListMembers(ctx, groups, "01")))
		c.Entries = append(c.Entries, expect.Value(s.ListGroupsOf(ctx, users, "02")))
		for _, index := range []string{"aa", "01", "02", "03"} {
			c.Grants = append(c.Grants, expect.Value(s.ListGrants(ctx, storage.GrantQuery{Issuer: issuer, Index: index, Limit: 10})).Grants)
			c.Entries = append(c.Entries, expect.Value(s.ListEntries(ctx, users, storage.EntryQuery{Index: index, Limit: 10})).Entries)
		}
	}
	return c
}

// A move is a filled source, whose server has stopped, and an empty target.
type move struct {
	Options
	t    *testing.T
	to   *pgtest.Schema
	want contents
}

func newMove(t *testing.T) *move {
	m := &move{t: t, to: pgtest.NewSchema(t)}
	m.Options = Options{Path: filepath.Join(t.TempDir(), "oauth 100%?#.db"), URL: m.to.URL, Progress: func(Progress) {}}
	store := m.openSource()
	fill(t, store)
	m.want = readContents(t.Context(), store)
	expect.NoError(t, store.Close())
	return m
}

func (m *move) openSource() *sqlite.Store {
	store := expect.Value(sqlite.Open(m.t.Context(), m.Path))
	m.t.Cleanup(func() { store.Close() })
	return store
}

func (m *move) openTarget() *postgres.Store {
	pool := expect.Value(pgxpool.New(m.t.Context(), m.URL))
	m.t.Cleanup(pool.Close)
	store := expect.Value(postgres.New(m.t.Context(), pool, postgres.Options{TablePrefix: m.TablePrefix}))
	m.t.Cleanup(func() { store.Close() })
	return store
}

// editSource runs statements on the source, without its foreign keys.
func (m *move) editSource(statements string) {
	m.t.Helper()
	plain := filepath.Join(m.t.TempDir(), "edited.db")
	expect.NoError(m.t, os.Rename(m.Path, plain))
	m.Path = plain
	db := expect.Value(sql.Open("sqlite", m.Path))
	defer db.Close()
	_, err := db.Exec(statements)
	expect.NoError(m.t, err)
}

// succeeds copies, and checks that the target's store then answers as the source's did.
func (m *move) succeeds() Result {
	m.t.Helper()
	result, err := Copy(m.t.Context(), m.Options)
	expect.NoError(m.t, err)
	m.checkContents(m.openTarget())
	return result
}

func (m *move) checkContents(s fullStore) {
	m.t.Helper()
	if diff := cmp.Diff(m.want, readContents(m.t.Context(), s), cmpopts.EquateEmpty()); diff != "" {
		m.t.Errorf("the store differs (-want +got):\n%s", diff)
	}
}

// fails checks that the copy is refused, and that it leaves the target as it was.
func (m *move) fails(ctx context.Context, text string) {
	m.t.Helper()
	target := m.dumpTarget()
	_, err := Copy(ctx, m.Options)
	expect.ErrorWith(m.t, err, text)
	if diff := cmp.Diff(target, m.dumpTarget()); diff != "" {
		m.t.Errorf("the target changed (-before +after):\n%s", diff)
	}
}

func (m *move) dumpTarget() []string {
	return m.to.Strings(`
		SELECT query_to_xml('TABLE ' || tablename, true, false, '')::text FROM pg_tables
		WHERE schemaname = current_schema() ORDER BY tablename`)
}
