// Package redirect parses and compares redirect URIs: the addresses to which a
// browser is sent with an authorization code (RFC 6749, section 3.1.2).
//
// Whoever controls that address gets the code, so this server, the consent page and
// the browser must agree on where it leads. [Parse] refuses any URI that Go and a
// browser might read differently. A [Policy] adds the host's own restrictions. A URI
// in a request matches a registered one if their [URI.Pattern] is the same.
package redirect

import (
	"errors"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/idna"

	"github.com/gooauthmcp/go-oauthmcp/internal/loopback"
)

const maxSize = 2048

// A URI is a redirect URI that Go and browsers read in the same way.
type URI struct {
	// Scheme is in lower case.
	Scheme string
	// Host is in lower-case ASCII, without a port. A custom scheme has none.
	Host string
	// Loopback reports whether the host is the person's own device.
	Loopback bool

	// The URI as written is head, then the port with its colon, then tail.
	head, port, tail string
}

// Parse reads a redirect URI, and refuses any that no policy could allow.
func Parse(raw string) (URI, error) {
	if len(raw) > maxSize {
		return URI{}, errors.New("it is over the limit of 2,048 bytes")
	}
	// RFC 6749, section 3.1.2: the URI is absolute and has no fragment.
	if strings.Contains(raw, "#") {
		return URI{}, errors.New("it has a fragment")
	}
	if !utf8.ValidString(raw) || strings.ContainsFunc(raw, isForbidden) {
		return URI{}, errors.New("it has a character that a URI cannot hold")
	}
	parsed, err := url.Parse(raw)
	if err != nil || parsed.Scheme == "" {
		return URI{}, errors.New("it is not an absolute URI")
	}
	if parsed.User != nil {
		return URI{}, errors.New("it has a user name")
	}
	if hasResponseParameter(parsed.RawQuery) {
		return URI{}, errors.New("its query already has a parameter of the authorization response")
	}
	u := URI{Scheme: parsed.Scheme, head: raw}
	if !u.IsWeb() {
		return u, nil
	}

	u.Host, err = ASCIIHost(parsed.Hostname())
	if err != nil {
		return URI{}, err
	}
	if port := parsed.Port(); port != "" {
		if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
			return URI{}, errors.New("its port is out of range")
		}
		u.port = ":" + port
	}
	authority := len(u.Scheme) + len("://")
	end := authority + strings.IndexAny(raw[authority:]+"/", "/?")
	u.head, u.tail = raw[:end-len(u.port)], raw[end:]
	u.Loopback = loopback.Is(browserHost(u.Host))
	if u.Scheme == "http" && !loopback.Strict(strings.Trim(u.Host, "[]")) {
		return URI{}, errors.New("it uses HTTP for a host other than localhost, 127.0.0.0/8 or ::1")
	}
	return u, nil
}

func isForbidden(r rune) bool {
	return unicode.IsSpace(r) || !unicode.IsGraphic(r) || r == '\\' || r == '"' || r == '<' || r == '>'
}

// hasResponseParameter reports whether adding the authorization response to query
// could repeat a parameter, which RFC 6749, section 3.1, forbids. The client might
// read the planted value instead of ours.
func hasResponseParameter(query string) bool {
	for pair := range strings.SplitSeq(query, "&") {
		name, _, _ := strings.Cut(pair, "=")
		name, _ = url.QueryUnescape(name)
		switch name {
		case "code", "state", "iss", "error", "error_description", "error_uri":
			return true
		}
	}
	return false
}

var (
	hostName = regexp.MustCompile(`^([a-z0-9_-]+\.)*[a-z0-9_-]+\.?$`)
	// Browsers read a host that ends in a number as an IPv4 address, such as 0x7f.1.
	endsInNumber = regexp.MustCompile(`(^|\.)(\d+|0x[0-9a-f]*)\.?$`)
)

// ASCIIHost returns a host as a browser would look it up: in lower case, and in
// punycode so that no name can pass for another.
func ASCIIHost(host string) (string, error) {
	if addr, err := netip.ParseAddr(host); err == nil && addr.Zone() == "" {
		if addr.Is6() {
			return "[" + addr.String() + "]", nil
		}
		return host, nil
	}
	var err error
	if strings.ContainsFunc(host, func(r rune) bool { return r >= utf8.RuneSelf }) {
		host, err = idna.Lookup.ToASCII(host)
	}
	host = strings.ToLower(host)
	if err != nil || len(host) > 253 || !hostName.MatchString(host) || endsInNumber.MatchString(host) {
		return "", errors.New("its host is not a valid name or address")
	}
	return host, nil
}

// browserHost returns a result of [ASCIIHost] without the differences that do not
// change where a browser connects: a trailing dot, or an IPv4 address written as IPv6.
func browserHost(host string) string {
	if addr, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil {
		return addr.Unmap().String()
	}
	return strings.TrimSuffix(host, ".")
}

// IsWeb reports whether the scheme is HTTP or HTTPS.
func (u URI) IsWeb() bool { return u.Scheme == "http" || u.Scheme == "https" }

// OnDevice reports whether any program on the person's device could be listening.
func (u URI) OnDevice() bool { return u.Loopback || !u.IsWeb() }

// String returns the URI as it was written.
func (u URI) String() string { return u.head + u.port + u.tail }

// Destination names where the URI leads, for the consent page.
func (u URI) Destination() string {
	if !u.IsWeb() {
		return u.Scheme + ":"
	}
	return u.Host + u.port
}

// Exact returns the URI as it was written, but with an empty path as "/".
func (u URI) Exact() string {
	if u.IsWeb() && !strings.HasPrefix(u.tail, "/") {
		u.tail = "/" + u.tail
	}
	return u.String()
}

// Pattern returns what a registered URI and a requested one must have in common: all
// but a loopback port, which a native app picks as it starts (RFC 8252, section 7.3).
func (u URI) Pattern() string {
	if u.Loopback {
		u.port = ""
	}
	return u.Exact()
}

// ASCII returns the URI with its host in punycode, and all else that is not ASCII escaped.
func (u URI) ASCII() string {
	if u.IsWeb() {
		u.head = u.Scheme + "://" + u.Host
	}
	return notASCII.ReplaceAllStringFunc(u.String(), url.PathEscape)
}

var notASCII = regexp.MustCompile(`[^\x00-\x7f]+`)

// With returns the address to send a browser to: the URI with params added to the
// query that it already has (RFC 6749, section 3.1.2).
func (u URI) With(params url.Values) string {
	target, separator := u.ASCII(), "?"
	if strings.Contains(target, "?") {
		separator = "&"
	}
	// Not every client reads "+" as a space.
	return target + separator + strings.ReplaceAll(params.Encode(), "+", "%20")
}
