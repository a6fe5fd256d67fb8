package redirect

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A Policy holds the host's rules for which redirect URIs are allowed. The zero
// value allows HTTPS, and HTTP on loopback.
type Policy struct {
	schemes   []string
	allowlist []URI
}

var schemeName = regexp.MustCompile(`^[a-z][a-z0-9+.-]*$`)

// neverAllowed are the schemes that cannot be an application's own: they run code,
// show content or reach the network.
var neverAllowed = []string{
	"about", "blob", "data", "file", "filesystem", "ftp", "http", "https", "intent", "jar",
	"javascript", "vbscript", "view-source", "ws", "wss",
}

// AllowScheme allows a native app's private-use scheme (RFC 8252, section 7.1).
func (p *Policy) AllowScheme(scheme string) error {
	scheme = strings.ToLower(scheme)
	if !schemeName.MatchString(scheme) || slices.Contains(neverAllowed, scheme) {
		return fmt.Errorf("%q cannot be allowed; give an application's own scheme, without \"://\"", scheme)
	}
	p.schemes = append(p.schemes, scheme)
	return nil
}

// Restrict adds an entry to the allowlist: a URI, or an origin followed by "/*". A custom
// scheme must have been allowed first.
func (p *Policy) Restrict(entry string) error {
	u, err := Parse(entry)
	if err != nil {
		return fmt.Errorf("%q cannot be allowed: %w", entry, err)
	}
	if strings.Contains(entry, "*") && u.tail != "/*" {
		return fmt.Errorf("%q has a misplaced \"*\"; write a whole URI, or an origin followed by \"/*\"", entry)
	}
	if !p.allowsScheme(u) {
		return fmt.Errorf("%q would never match; list its scheme in RedirectSchemes too", entry)
	}
	p.allowlist = append(p.allowlist, u)
	return nil
}

// HasAllowlist reports whether [Policy.Restrict] has added an entry.
func (p *Policy) HasAllowlist() bool { return len(p.allowlist) > 0 }

// Check parses raw and applies the policy.
func (p *Policy) Check(raw string) (URI, error) {
	u, err := Parse(raw)
	switch {
	case err != nil:
		return URI{}, err
	case !p.allowsScheme(u):
		return URI{}, fmt.Errorf("the scheme %q is not allowed here", u.Scheme)
	case len(p.allowlist) > 0 && !slices.ContainsFunc(p.allowlist, u.allowedBy):
		return URI{}, errors.New("it is not on this server's allowlist")
	}
	return u, nil
}

func (p *Policy) allowsScheme(u URI) bool { return u.IsWeb() || slices.Contains(p.schemes, u.Scheme) }

func (u URI) allowedBy(entry URI) bool {
	if entry.tail == "/*" {
		u.tail = entry.tail
	}
	return u.Pattern() == entry.Pattern()
}

// Filter returns the allowed entries of a list, or why there are none.
func (p *Policy) Filter(list []string) ([]URI, error) {
	var kept []URI
	why := errors.New("none is listed")
	for _, raw := range list {
		if u, err := p.Check(raw); err != nil {
			why = fmt.Errorf("%.200s is refused because %w", raw, err)
		} else {
			kept = append(kept, u)
		}
	}
	if len(kept) == 0 {
		return nil, why
	}
	return kept, nil
}

// Recheck applies the policy to a stored URI, which passed an earlier one. Without an
// allowlist, no policy refuses a web URI, so that case skips the parse.
func (p *Policy) Recheck(raw string) error {
	if len(p.allowlist) == 0 && (strings.HasPrefix(raw, "https://") || strings.HasPrefix(raw, "http://")) {
		return nil
	}
	_, err := p.Check(raw)
	return err
}
