package tenantfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gooauthmcp/go-oauthmcp/internal/strictjson"
)

// parse sets f.text and returns its value, or records why it is not JSON.
func (f *File) parse(data []byte) (root strictjson.Value, ok bool) {
	// This does not fail: what it cannot decode becomes U+FFFD.
	decoded, _, _ := transform.Bytes(textunicode.BOMOverride(textunicode.UTF8.NewDecoder()), data)
	f.text = []byte(plainSpaces(string(decoded)))
	if i := bytes.IndexAny(f.text, "\x00\uFFFD"); i >= 0 {
		f.add(i, "", "this is neither UTF-8 nor UTF-16 with a byte order mark; save the file as UTF-8")
		return nil, false
	}
	if len(bytes.TrimSpace(f.text)) == 0 {
		f.add(0, "", "the file is empty")
		return nil, false
	}
	// The added line ends tell a mistake in the last byte from an early end.
	size := len(f.text)
	f.text = append(f.text, "\n\n"...)
	root, err := strictjson.Parse(f.text)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		at := min(int(syntax.Offset)-1, size)
		f.add(at, "", "invalid JSON: "+explainSyntax(string(f.text[:at]), string(f.text[at:size]), syntax))
	}
	return root, err == nil
}

// trimmed returns a string's text without the blanks around it.
func trimmed(v strictjson.Value) string { return strings.TrimFunc(v.Text(), isBlank) }

// isBlank includes the invisible characters that come along with pasted text.
func isBlank(r rune) bool { return unicode.IsSpace(r) || r == '\u200B' || r == '\uFEFF' }

// plainSpaces turns line ends into LF, and the other blanks between tokens into
// spaces. Lines and columns stay as an editor shows them.
func plainSpaces(text string) string {
	var inString, escaped bool
	return strings.Map(func(r rune) rune {
		switch {
		case escaped:
			escaped = false
		case r == '"':
			inString = !inString
		case inString:
			escaped = r == '\\'
		case r != '\n' && isBlank(r):
			return ' '
		}
		return r
	}, strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text))
}

func explainSyntax(before, rest string, err *json.SyntaxError) string {
	next, _ := utf8.DecodeRuneInString(rest)
	switch {
	case rest == "":
		return "the file ends before its last quote or bracket is closed"
	case next == '/' || next == '#':
		return "comments are not allowed"
	case strings.HasPrefix(rest, "```"):
		return "remove the ``` lines, which are Markdown's"
	case (next == '}' || next == ']') && strings.HasSuffix(strings.TrimSpace(before), ","):
		return fmt.Sprintf("remove the comma before this %c", next)
	case strings.ContainsRune("'‘’“”„", next):
		return fmt.Sprintf(`use a straight double quote (") in place of %c`, next)
	case next >= utf8.RuneSelf:
		return fmt.Sprintf("unexpected character %q", next)
	}
	return err.Error()
}
