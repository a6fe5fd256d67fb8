package testkit

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// ErrOutage is what a broken dependency returns.
var ErrOutage = errors.New("testkit: outage, with text for the log only")

// A Hook runs around a store call. It may run the call, or not, and return any error.
type Hook func(method string, call func() error) error

// Down is a hook that fails every call before it takes effect.
func Down(string, func() error) error { return ErrOutage }

// A Store is a store whose calls can be watched and broken.
type Store struct {
	// Inner is the store itself.
	Inner storage.Store

	mu   sync.Mutex
	hook Hook
}

// SetHook puts a hook around every later call. Nil removes it.
func (s *Store) SetHook(h Hook) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hook = h
}

// Calls returns the methods that are called while f runs.
func (s *Store) Calls(f func()) []string {
	var mu sync.Mutex
	var methods []string
	s.SetHook(func(method string, call func() error) error {
		mu.Lock()
		methods = append(methods, method)
		mu.Unlock()
		return call()
	})
	defer s.SetHook(nil)
	f()
	mu.Lock()
	defer mu.Unlock()
	return slices.Clone(methods)
}

func (s *Store) do(method string, call func() error) error {
	s.mu.Lock()
	hook := s.hook
	s.mu.Unlock()
	if hook == nil {
		return call()
	}
	return hook(method, call)
}

func get[T any](s *Store, method string, call func() (T, error)) (T, error) {
	var value, zero T
	if err := s.do(method, func() (err error) { value, err = call(); return err }); err != nil {
		return zero, err
	}
	return value, nil
}

// AddClient implements [storage.Store].
func (s *Store) AddClient(ctx context.Context, c storage.Client) error {
	return s.do("AddClient", func() error { return s.Inner.AddClient(ctx, c) })
}

// PutClient implements [storage.Store].
func (s *Store) PutClient(ctx context.Context, c storage.Client) error {
	return s.do("PutClient", func() error { return s.Inner.PutClient(ctx, c) })
}

// GetClient implements [storage.Store].
func (s *Store) GetClient(ctx context.Context, key storage.Key) (storage.Client, error) {
	return get(s, "GetClient", func() (storage.Client, error) { return s.Inner.GetClient(ctx, key) })
}

// DeleteClient implements [storage.Store].
func (s *Store) DeleteClient(ctx context.Context, key storage.Key) error {
	return s.do("DeleteClient", func() error { return s.Inner.DeleteClient(ctx, key) })
}

// CreateCode implements [storage.Store].
func (s *Store) CreateCode(ctx context.Context, c storage.Code) error {
	return s.do("CreateCode", func() error { return s.Inner.CreateCode(ctx, c) })
}

// GetCode implements [storage.Store].
func (s *Store) GetCode(ctx context.Context, key storage.Key) (storage.Code, error) {
	return get(s, "GetCode", func() (storage.Code, error) { return s.Inner.GetCode(ctx, key) })
}

// ConsumeCode implements [storage.Store].
func (s *Store) ConsumeCode(ctx context.Context, key storage.Key, receipt string) error {
	return s.do("ConsumeCode", func() error { return s.Inner.ConsumeCode(ctx, key, receipt) })
}

// CreateGrant implements [storage.Store].
func (s *Store) CreateGrant(ctx context.Context, g storage.Grant, indexes []string) error {
	return s.do("CreateGrant", func() error { return s.Inner.CreateGrant(ctx, g, indexes) })
}

// GetGrant implements [storage.Store].
func (s *Store) GetGrant(ctx context.Context, key storage.Key) (storage.Grant, error) {
	return get(s, "GetGrant", func() (storage.Grant, error) { return s.Inner.GetGrant(ctx, key) })
}

// SwapGrant implements [storage.Store].
func (s *Store) SwapGrant(ctx context.Context, g storage.Grant) error {
	return s.do("SwapGrant", func() error { return s.Inner.SwapGrant(ctx, g) })
}

// DeleteGrant implements [storage.Store].
func (s *Store) DeleteGrant(ctx context.Context, key storage.Key) error {
	return s.do("DeleteGrant", func() error { return s.Inner.DeleteGrant(ctx, key) })
}

// ListGrants implements [storage.Store].
func (s *Store) ListGrants(ctx context.Context, q storage.GrantQuery) (storage.GrantPage, error) {
	return get(s, "ListGrants", func() (storage.GrantPage, error) { return s.Inner.ListGrants(ctx, q) })
}

// SetMark implements [storage.Store].
func (s *Store) SetMark(ctx context.Context, key storage.Key, value int64, expiresAt time.Time) error {
	return s.do("SetMark", func() error { return s.Inner.SetMark(ctx, key, value, expiresAt) })
}

// RaiseMark implements [storage.Store].
func (s *Store) RaiseMark(ctx context.Context, key storage.Key, floor int64) error {
	return s.do("RaiseMark", func() error { return s.Inner.RaiseMark(ctx, key, floor) })
}

// GetMarks implements [storage.Store].
func (s *Store) GetMarks(ctx context.Context, issuer string, ids []string) ([]int64, error) {
	return get(s, "GetMarks", func() ([]int64, error) { return s.Inner.GetMarks(ctx, issuer, ids) })
}
