package main

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/pgtest"
	"github.com/gooauthmcp/go-oauthmcp/storage"
	"github.com/gooauthmcp/go-oauthmcp/storage/sqlite"
)

// newSource returns the FROM of a store that has one client.
func newSource(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "oauth.db")
	store, err := sqlite.Open(t.Context(), path)
	expect.NoError(t, err)
	expect.NoError(t, store.PutClient(t.Context(), storage.Client{Key: storage.Key{Issuer: "https://mcp.example.com", ID: "jotter"}}))
	expect.NoError(t, store.Close())
	return "sqlite:" + path
}

func TestCopyStore(t *testing.T) {
	from, to := newSource(t), pgtest.NewSchema(t)
	args := []string{"copy-store", from, to.URL, "-table-prefix", "auth_"}

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var output strings.Builder
	if status := run(ctx, args, &output, &output); status != 1 || !strings.Contains(output.String(), "run it again") {
		t.Errorf("an interrupted copy exited with %d: %s", status, &output)
	}

	stdout, stderr := call(t, 0, args...)
	wantText(t, stdout, "Copied and verified 1 rows")
	wantText(t, stderr, "copying   clients       1 of 1\nverifying clients       1 of 1\n")
	stdout, _ = call(t, 0, args...)
	wantText(t, stdout, "Nothing to copy")

	to.Exec(`UPDATE auth_clients SET name = 'Renamed'`)
	_, stderr = call(t, 1, args...)
	wantText(t, stderr, "TO has served")
}

// Each URL names a socket in an empty folder, which overrides whatever its host is taken to be.
func TestCopyStoreNeverPrintsAPassword(t *testing.T) {
	from, socket := newSource(t), "host="+t.TempDir()
	url := "postgres://app:hunter2@/db?" + socket
	for _, tc := range []struct {
		status int
		want   string
		args   []string
	}{
		{1, "failed to connect", []string{from, url}},
		{1, "failed to connect", []string{from, "postgresql:///db?password=hunter2&" + socket}},
		{1, "percent-encode", []string{from, "postgres://app:x@hunter2@/db?" + socket}},
		{1, "percent-encode", []string{from, "postgres://app:1/hunter2@/db?" + socket}},
		{1, "percent-encode", []string{from, "postgres://app:hunter2/x@/db?" + socket}},
		{1, "percent-encode", []string{from, "postgres://app:%hunter2@/db?" + socket}},
		{1, "not valid", []string{from, "postgres://app:hunter2/db?" + socket}},
		{1, "not valid", []string{from, url + "&connect_timeout=x"}},
		{1, "table prefix", []string{"-table-prefix", url, from, url}},
		{1, "no such file", []string{"sqlite:" + url, url}},
		{2, "FROM must be", []string{url, from}},
		{2, "TO must be", []string{from, "redis://:hunter2@"}},
		{2, "TO must be", []string{from, socket + " password=hunter2"}},
		{2, "a flag", []string{from, "-" + url}},
		{2, "number of arguments", []string{from, url, url}},
	} {
		stdout, stderr := call(t, tc.status, append([]string{"copy-store"}, tc.args...)...)
		if wantText(t, stderr, tc.want); strings.Contains(stdout+stderr, "hunter") {
			t.Errorf("%q printed the password: %s%s", tc.args, stdout, stderr)
		}
	}
	if _, stderr := call(t, 2, url); strings.Contains(stderr, "hunter") {
		t.Errorf("a URL in place of the command was printed: %s", stderr)
	}
}
