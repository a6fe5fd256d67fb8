package redis

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// issuerID stands for an issuer in keys: short, of one length, and without braces.
func issuerID(issuer string) string {
	sum := sha256.Sum256([]byte(issuer))
	return hex.EncodeToString(sum[:16])
}

// recordKeys returns the KEYS of a script for a client, a code or a mark.
func (s *Store) recordKeys(kind string, key storage.Key) []string {
	return []string{s.prefix + issuerID(key.Issuer) + ":" + kind + ":" + key.ID}
}

// millis is a time as it is stored. Never is empty.
func millis(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return strconv.FormatInt(t.UnixMilli(), 10)
}

// removalLag allows for one replica's clock being behind another's. It would
// otherwise accept a replay whose mark was gone.
const removalLag = time.Minute

// lifetime is for how many milliseconds Redis keeps a record that expires at t.
// It is relative, so Redis's clock need not agree with ours.
func lifetime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	// time.Until would stop at 292 years.
	return strconv.FormatInt(t.Add(removalLag).UnixMilli()-time.Now().UnixMilli(), 10)
}

// luaStore writes the record KEYS[1]. ARGV is its lifetime, then its fields.
const luaStore = `
local function setRemoval()
	if ARGV[1] == '' then
		redis.call('PERSIST', KEYS[1])
	else
		redis.call('PEXPIRE', KEYS[1], ARGV[1])
	end
end
local function store()
	redis.call('HSET', KEYS[1], unpack(ARGV, 2))
	setRemoval()
	return {}
end
`

var (
	createRecord = newScript(denyOOM, luaStore+`
if redis.call('EXISTS', KEYS[1]) == 1 then return {'conflict'} end
return store()`)

	getRecord = newScript(allowOOM, `return redis.call('HGETALL', KEYS[1])`)
)

// A record is a hash as HGETALL returns it: each field, then its value. It is
// empty if the key is missing.
type record []string

func (s *Store) get(ctx context.Context, keys []string) (record, error) {
	reply, err := s.read(ctx, getRecord, keys)
	if err == nil && len(reply) == 0 {
		return nil, storage.ErrNotFound
	}
	return reply, err
}

func (r record) text(field string) string {
	for i := 0; i+1 < len(r); i += 2 {
		if r[i] == field {
			return r[i+1]
		}
	}
	return ""
}

func (r record) number(field string) (int64, error) {
	n, err := strconv.ParseInt(r.text(field), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("redis: a record's %s field is damaged: %w", field, err)
	}
	return n, nil
}

func (r record) expiry() (time.Time, error) {
	if r.text("expires") == "" {
		return time.Time{}, nil
	}
	ms, err := r.number("expires")
	return time.UnixMilli(ms), err
}
