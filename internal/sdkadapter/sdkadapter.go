// Package sdkadapter is what the adapters for MCP SDKs share. It knows no SDK.
package sdkadapter

import (
	"errors"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/guard"
	"github.com/gooauthmcp/go-oauthmcp/internal/redirect"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// An Adapter joins one handler of an SDK to a server's guard.
type Adapter struct {
	Server *oauthmcp.Server
	Guard  *guard.Guard
	Idle   IdleSessions
	// ServersDiffer is set if a rule may well be for a tool that only another server has.
	ServersDiffer bool
	// logged holds each [staleRuleError] that has been reported.
	logged sync.Map
}

// New returns an adapter for srv.
func New(srv *oauthmcp.Server) *Adapter {
	g := srv.Protect(nil).(*guard.Handler).Guard
	return &Adapter{Server: srv, Guard: g, Idle: IdleSessions{Timeout: g.SessionIdleTimeout}}
}

// Handler passes on to next only what a guard has let in, in a session of the caller's own.
func (a *Adapter) Handler(name string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if p := guard.FromContext(r.Context()); p == nil || (p.Subject == "" && p.ResourceURL == "") {
			a.Server.WriteError(w, r, catalog.HostMistake.Because(errors.New(name+" is not wrapped in Server.Protect")))
			return
		}
		if err := a.Guard.ServeVerified(w, r, next); err != nil {
			a.Server.WriteError(w, r, err)
		}
	})
}

// MayBeRebound reports whether a web page may have reached a server on loopback by pointing its
// own name at it. Such a page has no token. Unlike the SDKs' checks, this one lets a proxy on the
// same machine keep the resource's host.
func MayBeRebound(r *http.Request) bool {
	p := guard.FromContext(r.Context())
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	if p.Subject != "" || local == nil || !local.IP.IsLoopback() {
		return false
	}
	sent, err := redirect.Parse("https://" + r.Host)
	own, ownErr := url.Parse(p.ResourceURL)
	return err != nil || ownErr != nil || (!sent.Loopback && !strings.EqualFold(sent.Host, own.Hostname()))
}

// Declare returns an MCP server's extensions with the authorization extensions that are on.
func (a *Adapter) Declare(extensions map[string]any) map[string]any {
	all := map[string]any{}
	for _, id := range a.Server.Extensions() {
		all[id] = map[string]any{}
	}
	if len(all) == 0 {
		return extensions
	}
	maps.Copy(all, extensions)
	return all
}
