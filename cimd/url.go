package cimd

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
)

const maxURLBytes = 2048

// ErrInvalid reports a client id or a document that breaks the rules. The text
// of an error that matches it names the cause, is short, and holds nothing
// about the server, so it can be shown.
var ErrInvalid = errors.New("invalid client metadata")

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}

// CheckURL returns [ErrInvalid] unless id can be a client id: an https URL of
// at most 2,048 bytes, with a path other than "/", and with no user name,
// fragment or dot segment. Ids are compared byte for byte, never normalized
// (CIMD, section 3).
func CheckURL(id string) error {
	switch {
	case len(id) > maxURLBytes:
		return invalid("client_id is longer than the limit of %d bytes", maxURLBytes)
	case !strings.HasPrefix(id, "https://"):
		return invalid("client_id must start with https://")
	case strings.Contains(id, "#"):
		return invalid("client_id must not have a fragment")
	case strings.ContainsFunc(id, needsEscaping):
		return invalid("client_id has a character that must be percent-encoded (or, in the host, written in punycode)")
	}
	u, err := url.Parse(id)
	switch {
	case err != nil:
		return invalid("client_id is not a well-formed URL")
	case u.User != nil:
		return invalid("client_id must not have a user name or password")
	case u.Hostname() == "":
		return invalid("client_id must have a host")
	case strings.ContainsFunc(u.Host, needsEscaping) || strings.Contains(u.Host, "%"):
		return invalid("client_id must not have percent-encoding in its host")
	case !hasValidPort(u):
		return invalid("client_id has a port outside 1 to 65535")
	case u.Path == "" || u.Path == "/":
		return invalid("client_id must have a path, such as /client.json")
	}
	// The path is decoded and also split at backslashes, as some servers would.
	for segment := range strings.FieldsFuncSeq(u.Path, func(r rune) bool { return r == '/' || r == '\\' }) {
		if segment == "." || segment == ".." {
			return invalid(`client_id must not have a "." or ".." path segment`)
		}
	}
	return nil
}

// needsEscaping reports whether RFC 3986 allows r nowhere in a URL. Parsers
// disagree about such characters, and people misread them.
func needsEscaping(r rune) bool {
	return r <= ' ' || r > '~' || strings.ContainsRune("\"<>\\^`{|}", r)
}

func hasValidPort(u *url.URL) bool {
	if u.Port() == "" {
		return !strings.HasSuffix(u.Host, ":")
	}
	port, err := strconv.ParseUint(u.Port(), 10, 16)
	return err == nil && port != 0
}
