package oauthmcp_test

import (
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
)

// TestMain fails a run of the whole package in which some error of the catalog was never answered.
// The fixture holds the converse: that every error which is answered is in the catalog.
func TestMain(m *testing.M) {
	status := m.Run()
	whole := true
	flag.Visit(func(f *flag.Flag) {
		switch f.Name {
		case "test.run", "test.skip", "test.list", "test.fuzz":
			whole = false
		}
	})
	if ids := testkit.Unprovoked(); status == 0 && whole && len(ids) > 0 {
		fmt.Println("FAIL: no test provokes these errors of the catalog:", ids)
		status = 1
	}
	os.Exit(status)
}
