package oauthmcp_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
)

func countCut(streams []context.Context) (n int) {
	for _, stream := range streams {
		if stream.Err() != nil {
			n++
		}
	}
	return n
}

func TestAGrantsStreamsShareOneCheck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.New(t)
		token := s.Client().SignIn("alice").AccessToken
		var streams []context.Context
		for range 5000 {
			streams = append(streams, openGuardedStream(t, s, token))
		}
		s.Store.SetHook(newSmallPool().hook)

		calls := s.Store.Calls(func() { time.Sleep(5*time.Minute + 15*time.Second) })
		if want := slices.Repeat([]string{"GetGrant", "GetMarks"}, 5); !slices.Equal(calls, want) {
			t.Errorf("five minutes took %d store calls, want %v", len(calls), want)
		}
		if n := countCut(streams); n > 0 {
			t.Errorf("%d streams were cut", n)
		}

		s.Client().Post("revoke", "token", token).OK()
		calls = s.Store.Calls(func() { time.Sleep(time.Minute) })
		if n := countCut(streams); n != len(streams) || len(calls) > 32 {
			t.Errorf("after a revocation %d streams were cut, by %d store calls", n, len(calls))
		}
	})
}

func TestTheChecksOfStreamsThatOpenedTogetherAreSpreadOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.New(t)
		c := s.Client()
		// At one moment, their checks would take twice CallTimeout.
		var streams []context.Context
		for i := range 5 * smallPoolCapacity {
			streams = append(streams, openGuardedStream(t, s, c.SignIn(fmt.Sprint("user", i)).AccessToken))
		}
		s.Store.SetHook(newSmallPool().hook)
		time.Sleep(2*time.Minute + 15*time.Second)
		if n := countCut(streams); n > 0 {
			t.Errorf("%d streams were cut", n)
		}
	})
}

func TestAnOutageCutsNoStreamWhileItsYesHolds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.New(t)
		token := s.Client().SignIn("alice").AccessToken
		var streams []context.Context
		for range 20 {
			streams = append(streams, openGuardedStream(t, s, token))
		}
		s.Store.SetHook(testkit.Down)
		time.Sleep(59 * time.Second)
		s.Store.SetHook(nil)
		time.Sleep(time.Minute)
		if n := countCut(streams); n > 0 {
			t.Errorf("%d streams were cut", n)
		}
	})
}
