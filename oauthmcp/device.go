package oauthmcp

import (
	"cmp"
	"net/http"

	"github.com/gooauthmcp/go-oauthmcp/internal/capacity"
	"github.com/gooauthmcp/go-oauthmcp/internal/device"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/httpapi"
	"github.com/gooauthmcp/go-oauthmcp/internal/mistakes"
	"github.com/gooauthmcp/go-oauthmcp/internal/tokenapi"
)

// GrantTypeDeviceCode is what a [Client] lists in its GrantTypes to use the device flow.
const GrantTypeDeviceCode = "urn:ietf:params:oauth:grant-type:device_code"

// DeviceFlow lets a program that has no browser get a token for a person (RFC 8628). It shows a
// short code, which the person types on this server's page, on any other device.
//
// No redirect proves which program is asking, so someone can start the flow and talk a person into
// typing their code. The pages warn of that, and consent is never skipped.
type DeviceFlow struct {
	// AnyClient also opens it to clients that register themselves or have a metadata document, if
	// they list [GrantTypeDeviceCode]. Without it, only those that the host has registered can.
	// No redirect proves who such a client is. So [New] refuses it beside Config.RedirectAllowlist,
	// and unless the client must authenticate, a [ClientPolicy] is also asked about it as a
	// self-registered one, and a tenant's list of clients does not admit it.
	AnyClient bool
	// Rate is how many device codes each replica gives out a second (10), after a burst of 100
	// seconds' worth. Confidential clients that the host has registered have as many again.
	Rate float64
}

// DeviceAuthorizationHandler serves the endpoint at which a client begins the device flow.
func (s *Server) DeviceAuthorizationHandler() http.Handler {
	return s.asIssuer(s.tokens.DeviceAuthorizationHandler())
}

// DeviceHandler serves the page on which a person types a device's code, and then its consent page.
func (s *Server) DeviceHandler() http.Handler {
	return s.asIssuer(s.browser.handler(httpapi.Device, (*browser).showDevice, (*browser).answerDevice))
}

func (c *Config) validateDeviceFlow(m *mistakes.List) {
	if c.DeviceFlow == nil {
		return
	}
	if !c.hasBrowserSignIn() {
		m.Add("DeviceFlow", "nobody could sign in to approve a device; set Authenticator, Providers or ProviderResolver")
	}
	if c.DeviceFlow.AnyClient && len(c.RedirectAllowlist) > 0 {
		m.Add("DeviceFlow.AnyClient", "would let any client past RedirectAllowlist, since the device flow has no redirect; "+
			"leave it off, and list each device's client in Clients")
	}
	if !(c.DeviceFlow.Rate >= 0) {
		m.Add("DeviceFlow.Rate", "must be positive")
	}
}

// newDevices returns the browser's and the clients' parts of the device flow, or nil for both.
func newDevices(c *Config, grants *grant.Manager, meter *capacity.Meter) (*device.Requests, *tokenapi.Devices) {
	if c.DeviceFlow == nil {
		return nil, nil
	}
	requests := &device.Requests{Issuer: c.Issuer, Keys: grants.Keys, Store: grants.Store, Grants: grants}
	return requests, tokenapi.NewDevices(requests, cmp.Or(c.DeviceFlow.Rate, 10), c.ProviderResolver != nil, meter)
}
