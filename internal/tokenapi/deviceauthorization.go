package tokenapi

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/gooauthmcp/go-oauthmcp/internal/audit"
	"github.com/gooauthmcp/go-oauthmcp/internal/cache"
	"github.com/gooauthmcp/go-oauthmcp/internal/capacity"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/clients"
	"github.com/gooauthmcp/go-oauthmcp/internal/device"
	"github.com/gooauthmcp/go-oauthmcp/internal/httpapi"
	"github.com/gooauthmcp/go-oauthmcp/internal/sliceset"
)

// Devices is what the endpoints need for the device flow.
type Devices struct {
	requests *device.Requests
	// namesTenant is set if the person's page must know whose provider to sign in with.
	namesTenant bool

	// Anyone can pass for a public client, so those that the host has given credentials have their own rate.
	anonymousRate, confidentialRate *rate.Limiter
	starts, polls                   *capacity.Share
	// paces are by device code. Forgetting one only forgives a client that polls too fast.
	paces *cache.Cache[cache.Hash, *rate.Limiter]
}

// NewDevices returns the state of one replica, which takes perSecond new requests.
func NewDevices(requests *device.Requests, perSecond float64, namesTenant bool, meter *capacity.Meter) *Devices {
	const burstSeconds, maxPaces = 100, 20_000
	burst := int(min(1+burstSeconds*perSecond, 1e9))
	return &Devices{
		requests: requests, namesTenant: namesTenant,
		anonymousRate: rate.NewLimiter(rate.Limit(perSecond), burst), confidentialRate: rate.NewLimiter(rate.Limit(perSecond), burst),
		starts: meter.NewShare(), polls: meter.NewShare(), paces: cache.ByHash(cache.Options[cache.Hash, *rate.Limiter]{Size: maxPaces}),
	}
}

// A deviceResponse is that of RFC 8628 §3.2. It has no verification_uri_complete: a link that
// someone else has sent would then be one click from the consent page (§5.4).
type deviceResponse struct {
	DeviceCode      string          `json:"device_code"`
	UserCode        device.UserCode `json:"user_code"`
	VerificationURI string          `json:"verification_uri"`
	ExpiresIn       int64           `json:"expires_in"`
	Interval        int64           `json:"interval"`
}

// DeviceAuthorizationHandler serves the device authorization endpoint (RFC 8628 §3.1).
func (e *Endpoints) DeviceAuthorizationHandler() http.Handler {
	return e.clientAPI(func(w http.ResponseWriter, r *http.Request, event *audit.Event) error {
		if e.Devices == nil {
			return catalog.NotFound
		}
		if err := e.Capacity.Check(); err != nil {
			return err
		}
		form, err := e.readForm(r)
		if err != nil {
			return err
		}
		credentials, err := e.readCredentials(r, form)
		event.SetClaimedClient(credentials.ID)
		event.GrantType = clients.DeviceCode
		if err != nil {
			return err
		}
		response, err := e.authorizeDevice(r.Context(), &request{form: form, credentials: credentials, event: event})
		if err != nil {
			return err
		}
		e.Audit.Record(r.Context(), *event, audit.DeviceRequested, "")
		httpapi.WriteJSON(w, http.StatusOK, response)
		return nil
	})
}

// isFromHostsClient reports whether the client has proved to be one that the host has registered. Its
// work is then no stranger's.
func (req *request) isFromHostsClient() bool {
	return req.client.Kind == clients.Preregistered && req.credentials.HasProof()
}

func (e *Endpoints) authorizeDevice(ctx context.Context, req *request) (response deviceResponse, err error) {
	// RFC 8628 §3.1: a client authenticates here as it does at the token endpoint.
	if err := e.authenticate(ctx, req); err != nil {
		return response, err
	}
	if err := e.Clients.CheckDeviceFlow(req.client); err != nil {
		return response, err
	}
	if c := req.client; clients.IsUnprovenOnDevice(c.Kind, c.Public) { // admission would refuse it only after the person's part
		if err := e.Clients.CheckUnproven(ctx, c.ID(), c.Kind); err != nil {
			return response, err
		}
	}
	e.Strangers.lookups(req.credentials).Found.Add(fingerprint(req.credentials))

	limiter, storing, findResource := e.Devices.anonymousRate, e.Devices.starts.Attach(ctx), e.Resources.Requested
	if req.isFromHostsClient() {
		limiter, storing, findResource = e.Devices.confidentialRate, ctx, e.Resources.RequestedByClient
	}
	res, err := findResource(ctx, req.form["resource"], e.Resources.Only())
	if err != nil {
		return response, err
	}
	req.event.Resource = res.Address()
	scopes, err := res.Scopes.Choose(req.form.Get("scope"), req.client.Scopes)
	if err != nil {
		return response, err
	}
	scopes = sliceset.Union(scopes, e.OpenID.Choose(req.form.Get("scope"), res.Scopes.Names, req.client.Scopes))
	req.event.Scopes = scopes
	allowed := limiter.Allow()
	if !allowed {
		return response, catalog.TooManyDevices.Withf("The limit is %g a second.", float64(limiter.Limit()))
	}

	response = deviceResponse{
		VerificationURI: e.Respond.URLs.URL(httpapi.Device), ExpiresIn: int64(device.Life / time.Second), Interval: int64(device.Interval / time.Second),
	}
	if e.Devices.namesTenant && res.Tenant != "" {
		response.VerificationURI += "?tenant=" + url.QueryEscape(res.Tenant)
	}
	response.DeviceCode, response.UserCode, err = e.Devices.requests.Start(storing, device.Request{
		ClientID: req.client.ID(), Resource: res.ID, Scope: strings.Join(scopes, " "),
	})
	return response, err
}
