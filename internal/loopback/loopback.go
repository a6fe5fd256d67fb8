// Package loopback tells whether a URL's host is this machine, by its spelling
// alone. Hosts are as [net/url.URL.Hostname] returns them: no port, no brackets.
//
// Systems disagree on which spellings mean loopback, so the safe answer depends on
// what a match leads to. Each predicate accepts all that the one before it does:
//
//   - [Strict] permits plain HTTP, so a false positive puts secrets on a network.
//   - [Is] recognises a program on this machine that may be reached by HTTPS.
//   - [Possible] refuses a stranger's URL, so a false negative lets the stranger in.
package loopback

import (
	"net/netip"
	"net/url"
	"strings"
)

// Strict reports whether host is localhost, in 127.0.0.0/8 or ::1: the hosts that
// may use plain HTTP (RFC 8252, sections 7.3 and 8.3). It leaves out each spelling
// that some system might resolve or route elsewhere.
func Strict(host string) bool {
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr.IsLoopback() && !addr.Is4In6() && addr.Zone() == ""
	}
	return strings.ToLower(host) == "localhost"
}

// Is also accepts the names under localhost, such as app.localhost. RFC 6761,
// section 6.3, reserves them for loopback, but some resolvers send them to DNS.
//
// Neither of the others can stand in for it: a match both grants something (a redirect
// URI may use any port) and withholds something (consent is never remembered).
func Is(host string) bool {
	return Strict(host) || strings.HasSuffix(strings.ToLower(host), ".localhost")
}

// IsURL is [Is] for the host of a URL.
func IsURL(address string) bool {
	u, err := url.Parse(address)
	return err == nil && Is(u.Hostname())
}

// Possible reports whether any resolver or browser might take host for this machine.
// Use it only to refuse or to contain a request, never to grant anything.
func Possible(host string) bool {
	if addr, err := netip.ParseAddr(host); err == nil {
		addr = addr.WithZone("").Unmap()
		return addr.IsLoopback() || addr.IsUnspecified()
	}
	name := strings.ToLower(strings.TrimRight(host, "."))
	top := name[strings.LastIndexByte(name, '.')+1:]
	// A name that ends in a number, like 127.1 or 0x7f.0x1, is read as an address.
	isNumber := strings.Trim(top, "0123456789") == "" || strings.HasPrefix(top, "0x")
	return isNumber || top == "localhost" || name == "localhost.localdomain"
}
