package memory

import (
	"container/heap"
	"hash/maphash"
	"strings"
	"sync"
	"unique"

	"github.com/gooauthmcp/go-oauthmcp/storage"
)

const (
	shardCount = 64
	// sweepBatch bounds the delay that sweeping adds to a write. A write adds at
	// most one record, so sweeping always catches up.
	sweepBatch = 32
)

var shardSeed = maphash.MakeSeed()

// A table holds the records of one type. Anyone may call get; all other methods
// need Store.mu.
type table[V any] struct {
	shards   [shardCount]shard[V]
	expiring expiryQueue[V]
	onRemove func(*record[V]) // may be nil
}

// A shard is a part of a table with its own lock, so that gets on different cores
// seldom contend. Store.mu allows only one writer, which therefore reads without
// this lock and takes it only to change something.
type shard[V any] struct {
	mu      sync.RWMutex
	records shrinkingMap[storage.Key, *record[V]]
	_       [88]byte // keeps two shards' locks off one cache line
}

type record[V any] struct {
	key      storage.Key
	expires  deadline
	position int // in table.expiring, unless expires is never
	value    V   // replaced whole, so a copy may be read without a lock
}

func (t *table[V]) shard(key storage.Key) *shard[V] {
	return &t.shards[maphash.String(shardSeed, key.ID)%shardCount]
}

func (t *table[V]) get(key storage.Key) (value V, expires deadline, ok bool) {
	sh := t.shard(key)
	sh.mu.RLock()
	defer sh.mu.RUnlock()
	r := sh.records.get(key)
	if r == nil {
		return value, never, false
	}
	return r.value, r.expires, true
}

// find returns the record, or nil.
func (t *table[V]) find(key storage.Key) *record[V] {
	return t.shard(key).records.get(key)
}

// insert adds a record under a key that is free.
func (t *table[V]) insert(key storage.Key, value V, expires deadline) *record[V] {
	r := &record[V]{key: cloneKey(key), expires: expires, value: value}
	sh := t.shard(key)
	sh.mu.Lock()
	sh.records.set(r.key, r)
	sh.mu.Unlock()
	if expires != never {
		heap.Push(&t.expiring, r)
	}
	return r
}

func (t *table[V]) update(r *record[V], value V, expires deadline) {
	was := r.expires
	sh := t.shard(r.key)
	sh.mu.Lock()
	r.value, r.expires = value, expires
	sh.mu.Unlock()
	switch {
	case was == expires:
	case was == never:
		heap.Push(&t.expiring, r)
	case expires == never:
		heap.Remove(&t.expiring, r.position)
	default:
		heap.Fix(&t.expiring, r.position)
	}
}

// remove drops the record with the key, if there is one.
func (t *table[V]) remove(key storage.Key) {
	r := t.find(key)
	if r == nil {
		return
	}
	sh := t.shard(key)
	sh.mu.Lock()
	sh.records.delete(key)
	sh.mu.Unlock()
	if r.expires != never {
		heap.Remove(&t.expiring, r.position)
	}
	if t.onRemove != nil {
		t.onRemove(r)
	}
}

// sweep removes a batch of the records that expired before now, in Unix
// milliseconds.
func (t *table[V]) sweep(now int64) {
	for range sweepBatch {
		if len(t.expiring) == 0 || t.expiring[0].expires >= deadline(now) {
			return
		}
		t.remove(t.expiring[0].key)
	}
}

// cloneKey copies key, whose strings may be parts of a request that should not be
// kept alive. Records share the copy of their issuer.
func cloneKey(key storage.Key) storage.Key {
	return storage.Key{Issuer: unique.Make(key.Issuer).Value(), ID: strings.Clone(key.ID)}
}

// cloneStrings copies list and each string in it.
func cloneStrings(list []string) []string {
	if len(list) == 0 {
		return nil
	}
	clone := make([]string, len(list))
	for i, s := range list {
		clone[i] = strings.Clone(s)
	}
	return clone
}
