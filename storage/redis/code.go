package redis

import (
	"context"

	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// CreateCode implements [storage.CodeStore].
func (s *Store) CreateCode(ctx context.Context, c storage.Code) error {
	return s.write(ctx, createRecord, s.recordKeys("code", c.Key),
		lifetime(c.ExpiresAt), "expires", millis(c.ExpiresAt), "data", string(c.Data))
}

// GetCode implements [storage.CodeStore].
func (s *Store) GetCode(ctx context.Context, key storage.Key) (storage.Code, error) {
	r, err := s.get(ctx, s.recordKeys("code", key))
	if err != nil {
		return storage.Code{}, err
	}
	expiresAt, err := r.expiry()
	return storage.Code{Key: key, ExpiresAt: expiresAt, Receipt: r.text("receipt"), Data: []byte(r.text("data"))}, err
}

var consumeCode = newScript(denyOOM, `
if redis.call('EXISTS', KEYS[1]) == 0 then return {'missing'} end
if redis.call('HSETNX', KEYS[1], 'receipt', ARGV[1]) == 0 then return {'conflict'} end
return {}`)

// ConsumeCode implements [storage.CodeStore].
func (s *Store) ConsumeCode(ctx context.Context, key storage.Key, receipt string) error {
	return s.write(ctx, consumeCode, s.recordKeys("code", key), receipt)
}
