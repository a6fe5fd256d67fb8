// Package httpapi is what all of the server's endpoints share: their addresses, the reading of
// parameters within limits, CORS, and error responses.
package httpapi

import (
	"net/url"
	"slices"
	"strings"
)

// An Endpoint is a path below Config.PathPrefix.
type Endpoint string

// The endpoints.
const (
	Authorize           Endpoint = "/authorize"
	Token               Endpoint = "/token"
	Register            Endpoint = "/register"
	Revoke              Endpoint = "/revoke"
	Introspect          Endpoint = "/introspect"
	Connections         Endpoint = "/connections"
	Link                Endpoint = "/link"
	Device              Endpoint = "/device"
	DeviceAuthorization Endpoint = "/device-authorization"
	Errors              Endpoint = "/errors"
	GlobalRevocation    Endpoint = "/global-revocation"
	BackchannelLogout   Endpoint = "/backchannel-logout"
	UserInfo            Endpoint = "/userinfo"
	// KeySet is always served, so it keeps clear of the names that a host's older server may have.
	KeySet Endpoint = "/openid/jwks"
)

// Callback returns the endpoint to which a sign-in provider sends people back. Each provider
// has its own, against mix-up (RFC 9700 §4.4.2.2).
func Callback(providerID string) Endpoint { return Endpoint("/callback/" + providerID) }

// URLs are one issuer's addresses. They come from the configuration and never from a request,
// whose Host header anyone can choose.
type URLs struct {
	// Issuer is Origin followed by BasePath.
	Issuer, Origin, BasePath string
	// Identifier is the issuer as clients see it (RFC 8414 §2), and PublishedToken the token endpoint
	// that they are told of. After a move these are the old server's: the first may end in a slash.
	Identifier, PublishedToken string
	prefix                     string
}

// NewURLs returns the addresses of an issuer whose endpoints are below prefix.
func NewURLs(issuer, prefix string) URLs {
	urls := URLs{Issuer: issuer, Identifier: issuer, prefix: prefix}
	if u, err := url.Parse(issuer); err == nil {
		urls.Origin, urls.BasePath = strings.TrimSuffix(issuer, u.Path), u.Path
	}
	urls.PublishedToken = urls.URL(Token)
	return urls
}

// Path returns an endpoint's whole path.
func (u URLs) Path(e Endpoint) string { return u.BasePath + u.prefix + string(e) }

// URL returns an endpoint's absolute URL.
func (u URLs) URL(e Endpoint) string { return u.Origin + u.Path(e) }

// IsEndpoint reports whether path belongs to an endpoint, whether or not that is switched on.
func (u URLs) IsEndpoint(path string) bool {
	named := []Endpoint{Authorize, Token, Register, Revoke, Introspect, Connections, Link, Device, DeviceAuthorization, Errors, GlobalRevocation, BackchannelLogout, UserInfo, KeySet}
	return strings.HasPrefix(path, u.Path(Callback(""))) ||
		slices.ContainsFunc(named, func(e Endpoint) bool { return path == u.Path(e) })
}
