package oauthclient

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/internal/loopback"
)

// ParseURL applies the rules that issuers, resources and endpoints share. Its
// errors complete a sentence whose subject is the URL.
func ParseURL(s string) (*url.URL, error) {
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
	case strings.ContainsAny(u.Hostname(), "*!$&'()+,;="): // RFC 3986 allows these, but no host has them
		return nil, errors.New(`must name one host, with no "*" or other punctuation in it`)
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

// QuoteURL makes a URL fit for an error: bounded, and without user information.
func QuoteURL(s string) string {
	if scheme, rest, ok := strings.Cut(s, "://"); ok {
		authority, _, _ := strings.Cut(rest, "/")
		if at := strings.LastIndex(authority, "@"); at >= 0 {
			s = scheme + "://..." + rest[at:]
		}
	}
	return fmt.Sprintf("%.200q", s)
}

// CheckEndpoint checks the URL of one of issuer's endpoints, which may have any query
// but no fragment (RFC 6749, sections 3.1 and 3.2). Its errors read as those of [ParseURL].
func CheckEndpoint(endpoint, issuer string) error {
	plain, query, _ := strings.Cut(endpoint, "?")
	_, err := ParseURL(plain)
	switch {
	case err != nil:
		return err
	case strings.Contains(query, "#"):
		return errors.New("must not have a fragment")
	case strings.HasPrefix(issuer, "https:") && !strings.HasPrefix(endpoint, "https:"):
		return errors.New("must use https, as its issuer does")
	}
	return nil
}
