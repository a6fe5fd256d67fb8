package guard

import "context"

type streamKey struct{}

// Watch returns a copy of work that is cancelled when the caller of request loses access, even
// if that request has ended. The checks go on until stop is called.
func Watch(work, request context.Context) (ctx context.Context, stop func()) {
	s, ok := request.Value(streamKey{}).(*stream)
	if !ok {
		return work, func() {}
	}
	ctx, cancel := context.WithCancelCause(work)
	s.mu.Lock()
	defer s.mu.Unlock()
	if lost := s.lost.Load(); lost != nil {
		cancel(lost.cause)
	}
	if s.work == nil {
		s.work = map[context.Context]context.CancelCauseFunc{}
	}
	wasRunning := s.isRunning()
	s.work[ctx] = cancel
	if !wasRunning {
		s.updateSchedule()
	}
	return ctx, func() {
		cancel(nil)
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.work, ctx)
		if !s.isRunning() {
			s.updateSchedule()
		}
	}
}
