package oauthmcp

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// A Key is 32 random bytes. Every replica needs the same keys, and without them
// nothing in the store can be read. A key never shows in a log or a format string.
type Key [32]byte

// ParseKey reads a key in standard base64, as made by "openssl rand -base64 32".
func ParseKey(text string) (Key, error) {
	text = strings.TrimSpace(text)
	if text == hiddenKey {
		return Key{}, errors.New("oauthmcp: " + hiddenKey + " is the placeholder that a Key is printed and encoded as; give the key itself, in base64")
	}
	b, err := base64.StdEncoding.DecodeString(text)
	if err != nil || len(b) != len(Key{}) {
		return Key{}, errors.New(`oauthmcp: a key is 32 bytes in standard base64; make one with "openssl rand -base64 32"`)
	}
	return Key(b), nil
}

// KeyFromFile reads a key as [ParseKey] does. If there is no such file it first
// makes one, with a new key, that only its owner can read.
func KeyFromFile(path string) (Key, error) {
	if i := strings.IndexAny(path, "\r\n"); i >= 0 {
		return Key{}, fmt.Errorf("oauthmcp: key file: the path %q has the line break %q; remove it, also from the name of a file that was made with it", path, path[i])
	}
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err = createKeyFile(path); err == nil {
			text, err = os.ReadFile(path)
		}
	}
	if err != nil {
		return Key{}, fmt.Errorf("oauthmcp: key file: %w", err)
	}
	key, err := ParseKey(string(text))
	if err != nil {
		return Key{}, fmt.Errorf("%w (in %s)", err, path)
	}
	return key, nil
}

// createKeyFile links a finished file into place, so that a crash leaves no half of
// a key, and of two processes that start together both use the same one.
func createKeyFile(path string) error {
	draft, err := os.CreateTemp(filepath.Dir(path), ".key-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	key := newKey()
	_, err = draft.WriteString(base64.StdEncoding.EncodeToString(key[:]) + "\n")
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Link(draft.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	// Grants must not outlive their key in a power cut. Not every system can sync a folder.
	if folder, err := os.Open(filepath.Dir(path)); err == nil {
		_ = errors.Join(folder.Sync(), folder.Close())
	}
	return nil
}

func newKey() (k Key) {
	rand.Read(k[:])
	return k
}

const hiddenKey = "[key]"

// Format prints a placeholder.
func (Key) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, hiddenKey) }

// MarshalText returns a placeholder, which [Key.UnmarshalText] refuses.
func (Key) MarshalText() ([]byte, error) { return []byte(hiddenKey), nil }

// UnmarshalText reads a key as [ParseKey] does, so that one can come from configuration.
func (k *Key) UnmarshalText(text []byte) error {
	key, err := ParseKey(string(text))
	if err == nil {
		*k = key
	}
	return err
}
