package weborigin

import (
	"cmp"
	"net/url"
	"strings"
)

const maxRedirects = 3

// MayFollow reports whether a request for a provider's public document may follow its nth redirect,
// counting from 1. It must stay on the origin, which is what vouches for the document, and which
// has passed the checks on addresses.
func MayFollow(from, to *url.URL, n int) bool {
	return n <= maxRedirects && to.User == nil &&
		to.Scheme == from.Scheme && strings.EqualFold(to.Hostname(), from.Hostname()) && port(to) == port(from)
}

func port(u *url.URL) string {
	if u.Scheme == "http" {
		return cmp.Or(u.Port(), "80")
	}
	return cmp.Or(u.Port(), "443")
}
