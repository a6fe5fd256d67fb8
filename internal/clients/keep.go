package clients

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

const (
	day = 24 * time.Hour
	// usedRegistrationLife is how long a self-registered client outlives its last use.
	usedRegistrationLife = 400 * day
)

// lastsFor reports whether a client will still be there after d.
func lastsFor(c storage.Client, d time.Duration) bool {
	return c.ExpiresAt.IsZero() || time.Until(c.ExpiresAt) >= d
}

// LifeAfterUse returns how long a registration must outlast a use. The extra day covers the uses that
// [Registry.KeepRefreshed] does not look at.
func (r *Registry) LifeAfterUse() time.Duration {
	return max(usedRegistrationLife, r.RefreshIdle) + day
}

// Keep extends the life of a registration that is about to get tokens. It writes at most once a day.
func (r *Registry) Keep(ctx context.Context, c *Client) error {
	life := r.LifeAfterUse()
	if c.Kind != SelfRegistered || lastsFor(c.Client, life) {
		return nil
	}
	err := r.Change(ctx, c.ID(), func(record storage.Client) error {
		record.ExpiresAt = time.Now().Add(life).Add(day)
		return r.Store.AddClient(ctx, record)
	})
	if errors.Is(err, storage.ErrNotFound) {
		return catalog.UnknownClient
	} else if err != nil {
		return fmt.Errorf("keeping a client: %w", err)
	}
	return nil
}

// KeepRefreshed is [Registry.Keep] for a refresh by a public client, which needs no lookup. It
// makes one only at the first refresh in each day of the grant's life. A client that is missing
// is no reason to refuse: the grant remembers all that the refresh needs.
func (r *Registry) KeepRefreshed(ctx context.Context, id string, grantedAt, lastRefresh time.Time) error {
	if time.Since(grantedAt)/day == lastRefresh.Sub(grantedAt)/day {
		return nil
	}
	record, err := r.Stored(ctx, id)
	if err == nil {
		err = r.Keep(ctx, FromRecord(record))
	}
	if errors.Is(err, storage.ErrNotFound) || errors.Is(err, catalog.UnknownClient) {
		return nil
	}
	return err
}
