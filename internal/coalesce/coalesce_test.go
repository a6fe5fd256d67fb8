package coalesce

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
)

// A sender holds each batch until it is given an outcome.
type sender struct {
	Queue[int]
	sent     [][]int
	outcomes chan error
}

func (s *sender) send(ctx context.Context, items []int) error {
	s.sent = append(s.sent, items)
	select {
	case err := <-s.outcomes:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *sender) start(ctx context.Context, item int) <-chan error {
	result := make(chan error, 1)
	go func() { result <- s.Do(ctx, item, s.send) }()
	synctest.Wait()
	return result
}

func (s *sender) wantSent(t *testing.T, want ...[]int) {
	t.Helper()
	synctest.Wait()
	if !slices.EqualFunc(s.sent, want, slices.Equal) {
		t.Fatalf("sent %v, want %v", s.sent, want)
	}
}

func TestCallersWhoWaitShareABatchAndItsOutcome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, outage := &sender{outcomes: make(chan error)}, errors.New("outage")
		first, second, third := s.start(t.Context(), 1), s.start(t.Context(), 2), s.start(t.Context(), 3)
		s.wantSent(t, []int{1})
		s.outcomes <- nil
		s.wantSent(t, []int{1}, []int{2, 3})
		if err := <-first; err != nil || len(second)+len(third) > 0 {
			t.Errorf("the first got %v, or another was answered before its batch had ended", err)
		}
		s.outcomes <- outage
		if !errors.Is(<-second, outage) || !errors.Is(<-third, outage) {
			t.Error("a caller missed its batch's error")
		}
	})
}

func TestABatchIsCancelledOnlyWhenAllItsCallersHaveGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &sender{outcomes: make(chan error)}
		hanging, endHanging := context.WithCancel(t.Context())
		impatient, giveUp := context.WithCancel(t.Context())
		s.start(hanging, 1)
		second, third := s.start(impatient, 2), s.start(t.Context(), 3)
		giveUp()
		if err := <-second; !errors.Is(err, context.Canceled) {
			t.Errorf("got %v, want the caller's own cancellation", err)
		}
		endHanging()
		s.wantSent(t, []int{1}, []int{2, 3})
		s.outcomes <- nil
		if err := <-third; err != nil {
			t.Errorf("another's cancellation cost this caller its answer: %v", err)
		}
	})
}

func TestNobodyJoinsAnAbandonedOrAFullBatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &sender{outcomes: make(chan error)}
		impatient, giveUp := context.WithCancel(t.Context())
		s.start(t.Context(), 1)
		gone := s.start(impatient, 2)
		giveUp()
		<-gone
		for range maxBatch + 1 {
			s.start(t.Context(), 3)
		}
		close(s.outcomes)
		s.wantSent(t, []int{1}, []int{2}, slices.Repeat([]int{3}, maxBatch), []int{3})
	})
}

func TestAPanicIsTheBatchsError(t *testing.T) {
	var q Queue[int]
	for range 2 {
		err := q.Do(t.Context(), 1, func(context.Context, []int) error { panic("a hook") })
		if err == nil || !strings.Contains(err.Error(), "a hook") {
			t.Errorf("got %v", err)
		}
	}
}
