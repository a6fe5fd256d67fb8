package doctor

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/internal/bounded"
	"github.com/gooauthmcp/go-oauthmcp/internal/loopback"
	"github.com/gooauthmcp/go-oauthmcp/internal/netpolicy"
	"github.com/gooauthmcp/go-oauthmcp/internal/oauthclient"
	"github.com/gooauthmcp/go-oauthmcp/internal/weborigin"
)

const (
	maxHeaders   = 64 << 10
	maxBody      = 256 << 10
	maxRedirects = 5
)

// A request is comparable, so that the clients that would all send it share one answer.
type request struct {
	method, url       string
	contentType, body string
	token, session    string
	// origin is set as a web page would, and preflight is the method that an OPTIONS asks about.
	origin, preflight string
}

// A fetcher sends each request once, and only where the MCP server may send its clients.
type fetcher struct {
	client *http.Client
	mcp    *url.URL
	// network is where the first request, which is to the MCP server, found it.
	network netpolicy.Network
	answers map[request]*response
}

func newFetcher(opts Options, mcp *url.URL) *fetcher {
	transport := opts.Transport
	if transport == nil {
		standard := http.DefaultTransport.(*http.Transport).Clone()
		standard.MaxResponseHeaderBytes = maxHeaders
		transport = standard
	}
	client := oauthclient.NewHTTPClient(&http.Client{Transport: transport}, opts.Timeout)
	return &fetcher{client: client, mcp: mcp, answers: map[request]*response{}}
}

// send follows no redirect.
func (f *fetcher) send(ctx context.Context, r request) *response {
	if f.answers[r] == nil {
		f.answers[r] = f.exchange(ctx, r)
	}
	return f.answers[r]
}

// follow follows redirects, but for those that would change the request or take it to another
// origin with its body. The last response is a redirect if it stopped there.
func (f *fetcher) follow(ctx context.Context, r request) *response {
	resp := f.send(ctx, r)
	for range maxRedirects {
		next := resp.location()
		keepsBody := resp.status == http.StatusTemporaryRedirect || resp.status == http.StatusPermanentRedirect
		if next == "" || (r.method != http.MethodGet && (!keepsBody || !sameOrigin(r.url, next))) {
			break
		}
		r.url = next
		resp = f.send(ctx, r)
	}
	return resp
}

func (f *fetcher) exchange(ctx context.Context, r request) *response {
	req, err := http.NewRequestWithContext(ctx, r.method, r.url, strings.NewReader(r.body))
	if err != nil {
		return &response{url: r.url, err: withoutURL(err)}
	}
	r.setHeaders(req.Header)
	resp, err := f.do(req)
	if err != nil {
		return &response{url: r.url, err: withoutURL(err)}
	}
	defer resp.Body.Close()
	answer := &response{url: r.url, status: resp.StatusCode, header: resp.Header}
	if answer.mediaType() != "text/event-stream" { // which may never end
		answer.body, answer.err = bounded.ReadAll(resp.Body, maxBody)
	}
	return answer
}

// preflightHeaders are those of an MCP call that a browser must ask leave for.
var preflightHeaders = []string{"authorization", "content-type", "mcp-protocol-version"}

func (r request) setHeaders(h http.Header) {
	h.Set("User-Agent", "oauthmcp-doctor")
	h.Set("Accept", "application/json, text/event-stream")
	for name, value := range map[string]string{
		"Content-Type": r.contentType, "Mcp-Session-Id": r.session, "Origin": r.origin, "Access-Control-Request-Method": r.preflight,
	} {
		if value != "" {
			h.Set(name, value)
		}
	}
	if r.token != "" {
		h.Set("Authorization", "Bearer "+r.token)
	}
	if r.preflight != "" {
		h.Set("Access-Control-Request-Headers", strings.Join(preflightHeaders, ","))
	}
}

// do keeps a server from leading the doctor into a network that is more private than its own
// (RFC 9728 §7.7).
func (f *fetcher) do(req *http.Request) (resp *http.Response, err error) {
	if len(f.answers) == 0 {
		resp, f.network, err = netpolicy.Locate(f.client, req)
		return resp, err
	}
	if err := f.checkHost(req.URL); err != nil {
		return nil, err
	}
	client := *f.client
	if f.network == netpolicy.Public {
		client.Transport = publicOnly{client.Transport}
	}
	return client.Do(req)
}

// checkHost judges a URL by its spelling. Where a name leads is checked when it is dialled.
func (f *fetcher) checkHost(u *url.URL) error {
	if u.User != nil {
		return errors.New("the URL has user information")
	}
	if weborigin.Of(u) == weborigin.Of(f.mcp) {
		return nil
	}
	policy := netpolicy.Policy{Private: f.network == netpolicy.Private, Loopback: loopback.Is(f.mcp.Hostname())}
	return policy.CheckHost(u.Hostname())
}

type publicOnly struct{ base http.RoundTripper }

func (t publicOnly) RoundTrip(req *http.Request) (*http.Response, error) {
	return netpolicy.SendPublic(t.base, req)
}

func withoutURL(err error) error {
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return urlErr.Err
	}
	return err
}
