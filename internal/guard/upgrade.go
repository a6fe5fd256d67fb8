package guard

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
)

// The guard sees none of the messages on a connection that has changed to another protocol. A client
// that asks for a WebSocket cannot do without, and so is refused. Other offers, such as the h2c and
// TLS that Java's clients make unasked, are declined, as RFC 9110 §7.8 allows.

// offers reports whether r's Upgrade header names a protocol, which is in lower case.
func offers(r *http.Request, protocol string) bool {
	return slices.ContainsFunc(r.Header["Upgrade"], func(offered string) bool { return strings.Contains(strings.ToLower(offered), protocol) })
}

// isAtEndpoint reports whether r is at or below the MCP endpoint. Beside that, a host may guard
// sockets that carry no MCP.
func isAtEndpoint(r *http.Request, res *resource.Resource) bool {
	return strings.TrimSuffix(r.URL.Path, "/") == res.Path || (res.Path != "" && strings.HasPrefix(r.URL.Path, res.Path+"/"))
}

// declineUpgrade takes the offer out of the handler's copy of a request, if it would hide calls from
// the rules. That of h2c always goes: a reverse proxy would tunnel any request to the server behind it.
func declineUpgrade(r *http.Request, res *resource.Resource) {
	if len(r.Header["Upgrade"]) == 0 {
		return
	}
	if offers(r, "h2c") || (res != nil && res.Rules.ReadsBody && isAtEndpoint(r, res)) {
		r.Header = maps.Clone(r.Header)
		delete(r.Header, "Upgrade")
	}
}
