package oauthmcp_test

import (
	"context"
	"fmt"
	"sync/atomic"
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
		var checks atomic.Int64
		pool := newSmallPool()
		s.Store.SetHook(func(method string, call func() error) error {
			if method == "GetGrant" {
				checks.Add(1)
			}
			return pool.hook(method, call)
		})

		time.Sleep(5*time.Minute + 15*time.Second)
		if checks.Load() != 5 {
			t.Errorf("five minutes took %d checks", checks.Load())
		}
		if n := countCut(streams); n > 0 {
			t.Errorf("%d streams were cut", n)
		}

		s.Client().Post("revoke", "token", token).OK()
		checks.Store(0)
		time.Sleep(time.Minute)
		if n := countCut(streams); n != len(streams) || checks.Load() > 32 {
			t.Errorf("after a revocation %d streams were cut, by %d checks", n, checks.Load())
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
