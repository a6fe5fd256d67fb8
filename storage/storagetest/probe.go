package storagetest

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/gooauthmcp/go-oauthmcp/storage"
)

const (
	// A race is run for several rounds, since a flawed store may be lucky in one.
	racers = 16
	rounds = 12

	maxIndexes = 16
	maxMarkIDs = 16
	maxMark    = 1<<53 - 1
	maxPage    = 1000
)

// A reporter is the part of [testing.T] that checks use.
type reporter interface {
	Helper()
	Fatalf(format string, args ...any)
}

// A probe is the state of one check, and what it asserts with.
type probe struct {
	reporter
	ctx    context.Context
	rule   string
	issuer string
	// future is far enough ahead to outlast the check, and is not a whole second.
	future time.Time
}

func newProbe(ctx context.Context, t reporter, rule string) *probe {
	return &probe{
		reporter: t,
		ctx:      ctx,
		rule:     rule,
		issuer:   "https://" + strings.ToLower(rand.Text()) + ".example/auth",
		future:   time.Now().Truncate(time.Second).Add(2*time.Hour + 123*time.Millisecond),
	}
}

func (p *probe) failf(format string, args ...any) {
	p.Helper()
	p.Fatalf("broken rule: %s\n%s", p.rule, fmt.Sprintf(format, args...))
}

// errorIs requires err to be one of want, where nil stands for success.
func (p *probe) errorIs(call string, err error, want ...error) {
	p.Helper()
	if !slices.ContainsFunc(want, func(w error) bool { return errors.Is(err, w) }) {
		p.failf("%s returned %v, want one of %v", call, err, want)
	}
}

func (p *probe) noError(call string, err error) {
	p.Helper()
	if err != nil {
		p.failf("%s returned %v, want no error", call, err)
	}
}

// outageError requires an error that a caller cannot take for a missing record
// or a conflict.
func (p *probe) outageError(call string, err error) {
	p.Helper()
	if err == nil || errors.Is(err, storage.ErrNotFound) || errors.Is(err, storage.ErrConflict) || errors.Is(err, storage.ErrNameTaken) {
		p.failf("%s returned %v, want an error that is none of package storage's", call, err)
	}
}

// equivalence holds nil and empty slices equal. It compares data whole, because
// cmp takes seconds to go through the largest byte by byte.
var equivalence = cmp.Options{
	cmpopts.EquateEmpty(),
	cmp.FilterValues(func(a, b []byte) bool { return len(a)+len(b) > 0 }, cmp.Comparer(bytes.Equal)),
}

// same requires got to be want. Times are compared as instants.
func same[T any](p *probe, call string, got, want T) {
	p.Helper()
	if diff := cmp.Diff(want, got, equivalence); diff != "" {
		p.failf("%s returned the wrong value (-want +got):\n%s", call, diff)
	}
}

// race starts all racers at once and returns each one's error.
func race(call func(racer int) error) []error {
	errs := make([]error, racers)
	start := make(chan struct{})
	var wg sync.WaitGroup
	for i := range racers {
		wg.Go(func() {
			<-start
			errs[i] = call(i)
		})
	}
	close(start)
	wg.Wait()
	return errs
}

// winner requires that one racer succeeded, and all others got loserErr.
func (p *probe) winner(call string, errs []error, loserErr error) int {
	p.Helper()
	var winners []int
	for i, err := range errs {
		p.errorIs("a concurrent "+call, err, nil, loserErr)
		if err == nil {
			winners = append(winners, i)
		}
	}
	if len(winners) != 1 {
		p.failf("%d of %d concurrent calls of %s succeeded, want exactly one", len(winners), len(errs), call)
	}
	return winners[0]
}

// doneContexts returns a context that was canceled and one whose deadline has passed.
func (p *probe) doneContexts() []context.Context {
	canceled, cancel := context.WithCancel(p.ctx)
	cancel()
	late, cancel := context.WithDeadline(p.ctx, time.Now().Add(-time.Second))
	cancel()
	return []context.Context{canceled, late}
}

// lookalikeIssuers differ, but not to a store that folds case, trims or matches
// patterns or prefixes.
func (p *probe) lookalikeIssuers() []string {
	stem := strings.TrimSuffix(p.issuer, "auth")
	return []string{p.issuer, p.issuer + "/", p.issuer + "/2", stem + "Auth", stem + "a_th", stem + "a*", stem + "%61uth"}
}

// longestIssuers differ only in the last byte that a store must keep.
func (p *probe) longestIssuers() []string {
	stem := p.issuer + strings.Repeat("x", storage.MaxIssuerSize-len(p.issuer)-1)
	return []string{stem + "a", stem + "b"}
}

// lookalikeHex differ, but not to a store that reads them as numbers, pads them
// or matches prefixes.
var lookalikeHex = []string{"10", "0010", "1000", "10e0", "01e1", "00", "0000"}

// longestHex returns the nth of the hex strings that differ only at their ends.
func longestHex(n int) string { return fmt.Sprintf("%0*x", storage.MaxHexSize, n) }

// hexID returns the nth ID of the usual length. IDs do not sort in order of n.
func hexID(n int) string { return fmt.Sprintf("%02x%030x", (n*167+13)%256, n) }

// hexList returns the first count values of nth.
func hexList(count int, nth func(int) string) []string {
	list := make([]string, count)
	for i := range list {
		list[i] = nth(i)
	}
	return list
}

// binary returns data that is not text, and is different for each n.
func binary(n int) []byte { return fmt.Appendf(nil, "\x00\xff\xc0 %d \x00", n) }

func sorted(list []string) []string { return slices.Sorted(slices.Values(list)) }
