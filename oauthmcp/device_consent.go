package oauthmcp

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/internal/audit"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/clients"
	"github.com/gooauthmcp/go-oauthmcp/internal/device"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/httpapi"
	"github.com/gooauthmcp/go-oauthmcp/internal/seal"
	"github.com/gooauthmcp/go-oauthmcp/internal/sliceset"
)

// Once its code has been typed, a device's request goes the way of any authorization request: through
// the consent page, a provider and the choice of a workspace. Only its two ends differ. It is read from a
// sealed parameter, and its answer is stored for the device and not sent by a redirect.

const deviceParam = "device"

// A sealedDevice is a request whose code was typed in this browser.
type sealedDevice struct {
	Request device.Request `json:"device_request"`
}

func (sealedDevice) narrowsAccess() bool { return true }

// A deviceRequest is the part of an [authRequest] that stands in for the redirect URI.
type deviceRequest struct {
	device.Request
	// sealed is the request as it is in the address, and tenant the page's parameter.
	sealed, tenant string
}

// consentEndpoint returns where the request is read, and where its consent page is posted.
func (b *browser) consentEndpoint() httpapi.Endpoint {
	if b.forDevice {
		return httpapi.Device
	}
	return httpapi.Authorize
}

// readDeviceRequest is [browser.readRequest] for a device.
func (b *browser) readDeviceRequest(ctx context.Context, params url.Values) (err error) {
	if b.devices == nil {
		return catalog.NotFound
	}
	b.useLocales(params.Get("ui_locales"))
	b.event.GrantType, b.prompt = clients.DeviceCode, accountPrompt(params)
	opened, live := openForBrowser[sealedDevice](b, seal.Form, params.Get(deviceParam))
	d := &deviceRequest{Request: opened.Request, sealed: params.Get(deviceParam), tenant: b.pageTenant(params.Get("tenant"))}
	// A late Deny still has to end what an Allow has made.
	if !live || d.ClientID == "" || (!d.CanBeAnswered() && b.form.Get("decision") != "deny") {
		return b.withNewUserCode(d, catalog.UserCodeEnded)
	}
	b.event.ClientID = d.ClientID

	// Consent is never skipped: it is the person's only warning (RFC 8628 §5.4).
	req := &authRequest{device: d, challenge: grant.Challenge(d.Challenge), forceConsent: true}
	if req.client, err = b.clients.Lookup(b.lookups.Attach(ctx, d.ClientID), d.ClientID); err != nil {
		return err
	}
	b.lookups.Found.Add(d.ClientID)
	if err := b.clients.CheckDeviceFlow(req.client); err != nil {
		return err
	}
	if req.resource, err = b.resources.ByID(ctx, d.Resource); req.resource == nil {
		return cmp.Or[error](err, catalog.InvalidTarget.Withf("The device's resource is no longer served."))
	}
	b.request, b.event.Resource = req, req.resource.Address()
	if req.scopes, err = req.resource.Scopes.Choose(d.Scope, req.client.Scopes); err != nil {
		return err
	}
	req.openID.scopes = b.openID.Choose(d.Scope, req.resource.Scopes.Names, req.client.Scopes)
	// The parameter has what the person has left ticked, and can only narrow.
	if kept := sliceset.Intersection(req.scopes, strings.Fields(params.Get("scope"))); len(kept) > 0 {
		req.scopes = kept
	}
	return nil
}

// query is [authRequest.query] for a device.
func (d *deviceRequest) query(scope string) string {
	return strings.TrimPrefix(withParams("", "tenant", d.tenant, deviceParam, d.sealed, "scope", scope), "?")
}

// withNewUserCode returns err, and lets "Start again" ask for another code if that is the cure.
func (b *browser) withNewUserCode(d *deviceRequest, err error) error {
	if catalog.From(err).Entry == catalog.UserCodeEnded {
		b.start = b.devicePath(d.tenant)
	}
	return err
}

// onDevice returns how a client is shown in the device flow. A metadata document's host vouches only
// for its redirect URIs, so without one its name is anyone's to use.
func (c ClientInfo) onDevice() ClientInfo {
	c.SelfRegistered, c.Host = c.SelfRegistered || c.Host != "", ""
	return c
}

// describeDevice changes a consent page into a device's.
func (b *browser) describeDevice(view *ConsentPage) {
	view.UserCode, view.RedirectHost, view.RedirectURI, view.OnDevice = string(b.request.device.UserCode), "", "", false
	// They have just signed in to type the code, and will mean the same provider.
	s, _ := b.session()
	if slices.ContainsFunc(view.Providers, func(p ProviderChoice) bool { return p.ID == s.Provider }) {
		view.ChosenProvider = cmp.Or(view.ChosenProvider, s.Provider)
	}
}

// approveDevice stores a grant that has been admitted, for the device's next poll.
func (b *browser) approveDevice(ctx context.Context, g *grant.Grant) error {
	d := b.request.device
	approved, err := b.devices.Approve(ctx, d.Request, g)
	if err != nil {
		return b.withNewUserCode(d, err)
	}
	// A repeat is recorded too, since the first try may have ended in an outage.
	b.event.GrantID, b.event.Scopes = approved.ID, strings.Fields(approved.Scope+" "+approved.OpenID.Scope)
	b.audit.Record(ctx, b.event, audit.Approved, "")
	b.rememberApproval(approved)
	b.endDevice("allowed")
	return nil
}

// withOwnDeviceApproval adds a device's grant to those that a Deny ends, if it is known to be the
// person's own. The browser may not have heard of it: an Allow that ends in an outage can still reach
// the device, and so can one in another browser.
func (b *browser) withOwnDeviceApproval(ctx context.Context, grants []*grant.Grant, shown grantee) ([]*grant.Grant, error) {
	if b.request.device == nil {
		return grants, nil
	}
	if s, ok := b.session(); ok && shown == (grantee{}) { // they signed in at a provider to type the code
		shown = grantee{subject: s.Subject, provider: s.Provider, sub: s.Person.Subject}
	}
	g, live, err := b.devices.Approved(ctx, b.request.device.Request)
	if live && shown != (grantee{}) && shown.matches(g) && !slices.ContainsFunc(grants, func(known *grant.Grant) bool { return known.ID == g.ID }) {
		grants = append(grants, g)
	}
	return grants, err
}

// tellDeclined lets the client know that the person denied it. Any but a device hears it from
// [browser.fail].
func (b *browser) tellDeclined(ctx context.Context, declined error) error {
	d := b.request.device
	if d == nil {
		return declined
	}
	if err := b.devices.Deny(ctx, d.Request); err != nil {
		return b.withNewUserCode(d, err)
	}
	b.audit.Failure(ctx, b.event, declined)
	b.endDevice("denied")
	return nil
}

// endDevice redirects, so that reloading the last page repeats nothing.
func (b *browser) endDevice(result string) {
	b.redirect(withParams(b.devicePath(b.request.device.tenant), "result", result))
}
