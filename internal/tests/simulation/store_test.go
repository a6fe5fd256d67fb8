package simulation

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// A fate is what the scheduler does with a call.
type fate string

const (
	succeeds  fate = ""
	fails     fate = "fails"
	losesWord fate = "lands, and its reply is lost"
	landsLate fate = "times out, and will land later"
)

var errOutage = errors.New("simulated outage")

// progress is how far an op has got. Its goroutine and the scheduler take turns with it.
type progress struct {
	// waitsAt names the call at which it has stopped, and resume lets that go on.
	waitsAt string
	resume  chan fate
	// late are its calls that have timed out, and have yet to land.
	late []func() error
	done bool
}

type opKey struct{}

func opOf(ctx context.Context) *op { return ctx.Value(opKey{}).(*op) }

// pause makes a call when the scheduler says so.
func pause(ctx context.Context, name string, call func() error) error {
	o := opOf(ctx)
	o.waitsAt = name
	switch <-o.resume {
	case succeeds:
		return call()
	case losesWord:
		_ = call()
	case landsLate:
		o.late = append(o.late, call)
	}
	return errOutage
}

func read[T any](ctx context.Context, name string, call func() (T, error)) (T, error) {
	var value, zero T
	if err := pause(ctx, name, func() (err error) { value, err = call(); return err }); err != nil {
		return zero, err
	}
	return value, nil
}

// A steppedStore pauses at each call that the simulated requests make. It passes on no context,
// because a call that lands late has outlived its own.
type steppedStore struct {
	storage.Store
	// created orders lists, which would otherwise follow the grants' random IDs.
	created []string
	step    int
}

var detached = context.Background()

func (s *steppedStore) now() moment { return moment{s.step, time.Now()} }

func (s *steppedStore) CreateCode(ctx context.Context, c storage.Code) error {
	return pause(ctx, "CreateCode", func() error { return s.Store.CreateCode(detached, c) })
}

func (s *steppedStore) GetCode(ctx context.Context, key storage.Key) (storage.Code, error) {
	return read(ctx, "GetCode", func() (storage.Code, error) { return s.Store.GetCode(detached, key) })
}

func (s *steppedStore) ConsumeCode(ctx context.Context, key storage.Key, receipt string) error {
	return pause(ctx, "ConsumeCode", func() error { return s.Store.ConsumeCode(detached, key, receipt) })
}

func (s *steppedStore) CreateGrant(ctx context.Context, g storage.Grant, indexes []string) error {
	return pause(ctx, "CreateGrant", func() error {
		s.created = append(s.created, g.Key.ID)
		return s.Store.CreateGrant(detached, g, indexes)
	})
}

func (s *steppedStore) GetGrant(ctx context.Context, key storage.Key) (storage.Grant, error) {
	return read(ctx, "GetGrant", func() (storage.Grant, error) { return s.Store.GetGrant(detached, key) })
}

func (s *steppedStore) SwapGrant(ctx context.Context, g storage.Grant) error {
	return pause(ctx, "SwapGrant", func() error { return s.Store.SwapGrant(detached, g) })
}

func (s *steppedStore) DeleteGrant(ctx context.Context, key storage.Key) error {
	return pause(ctx, "DeleteGrant", func() error { return s.Store.DeleteGrant(detached, key) })
}

func (s *steppedStore) ListGrants(ctx context.Context, q storage.GrantQuery) (storage.GrantPage, error) {
	return read(ctx, "ListGrants", func() (storage.GrantPage, error) {
		page, err := s.Store.ListGrants(detached, q)
		slices.SortFunc(page.Grants, func(a, b storage.Grant) int {
			return slices.Index(s.created, a.Key.ID) - slices.Index(s.created, b.Key.ID)
		})
		return page, err
	})
}

func (s *steppedStore) RaiseMark(ctx context.Context, key storage.Key, floor int64) error {
	return pause(ctx, "RaiseMark", func() error {
		opOf(ctx).raised = s.now()
		return s.Store.RaiseMark(detached, key, floor)
	})
}

func (s *steppedStore) GetMarks(ctx context.Context, issuer string, ids []string) ([]int64, error) {
	return read(ctx, "GetMarks", func() ([]int64, error) { return s.Store.GetMarks(detached, issuer, ids) })
}
