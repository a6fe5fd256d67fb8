package capacity

import (
	"context"
	"fmt"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
)

// shareSize is enough for thousands of calls a second to a store that is a millisecond away.
const shareSize = 8

// A Share is the part of the store that one kind of request from strangers may use. Each kind
// has its own, so that a flood of registrations, say, stops nobody from signing in.
type Share struct {
	meter *Meter
	slots chan struct{}
}

// NewShare returns a share of the store that m measures.
func (m *Meter) NewShare() *Share {
	return &Share{meter: m, slots: make(chan struct{}, shareSize)}
}

// Acquire takes a slot, for which it waits a little, so that an honest burst gets through. The
// caller must then call [Share.Release].
func (s *Share) Acquire(ctx context.Context) error {
	if s.meter.isFuller(0.5) {
		return catalog.TooManyAnonymous.Withf("None is taken while the store is busy with signed-in callers.")
	}
	select {
	case s.slots <- struct{}{}:
		return nil
	case <-time.After(s.meter.maxWait / 2):
		return catalog.TooManyAnonymous.Withf("The limit is %d lookups or writes of this kind at once.", shareSize)
	case <-ctx.Done():
		return fmt.Errorf("waiting for a turn: %w", ctx.Err())
	}
}

// Release gives a slot back.
func (s *Share) Release() { <-s.slots }

type shareKey struct{}

// Attach returns a context whose store calls draw on s.
func (s *Share) Attach(ctx context.Context) context.Context {
	return context.WithValue(ctx, shareKey{}, s)
}

// ShareOf returns the share that [Share.Attach] has put in ctx, or nil.
func ShareOf(ctx context.Context) *Share {
	s, _ := ctx.Value(shareKey{}).(*Share)
	return s
}
