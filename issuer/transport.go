package issuer

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/internal/bounded"
	"github.com/gooauthmcp/go-oauthmcp/internal/oauthclient"
	"github.com/gooauthmcp/go-oauthmcp/internal/sliceset"
)

// maxRefusal bounds the body of a 401 or 403 that is kept while the session answers it.
const maxRefusal = 1 << 20

// HTTPClient returns a client that adds the session's token to requests for the MCP
// server's URL. A request for any other URL fails with [ErrMismatch], and
// redirects are not followed.
//
// After a 401 it refreshes the token. It calls [Client.SignIn] if the session has ended, and
// for a 403 that names a scope which the session lacks (step-up). It does each of these three
// at most once for a request, and then repeats the request, if its body can be had again from
// [http.Request.GetBody]. A refusal that remains is returned as the response.
func (s *Session) HTTPClient() *http.Client {
	e := s.current().endpoint
	hc := oauthclient.NewHTTPClient(e.client.HTTPClient, 0) // a timeout would cut off streams
	hc.Transport = &transport{session: s, url: e.server.url, base: cmp.Or(hc.Transport, http.DefaultTransport)}
	return hc
}

// A transport authorizes the requests for one URL, whatever their query, and passes on no others.
type transport struct {
	session *Session
	url     *url.URL
	base    http.RoundTripper
}

func (t *transport) RoundTrip(r *http.Request) (*http.Response, error) {
	if withoutQuery(r.URL) != withoutQuery(t.url) {
		closeBody(r)
		return nil, fmt.Errorf("%w: the session's token is only for %s", ErrMismatch, oauthclient.QuoteURL(withoutQuery(t.url)))
	}
	// A DELETE ends an MCP session, which is no reason to open a browser.
	mayAsk := r.Method != http.MethodDelete && t.session.current().signInFunc() != nil
	left := &remedies{session: t.session, refresh: true, signIn: mayAsk, stepUp: mayAsk}
	g, err := left.usableGrant(r.Context(), nil)
	if err != nil {
		closeBody(r)
		return nil, err
	}
	for body := r.Body; ; {
		attempt := r.Clone(r.Context())
		attempt.Body = body
		g.token.SetAuthHeader(attempt)
		resp, err := t.base.RoundTrip(attempt)
		if err != nil {
			return nil, err
		}
		if g, err = left.answer(r.Context(), resp, g); err != nil {
			return nil, err
		}
		if g == nil {
			return resp, nil
		}
		if body != nil && body != http.NoBody {
			if r.GetBody == nil {
				return resp, nil
			}
			if body, err = r.GetBody(); err != nil {
				return nil, err
			}
		}
	}
}

// remedies are what a session may still try for one request.
type remedies struct {
	session                 *Session
	refresh, signIn, stepUp bool
}

// answer deals with the response to a request that was made with used. It returns the grant
// with which to repeat the request, or nil if the response stands.
func (left *remedies) answer(ctx context.Context, resp *http.Response, used *grant) (*grant, error) {
	rejected := resp.StatusCode == http.StatusUnauthorized && (left.refresh || left.signIn)
	needed := insufficientScope(resp)
	// Asking again for scopes that were granted would only repeat the refusal.
	stepUp := left.stepUp && !sliceset.ContainsAll(used.scopes, needed)
	if !rejected && !stepUp {
		return nil, nil
	}
	if err := releaseConnection(resp); err != nil {
		return nil, err
	}
	switch {
	case stepUp:
		left.stepUp = false
		return left.session.signInAgain(ctx, used, needed)
	case left.refresh:
		left.refresh = false
		g, err := left.usableGrant(ctx, used)
		if errors.Is(err, ErrSignInRequired) {
			return nil, nil // the 401 says just that
		}
		return g, err
	}
	left.signIn = false
	return left.session.signInAgain(ctx, used, nil)
}

// usableGrant is [Session.usableGrant], with a new sign-in if only that can help.
func (left *remedies) usableGrant(ctx context.Context, rejected *grant) (*grant, error) {
	g, err := left.session.usableGrant(rejected)
	if err == nil {
		return g, nil
	}
	if !left.signIn || !errors.Is(err, ErrSignInRequired) && !left.session.issuerChanged(ctx, g) {
		return nil, err
	}
	left.signIn = false
	return left.session.signInAgain(ctx, g, nil)
}

// insufficientScope returns the scopes that a 403 asks for (RFC 6750, section 3.1).
func insufficientScope(resp *http.Response) []string {
	if resp.StatusCode != http.StatusForbidden {
		return nil
	}
	params := bearerChallenge(resp.Header.Values("WWW-Authenticate"))
	if params["error"] != "insufficient_scope" {
		return nil
	}
	return strings.Fields(params["scope"])
}

// releaseConnection moves a response's body into memory, since a sign-in can take minutes.
func releaseConnection(resp *http.Response) error {
	defer resp.Body.Close()
	body, err := bounded.ReadAll(resp.Body, maxRefusal)
	if err != nil {
		return fmt.Errorf("issuer: reading a response with status %d: %w", resp.StatusCode, err)
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return nil
}

func closeBody(r *http.Request) {
	if r.Body != nil {
		_ = r.Body.Close()
	}
}

func withoutQuery(u *url.URL) string {
	return u.Scheme + "://" + strings.ToLower(u.Host) + strings.TrimSuffix(u.EscapedPath(), "/")
}
