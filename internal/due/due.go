// Package due calls tasks back at a time, for callers who nearly always cancel first. Adding and
// removing a task only links and unlinks it, where a timer of its own would cost the guard a
// fifth of its time.
package due

import (
	"math/rand/v2"
	"sync"
	"time"
)

// A Task is run in a goroutine of its own when it is due.
type Task interface{ Due() }

// An Entry is a task's place in a list. Its owner must not add or remove it from two goroutines
// at once, nor add it while it is waiting.
type Entry struct {
	shard      *shard
	prev, next *Entry
	// task is nil unless the entry is linked.
	task Task
	// at counts from the list's epoch.
	at time.Duration
}

// A List holds waiting tasks. It needs no closing.
type List struct {
	// There are several, so that cores seldom wait for each other.
	shards [16]shard
}

type shard struct {
	epoch time.Time
	rest  time.Duration

	mu    sync.Mutex
	first *Entry
	// wakeAt is when the earliest timer fires, if armed. No timer is set for before notBefore.
	armed             bool
	wakeAt, notBefore time.Duration

	_ [56]byte // keeps two shards' locks off one cache line
}

// NewList returns a list that looks through its tasks at most once per rest. So a task can be that
// much late, and one that keeps adding itself cannot spin.
func NewList(rest time.Duration) *List {
	l := &List{}
	for i := range l.shards {
		l.shards[i].epoch, l.shards[i].rest = time.Now(), rest
	}
	return l
}

// Add has task run at a time, unless e is removed first.
func (l *List) Add(e *Entry, task Task, at time.Time) {
	if e.shard == nil {
		e.shard = &l.shards[rand.N(len(l.shards))]
	}
	sh := e.shard
	sh.mu.Lock()
	defer sh.mu.Unlock()
	e.task, e.at, e.prev, e.next = task, at.Sub(sh.epoch), nil, sh.first
	if e.next != nil {
		e.next.prev = e
	}
	sh.first = e
	sh.wakeBy(e.at)
}

// Remove cancels the task, unless it has begun or was never added.
func (e *Entry) Remove() {
	if sh := e.shard; sh != nil {
		sh.mu.Lock()
		defer sh.mu.Unlock()
		sh.unlink(e)
	}
}

func (sh *shard) unlink(e *Entry) {
	if e.task == nil {
		return
	}
	if e.prev == nil {
		sh.first = e.next
	} else {
		e.prev.next = e.next
	}
	if e.next != nil {
		e.next.prev = e.prev
	}
	e.task, e.prev, e.next = nil, nil, nil
}

// wakeBy leaves any later timer running: it will find that it has been replaced.
func (sh *shard) wakeBy(at time.Duration) {
	at = max(at, sh.notBefore)
	if !sh.armed || at < sh.wakeAt {
		sh.armed, sh.wakeAt = true, at
		time.AfterFunc(at-time.Since(sh.epoch), func() { sh.wake(at) })
	}
}

func (sh *shard) wake(setFor time.Duration) {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	if !sh.armed || sh.wakeAt != setFor {
		return
	}
	now := time.Since(sh.epoch)
	sh.armed, sh.notBefore = false, now+sh.rest
	var earliest *Entry
	for next := sh.first; next != nil; {
		e := next
		next = e.next
		if e.at <= now {
			go e.task.Due()
			sh.unlink(e)
		} else if earliest == nil || e.at < earliest.at {
			earliest = e
		}
	}
	if earliest != nil {
		sh.wakeBy(earliest.at)
	}
}
