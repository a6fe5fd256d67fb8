//go:build unix

package project

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
)

// fakeGo answers for "go run apidiff", which would need the network, with the text in $REPORT.
const fakeGo = `#!/bin/sh
case "$*" in
"list -m") echo example.com/m ;;
*" -w "*) echo today >.ci/api.export ;;
run*) [ -n "$REPORT" ] && echo "$REPORT" ;;
esac
`

func TestTheAPICheckAcceptsOnlyABreakThatTheChangelogNames(t *testing.T) {
	bash := expect.Program(t, "bash")
	const (
		incompatible = "Incompatible changes:\n"
		method       = incompatible + "- ./oauthmcp.(*Server).Old: removed"
		field        = incompatible + "- ./storage/redis.Options.Old: changed from int to string"
	)
	for name, tc := range map[string]struct {
		report, changelog string
		check, record     bool
	}{
		"a method, named":         {method, "`Server.Old` is gone.", true, true},
		"a method, unnamed":       {method, "`Server` has changed.", false, false},
		"in prose":                {method, "`A` and Server.Old and `B`", false, false},
		"in a longer name":        {method, "`Server.Older` is gone.", false, false},
		"in an older release":     {method, "\n## 1.0\n`Server.Old` is new.", false, false},
		"one of two":              {method + "\n- ./oauthmcp.Other: removed", "`Server.Old`", false, false},
		"a field, named":          {field, "`redis.Options.Old` is text.", true, true},
		"a package, named":        {incompatible + "- package example.com/m/storage/old: removed", "`storage/old` is gone.", true, true},
		"a package, unnamed":      {incompatible + "- package example.com/m/storage/old: removed", "`storage` is smaller.", false, false},
		"an example":              {incompatible + "- ./examples/customstore.New: removed", "", true, true},
		"an addition, unrecorded": {method + "\nCompatible changes:\n- ./oauthmcp.Fresh: added", "`Server.Old`", false, true},
		"apidiff fails":           {"", "", false, false},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			if err := os.Mkdir(filepath.Join(dir, ".ci"), 0o700); err != nil {
				t.Fatal(err)
			}
			for path, text := range map[string]string{
				".ci/api": read(t, ".ci/api"), ".ci/api.export": "released", "go": fakeGo, "CHANGELOG.md": "## Unreleased\n" + tc.changelog,
			} {
				if err := os.WriteFile(filepath.Join(dir, path), []byte(text), 0o700); err != nil {
					t.Fatal(err)
				}
			}
			run := func(command string, want bool) {
				cmd := exec.Command(bash, filepath.Join(dir, ".ci/api"), command)
				cmd.Env = []string{"PATH=" + dir + ":" + os.Getenv("PATH"), "REPORT=" + tc.report}
				if out, err := cmd.CombinedOutput(); (err == nil) != want {
					t.Errorf("%s: got %v, want success = %t\n%s", command, err, want, out)
				}
			}
			run("check", tc.check)
			run("record", tc.record)
			recorded, err := os.ReadFile(filepath.Join(dir, ".ci/api.export"))
			if err != nil || strings.Contains(string(recorded), "today") != tc.record {
				t.Errorf("the record is %q, %v", recorded, err)
			}
		})
	}
}
