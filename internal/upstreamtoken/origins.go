package upstreamtoken

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/gooauthmcp/go-oauthmcp/internal/oauthclient"
)

// Origins are the origins (RFC 6454 §4) of a provider's API.
type Origins []origin

// An origin's host may begin with "*.", which stands for one label.
type origin struct{ scheme, host, port string }

var defaultPorts = map[string]string{"http": "80", "https": "443"}

func originOf(u *url.URL) origin {
	return origin{u.Scheme, strings.ToLower(u.Hostname()), cmp.Or(u.Port(), defaultPorts[u.Scheme])}
}

// ParseOrigins checks a list of origins. Its error reads on from the list's name.
func ParseOrigins(list []string) (Origins, error) {
	var origins Origins
	for _, text := range list {
		withoutStar := strings.Replace(text, "://*.", "://", 1)
		u, err := oauthclient.ParseURL(withoutStar)
		if err != nil {
			return nil, fmt.Errorf("has %s, which %w", oauthclient.QuoteURL(text), err)
		}
		o, hasStar := originOf(u), withoutStar != text
		if u.RequestURI() != "/" || strings.Contains(o.host, "*") || (hasStar && !strings.Contains(o.host, ".")) {
			return nil, fmt.Errorf("has %q, which is not an origin such as https://api.example.com or https://*.example.com", text)
		}
		if hasStar {
			o.host = "*." + o.host
		}
		origins = append(origins, o)
	}
	return origins, nil
}

func (list Origins) contain(u *url.URL) bool {
	// IDNA and strings.ToLower differ: "\u0130" is "i" only to the second.
	if strings.ContainsFunc(u.Host, func(r rune) bool { return r > unicode.MaxASCII }) {
		return false
	}
	exact := originOf(u)
	_, parent, _ := strings.Cut(exact.host, ".")
	return slices.Contains(list, exact) || slices.Contains(list, origin{exact.scheme, "*." + parent, exact.port})
}
