package redis

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// storedClient is a [storage.Client] with its stored names. The two convert to
// each other, so a new field there does not compile until it is here too.
type storedClient struct {
	Key            storage.Key `json:"-"`
	Name           string      `json:"name,omitempty"`
	SelfRegistered bool        `json:"self_registered,omitempty"`
	RedirectURIs   []string    `json:"redirect_uris,omitempty"`
	GrantTypes     []string    `json:"grant_types,omitempty"`
	Scopes         []string    `json:"scopes,omitempty"`
	SecretHashes   []string    `json:"secret_hashes,omitempty"`
	JWKS           string      `json:"jwks,omitempty"`
	JWKSURI        string      `json:"jwks_uri,omitempty"`
	ExpiresAt      time.Time   `json:"-"`
}

var (
	addClient = newScript(denyOOM, luaStore+`
local stored, given = redis.call('HGET', KEYS[1], 'expires'), ARGV[3]
if not stored then return store() end
if stored ~= '' and (given == '' or tonumber(given) > tonumber(stored)) then
	redis.call('HSET', KEYS[1], 'expires', given)
	setRemoval()
end
return {}`)

	putClient = newScript(denyOOM, luaStore+`return store()`)

	deleteClient = newScript(allowOOM, `
redis.call('DEL', KEYS[1])
return {}`)
)

// AddClient implements [storage.ClientStore].
func (s *Store) AddClient(ctx context.Context, c storage.Client) error {
	return s.writeClient(ctx, addClient, c)
}

// PutClient implements [storage.ClientStore].
func (s *Store) PutClient(ctx context.Context, c storage.Client) error {
	return s.writeClient(ctx, putClient, c)
}

func (s *Store) writeClient(ctx context.Context, sc script, c storage.Client) error {
	data, err := json.Marshal(storedClient(c))
	if err != nil {
		return fmt.Errorf("redis: encoding a client: %w", err)
	}
	return s.write(ctx, sc, s.recordKeys("client", c.Key),
		lifetime(c.ExpiresAt), "expires", millis(c.ExpiresAt), "data", string(data))
}

// GetClient implements [storage.ClientStore].
func (s *Store) GetClient(ctx context.Context, key storage.Key) (storage.Client, error) {
	r, err := s.get(ctx, s.recordKeys("client", key))
	if err != nil {
		return storage.Client{}, err
	}
	c := storedClient{Key: key}
	if err := json.Unmarshal([]byte(r.text("data")), &c); err != nil {
		return storage.Client{}, fmt.Errorf("redis: a client's data field is damaged: %w", err)
	}
	c.ExpiresAt, err = r.expiry()
	return storage.Client(c), err
}

// DeleteClient implements [storage.ClientStore].
func (s *Store) DeleteClient(ctx context.Context, key storage.Key) error {
	return s.write(ctx, deleteClient, s.recordKeys("client", key))
}
