package issuer

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/oauthclient"
)

// A Session is a finished sign-in to one MCP server. It is an [oauth2.TokenSource],
// and is safe for concurrent use.
type Session struct {
	endpoint *tokenEndpoint

	mu    sync.Mutex
	token *oauth2.Token
}

// Token returns a valid token, refreshing it if it has expired. An [*Error] whose
// code is "invalid_grant" means that the person must sign in again.
func (s *Session) Token() (*oauth2.Token, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.token.Valid() {
		if s.token.RefreshToken == "" {
			return nil, expiredError{}
		}
		// No caller may cancel this: its answer holds the only copy of the next refresh token.
		token, err := s.endpoint.result(s.endpoint.oauth.Refresh(context.Background(), s.token.RefreshToken))
		if err != nil {
			return nil, err
		}
		s.token = token
	}
	return new(*s.token), nil
}

// HTTPClient returns a client that adds the session's token to requests for the MCP
// server's URL. A request for any other URL fails with [ErrMismatch], and
// redirects are not followed.
func (s *Session) HTTPClient() *http.Client {
	hc := oauthclient.NewHTTPClient(s.endpoint.client.HTTPClient, 0) // a timeout would cut off streams
	hc.Transport = &boundTransport{
		url:  s.endpoint.server.url,
		next: &oauth2.Transport{Source: s, Base: hc.Transport},
	}
	return hc
}

// A boundTransport passes on only the requests for one URL, whatever their query.
type boundTransport struct {
	url  *url.URL
	next http.RoundTripper
}

func (t *boundTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if withoutQuery(r.URL) != withoutQuery(t.url) {
		if r.Body != nil {
			_ = r.Body.Close()
		}
		return nil, fmt.Errorf("%w: the session's token is only for %s", ErrMismatch, oauthclient.QuoteURL(withoutQuery(t.url)))
	}
	return t.next.RoundTrip(r)
}

func withoutQuery(u *url.URL) string {
	return u.Scheme + "://" + strings.ToLower(u.Host) + strings.TrimSuffix(u.EscapedPath(), "/")
}
