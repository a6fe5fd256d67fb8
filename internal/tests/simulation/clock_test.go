package simulation

import "time"

// tick is the clock's smallest step in a tenant history. The library's own waits are multiples of it.
const tick = 50 * time.Millisecond

// stepClock moves the clock while the calls go on waiting.
func (r *run) stepClock(d time.Duration) {
	r.unlocked(func() { time.Sleep(d) })
	r.step++
	r.observe()
}

// pass moves the clock as on a healthy server: each call is answered as soon as it is made.
func (r *run) pass(d time.Duration) {
	for end := time.Now().Add(d); time.Now().Before(end); {
		if len(r.calls) > 0 {
			r.advance()
		} else {
			r.awaitTimer(time.Until(end))
		}
	}
}

// awaitTimer moves the clock until a timer makes something happen, and reports whether one did.
func (r *run) awaitTimer(limit time.Duration) (stirred bool) {
	r.unlocked(func() {
		select {
		case <-r.stirred:
			stirred = true
		case <-time.After(limit):
		}
	})
	r.step++
	r.busySince = time.Now()
	r.observe()
	return stirred
}

func (r *run) unlocked(wait func()) {
	r.mu.Unlock()
	defer r.mu.Lock()
	wait()
}

func (r *run) stir() {
	select {
	case r.stirred <- struct{}{}:
	default:
	}
}
