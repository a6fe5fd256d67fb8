package guard

import (
	"cmp"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/gooauthmcp/go-oauthmcp/internal/admit"
)

// A rule's check may count calls, and may need what the route's middleware puts in the context. So
// [Guard.Ahead] leaves it to the host's own guard, before or after it, wherever there is one.

// deferredChecks are those of a POST that [Guard.Ahead] has let in. Only a guard that will run them
// itself can read the body, or answer, before they have passed. Without the body no call can run.
type deferredChecks struct {
	once    sync.Once
	request *http.Request
	call    call
	// guardIsReading is set while such a guard reads its body, and takenOver if that was this one.
	guardIsReading, takenOver atomic.Bool
}

func deferChecks(r *http.Request, c *call) *deferredChecks {
	d := &deferredChecks{request: r, call: *c}
	d.call.span, d.call.observed = nil, nil // that decision is over
	return d
}

// runDeferredChecks ends the stream unless they pass. Only its first call does anything.
func (s *stream) runDeferredChecks() {
	d := s.deferred
	if d == nil {
		return
	}
	d.once.Do(func() {
		if d.guardIsReading.Load() {
			d.takenOver.Store(true)
		} else if err := s.guard.runChecks(d.request, &d.call); err != nil {
			s.end(s.guard.refuse(s.parent, &d.call, err))
		}
	})
}

// readCall reads the body for the rules, and takes over the checks that have been deferred on it.
func (g *Guard) readCall(r *http.Request, c *call) ([]byte, error) {
	outer := g.outerStream(r)
	if outer == nil || outer.deferred == nil || outer.resource.ID != c.resource.ID {
		return g.readBody(r, c.Principal)
	}
	d := outer.deferred
	d.guardIsReading.Store(true)
	defer d.guardIsReading.Store(false)
	body, err := g.readBody(r, c.Principal)
	if c.tookOverChecks = d.takenOver.Swap(false); c.tookOverChecks {
		c.spent = cmp.Or(c.spent, d.call.spent) // so that a check's outage leaves the proof usable
	}
	return body, err
}

// withholdBody is for a call that has been refused by a guard that took over its checks. A host that
// goes on after an error from Verify would otherwise run a call that no check has passed.
func withholdBody(r *http.Request, refusal error) {
	inspected, ok := r.Body.(*inspectedBody)
	if !ok { // it was not read to its end
		inspected = &inspectedBody{}
		r.Body = inspected
	}
	inspected.withheld = refusal
}

// checkedFor returns the caller for whom an outer guard has run the checks on r's body, or nil.
func checkedFor(r *http.Request) *admit.Principal {
	body := r.Body
	if streamed, ok := body.(*streamBody); ok {
		body = streamed.ReadCloser
	}
	if inspected, ok := body.(*inspectedBody); ok {
		return inspected.checkedFor
	}
	return nil
}
