package release

import (
	"encoding/json"
	"io/fs"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/e2e/harness"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
)

// overlay returns the flag with which the go command finds the release's examples in place of
// today's. The library stays where it is, so the build cache has it.
func overlay(t *testing.T) string {
	today, released := filepath.Join(expect.Value(filepath.Abs(root)), "examples"), filepath.Join(extractRelease(t), "examples")
	replace := map[string]string{}
	for _, dir := range []string{today, released} {
		expect.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil || entry.IsDir():
			case dir == today:
				replace[path] = "" // deleted, unless the release has it
			default:
				replace[today+strings.TrimPrefix(path, released)] = path
			}
			return err
		}))
	}
	file := filepath.Join(t.TempDir(), "overlay.json")
	harness.WriteFile(t, file, string(expect.Value(json.Marshal(struct{ Replace map[string]string }{replace}))))
	return "-overlay=" + file
}

// TestTheReleasesExamples builds the release's programs, unchanged, against this code.
func TestTheReleasesExamples(t *testing.T) {
	t.Parallel()
	bin := t.TempDir()
	run(t, "go", "-C", root, "build", "-buildvcs=false", overlay(t), "-ldflags=-s -w", "-o", bin,
		"./examples/quickstart", "./examples/client", "./examples/fullserver")
	// Without a PATH, the client finds no browser to open.
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(bin, name), args...)
		cmd.Env = []string{"OAUTHMCP_KEY=" + harness.NewKey()}
		return cmd
	}
	wantOutput := func(t *testing.T, want string, args ...string) {
		client := harness.Start(t, command("client", args...))
		expect.Value(harness.NewUserAgent("alice").Approve(client.Expect(`To sign in, open (\S+)\n`)[1]))
		if out := client.Wait(); !strings.Contains(out, want) {
			t.Errorf("the client printed %s, want %s", out, want)
		}
	}

	t.Run("quickstart", func(t *testing.T) {
		server := harness.StartExample(t, command("quickstart", "-addr", "127.0.0.1:0", "-data", t.TempDir()), "")
		wantOutput(t, `"subject":"alice"`, server.Resource)
		server.Stop()
	})
	t.Run("fullserver", func(t *testing.T) {
		server := harness.StartExample(t, command("fullserver", "-addr", "127.0.0.1:0", "-demo-login"), "")
		wantOutput(t, `{"text":"Hello"}`, "-scope", "notes:read notes:write", server.Resource, "add_note", `{"text":"Hello"}`)
		if usage, _ := command("fullserver", "-help").CombinedOutput(); strings.Contains(string(usage), "-dpop") {
			t.Error("this is today's program")
		}
		server.Stop()
	})
	t.Run("fullserver with a provider and tenants", func(t *testing.T) {
		corp := newCompany(t)
		cmd := command("fullserver", append(corp.flags, "-addr", "127.0.0.1:0", "-issuer", issuer)...)
		at := replica{t, []*harness.Server{harness.StartExample(t, cmd, issuer)}}
		c := at.register(publicClient)
		tokens := at.refresh(c, at.redeem(c, corp.approve(at, c, "org-1"), nil).is(http.StatusOK), nil).is(http.StatusOK)
		at.wantCaller(tokens, corp.subject("org-1"))
		corp.logOut(at)
		at.call("/mcp", tokens, nil).is(http.StatusUnauthorized)
	})
}

// TestTheReleasesStore has the release's customstore, unchanged, pass today's storagetest and serve
// the features that have come since.
func TestTheReleasesStore(t *testing.T) {
	t.Parallel()
	tests := []string{"TestContract", "TestCustomStoreServesEveryFeature"}
	out := run(t, "go", "-C", root, "test", "-buildvcs=false", overlay(t), "-vet=off", "-count=1", "-v",
		"-run", "^("+strings.Join(tests, "|")+")$", "./examples/customstore", "./internal/tests/compat")
	for _, name := range tests {
		if !strings.Contains(out, "--- PASS: "+name+" ") {
			t.Errorf("%s did not run:\n%s", name, out)
		}
	}
}
