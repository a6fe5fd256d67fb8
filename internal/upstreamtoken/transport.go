package upstreamtoken

import (
	"fmt"
	"net/http"

	"golang.org/x/oauth2"
)

// A Transport adds a person's token to requests for their provider's API (RFC 6750 §2.1), and to
// no others. An oauth2.Transport would add it again after each redirect, to any host.
type Transport struct {
	Provider string
	API      Origins
	Token    func() (*oauth2.Token, error)
	Base     http.RoundTripper
}

// RoundTrip implements [http.RoundTripper].
func (t *Transport) RoundTrip(r *http.Request) (*http.Response, error) {
	sent, err := t.authorize(r)
	if err != nil {
		if r.Body != nil {
			_ = r.Body.Close()
		}
		return nil, err
	}
	resp, err := t.Base.RoundTrip(sent)
	if err != nil {
		return nil, err
	}
	resp.Request = r // which has no token, and links a redirect to the request before it
	return resp, nil
}

func (t *Transport) authorize(r *http.Request) (*http.Request, error) {
	if r.Response == nil && !t.API.contain(r.URL) {
		return nil, fmt.Errorf("oauthmcp: %s://%s is not among the APIOrigins of a provider %q in Config.Providers", r.URL.Scheme, r.URL.Host, t.Provider)
	}
	if !t.stayedAtAPI(r) {
		return r, nil // APIs redirect downloads to other hosts
	}
	token, err := t.Token()
	if err != nil {
		return nil, err
	}
	authorized := r.Clone(r.Context())
	token.SetAuthHeader(authorized)
	return authorized, nil
}

// stayedAtAPI looks at every redirect that led to r, so that another host cannot choose a request
// to be made as the person.
func (t *Transport) stayedAtAPI(r *http.Request) bool {
	for r != nil && t.API.contain(r.URL) {
		if r.Response == nil {
			return true
		}
		r = r.Response.Request
	}
	return false
}
