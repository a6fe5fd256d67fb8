package capacity

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
)

const (
	// shareSize is enough for thousands of calls a second to a store that is a millisecond away.
	shareSize = 8
	// floodedSize takes its place while more callers come than shareSize could serve. Most of them
	// would be refused anyway, so the store's time is better spent on customers.
	floodedSize = 2
	// maxExcess keeps a long flood from being remembered for long.
	maxExcess = 32
)

// A Share is the part of the store that one kind of request from strangers may use. Each kind
// has its own, so that a flood of registrations, say, stops nobody from signing in.
type Share struct {
	meter *Meter
	slots *semaphore.Weighted

	mu          sync.Mutex
	lastRefusal time.Time
	// excess counts the refusals that a whole share would have made too. The smaller share causes
	// refusals of its own, and those alone must not keep it small.
	excess int
}

// NewShare returns a share of the store that m measures.
func (m *Meter) NewShare() *Share {
	return &Share{meter: m, slots: semaphore.NewWeighted(shareSize)}
}

// Acquire takes a slot, for which it waits a little, so that an honest burst gets through.
func (s *Share) Acquire(ctx context.Context) (release func(), err error) {
	if s.meter.hasReached(0.5) {
		return nil, catalog.TooManyAnonymous.Withf("None is taken while the store is busy with signed-in callers.")
	}
	size, wait := int64(shareSize), s.meter.maxWait/2
	if s.isFlooded() {
		// Each waiting request holds a connection. But with no wait at all, a sender that waits for
		// its answers would send as fast as the CPU can refuse.
		size, wait = floodedSize, wait/5
	}
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	weight := shareSize / size
	err = s.slots.Acquire(waiting, weight)
	switch {
	case err == nil:
		s.noteServed()
		return func() { s.slots.Release(weight) }, nil
	case ctx.Err() != nil:
		return nil, fmt.Errorf("waiting for a turn: %w", ctx.Err())
	}
	s.noteRefused()
	return nil, catalog.TooManyAnonymous.Withf("The limit is %d lookups or writes of this kind at once, and %d in a flood.", shareSize, floodedSize)
}

func (s *Share) isFlooded() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.excess > 0 && time.Since(s.lastRefusal) < s.meter.maxWait
}

func (s *Share) noteServed() {
	// For each caller whom a flooded share serves, a whole one would serve this many more.
	const more = shareSize/floodedSize - 1
	s.mu.Lock()
	defer s.mu.Unlock()
	s.excess = max(s.excess-more, 0)
}

func (s *Share) noteRefused() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastRefusal, s.excess = time.Now(), min(s.excess+1, maxExcess)
}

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
