package doctor

import (
	"net/url"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/internal/loopback"
	"github.com/gooauthmcp/go-oauthmcp/internal/oauthclient"
	"github.com/gooauthmcp/go-oauthmcp/internal/weborigin"
)

func sameOrigin(a, b string) bool {
	first, errA := url.Parse(a)
	second, errB := url.Parse(b)
	return errA == nil && errB == nil && first.Host != "" && weborigin.Of(first) == weborigin.Of(second)
}

// isInsecure reports whether a URL would send tokens over a network in the clear.
func isInsecure(u *url.URL) bool { return u.Scheme == "http" && !loopback.Is(u.Hostname()) }

// quoteAddress leaves out a URL's query, which may be a secret.
func quoteAddress(address string) string {
	plain, _, _ := strings.Cut(address, "?")
	return quote(plain)
}

// checkReference reports whether a client could use a URL that the server gives under a name.
func (w *walk) checkReference(name, address string) bool {
	u, err := url.Parse(address)
	if err == nil && u.Host != "" {
		if w.checkHost(u) != nil && u.User == nil {
			w.meet(privateAddress, "The %s, %s, is not a public address, so it was not tried.", name, quote(address))
			return false
		}
		if isInsecure(u) {
			w.meet(insecureURL, "The %s, %s, is plain HTTP.", name, quote(address))
			return false
		}
	}
	if err := oauthclient.CheckEndpoint(strings.Replace(address, "http://", "https://", 1), ""); err != nil {
		w.meet(invalidMetadata, "The %s, %s, %.200s.", name, quote(address), err)
		return false
	}
	return true
}
