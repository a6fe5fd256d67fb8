package compat

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

// This program imports every store. Its other tests open the release's data and write more.
func TestOnlyFIPSAlgorithmsAreNeeded(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.skip=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), "GODEBUG=fips140=only")
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS") {
		t.Errorf("with GODEBUG=fips140=only: %v\n%s", err, out)
	}
}
