package postgres

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

func TestOneTenantsWritesLeaveConnectionsForOthers(t *testing.T) {
	config := newSchema(t)
	otherReplica := newStore(t, config, Options{})
	config.MaxConns = 2
	s := newStore(t, config, Options{})
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	put := func(ctx context.Context, in storage.Collection, n int) error {
		return s.PutEntry(ctx, in, storage.Entry{ID: digest(n), Version: 1, Name: digest(n)}, storage.MemberChange{})
	}

	const writes = 8
	results := make(chan error, writes)
	expect.NoError(t, otherReplica.editDirectory(ctx, users, func(context.Context, pgx.Tx) error {
		for n := range writes {
			go func() { results <- put(ctx, users, n) }()
		}
		expect.Eventually(t, "a write waits", func() bool {
			return count(t, otherReplica.pools.host, `SELECT count(*) FROM pg_stat_activity
				WHERE application_name = current_setting('application_name') AND wait_event_type = 'Lock'`) > 0
		})
		impatient, cancel := context.WithTimeout(ctx, 10*time.Millisecond)
		defer cancel()
		if err := put(impatient, users, writes); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a write that waited past its deadline returned %v", err)
		}
		otherTenant := storage.Collection{Issuer: issuer, Tenant: "07", Kind: storage.UserEntry}
		return errors.Join(ignore(s.GetMarks(ctx, issuer, []string{key.ID})), put(ctx, otherTenant, 0))
	}))
	for range writes {
		expect.NoError(t, <-results)
	}
	if n := len(s.localLocks.byKey); n != 0 {
		t.Errorf("%d mutexes are kept that nobody holds or waits for", n)
	}
}
