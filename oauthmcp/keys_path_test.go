package oauthmcp_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/storage/sqlite"
)

func TestAKeyFilesPathWithALineBreakMakesNoNewKey(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "oauth.key")
	for end, want := range map[string]string{"\n": `'\n'`, "\r": `'\r'`, "\r\n": `'\r'`} {
		if _, err := oauthmcp.KeyFromFile(path + end); err == nil || !strings.Contains(err.Error(), "has the line break "+want) {
			t.Errorf("%q: %v", path+end, err)
		}
	}
	if made, _ := os.ReadDir(dir); len(made) > 0 {
		t.Errorf("made %v", made)
	}
	if _, err := oauthmcp.KeyFromFile(path); err != nil {
		t.Error(err)
	}
}

func TestARemovedSQLiteFileIsAnOutage(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows does not let an open file be removed")
	}
	path := filepath.Join(t.TempDir(), "oauth.db")
	store, err := sqlite.Open(t.Context(), path)
	expect.NoError(t, err)
	defer store.Close()
	s := testkit.New(t, func(c *oauthmcp.Config) { c.Store = store })
	c := s.Client()
	tokens := c.SignIn("alice")

	expect.NoError(t, os.Rename(path, path+".away"))
	s.Call(tokens.AccessToken).Fails(503, "unavailable")
	c.Refresh(tokens.RefreshToken).Fails(503, "unavailable")
	logNames(t, s, "oauth.db was removed or replaced")

	expect.NoError(t, os.Rename(path+".away", path))
	s.Call(c.Refresh(tokens.RefreshToken).OK().AccessToken).OK()
}
