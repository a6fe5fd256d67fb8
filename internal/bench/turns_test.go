package bench

import (
	"flag"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
)

const manyCallers = 256

var rounds = flag.Int("rounds", 1, "how many times the cases of a comparison take turns")

// A turn is one case of a comparison. The first is the baseline.
type turn struct {
	name string
	run  func(*testing.B)
}

// takeTurns interleaves the cases, where -count would finish one before it began the next.
func takeTurns(b *testing.B, turns ...turn) {
	for range *rounds {
		for _, t := range turns {
			b.Run(t.name, t.run)
		}
	}
}

// share has the callers make n calls between them, each as soon as its last has returned.
func share(n, callers int, call func(caller, i int) error) error {
	var next atomic.Int64
	var group errgroup.Group
	for caller := range callers {
		group.Go(func() error {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				if err := call(caller, i); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// timeCallers reports the wall clock over the calls of all callers.
func timeCallers(b *testing.B, callers int, call func(caller, i int) error) {
	b.ReportAllocs()
	b.ResetTimer()
	expect.NoError(b, share(b.N, callers, call))
}
