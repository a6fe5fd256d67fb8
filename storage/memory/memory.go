// Package memory keeps an authorization server's records in the memory of one
// process. It suits tests, and servers whose users may sign in again after each
// restart:
//
//	store := memory.New()
//
// A [Store] starts no goroutine and no timer, so it needs no closing and works
// under testing/synctest. Each write removes a few expired records.
//
// Anyone may register a client, so a Store holds at most 10,000 clients that
// expire within 30 days, as unused registrations do. It makes room by dropping
// the one that would expire first, and drops no other client.
package memory

import (
	"context"
	"sync"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// A Store is a [storage.Store] and a [storage.Directory]. Make one with [New].
type Store struct {
	// mu is held by whoever writes to a table, and guards indexes. Gets do not
	// take it.
	mu      sync.Mutex
	clients table[client]
	codes   table[code]
	grants  table[grant]
	marks   table[int64]
	indexes shrinkingMap[storage.Key, *index]
	// shortLivedClients counts the clients that are marked so.
	shortLivedClients int

	directoryMu sync.RWMutex
	tenants     map[tenantKey]*tenant
}

var (
	_ storage.Store     = (*Store)(nil)
	_ storage.Directory = (*Store)(nil)
)

// New returns an empty store.
func New() *Store {
	s := &Store{tenants: make(map[tenantKey]*tenant)}
	s.clients.onRemove = s.uncountClient
	s.grants.onRemove = s.removeFromIndexes
	return s
}

// write removes some expired records, and then runs change. It holds mu for both.
func (s *Store) write(ctx context.Context, change func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	now := time.Now().UnixMilli()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clients.sweep(now)
	s.codes.sweep(now)
	s.grants.sweep(now)
	s.marks.sweep(now)
	return change()
}
