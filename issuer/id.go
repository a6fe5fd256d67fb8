package issuer

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/internal/loopback"
)

// An ID is an issuer identifier: the URL that names an authorization server.
// IDs are compared byte for byte, with ==. A trailing slash, a capital letter or
// a default port makes another issuer.
type ID string

// Parse checks that s can be an issuer identifier, and returns it unchanged. It
// must be an https URL, or an http one on loopback (localhost, 127.0.0.0/8 or
// ::1), without a query, fragment, user information or dot segments.
func Parse(s string) (ID, error) {
	u, err := parseURL(s)
	if err == nil && (u.RawQuery != "" || u.ForceQuery) {
		err = errors.New("must not have a query")
	}
	if err != nil {
		return "", fmt.Errorf("issuer: identifier %s %w", quoteURL(s), err)
	}
	return ID(s), nil
}

// MetadataURLs returns the addresses at which the issuer's [Metadata] may be, in
// the order in which MCP clients try them. It returns nil if id is not valid.
func (id ID) MetadataURLs() []string {
	if _, err := Parse(string(id)); err != nil {
		return nil
	}
	origin, path := splitOrigin(string(id))
	path = strings.TrimSuffix(path, "/")
	urls := []string{
		origin + "/.well-known/oauth-authorization-server" + path,
		origin + "/.well-known/openid-configuration" + path,
	}
	if path != "" {
		urls = append(urls, origin+path+"/.well-known/openid-configuration")
	}
	return urls
}

const resourceWellKnown = "/.well-known/oauth-protected-resource"

// splitOrigin cuts a valid URL after its authority, changing no byte.
func splitOrigin(s string) (origin, rest string) {
	start := strings.Index(s, "://") + len("://")
	if i := strings.IndexAny(s[start:], "/?"); i >= 0 {
		return s[:start+i], s[start+i:]
	}
	return s, ""
}

// parseURL applies the rules that issuers, resources and endpoints share. Its
// errors complete a sentence whose subject is the URL.
func parseURL(s string) (*url.URL, error) {
	if s == "" {
		return nil, errors.New("is empty")
	}
	for _, r := range s {
		if r <= ' ' || r > '~' || strings.ContainsRune("\"<>\\^`{|}", r) {
			return nil, fmt.Errorf("must not contain %+q (use percent-encoding, or punycode in a host)", r)
		}
	}
	u, err := url.Parse(s)
	if err != nil {
		return nil, fmt.Errorf("is not a URL: %w", errors.Unwrap(err))
	}
	switch {
	case !strings.HasPrefix(s, "https://") && !strings.HasPrefix(s, "http://"):
		return nil, errors.New("must begin with https://")
	case u.Hostname() == "":
		return nil, errors.New("has no host")
	case u.User != nil:
		return nil, errors.New("must not have user information")
	case u.Scheme == "http" && !loopback.Strict(u.Hostname()):
		return nil, errors.New("must use https (http is for localhost, 127.0.0.0/8 and ::1 only)")
	case strings.Contains(s, "#"):
		return nil, errors.New("must not have a fragment")
	}
	if u.Port() != "" || strings.HasSuffix(u.Host, ":") {
		if n, err := strconv.ParseUint(u.Port(), 10, 16); err != nil || n == 0 {
			return nil, errors.New("has a port that is not between 1 and 65535")
		}
	}
	for segment := range strings.SplitSeq(u.Path, "/") {
		if segment == "." || segment == ".." {
			return nil, errors.New("must not have dot segments in its path")
		}
	}
	return u, nil
}

// quoteURL makes a URL fit for an error: bounded, and without user information.
func quoteURL(s string) string {
	if scheme, rest, ok := strings.Cut(s, "://"); ok {
		authority, _, _ := strings.Cut(rest, "/")
		if at := strings.LastIndex(authority, "@"); at >= 0 {
			s = scheme + "://..." + rest[at:]
		}
	}
	return fmt.Sprintf("%.200q", s)
}
