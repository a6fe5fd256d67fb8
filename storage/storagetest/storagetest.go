// Package storagetest checks a store against the contract of package storage.
// Call it from a test of your own, and run that test with -race:
//
//	func TestStore(t *testing.T) {
//		storagetest.Run(t, func(t *testing.T) storage.Store {
//			return mystore.New(db)
//		})
//	}
//
// If you replace only one of the four stores, return the struct that combines
// yours with the other three.
//
// Each rule is a subtest, and a failure quotes the rule and the call that broke
// it. Each subtest works under a random issuer of its own, so the store need not
// be empty and may be shared. Records are left behind: use a database that is
// meant for tests.
//
// The checks never wait, and cannot stop or restart your engine. So it remains for you to show that
// writes are durable, that expired records are removed, and that a lost connection is reported as an
// ended context is: never as ErrNotFound or ErrConflict.
package storagetest

import (
	"slices"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// Run checks the rules of [storage.Store]. It calls open once for each rule, with
// the subtest on which to register any cleanup.
func Run(t *testing.T, open func(t *testing.T) storage.Store) {
	for _, r := range storeRules {
		t.Run(r.name, func(t *testing.T) {
			r.check(storeProbe{newProbe(t.Context(), t, r.text), open(t)})
		})
	}
}

// RunDirectory checks the rules of [storage.Directory], as [Run] does for a store.
func RunDirectory(t *testing.T, open func(t *testing.T) storage.Directory) {
	for _, r := range directoryRules {
		t.Run(r.name, func(t *testing.T) {
			r.check(newDirectoryProbe(newProbe(t.Context(), t, r.text), open(t)))
		})
	}
}

// A rule is one sentence of the contract, and the check of it.
type rule[P storeProbe | directoryProbe] struct {
	name  string
	text  string
	check func(P)
}

var (
	storeRules     = slices.Concat(clientRules, codeRules, grantRules, listRules, markRules, readRules, keyRules, valueRules)
	directoryRules = slices.Concat(entryRules, memberRules, directoryRaceRules, directoryValueRules)
)
