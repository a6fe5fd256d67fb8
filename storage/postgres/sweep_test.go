package postgres

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

func TestSweepRemovesOnlyExpiredRecords(t *testing.T) {
	config := newSchema(t)
	s := newStore(t, config, Options{})
	ctx := t.Context()
	for i, expiresAt := range []time.Time{time.Now().Add(-time.Hour), later} {
		key := storage.Key{Issuer: issuer, ID: digest(i)}
		expect.NoError(t, s.PutClient(ctx, storage.Client{Key: key, ExpiresAt: expiresAt}))
		expect.NoError(t, s.CreateCode(ctx, storage.Code{Key: key, ExpiresAt: expiresAt}))
		expect.NoError(t, s.CreateGrant(ctx, storage.Grant{Key: key, Version: 1, ExpiresAt: expiresAt}, []string{"1d"}))
		expect.NoError(t, s.SetMark(ctx, key, 1, expiresAt))
	}
	expect.NoError(t, s.PutClient(ctx, storage.Client{Key: key}))
	expect.NoError(t, s.RaiseMark(ctx, key, 1))

	for range 2 {
		newStore(t, config, Options{SweepInterval: time.Millisecond})
	}
	for table, want := range map[string]int{"clients": 2, "codes": 1, "grants": 1, "grant_indexes": 1, "marks": 2} {
		expect.Eventually(t, table+" is swept", func() bool { return count(t, s.pools.host, `SELECT count(*) FROM oauthmcp_`+table) == want })
	}
	live := storage.Key{Issuer: issuer, ID: digest(1)}
	expect.NoError(t, ignore(s.GetClient(ctx, key)))
	expect.NoError(t, ignore(s.GetClient(ctx, live)))
	expect.NoError(t, ignore(s.GetCode(ctx, live)))
	expect.NoError(t, ignore(s.GetGrant(ctx, live)))
}

func TestSweepIsBatchedAndSkipsLockedRows(t *testing.T) {
	s := newStore(t, newSchema(t), Options{})
	ctx := t.Context()
	addGrants(t, s, 2*sweepBatchSize+500)
	execute(t, s.pools.host, `UPDATE oauthmcp_grants SET expires_at = now() - interval '1 hour'`)
	// A refresh that has not committed yet.
	tx, err := s.pools.host.Begin(ctx)
	expect.NoError(t, err)
	defer func() { _ = tx.Rollback(ctx) }()
	_, err = tx.Exec(ctx, `UPDATE oauthmcp_grants SET expires_at = $1 WHERE id = $2`, later, digest(1))
	expect.NoError(t, err)

	if removed, err := s.sweepBatch(ctx, "oauthmcp_grants"); err != nil || removed != sweepBatchSize {
		t.Errorf("one batch removed %d rows (%v), want %d", removed, err, sweepBatchSize)
	}
	expect.NoError(t, s.sweep(ctx, "oauthmcp_grants"))
	expect.NoError(t, tx.Commit(ctx))
	if n := count(t, s.pools.host, `SELECT count(*) FROM oauthmcp_grants`); n != 1 {
		t.Errorf("%d grants are left, want only the refreshed one", n)
	}
	expect.NoError(t, ignore(s.GetGrant(ctx, storage.Key{Issuer: issuer, ID: digest(1)})))
}

type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	select {
	case l <- string(line):
	default:
	}
	return len(line), nil
}

func TestFailedSweepIsLoggedAndCloseLeavesThePool(t *testing.T) {
	lines := make(logLines, 1)
	s := newStore(t, newSchema(t), Options{SweepInterval: time.Millisecond, Logger: slog.New(slog.NewTextHandler(lines, nil))})
	execute(t, s.pools.host, `DROP TABLE oauthmcp_codes`)
	if line := <-lines; !strings.Contains(line, "table=oauthmcp_codes") {
		t.Errorf("the log does not name the table: %s", line)
	}
	expect.NoError(t, s.Close())
	expect.NoError(t, s.pools.host.Ping(context.Background()))
}

func TestShortLivesSweepToo(t *testing.T) {
	config := newSchema(t)
	s := newStore(t, config, Options{})
	addGrants(t, s, 4*sweepBatchSize+500)
	execute(t, s.pools.host, `UPDATE oauthmcp_grants SET expires_at = now() - interval '1 year'`)
	left := func() int { return count(t, s.pools.host, `SELECT count(*) FROM oauthmcp_grants`) }

	expect.NoError(t, newStore(t, config, Options{SweepInterval: time.Hour}).Close())
	if n := left(); n > 3*sweepBatchSize+500 {
		t.Errorf("%d grants are left by a process that ended at once", n)
	}
	newStore(t, config, Options{SweepInterval: time.Hour})
	expect.Eventually(t, "one that lives a little has removed the rest", func() bool { return left() == 0 })
}
