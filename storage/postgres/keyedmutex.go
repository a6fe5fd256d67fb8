package postgres

import (
	"context"
	"sync"
)

// A keyedMutex is one mutex for each key. Callers get it in order of arrival,
// and stop waiting when their context ends. The zero value is ready to use.
type keyedMutex struct {
	mu    sync.Mutex
	byKey map[string]*countedMutex
}

// A countedMutex is kept only while it is held or waited for, so the map does
// not grow with the number of tenants.
type countedMutex struct {
	held chan struct{}
	refs int // guarded by keyedMutex.mu
}

// lock waits for the key's mutex, which the caller holds until it calls unlock.
func (k *keyedMutex) lock(ctx context.Context, key string) (unlock func(), err error) {
	m := k.ref(key)
	select {
	case m.held <- struct{}{}:
		return func() {
			<-m.held
			k.unref(key)
		}, nil
	case <-ctx.Done():
		k.unref(key)
		return nil, ctx.Err()
	}
}

func (k *keyedMutex) ref(key string) *countedMutex {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.byKey == nil {
		k.byKey = make(map[string]*countedMutex)
	}
	if k.byKey[key] == nil {
		k.byKey[key] = &countedMutex{held: make(chan struct{}, 1)}
	}
	k.byKey[key].refs++
	return k.byKey[key]
}

func (k *keyedMutex) unref(key string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.byKey[key].refs--
	if k.byKey[key].refs == 0 {
		delete(k.byKey, key)
	}
}
