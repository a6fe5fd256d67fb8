package simulation

import (
	"context"

	grants "github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// unsteppedKeyCheck keeps the key check's calls out of the histories. Whether a server makes them
// depends on what it remembers from the history before, so a seed would not give one history.
type unsteppedKeyCheck struct{ *steppedStore }

func (s unsteppedKeyCheck) storeOf(key storage.Key) storage.GrantStore {
	if key.ID == grants.KeyRecordID {
		return s.Store
	}
	return s.steppedStore
}

func (s unsteppedKeyCheck) GetGrant(ctx context.Context, key storage.Key) (storage.Grant, error) {
	return s.storeOf(key).GetGrant(ctx, key)
}

func (s unsteppedKeyCheck) CreateGrant(ctx context.Context, g storage.Grant, indexes []string) error {
	return s.storeOf(g.Key).CreateGrant(ctx, g, indexes)
}

func (s unsteppedKeyCheck) SwapGrant(ctx context.Context, g storage.Grant) error {
	return s.storeOf(g.Key).SwapGrant(ctx, g)
}

func (s unsteppedKeyCheck) ListGrants(ctx context.Context, q storage.GrantQuery) (storage.GrantPage, error) {
	if q.Limit == grants.KeySampleSize {
		return s.Store.ListGrants(ctx, q)
	}
	return s.steppedStore.ListGrants(ctx, q)
}
