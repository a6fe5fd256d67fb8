package issuer

import (
	"errors"
	"fmt"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/internal/oauthclient"
)

// An ID is an issuer identifier: the URL that names an authorization server.
// IDs are compared byte for byte, with ==. A trailing slash, a capital letter or
// a default port makes another issuer.
type ID string

// Parse checks that s can be an issuer identifier, and returns it unchanged. It
// must be an https URL, or an http one on loopback (localhost, 127.0.0.0/8 or
// ::1), without a query, fragment, user information or dot segments.
func Parse(s string) (ID, error) {
	u, err := oauthclient.ParseURL(s)
	if err == nil && (u.RawQuery != "" || u.ForceQuery) {
		err = errors.New("must not have a query")
	}
	if err != nil {
		return "", fmt.Errorf("issuer: identifier %s %w", oauthclient.QuoteURL(s), err)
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
