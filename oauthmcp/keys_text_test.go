package oauthmcp_test

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// awkwardKey has both of the characters in which base64's alphabets differ.
var awkwardKey = oauthmcp.Key(append([]byte{0xfb, 0xef, 0xff}, "and twenty-nine bytes besides"...))

// readKey gives text to each of the ways to read a key, which must agree.
func readKey(t *testing.T, text string) (oauthmcp.Key, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "oauth.key")
	expect.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	key, err := oauthmcp.KeyFromFile(path)
	parsed, _ := oauthmcp.ParseKey(text)
	var unmarshaled oauthmcp.Key
	if failed := unmarshaled.UnmarshalText([]byte(text)) != nil; failed != (err != nil) || parsed != key || unmarshaled != key {
		t.Errorf("the ways to read %q disagree", text)
	}
	if after, _ := os.ReadFile(path); !bytes.Equal(after, []byte(text)) {
		t.Errorf("the file with %q was changed", text)
	}
	return key, err
}

func inUTF16(t *testing.T, order unicode.Endianness, bom unicode.BOMPolicy, text string) string {
	text, err := unicode.UTF16(order, bom).NewEncoder().String(text)
	expect.NoError(t, err)
	return text
}

func TestAKeyIsTheSameHoweverItWasSaved(t *testing.T) {
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.RawStdEncoding, base64.URLEncoding, base64.RawURLEncoding} {
		text := encoding.EncodeToString(awkwardKey[:])
		for _, saved := range []string{
			text, " " + text + "\r\n\r\n", "\ufeff" + text + "\n",
			inUTF16(t, unicode.LittleEndian, unicode.UseBOM, text+"\r\n"), inUTF16(t, unicode.BigEndian, unicode.UseBOM, text),
		} {
			if key, err := readKey(t, saved); err != nil || key != awkwardKey {
				t.Errorf("%q is another key (%v)", saved, err)
			}
		}
	}
}

func TestABadKeysMessageSaysWhatWasFoundAndKeepsTheKey(t *testing.T) {
	text, inHex := base64.StdEncoding.EncodeToString(awkwardKey[:]), hex.EncodeToString(awkwardKey[:])
	for saved, found := range map[string]string{
		inHex + "\n":                  "64 hex digits",
		"0x" + strings.ToUpper(inHex): "64 hex digits",
		`"` + text + `"`:              "quotation marks",
		"'" + text + "'\n":            "quotation marks",
		"“" + text + "”":              "quotation marks",
		"\n":                          "nothing",
		text + "\n" + text:            "more than one line",
		"OAUTHMCP_KEY=" + text:        "= before the end",
		"abc def" + text[7:]:          "a character that is not base64 at position 4",
		text[:40]:                     "40 characters",

		inUTF16(t, unicode.LittleEndian, unicode.IgnoreBOM, text): "NUL bytes",
	} {
		_, err := readKey(t, saved)
		if err == nil {
			t.Errorf("%q was taken", saved)
			continue
		}
		message := err.Error()
		if !strings.Contains(message, "expected a key of 32 bytes in base64") || !strings.Contains(message, "found "+found) {
			t.Errorf("%q: %s; want it to have found %s", saved, message, found)
		}
		for _, banned := range []string{"openssl", "make ", "new key", text[8:20], inHex[8:20]} {
			if strings.Contains(message, banned) {
				t.Errorf("%q: the message has %q: %s", saved, banned, message)
			}
		}
	}
}
