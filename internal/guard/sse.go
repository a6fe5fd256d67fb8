package guard

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
)

// The HTTP+SSE transport (MCP 2024-11-05) has its session ID in the query of the URL that a
// stream's first event names. The SDKs differ over the parameter's name.
var (
	sseParameters = []string{"sessionid", "sessionId", "session_id"}
	sseParameter  = regexp.MustCompile(`[?&](?:` + strings.Join(sseParameters, "|") + `)=`)
	sseEndpoint   = regexp.MustCompile(`(?m)^event: ?endpoint\r?\ndata:.*` + sseParameter.String() + `([^&\s]+)[&\r\n]`)
)

// bindEndpoint returns a stream's first write with its session ID bound. An ID that it misses
// stays unbound, and so works for nobody.
func (s *stream) bindEndpoint(p []byte) []byte {
	match := sseEndpoint.FindSubmatchIndex(p)
	// A server may echo its request's URL, so of two IDs either may be someone else's.
	if match == nil || len(sseParameter.FindAllIndex(p, 2)) > 1 {
		return p
	}
	start, end := match[2], match[3]
	id, err := url.QueryUnescape(string(p[start:end]))
	if err != nil {
		return p
	}
	bound := url.QueryEscape(s.guard.bindSession(id, OwnerOf(s.principal)))
	return slices.Concat(p[:start], []byte(bound), p[end:])
}

// enterSSESession is [stream.enterSession] for a message that is posted to such a URL.
func (s *stream) enterSSESession(r *http.Request) error {
	if r.URL.RawQuery == "" || r.Method != http.MethodPost {
		return nil
	}
	// What cannot be read is dropped, since a server behind a proxy might find an ID in it.
	query, err := url.ParseQuery(r.URL.RawQuery)
	caller, changed := OwnerOf(s.principal), err != nil
	for _, name := range sseParameters {
		for i, bound := range query[name] {
			opened, anonymous, err := s.guard.openSession(bound, caller)
			if err != nil {
				return err
			}
			// The answer would go out on a stream that has no grant for the guard to watch.
			if anonymous && caller.Subject != "" {
				return catalog.UnknownSession.Withf("Its stream was opened without a token.")
			}
			query[name][i], s.enteredID, changed = opened.id, opened.id, true
		}
	}
	if changed {
		address := *r.URL
		address.RawQuery = query.Encode()
		r.URL, r.RequestURI = &address, address.RequestURI()
	}
	return nil
}
