package audit

import (
	"sync"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/observe"
)

// Some failures cost their sender nothing to repeat. So that a flood of them fills neither the log nor
// the audit trail, only the first in each period is reported, and the rest are answered with its
// reference.

// A repeatKey is what failures have in common if one line can stand for them all. It holds no text
// that a stranger has chosen.
type repeatKey struct {
	rule, whose string
	cause       observe.Cause
}

// repeatKeyOf returns a zero period for a failure that is always reported.
func repeatKeyOf(e *Event, failure *catalog.Error) (key repeatKey, period time.Duration) {
	key.rule = failure.ID
	switch failure.Entry {
	case catalog.MissingToken:
		if e.isAnonymous() {
			return key, time.Minute // every sign-in begins with one
		}
	case catalog.InvalidToken:
		key.whose, key.cause = e.GrantID, observe.CauseOf(failure.Cause)
		isDead := e.GrantID != "" && (key.cause == observe.Expired || key.cause == observe.Revoked)
		if isDead || e.isAnonymous() {
			return key, time.Second
		}
	case catalog.OverQuota, catalog.TooManyUserCodes:
		key.whose = e.Subject
	case catalog.TooManyGuesses:
		key.whose = e.ClientID // the client exists, so a stranger has not chosen this text
	}
	if failure.Outcome == catalog.OverLimit {
		return key, time.Second
	}
	return key, 0
}

// repeats remembers the references that have been reported in the current second and minute.
type repeats struct {
	mu      sync.Mutex
	windows map[time.Duration]window
}

type window struct {
	began      time.Time
	references map[repeatKey]string
}

// first returns the reference of the first failure with the key in this period, which may be the
// given one.
func (r *repeats) first(key repeatKey, period time.Duration, reference string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	w := r.windows[period]
	if w.references == nil || time.Since(w.began) >= period {
		if r.windows == nil {
			r.windows = map[time.Duration]window{}
		}
		w = window{time.Now(), map[repeatKey]string{}}
		r.windows[period] = w
	}
	if earlier, ok := w.references[key]; ok {
		return earlier
	}
	w.references[key] = reference
	return reference
}
