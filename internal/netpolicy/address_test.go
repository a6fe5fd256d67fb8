package netpolicy

import (
	"errors"
	"net/netip"
	"strings"
	"testing"
)

// These tests judge addresses as text. None is ever dialled.

var policies = []Policy{{}, {Loopback: true}, {Private: true}, {Loopback: true, Private: true}}

func lastAddr(p netip.Prefix) netip.Addr {
	b := p.Addr().AsSlice()
	for bit := p.Bits(); bit < len(b)*8; bit++ {
		b[bit/8] |= 0x80 >> (bit % 8)
	}
	addr, _ := netip.AddrFromSlice(b)
	return addr
}

func TestAddressRanges(t *testing.T) {
	never := func(Policy) bool { return false }
	tests := []struct {
		ranges   string
		admitted func(Policy) bool
	}{
		{`1.0.0.0/8 9.0.0.0/8 11.0.0.0/8 100.63.0.0/16 100.128.0.0/16 126.0.0.0/8 128.0.0.0/8
			169.253.0.0/16 169.255.0.0/16 172.15.0.0/16 172.32.0.0/16 192.0.1.0/24 192.167.0.0/16
			192.169.0.0/16 198.17.0.0/16 198.20.0.0/16 223.0.0.0/8 2001:200::/32 2003::/16 2606::/16`,
			func(Policy) bool { return true }},
		{"127.0.0.0/8 ::1/128", func(p Policy) bool { return p.Loopback }},
		{"10.0.0.0/8 100.64.0.0/10 172.16.0.0/12 192.168.0.0/16 fc00::/7", func(p Policy) bool { return p.Private }},
		{`0.0.0.0/8 169.254.0.0/16 192.0.0.0/24 192.0.2.0/24 192.88.99.0/24 198.18.0.0/15 198.51.100.0/24
			203.0.113.0/24 240.0.0.0/4 192.31.196.0/24 192.52.193.0/24 192.175.48.0/24 224.0.0.0/4
			::/96 ::ffff:0:0/96 ::ffff:0:0:0/96 64:ff9b::/96 64:ff9b:1::/48 100::/64 100:0:0:1::/64 2001::/23
			2001:db8::/32 2002::/16 2620:4f:8000::/48 3fff::/20 5f00::/16 fe80::/10 fec0::/10 ff00::/8`, never},
		{"::ffff:127.0.0.0/104 ::ffff:10.0.0.0/104 ::ffff:1.0.0.0/104", never},
		{"100.100.100.200/32 168.63.129.16/32 fd00:ec2::254/128 fd20:ce::254/128", never},
	}
	for _, tt := range tests {
		for text := range strings.FieldsSeq(tt.ranges) {
			prefix := netip.MustParsePrefix(text)
			for _, addr := range []netip.Addr{prefix.Addr(), lastAddr(prefix)} {
				for _, p := range policies {
					dialErr := p.CheckDial(netip.AddrPortFrom(addr, 443).String())
					hostErr := p.CheckHost(addr.String())
					if want := tt.admitted(p); (dialErr == nil) != want || (hostErr == nil) != want {
						t.Errorf("%+v, %s: dial: %v; host: %v; want admitted = %t", p, addr, dialErr, hostErr, want)
					}
				}
			}
		}
	}
}

func TestZonesAndJunkAreNeverDialled(t *testing.T) {
	lax := Policy{Loopback: true, Private: true}
	for _, address := range []string{"[fe80::1%eth0]:443", "[2606::1%eth0]:443", "[::1%lo]:443", "[fd12::1%1]:443", "example.com:443", ""} {
		if err := lax.CheckDial(address); !errors.Is(err, ErrNotPublic) {
			t.Errorf("CheckDial(%q) = %v", address, err)
		}
	}
}

func TestHostNames(t *testing.T) {
	tests := []struct {
		names    string
		admitted func(Policy) bool
	}{
		{"example.com EXAMPLE.com. 1.example localhost.example.com 127.0.0.1.example", func(Policy) bool { return true }},
		{"localhost LocalHost localhost. app.localhost localhost.localdomain", func(p Policy) bool { return p.Loopback }},
		{"intranet intranet. idp.corp.internal printer.local router.home.arpa", func(p Policy) bool { return p.Private }},
		{"2130706433 127.1 0x7f.0x1 0X7F000001 0177.0.0.1 127.0.0.1. .", func(Policy) bool { return false }},
	}
	for _, tt := range tests {
		for name := range strings.FieldsSeq(tt.names) {
			for _, p := range policies {
				if err := p.CheckHost(name); (err == nil) != tt.admitted(p) {
					t.Errorf("%+v: CheckHost(%q) = %v", p, name, err)
				}
			}
		}
	}
}
