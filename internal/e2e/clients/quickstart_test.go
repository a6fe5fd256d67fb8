package clients_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/e2e/harness"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
)

// The client registers, since the quickstart pins no vendor's metadata document.
func TestQuickstart(t *testing.T) {
	dir := t.TempDir()
	program, err := harness.BuildExample("quickstart", dir)
	expect.NoError(t, err)
	server := harness.StartExample(t, exec.Command(program, "-addr", "127.0.0.1:0", "-data", filepath.Join(dir, "data")), "")

	client := openCode(newDesktop(t, &deployment{Server: server}, "alice"))
	if got := client.call(whoami); !strings.Contains(got, `"subject":"alice"`) {
		t.Errorf("whoami returned %s, want alice", got)
	}
}
