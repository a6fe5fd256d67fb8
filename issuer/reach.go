package issuer

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/internal/netpolicy"
)

// A reach is where one MCP server's metadata may send the client. A public server must not lead it
// into a private network (RFC 9728, section 7.7), except to an issuer that the program has named.
type reach struct {
	client *Client
	// network is the MCP server's.
	network netpolicy.Network
}

func (r reach) mayBePrivate(u *url.URL) bool {
	return r.network == netpolicy.Private || slices.ContainsFunc(r.client.Credentials, func(cr Credentials) bool {
		named, err := url.Parse(string(cr.Issuer))
		return err == nil && strings.EqualFold(named.Host, u.Host)
	})
}

// check judges a URL by its spelling. Where a name leads is checked when it is dialled.
func (r reach) check(u *url.URL) error {
	if r.mayBePrivate(u) {
		return nil
	}
	return explainPrivate(netpolicy.Policy{}.CheckHost(u.Hostname()))
}

// httpClient returns the client for the URLs that have passed [reach.check].
func (r reach) httpClient() *http.Client {
	hc := r.client.httpClient()
	hc.Transport = reachTransport{r, hc.Transport}
	return hc
}

type reachTransport struct {
	reach
	base http.RoundTripper
}

func (t reachTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if t.network == netpolicy.Hidden || t.mayBePrivate(req.URL) {
		return t.base.RoundTrip(req)
	}
	resp, err := netpolicy.SendPublic(t.base, req)
	return resp, explainPrivate(err)
}

func explainPrivate(err error) error {
	if errors.Is(err, netpolicy.ErrNotPublic) {
		return fmt.Errorf("is out of a public MCP server's reach: %w; if the issuer there is yours, give the client Credentials for it", err)
	}
	return err
}
