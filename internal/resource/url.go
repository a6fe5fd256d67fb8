package resource

import (
	"net/url"
	"regexp"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/internal/weborigin"
)

// Canonical reduces all spellings of a URL to one origin and path: the case of the host, a
// default port and a final slash make no difference (RFC 3986 §6.2). A URL with a fragment
// names no resource (RFC 8707 §2).
func Canonical(raw string) (origin, path string, ok bool) {
	u, err := url.Parse(raw)
	if err != nil || u.Host == "" || u.User != nil || strings.Contains(raw, "#") {
		return "", "", false
	}
	return weborigin.Of(u), strings.TrimSuffix(u.EscapedPath(), "/"), true
}

var plainSegments = regexp.MustCompile(`^(/[A-Za-z0-9._~@+,=-]+)*$`)

// IsPlainPath reports whether every router takes path literally.
func IsPlainPath(path string) bool {
	return plainSegments.MatchString(path) && !strings.Contains(path+"/", "/./") && !strings.Contains(path+"/", "/../")
}

// PlainPathRule is [IsPlainPath] in words, for a message.
const PlainPathRule = "use letters, digits and ._~@+,=- between single slashes"
