package bench

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

// Fifty operations are enough to go through several batches, and on to a new server.
func TestBenchmarksRun(t *testing.T) {
	for name, cases := range map[string]int{"Guard": 6, "DPoP": 4, "GuardParallel": 3, "Refresh": 5, "Redeem": 5, "ToolCall": 20, "RemoteGuard": 33, "Growth": 12, "GrantSize": 1, "Tenants": 4, "SCIMFilter": 24, "RevokeTenant": 4, "CopyStore": 2, "Customers": 1} {
		t.Run(name, func(t *testing.T) {
			cmd := exec.Command(os.Args[0], "-test.run=^$", "-test.bench=^Benchmark"+name+"$", "-test.benchtime=50x", "-test.short", "-test.v")
			out, err := cmd.CombinedOutput()
			switch got := strings.Count(string(out), " ns/op"); {
			case err != nil:
				t.Fatalf("%v\n%s", err, out)
			case strings.Contains(string(out), "--- SKIP"):
				t.Skipf("only some cases ran:\n%s", out)
			case got != cases:
				t.Fatalf("%d cases ran, want %d:\n%s", got, cases, out)
			}
		})
	}
}
