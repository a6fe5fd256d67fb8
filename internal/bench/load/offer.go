package main

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// workers is enough to keep a distant store busy.
const workers = 16

func inParallel(n int, do func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(workers)
	for i := range n {
		group.Go(func() error { return do(i) })
	}
	return group.Wait()
}

// capacity returns how many calls a second succeed when callers wait for their answers.
func capacity(customers []*customer, period time.Duration) int {
	var served atomic.Int64
	var running sync.WaitGroup
	began := time.Now()
	for worker := range workers {
		running.Go(func() {
			for time.Since(began) < period {
				if customers[worker%len(customers)].call().status == http.StatusOK {
					served.Add(1)
				}
			}
		})
	}
	running.Wait()
	return int(float64(served.Load()) / time.Since(began).Seconds())
}

// A tally has the answers to a load.
type tally struct {
	answers []answer
	// sending is how long it took to send the requests, and total to get the last answer too.
	sending, total time.Duration
}

// offer sends requests at a steady rate, however slowly they are answered, and waits for the last.
func offer(perSecond int, period time.Duration, send func(i int) answer) tally {
	answers := make([]answer, max(1, int(float64(perSecond)*period.Seconds())))
	var running sync.WaitGroup
	began := time.Now()
	for i := range answers {
		time.Sleep(time.Until(began.Add(period * time.Duration(i) / time.Duration(len(answers)))))
		running.Go(func() {
			answers[i] = send(i)
			answers[i].body = ""
		})
	}
	sending := time.Since(began)
	running.Wait()
	return tally{answers, sending, time.Since(began)}
}

func offerCalls(customers []*customer, perSecond int, period time.Duration) tally {
	return offer(perSecond, period, func(i int) answer { return customers[i%len(customers)].call() })
}

func (t tally) with(status int) []answer {
	return slices.DeleteFunc(slices.Clone(t.answers), func(a answer) bool { return a.status != status })
}

func (t tally) percentServed() float64 {
	return 100 * float64(len(t.with(http.StatusOK))) / float64(len(t.answers))
}

// statuses reads like "201: 40, 429: 3960".
func (t tally) statuses() string {
	counts := map[int]int{}
	for _, a := range t.answers {
		counts[a.status]++
	}
	var parts []string
	for _, status := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d: %d", status, counts[status]))
	}
	return strings.Join(parts, ", ")
}

// percentile returns the time within which that share of the answers came.
func percentile(answers []answer, percent int) time.Duration {
	if len(answers) == 0 {
		return 0
	}
	times := make([]time.Duration, len(answers))
	for i, a := range answers {
		times[i] = a.took
	}
	slices.Sort(times)
	return times[(len(times)-1)*percent/100].Round(time.Millisecond)
}
