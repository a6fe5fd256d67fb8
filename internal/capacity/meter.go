// Package capacity keeps a server useful when it is asked for more than its store can do.
//
// A [Meter] turns new requests away while the store is behind. A request that has been let in
// is never turned away half done, and nor are revocations or the checks on open streams.
//
// A [Share] bounds what callers without a valid token can have running at once, so that they
// cannot cause that state, and turns them away before anyone else.
package capacity

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
)

const (
	// With busyCalls running, a store is taken to be answering as fast as it can.
	busyCalls = 32
	// With fewer than minLimit running, no request is turned away, however slow the store is.
	minLimit = 2 * busyCalls
)

// A Meter measures a store's capacity, which no setting could know: it depends on the pool, the
// network and the database's other work.
//
// While the store is busy, the Meter counts the answers that it gives in each period of maxWait.
// With more calls than that running, a new one would wait longer than maxWait (Little's law).
// A burst or a pause that is over within one period turns nobody away.
type Meter struct {
	maxWait time.Duration
	running atomic.Int64
	// answered counts from the start of the period.
	answered atomic.Int64

	mu          sync.Mutex
	periodStart time.Time
	// limit comes from the last period, if the store has been busy ever since that began.
	limit int64
}

// NewMeter returns a Meter for a store whose calls are abandoned after callTimeout.
func NewMeter(callTimeout time.Duration) *Meter {
	return &Meter{maxWait: callTimeout / 10, limit: math.MaxInt64}
}

// Begin notes the start of a store call.
func (m *Meter) Begin() {
	running := m.running.Add(1)
	if running != busyCalls {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.periodStart, m.limit = time.Now(), math.MaxInt64
	m.answered.Store(0)
}

// End notes that a store call has been answered, or else abandoned.
func (m *Meter) End(answered bool) {
	m.running.Add(-1)
	if answered {
		m.answered.Add(1)
	}
}

// Check returns [catalog.Overloaded] if a new request would have to wait too long for the store.
func (m *Meter) Check() error {
	if !m.hasReached(1) {
		return nil
	}
	return catalog.Overloaded.Withf("The limit on the wait for its store is %v.", m.maxWait)
}

// hasReached reports whether the running calls are at least that part of the limit.
func (m *Meter) hasReached(part float64) bool {
	running := m.running.Load()
	if running < minLimit {
		return false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if elapsed := time.Since(m.periodStart); elapsed >= m.maxWait && !m.periodStart.IsZero() {
		m.periodStart = time.Now()
		m.limit = int64(float64(m.answered.Swap(0)) * m.maxWait.Seconds() / elapsed.Seconds())
	}
	return float64(running) >= part*float64(m.limit)
}
