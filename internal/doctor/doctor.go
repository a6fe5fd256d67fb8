// Package doctor finds out whether MCP clients can sign in to a server, by walking discovery as
// each of them does. It goes no further than the sign-in page, and registers no client.
//
// The server may be anyone's. What it sends is bounded, and a [Report] has no text that is unsafe
// on a terminal.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/netpolicy"
	"github.com/gooauthmcp/go-oauthmcp/internal/oauthclient"
	"github.com/gooauthmcp/go-oauthmcp/internal/weborigin"
)

// Options say how to examine a server.
type Options struct {
	// Clients are those of [ClientIDs] that must be able to connect. If it is empty, all must, but
	// for hosted ones where the server is not public, and web pages unless Origin is set.
	Clients []string
	// Origin is that of a web page that must be able to connect.
	Origin string
	// Preregistered means that clients are given their IDs by hand.
	Preregistered bool
	// Timeout bounds each request.
	Timeout time.Duration
	// Transport sends the requests. If nil, it is like [http.DefaultTransport].
	Transport http.RoundTripper
}

// An examination is what all clients' walks share.
type examination struct {
	Options
	*fetcher
	mcpURL string
	// resource is mcpURL without its query, which may be a secret.
	resource *url.URL
	report   Report
}

// Examine reports on the MCP server at mcpURL. An error means that the arguments are wrong, or
// that ctx has ended; whatever is wrong with the server is a finding.
func Examine(ctx context.Context, mcpURL string, opts Options) (Report, error) {
	resource, err := parseMCPURL(mcpURL)
	if err != nil {
		return Report{}, err
	}
	chosen, err := chooseClients(opts.Clients)
	if err != nil {
		return Report{}, err
	}
	if opts.Origin != "" {
		if u, err := url.Parse(opts.Origin); err != nil || u.Host == "" || weborigin.Of(u) != opts.Origin {
			return Report{}, errors.New("an origin is a scheme and a host, in lower case and with no final slash, like https://app.example.com")
		}
		chosen |= webPage
	}
	e := &examination{Options: opts, fetcher: newFetcher(opts, resource), mcpURL: mcpURL, resource: resource}
	defer e.client.CloseIdleConnections()
	e.report = Report{URL: resource.String(), OK: true, Findings: []Finding{}}

	for _, c := range clients {
		if chosen.has(c.set) {
			w := &walk{examination: e, client: c, verdict: CanConnect}
			w.run(ctx)
			e.report.add(w)
		}
	}
	if err := ctx.Err(); err != nil {
		return Report{}, err
	}
	e.report.sort()
	return e.report, nil
}

// parseMCPURL lets plain HTTP through, so that it can be a finding.
func parseMCPURL(s string) (*url.URL, error) {
	secure := s
	if rest, ok := strings.CutPrefix(s, "http://"); ok {
		secure = "https://" + rest
	}
	u, err := oauthclient.ParseURL(secure)
	if err != nil {
		return nil, fmt.Errorf("the MCP URL %w", err)
	}
	u.Scheme, _, _ = strings.Cut(s, ":")
	u.RawQuery, u.ForceQuery = "", false
	return u, nil
}

// A walk is one client's way from the MCP URL to the sign-in page. It goes on past a fault
// where it can, so that one run names several.
type walk struct {
	*examination
	client  client
	verdict Verdict
	met     []encounter
}

func (w *walk) run(ctx context.Context) {
	first, ok := w.checkEndpoint(ctx)
	if !ok {
		return
	}
	if w.client.set == webPage {
		w.checkEndpointCORS(ctx, first.url)
	}
	if w.outOfReach() {
		w.meet(notPublic, "%s is not a public address.", quote(w.resource.Host))
	}
	server, ok := w.discover(ctx, first)
	if !ok {
		return
	}
	w.checkCodeFlow(server)
	w.checkIdentification(ctx, server)
	w.checkAuthorizationEndpoint(ctx, server)
	w.checkTokenEndpoint(ctx, server)
}

// outOfReach reports whether the client's requests would come from its vendor, and not arrive.
func (w *walk) outOfReach() bool { return hosted.has(w.client.set) && w.network == netpolicy.Private }

// required reports whether the server passes only if this client can connect.
func (w *walk) required() bool {
	if len(w.Clients) > 0 {
		return true
	}
	return !w.outOfReach() && (w.client.set != webPage || w.Origin != "")
}
