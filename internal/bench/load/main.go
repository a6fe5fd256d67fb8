// Command load puts examples/fullserver under floods, overload and outages, and prints a Markdown
// table of what it measured. It fails if a target is missed. Run it on Linux, in internal/bench,
// with the engines of .ci/services:
//
//	go run ./load
//	go run ./load -run flood -store redis
//
// Each scenario has a new server, with 1 GiB of memory and an empty store. On Redis that is
// database 15, which must be empty.
package main

import (
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"regexp"
	"runtime/debug"
	"slices"
	"time"
)

// A scenario starts its server with [run.start], and reports with [run.report].
type scenario struct {
	name string
	do   func(*run) error
	// only, if set, is the one engine that it applies to.
	only string
}

var scenarios = []scenario{
	{name: "scim", do: largeSCIM},
	{name: "bodies", do: unfinishedBodies},
	{name: "flood", do: anonymousFloods},
	{name: "overload", do: overload},
	{name: "streams", do: manyStreams},
	{name: "partition", do: partition},
	{name: "failover", do: failover, only: "postgres"},
}

type options struct {
	run, store string
	// short makes every load small, which only shows that the scenarios work.
	short bool
}

func main() {
	var o options
	flag.StringVar(&o.run, "run", "", "`regexp` of the scenarios to run")
	flag.StringVar(&o.store, "store", "", "postgres or redis (default both)")
	flag.BoolVar(&o.short, "short", false, "use small loads, and hold no figure to its target")
	flag.Parse()
	// This process shares the cores with the server, and is also its network to the store.
	debug.SetGCPercent(1000)
	if err := runAll(os.Stdout, o); err != nil {
		log.Fatal(err)
	}
}

func runAll(out io.Writer, o options) error {
	selected, err := regexp.Compile(o.run)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "load")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	program, err := buildServer(dir)
	if err != nil {
		return err
	}

	fmt.Fprint(out, "| Load | Store | Measured | Target |\n|---|---|---|---|\n")
	var failures []error
	for _, s := range scenarios {
		for _, engine := range []string{"postgres", "redis"} {
			if !selected.MatchString(s.name) || (o.store != "" && o.store != engine) || (s.only != "" && s.only != engine) {
				continue
			}
			r := &run{out: out, engine: engine, short: o.short, dir: dir, program: program}
			rand.Read(r.key[:])
			err := s.do(r)
			if err := errors.Join(err, r.missed, r.cleanUp()); err != nil {
				failures = append(failures, fmt.Errorf("%s on %s: %w", s.name, engine, err))
			}
		}
	}
	return errors.Join(failures...)
}

// A run is one scenario on one engine.
type run struct {
	out          io.Writer
	engine       string
	short        bool
	dir, program string
	key          [32]byte

	cleanups []func() error
	missed   error
}

func (r *run) atEnd(f func() error) { r.cleanups = append(r.cleanups, f) }

func (r *run) cleanUp() (err error) {
	for _, cleanup := range slices.Backward(r.cleanups) {
		err = errors.Join(err, cleanup())
	}
	return err
}

func (r *run) report(load, measured, target string, met bool) {
	if !met && !r.short {
		target = "**missed:** " + target
		r.missed = errors.Join(r.missed, fmt.Errorf("%s missed its target", load))
	}
	fmt.Fprintf(r.out, "| %s | %s | %s | %s |\n", load, r.engine, measured, target)
}

// size scales a count for -short.
func (r *run) size(n int) int {
	if r.short {
		return max(n/100, 1)
	}
	return n
}

// period is how long a steady load lasts.
func (r *run) period() time.Duration {
	if r.short {
		return 300 * time.Millisecond
	}
	return 10 * time.Second
}
