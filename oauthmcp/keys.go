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
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A Key is 32 random bytes. Every replica needs the same keys, and without them
// nothing in the store can be read. A key never shows in a log or a format string.
type Key [32]byte

// ParseKey reads a key in base64, as made by "openssl rand -base64 32". It may be
// URL-safe or unpadded, and have a byte order mark and white space around it.
func ParseKey(text string) (Key, error) {
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), text)
	if err != nil {
		return Key{}, fmt.Errorf("oauthmcp: reading a key: %w", err)
	}
	text = strings.TrimSpace(text)
	if text == hiddenKey {
		return Key{}, errors.New("oauthmcp: " + hiddenKey + " is the placeholder that a Key is printed and encoded as; give the key itself, in base64")
	}
	b, err := decodeBase64(text)
	if err != nil || len(b) != len(Key{}) {
		return Key{}, errors.New("oauthmcp: expected a key of 32 bytes in base64 (43 characters and an optional =), and found " + describeBadKey(text))
	}
	return Key(b), nil
}

// decodeBase64 takes both alphabets of RFC 4648 (§4 and §5), with or without padding.
func decodeBase64(text string) ([]byte, error) {
	text = strings.TrimRight(text, "=")
	if strings.ContainsAny(text, "-_") {
		return base64.RawURLEncoding.DecodeString(text)
	}
	return base64.RawStdEncoding.DecodeString(text)
}

var (
	hexKey    = regexp.MustCompile(`^(0[xX])?[0-9a-fA-F]{64}$`)
	notBase64 = regexp.MustCompile(`[^A-Za-z0-9+/_=-]`)
)

// describeBadKey says what text is without quoting it. The key may be in use, so the
// advice is always to write the same key another way.
func describeBadKey(text string) string {
	switch {
	case text == "":
		return "nothing; check that the variable or the file has the key"
	case strings.ContainsAny(text, "\"'`“”‘’"):
		return "quotation marks; remove them and keep the key"
	case hexKey.MatchString(text):
		return `64 hex digits; write the same key in base64, as "xxd -r -p | base64" does`
	case strings.Contains(text, "\x00"):
		return "NUL bytes, as in UTF-16 without a byte order mark; save the same key as UTF-8"
	case strings.ContainsAny(text, "\r\n"):
		return "more than one line; give one key alone"
	case strings.Contains(strings.TrimRight(text, "="), "="):
		return "= before the end, as in NAME=value or two keys; give one key alone"
	}
	if at := notBase64.FindStringIndex(text); at != nil {
		return fmt.Sprintf("a character that is not base64 at position %d; check how the key was copied", at[0]+1)
	}
	return fmt.Sprintf("%d characters that are not such a key; check that it was copied whole and unchanged", len(text))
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
