package guard

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
)

const redacted = "[API key]"

// withoutKey keeps a key out of the log: the host's error often quotes what it was looking up.
func withoutKey(err error, key string) error {
	failure := catalog.From(err)
	failure.Detail = redact(failure.Detail, key)
	if failure.Cause != nil {
		failure.Cause = errors.New(redact(failure.Cause.Error(), key))
	}
	return failure
}

// redact removes key from text, be it plain, escaped, or in hex or base64.
func redact(text, key string) string {
	inHex := hex.EncodeToString([]byte(key))
	text = strings.NewReplacer(
		inHex, key, strings.ToUpper(inHex), key,
		base64.RawStdEncoding.EncodeToString([]byte(key)), key, base64.RawURLEncoding.EncodeToString([]byte(key)), key,
	).Replace(text)
	parts := strings.Split(text, key)
	for i, part := range parts {
		parts[i] = redactEscaped(part, key)
	}
	return strings.Join(parts, redacted)
}

// redactEscaped needs no list of escapes. Go's, JSON's, SQL's, a URL's and HTML's all leave ASCII
// letters and digits alone, so it cuts from the key's first run of those to its last.
func redactEscaped(text, key string) string {
	runs := strings.FieldsFunc(key, func(r rune) bool {
		return (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
	})
	rest := text
	for _, run := range runs {
		var found bool
		if _, rest, found = strings.Cut(rest, run); !found {
			return text
		}
	}
	if text == "" {
		return text
	}
	// Where the key begins or ends with another character, there is no telling how far it reaches.
	start, end := 0, len(text)
	if len(runs) > 0 {
		first, last := runs[0], runs[len(runs)-1]
		if strings.HasPrefix(key, first) {
			start = strings.Index(text, first)
		}
		if strings.HasSuffix(key, last) {
			end = strings.LastIndex(text, last) + len(last)
		}
	}
	return text[:start] + redacted + text[end:]
}
