// Package netpolicy says which addresses a stranger's URL may lead to.
package netpolicy

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/internal/loopback"
)

// ErrNotPublic reports a host that a [Policy] does not admit.
var ErrNotPublic = errors.New("not a public address")

var (
	// globalIPv6 is all the IPv6 space that is given out for public unicast.
	// Mapped, NAT64, link-local, site-local and multicast addresses lie outside.
	globalIPv6 = netip.MustParsePrefix("2000::/3")

	privateRanges = prefixes("10.0.0.0/8", "100.64.0.0/10", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7")

	// forbiddenRanges are refused whatever the policy says. Most are special-purpose
	// ranges (RFC 6890).
	forbiddenRanges = prefixes(
		"0.0.0.0/8",       // this network
		"169.254.0.0/16",  // link-local
		"192.0.0.0/24",    // protocol assignments
		"192.0.2.0/24",    // documentation
		"192.31.196.0/24", // AS112
		"192.52.193.0/24", // multicast tunnels
		"192.88.99.0/24",  // 6to4 relays
		"192.175.48.0/24", // AS112
		"198.18.0.0/15",   // benchmarks
		"198.51.100.0/24", // documentation
		"203.0.113.0/24",  // documentation
		"224.0.0.0/4",     // multicast
		"240.0.0.0/4",     // reserved, and broadcast

		"2001::/23",         // protocol assignments, Teredo among them
		"2001:db8::/32",     // documentation
		"2002::/16",         // 6to4
		"2620:4f:8000::/48", // AS112
		"3fff::/20",         // documentation

		// Cloud platform services that are not on a link-local address.
		"100.100.100.200/32", "168.63.129.16/32", "fd00:ec2::/32", "fd20:ce::254/128",
	)
)

func prefixes(texts ...string) []netip.Prefix {
	list := make([]netip.Prefix, len(texts))
	for i, text := range texts {
		list[i] = netip.MustParsePrefix(text)
	}
	return list
}

func within(ranges []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(ranges, func(p netip.Prefix) bool { return p.Contains(addr) })
}

// A Policy says which addresses may be reached besides the public ones.
type Policy struct{ Loopback, Private bool }

func (p Policy) admits(addr netip.Addr) bool {
	switch {
	// No prefix contains an address with a zone, so those must go first.
	case addr.Zone() != "", addr.Is4In6(), within(forbiddenRanges, addr):
		return false
	case addr.IsLoopback():
		return p.Loopback
	case within(privateRanges, addr):
		return p.Private
	}
	return addr.Is4() || globalIPv6.Contains(addr)
}

// CheckDial checks the address that a socket is about to connect to. That is after
// name resolution, which defeats DNS rebinding: a name cannot resolve to a public
// address for the check and to a private one for the connection.
func (p Policy) CheckDial(address string) error {
	addrPort, err := netip.ParseAddrPort(address)
	if err != nil || !p.admits(addrPort.Addr()) {
		return fmt.Errorf("%s is %w", address, ErrNotPublic)
	}
	return nil
}

// CheckHost checks a URL's host by its spelling alone. Behind a proxy, which
// resolves names for us, this is all the guard there is.
func (p Policy) CheckHost(host string) error {
	if !p.admitsHost(host) {
		return fmt.Errorf("%.256q is %w", host, ErrNotPublic)
	}
	return nil
}

func (p Policy) admitsHost(host string) bool {
	if addr, err := netip.ParseAddr(host); err == nil {
		return p.admits(addr)
	}
	name := CanonicalName(host)
	top := name[strings.LastIndexByte(name, '.')+1:]
	switch {
	case top == "" || '0' <= top[0] && top[0] <= '9':
		// No top-level domain starts with a digit, but some resolvers read
		// 2130706433, 127.1 and 0x7f.0x1 as addresses.
		return false
	case loopback.Possible(name):
		return p.Loopback
	case top == name, top == "internal", top == "local", top == "localdomain", top == "arpa":
		// A name without a dot is completed from the local search domains.
		return p.Private
	}
	return true
}

// CanonicalName removes the differences that DNS ignores: case, and trailing dots.
func CanonicalName(host string) string {
	return strings.ToLower(strings.TrimRight(host, "."))
}
