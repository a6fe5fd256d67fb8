package postgres

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// In a bubble the replica's clock can be set, and the database keeps the real one.
func TestAFastClockRemovesNothingEarly(t *testing.T) {
	for name, c := range map[string]struct{ replicaAhead, expiresIn time.Duration }{
		"the database is 7 minutes ahead":  {-7 * time.Minute, -2 * time.Minute},
		"the database is 12 minutes ahead": {-12 * time.Minute, -7 * time.Minute},
		"one replica is a day ahead":       {24 * time.Hour, 5 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			config, now := newSchema(t), time.Now()
			synctest.Test(t, func(t *testing.T) {
				time.Sleep(time.Until(now.Add(c.replicaAhead)))
				s, ctx, expiresAt := newStore(t, config, Options{}), t.Context(), now.Add(c.expiresIn)
				old := storage.Key{Issuer: issuer, ID: "01d0"}
				expect.NoError(t, s.CreateCode(ctx, storage.Code{Key: old, ExpiresAt: now.Add(-time.Hour)}))
				expect.NoError(t, s.CreateCode(ctx, storage.Code{Key: key, ExpiresAt: expiresAt}))
				expect.NoError(t, s.SetMark(ctx, key, 1, expiresAt))
				for _, table := range expiringTables {
					expect.NoError(t, s.sweep(ctx, table))
				}

				expect.NoError(t, ignore(s.GetCode(ctx, key)))
				if err := s.SetMark(ctx, key, 2, expiresAt); !errors.Is(err, storage.ErrConflict) {
					t.Errorf("a replay gets %v, want ErrConflict", err)
				}
				if _, err := s.GetCode(ctx, old); !errors.Is(err, storage.ErrNotFound) {
					t.Errorf("a code that has expired by both clocks gives %v, want ErrNotFound", err)
				}
			})
		})
	}
}
