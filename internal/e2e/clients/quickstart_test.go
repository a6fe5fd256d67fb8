package clients_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/e2e/harness"
)

// The client registers, since the quickstart pins no vendor's metadata document.
func TestQuickstart(t *testing.T) {
	dir := t.TempDir()
	program := filepath.Join(dir, "quickstart")
	build := exec.Command("go", "build", "-buildvcs=false", "-o", program, "./examples/quickstart")
	build.Dir = "../../.."
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building the quickstart: %v\n%s", err, out)
	}
	process := harness.Start(t, exec.Command(program, "-addr", "127.0.0.1:0", "-data", filepath.Join(dir, "data")))
	url := process.Expect(`(?m)^listening on (http://\S+)\n`)[1]
	server := &harness.Server{Process: process, URL: url, Issuer: url, Resource: url + "/mcp"}

	whoami := openCode(newDesktop(t, &deployment{Server: server}, "alice"))
	if got := whoami(); !strings.Contains(got, `"subject":"alice"`) {
		t.Errorf("whoami returned %s, want alice", got)
	}
}
