// Package compat tests that what each released format stored still opens. Its data was made with
// testkit.Key, and is never changed: a new format gets a new folder, with
//
//	go test ./internal/tests/compat -run TestFormats -record testdata/formatN
package compat

import (
	"crypto/fips140"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
)

var record = flag.String("record", "", "record today's format in this `folder`, which has only a tenants.json")

// An engine opens a store: from a file, or empty if that is "". Dump writes the store to a file.
type engine struct {
	file string
	open func(t *testing.T, file string) (store fullStore, dump func(file string))
	// ownClock is set if it has no process of its own, and so can be taken back in time.
	ownClock bool
}

var engines = map[string]engine{
	"records":  {"records.json", openRecords, true},
	"sqlite":   {"sqlite.db", openSQLite, true},
	"postgres": {"postgres.sql", openPostgres, false},
	"redis":    {"redis.json", openRedis, false},
}

func TestFormats(t *testing.T) {
	formats := expect.Value(filepath.Glob("testdata/format*"))
	if len(formats) == 0 {
		t.Fatal("there is no data")
	}
	for _, dir := range formats {
		for name, e := range engines {
			t.Run(filepath.Base(dir)+"/"+name, func(t *testing.T) {
				file, heldFile := filepath.Join(dir, e.file), filepath.Join(dir, name+".held.json")
				if filepath.Clean(*record) == dir {
					if _, err := os.Stat(file); err == nil {
						t.Fatalf("%s is already recorded", file)
					}
					store, dump := e.open(t, "")
					writeJSON(t, heldFile, newWorld(t, dir, store).fill())
					dump(file)
				}
				e.check(t, dir, file, readJSON[held](t, heldFile))
			})
		}
	}
}

func (e engine) check(t *testing.T, dir, file string, h held) {
	if !e.ownClock || fips140.Enabled() { // its source of entropy needs a clock that runs
		store, _ := e.open(t, file)
		newWorld(t, dir, store).use(t, h)
		return
	}
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(h.RecordedAt))
		store, _ := e.open(t, file)
		w := newWorld(t, dir, store)
		w.useAtOnce(h)
		w.use(t, h)
	})
}

func writeJSON[T any](t *testing.T, file string, value T) {
	expect.NoError(t, os.WriteFile(file, append(expect.Value(json.MarshalIndent(value, "", " ")), '\n'), 0o644))
}

func readJSON[T any](t *testing.T, file string) (value T) {
	expect.NoError(t, json.Unmarshal(expect.Value(os.ReadFile(file)), &value))
	return value
}
