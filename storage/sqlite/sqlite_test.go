package sqlite

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/storage"
	"github.com/gooauthmcp/go-oauthmcp/storage/storagetest"
)

func TestStore(t *testing.T) {
	s := openAt(t, tempFile(t))
	storagetest.Run(t, func(*testing.T) storage.Store { return s })
}

func TestDirectory(t *testing.T) {
	s := openAt(t, tempFile(t))
	storagetest.RunDirectory(t, func(*testing.T) storage.Directory { return s })
}

const testIssuer = "https://mcp.example.com"

func tempFile(t testing.TB) string { return filepath.Join(t.TempDir(), "oauth.db") }

func openAt(t testing.TB, path string) *Store {
	t.Helper()
	s, err := Open(t.Context(), path)
	expect.NoError(t, err)
	t.Cleanup(func() { expect.NoError(t, s.Close()) })
	return s
}

func key(n int) storage.Key {
	sum := sha256.Sum256(fmt.Append(nil, n))
	return storage.Key{Issuer: testIssuer, ID: fmt.Sprintf("%x", sum[:16])}
}

func grant(n int) storage.Grant {
	return storage.Grant{Key: key(n), Version: 1, ExpiresAt: time.Now().Add(24 * time.Hour), Data: make([]byte, 330)}
}
