package sqlite

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

func TestAWriteInProgressDelaysOnlyWrites(t *testing.T) {
	path := tempFile(t)
	first := openAt(t, path)
	expect.NoError(t, first.CreateGrant(t.Context(), grant(1), nil))
	expect.NoError(t, first.write(t.Context(), func(tx transaction) error {
		expect.NoError(t, tx.exec(deleteGrant, testIssuer, key(1).ID))
		for _, s := range []*Store{first, openAt(t, path)} {
			_, err := s.GetGrant(t.Context(), key(1))
			expect.NoError(t, err)
			_, err = s.ListEntries(t.Context(), storage.Collection{}, storage.EntryQuery{Limit: 1})
			expect.NoError(t, err)

			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
			err = s.CreateGrant(ctx, grant(2), nil)
			cancel()
			if !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("a write that waited past its deadline returned %v", err)
			}
		}
		return nil
	}))
	expect.NoError(t, first.CreateGrant(t.Context(), grant(2), nil))
}

// Deadlines of all lengths end calls at all stages.
func TestInterruptedCallsNeverSayNoOrHalfWrite(t *testing.T) {
	s := openAt(t, tempFile(t))
	expect.NoError(t, s.CreateGrant(t.Context(), grant(-1), nil))
	const workers, calls = 4, 150
	answers := make([]error, workers*calls)
	var wg sync.WaitGroup
	for w := range workers {
		wg.Go(func() {
			for i := range calls {
				n := w*calls + i
				ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i*i)*time.Microsecond/4)
				_, err := s.GetGrant(ctx, key(-1))
				answers[n] = s.CreateGrant(ctx, grant(n), []string{key(n).ID})
				cancel()
				err = errors.Join(err, answers[n])
				if errors.Is(err, storage.ErrNotFound) || errors.Is(err, storage.ErrConflict) {
					t.Errorf("an interrupted call returned %v", err)
				}
			}
		})
	}
	wg.Wait()
	expect.NoError(t, s.CreateGrant(t.Context(), grant(-2), nil))
	for n, answer := range answers {
		_, getErr := s.GetGrant(t.Context(), key(n))
		page, err := s.ListGrants(t.Context(), storage.GrantQuery{Issuer: testIssuer, Index: key(n).ID, Limit: 1})
		expect.NoError(t, err)
		if stored := getErr == nil; stored != (len(page.Grants) == 1) || answer == nil && !stored {
			t.Errorf("CreateGrant = %v, but GetGrant = %v and %d are listed", answer, getErr, len(page.Grants))
		}
	}
}

func TestAClosedStoreDoesNotKnow(t *testing.T) {
	s := openAt(t, tempFile(t))
	expect.NoError(t, s.Close())
	_, getErr := s.GetGrant(t.Context(), key(1))
	_, marksErr := s.GetMarks(t.Context(), testIssuer, []string{key(1).ID})
	for _, err := range []error{getErr, marksErr, s.ConsumeCode(t.Context(), key(1), "ab")} {
		if err == nil || !strings.Contains(err.Error(), "closed") {
			t.Errorf("got %v, want an error that says the store is closed", err)
		}
	}
}

func TestListGrantsRefusesAForeignCursor(t *testing.T) {
	_, err := openAt(t, tempFile(t)).ListGrants(t.Context(), storage.GrantQuery{Cursor: "x", Limit: 1})
	if err == nil || !strings.Contains(err.Error(), "cursor") {
		t.Errorf("got %v, want an error that names the cursor", err)
	}
}

func TestSweep(t *testing.T) {
	s, ctx := openAt(t, tempFile(t)), t.Context()
	s.nextSweep = time.Now().Add(time.Hour)
	const live, expired = 2, sweepBatch + 5
	for n := range live + expired {
		g := grant(n)
		if n >= live {
			g.ExpiresAt = time.Now().Add(-time.Minute)
		}
		expect.NoError(t, s.CreateGrant(ctx, g, []string{"ab"}))
		expect.NoError(t, s.CreateCode(ctx, storage.Code{Key: g.Key, ExpiresAt: g.ExpiresAt}))
		if n == 0 {
			g.ExpiresAt = time.Time{}
		}
		expect.NoError(t, s.AddClient(ctx, storage.Client{Key: g.Key, ExpiresAt: g.ExpiresAt}))
		expect.NoError(t, s.SetMark(ctx, g.Key, 1, g.ExpiresAt))
	}
	s.nextSweep = time.Now()
	for _, want := range []int{live + expired - sweepBatch, live} {
		expect.NoError(t, s.DeleteClient(ctx, key(-1)))
		for _, table := range []string{"clients", "codes", "grants", "grant_indexes", "marks"} {
			var rows int
			expect.NoError(t, s.readers.db.QueryRowContext(ctx, "SELECT count(*) FROM "+table).Scan(&rows))
			if rows != want {
				t.Errorf("%s has %d rows, want %d", table, rows, want)
			}
		}
	}
}

func TestNoStatementReadsMoreThanItNeeds(t *testing.T) {
	s := openAt(t, tempFile(t))
	var statements []string
	for _, q := range queries {
		statements = append(statements, string(q))
	}
	for _, c := range commands {
		statements = append(statements, string(c))
	}
	for _, statement := range statements {
		explain, err := s.readers.db.PrepareContext(t.Context(), "EXPLAIN QUERY PLAN "+statement)
		expect.NoError(t, err)
		steps, err := collect(t.Context(), explain, func(row scanner) (step string, err error) {
			var unused int
			err = row.Scan(&unused, &unused, &unused, &step)
			return step, err
		}, slices.Repeat([]any{1}, 11)...)
		expect.NoError(t, errors.Join(err, explain.Close()))
		for _, step := range steps {
			scansTable := strings.HasPrefix(step, "SCAN") && !strings.Contains(step, "VIRTUAL TABLE")
			scansCollection := strings.HasSuffix(step, "(collection=?)") && statement != string(listAll)
			rereadsPages := statement == string(listIndexedAfter) && strings.HasSuffix(step, "name=?)")
			sorts := strings.Contains(step, "TEMP B-TREE") && statement != string(selectMarks)
			if scansTable || scansCollection || rereadsPages || sorts || strings.Contains(step, "AUTOMATIC") {
				t.Errorf("%s\nhas the step: %s", statement, step)
			}
		}
	}
}
