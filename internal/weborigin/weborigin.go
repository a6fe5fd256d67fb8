// Package weborigin spells and compares the origins (RFC 6454) of HTTP and HTTPS URLs.
package weborigin

import (
	"net/url"
	"strings"
)

// Canonical returns an origin as a browser writes it (RFC 6454 §6.2).
func Canonical(scheme, host string) string {
	defaultPort := ":443"
	if scheme == "http" {
		defaultPort = ":80"
	}
	return scheme + "://" + strings.TrimSuffix(strings.ToLower(host), defaultPort)
}

// Of returns the [Canonical] origin of a URL.
func Of(u *url.URL) string { return Canonical(u.Scheme, u.Host) }
