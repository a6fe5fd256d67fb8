package redis

import (
	"context"
	"strconv"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// SetMark implements [storage.MarkStore].
func (s *Store) SetMark(ctx context.Context, key storage.Key, value int64, expiresAt time.Time) error {
	return s.write(ctx, createRecord, s.recordKeys("mark", key),
		lifetime(expiresAt), "value", strconv.FormatInt(value, 10))
}

// Marks are below 2^53, so Lua compares them exactly. It never prints one.
var raiseMark = newScript(allowOOM, `
if redis.call('HINCRBY', KEYS[1], 'value', 1) < tonumber(ARGV[1]) then
	redis.call('HSET', KEYS[1], 'value', ARGV[1])
end
return {}`)

// RaiseMark implements [storage.MarkStore].
func (s *Store) RaiseMark(ctx context.Context, key storage.Key, floor int64) error {
	return s.write(ctx, raiseMark, s.recordKeys("mark", key), strconv.FormatInt(floor, 10))
}

// GetMarks implements [storage.MarkStore].
func (s *Store) GetMarks(ctx context.Context, issuer string, ids []string) ([]int64, error) {
	calls := make([]invocation, len(ids))
	for i, id := range ids {
		calls[i].keys = s.recordKeys("mark", storage.Key{Issuer: issuer, ID: id})
	}
	replies, err := s.readEach(ctx, getRecord, calls)
	if err != nil {
		return nil, err
	}
	values := make([]int64, len(ids))
	for i, reply := range replies {
		if len(reply) == 0 {
			continue
		}
		values[i], err = record(reply).number("value")
		if err != nil {
			return nil, err
		}
	}
	return values, nil
}
