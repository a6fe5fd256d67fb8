package guard

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
)

// The guard sees none of the messages on a connection that has changed to another protocol.

// h2c is HTTP/2 without TLS, which Java's client offers with every request.
const h2c = "h2c"

// asksToUpgrade reports whether a request is for another protocol (RFC 9110 §7.8), such as WebSocket,
// at or below the MCP endpoint. Beside that, a host may guard sockets that carry no MCP.
func asksToUpgrade(r *http.Request, res *resource.Resource) bool {
	if !slices.ContainsFunc(r.Header["Upgrade"], func(protocols string) bool { return protocols != h2c }) {
		return false
	}
	return strings.TrimSuffix(r.URL.Path, "/") == res.Path || (res.Path != "" && strings.HasPrefix(r.URL.Path, res.Path+"/"))
}

// declineH2C takes that offer out of the handler's copy of a request. A reverse proxy would pass it
// on, and then tunnel any request to the server behind it.
func declineH2C(r *http.Request) {
	if slices.ContainsFunc(r.Header["Upgrade"], func(protocols string) bool { return strings.Contains(strings.ToLower(protocols), h2c) }) {
		r.Header = maps.Clone(r.Header)
		delete(r.Header, "Upgrade")
	}
}
