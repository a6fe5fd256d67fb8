// Package cli_test runs the oauthmcp command, as "go install" makes it, against real programs.
package cli_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/doctor"
	"github.com/gooauthmcp/go-oauthmcp/internal/e2e/harness"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
)

const module = "github.com/gooauthmcp/go-oauthmcp"

func TestMain(m *testing.M) { harness.MainIsolated(m) }

// installed has the command's bytes, so that no folder has to outlive a test.
var installed = sync.OnceValues(install)

// install commits the working tree to a new repository, and installs from that repository's URL.
// The other modules come from this machine's module cache, which it leaves as it is.
func install() ([]byte, error) {
	dir, err := os.MkdirTemp("", "install")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	cache, err := exec.Command("go", "env", "GOMODCACHE").Output()
	if err != nil {
		return nil, err
	}
	root, err := filepath.Abs("../../..")
	if err != nil {
		return nil, err
	}
	repository := filepath.Join(dir, "go-oauthmcp.git")
	env := append(os.Environ(),
		"GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://"+repository+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module,
		"GOPRIVATE="+module, "GONOPROXY="+module, "GOSUMDB=off", "GOFLAGS=-modcacherw -trimpath",
		"GOPROXY=file://"+strings.TrimSpace(string(cache))+"/cache/download", "GOMODCACHE="+filepath.Join(dir, "modules"), "GOBIN="+dir,
	)
	git := []string{"git", "--git-dir", repository, "--work-tree", root, "-c", "user.name=Test", "-c", "user.email=test@example.com"}
	for _, line := range [][]string{
		{"git", "init", "--bare", repository},
		append(git, "add", "--all"),
		append(git, "commit", "--message", "The working tree"),
		{"go", "install", module + "/oauthmcp/cmd/oauthmcp@latest"},
	} {
		cmd := exec.Command(line[0], line[1:]...)
		cmd.Dir, cmd.Env = dir, env
		if out, err := cmd.CombinedOutput(); err != nil {
			return nil, fmt.Errorf("%s: %w\n%s", line, err, out)
		}
	}
	return os.ReadFile(filepath.Join(dir, "oauthmcp"))
}

// A command is the installed program, with all of its environment.
type command struct {
	path string
	env  []string
}

func newCommand(t *testing.T) command {
	program, err := installed()
	expect.NoError(t, err)
	c := command{filepath.Join(t.TempDir(), "oauthmcp"), []string{}}
	expect.NoError(t, os.WriteFile(c.path, program, 0o700))
	return c
}

func (c command) run(t *testing.T, args ...string) (output string, status int) {
	t.Helper()
	cmd := exec.Command(c.path, args...)
	cmd.Env = c.env
	out, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		expect.NoError(t, err)
	}
	return string(out), cmd.ProcessState.ExitCode()
}

// doctor returns a report, having checked that the exit status agrees with it.
func (c command) doctor(t *testing.T, args ...string) (report doctor.Report) {
	t.Helper()
	output, status := c.run(t, append([]string{"doctor", "-json"}, args...)...)
	if err := json.Unmarshal([]byte(output), &report); err != nil || report.OK != (status == 0) {
		t.Fatalf("it exited with %d: %v\n%s", status, err, output)
	}
	return report
}
