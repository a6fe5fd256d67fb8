package simulation

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/storage"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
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

// A party is what a call goes to, and what an outage takes down.
type party string

const (
	theStore    party = "store"
	theProvider party = "provider"
	theHost     party = "host"
	// theTool never fails.
	theTool party = "tool"
)

// A call has left the library, and waits for the scheduler.
type call struct {
	op    *op
	party party
	name  string
	do    func() error
	// resume is nil once the call has timed out, and has yet to land.
	resume chan fate
}

type opKey struct{}

func opOf(ctx context.Context) *op { return ctx.Value(opKey{}).(*op) }

// scheduledOp is opOf for a call that may be made outside of a [Race], and is nil then.
func scheduledOp(ctx context.Context) *op {
	o, ok := ctx.Value(opKey{}).(*op)
	if !ok {
		return nil
	}
	o.run.mu.Lock()
	defer o.run.mu.Unlock()
	if o.run.isOver {
		return nil
	}
	return o
}

func (r *run) enqueue(c *call) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls = append(r.calls, c)
	r.stir()
}

// pause makes a call when the scheduler says so or, without an op, at once.
func pause(o *op, to party, name string, do func() error) error {
	if o == nil {
		return do()
	}
	c := &call{op: o, party: to, name: name, do: do, resume: make(chan fate)}
	o.run.enqueue(c)
	switch <-c.resume {
	case succeeds:
		return do()
	case losesWord:
		_ = do()
	case landsLate:
		c.resume = nil
		o.run.enqueue(c)
	}
	return errOutage
}

func read[T any](o *op, to party, name string, do func() (T, error)) (T, error) {
	var value, zero T
	if err := pause(o, to, name, func() (err error) { value, err = do(); return err }); err != nil {
		return zero, err
	}
	return value, nil
}

// A steppedStore pauses at each call that the simulated requests make. It passes on no context,
// because a call that lands late has outlived its own.
type steppedStore struct {
	*memory.Store
	// created orders lists, which would otherwise follow the grants' random IDs.
	created []string
	// onlyInRaces lets calls through outside of a [Race]. Otherwise one that has lost its op panics.
	onlyInRaces bool
}

func (s *steppedStore) opFor(ctx context.Context) *op {
	if s.onlyInRaces {
		return scheduledOp(ctx)
	}
	return opOf(ctx)
}

var detached = context.Background()

func (s *steppedStore) CreateCode(ctx context.Context, c storage.Code) error {
	return pause(s.opFor(ctx), theStore, "CreateCode", func() error { return s.Store.CreateCode(detached, c) })
}

func (s *steppedStore) GetCode(ctx context.Context, key storage.Key) (storage.Code, error) {
	return read(s.opFor(ctx), theStore, "GetCode", func() (storage.Code, error) { return s.Store.GetCode(detached, key) })
}

func (s *steppedStore) ConsumeCode(ctx context.Context, key storage.Key, receipt string) error {
	return pause(s.opFor(ctx), theStore, "ConsumeCode", func() error { return s.Store.ConsumeCode(detached, key, receipt) })
}

func (s *steppedStore) CreateGrant(ctx context.Context, g storage.Grant, indexes []string) error {
	o := s.opFor(ctx)
	return pause(o, theStore, "CreateGrant", func() error {
		s.created = append(s.created, g.Key.ID)
		if o != nil && len(indexes) > 0 {
			o.created = g
		}
		return s.Store.CreateGrant(detached, g, indexes)
	})
}

func (s *steppedStore) GetGrant(ctx context.Context, key storage.Key) (storage.Grant, error) {
	return read(s.opFor(ctx), theStore, "GetGrant", func() (storage.Grant, error) { return s.Store.GetGrant(detached, key) })
}

func (s *steppedStore) SwapGrant(ctx context.Context, g storage.Grant) error {
	return pause(s.opFor(ctx), theStore, "SwapGrant", func() error { return s.Store.SwapGrant(detached, g) })
}

func (s *steppedStore) DeleteGrant(ctx context.Context, key storage.Key) error {
	return pause(s.opFor(ctx), theStore, "DeleteGrant", func() error { return s.Store.DeleteGrant(detached, key) })
}

func (s *steppedStore) ListGrants(ctx context.Context, q storage.GrantQuery) (storage.GrantPage, error) {
	return read(s.opFor(ctx), theStore, "ListGrants", func() (storage.GrantPage, error) {
		page, err := s.Store.ListGrants(detached, q)
		slices.SortFunc(page.Grants, func(a, b storage.Grant) int {
			return slices.Index(s.created, a.Key.ID) - slices.Index(s.created, b.Key.ID)
		})
		return page, err
	})
}

func (s *steppedStore) SetMark(ctx context.Context, key storage.Key, value int64, expiresAt time.Time) error {
	return pause(s.opFor(ctx), theStore, "SetMark", func() error { return s.Store.SetMark(detached, key, value, expiresAt) })
}

func (s *steppedStore) RaiseMark(ctx context.Context, key storage.Key, floor int64) error {
	o := s.opFor(ctx)
	return pause(o, theStore, "RaiseMark", func() error {
		if o != nil {
			o.raised = append(o.raised, o.run.now())
		}
		return s.Store.RaiseMark(detached, key, floor)
	})
}

func (s *steppedStore) GetMarks(ctx context.Context, issuer string, ids []string) ([]int64, error) {
	return read(s.opFor(ctx), theStore, "GetMarks", func() ([]int64, error) { return s.Store.GetMarks(detached, issuer, ids) })
}

func (s *steppedStore) PutEntry(ctx context.Context, in storage.Collection, e storage.Entry, members storage.MemberChange) error {
	return pause(s.opFor(ctx), theStore, "PutEntry", func() error { return s.Store.PutEntry(detached, in, e, members) })
}

func (s *steppedStore) GetEntry(ctx context.Context, in storage.Collection, id string) (storage.Entry, error) {
	return read(s.opFor(ctx), theStore, "GetEntry", func() (storage.Entry, error) { return s.Store.GetEntry(detached, in, id) })
}

func (s *steppedStore) DeleteEntry(ctx context.Context, in storage.Collection, id string) error {
	return pause(s.opFor(ctx), theStore, "DeleteEntry", func() error { return s.Store.DeleteEntry(detached, in, id) })
}

func (s *steppedStore) ListEntries(ctx context.Context, in storage.Collection, q storage.EntryQuery) (storage.EntryPage, error) {
	return read(s.opFor(ctx), theStore, "ListEntries", func() (storage.EntryPage, error) { return s.Store.ListEntries(detached, in, q) })
}

func (s *steppedStore) ListGroupsOf(ctx context.Context, in storage.Collection, id string) ([]storage.Entry, error) {
	return read(s.opFor(ctx), theStore, "ListGroupsOf", func() ([]storage.Entry, error) { return s.Store.ListGroupsOf(detached, in, id) })
}
