package oauthmcp_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// No redirect proves which client a device is, so what limits clients must not take its word.

func TestNoDeviceGetsPastTheRedirectAllowlist(t *testing.T) {
	withDevices(t, func(t *testing.T, s *testkit.Server, cli *testkit.Client) {
		allowlist := func(c *oauthmcp.Config) { c.RedirectAllowlist = []string{testkit.RedirectURI} }
		both := s.Config
		allowlist(&both)
		if _, err := oauthmcp.New(both); err == nil || !strings.Contains(err.Error(), "DeviceFlow.AnyClient: would let any client past RedirectAllowlist") {
			t.Errorf("with both settings: %v", err)
		}

		stranger := s.DeviceClient()
		own, strangers := cli.StartDevice().Allow("alice").Poll().OK(), stranger.StartDevice().Allow("alice").Poll().OK()
		narrow := s.Another(deviceClients, allowlist)
		stranger.At(narrow).TryDevice().Fails(400, "device_flow_not_allowed")
		stranger.At(narrow).Refresh(strangers.RefreshToken).Fails(400, "invalid_refresh_token")
		stranger.At(s.Another(deviceClients)).Refresh(strangers.RefreshToken).OK()
		cli.At(narrow).Refresh(own.RefreshToken).OK()
		cli.At(narrow).StartDevice().Allow("alice").Poll().OK()
	}, testkit.DeviceFlow)
}

func TestAClientPolicyTakesNoDevicesWordForItsHost(t *testing.T) {
	withDevices(t, func(t *testing.T, s *testkit.Server, cli *testkit.Client) {
		strict := s.Another(func(c *oauthmcp.Config) {
			c.ClientPolicy = oauthmcp.ClientPolicyFunc(func(_ context.Context, c oauthmcp.ClientInfo) error {
				if c.SelfRegistered {
					return oauthmcp.ErrDenied
				}
				return nil
			})
		})
		app := s.DeviceClient()
		strict.Call(app.At(strict).SignIn("alice").AccessToken).OK()
		cli.At(strict).StartDevice().Allow("alice").Poll().OK()

		d := app.StartDevice()
		refusals := map[string]*testkit.Response{"start": app.At(strict).TryDevice(), "page": strict.Seen(d.At(strict).Consent("alice"))}
		refusals["poll"] = d.Allow("alice").At(strict).Poll()
		tokens := d.Poll().OK()
		refusals["refresh"] = app.At(strict).Refresh(tokens.RefreshToken)
		for step, r := range refusals {
			if r.ErrorID() != "client_refused" {
				t.Errorf("at the %s: got %d %s", step, r.Status, r.Body)
			}
		}
		if r := refusals["start"]; !strings.Contains(r.Description, "device flow") {
			t.Errorf("the refusal does not say why: %s", r.Body)
		}
		strict.Call(tokens.AccessToken).Fails(401, "invalid_token")
	}, testkit.DeviceFlow)
}

// registerForDevices has the host register a client under the URL of its metadata document.
func registerForDevices(app *testkit.Client) testkit.Option {
	return func(c *oauthmcp.Config) {
		c.Clients = []oauthmcp.Client{{ID: app.ID, GrantTypes: []string{oauthmcp.GrantTypeDeviceCode, "refresh_token"}}}
	}
}

func TestAHostCanChooseADocumentsClientForTheDeviceFlow(t *testing.T) {
	withDevices(t, func(_ *testing.T, s *testkit.Server, _ *testkit.Client) {
		app := s.DeviceClient()
		policy := func(allowedID string) testkit.Option {
			return func(c *oauthmcp.Config) {
				c.ClientPolicy = oauthmcp.ClientPolicyFunc(func(_ context.Context, c oauthmcp.ClientInfo) error {
					if c.SelfRegistered && c.ID != allowedID {
						return oauthmcp.ErrDenied
					}
					return nil
				})
			}
		}
		for _, host := range []*testkit.Server{
			s.Another(policy(app.ID)),
			s.Another(policy(""), registerForDevices(app), func(c *oauthmcp.Config) {
				c.DeviceFlow, c.RedirectAllowlist = &oauthmcp.DeviceFlow{}, []string{testkit.RedirectURI}
			}),
		} {
			tokens := app.At(host).StartDevice().Allow("alice").Poll().OK()
			host.Call(app.At(host).Refresh(tokens.RefreshToken).OK().AccessToken).OK()
		}
	}, testkit.DeviceFlow)
}

func TestATenantsListOfClientsTakesNoDevicesWord(t *testing.T) {
	inSaaS(t, func(_ *testing.T, s *saas) {
		allow := func(c *testkit.Client) testkit.Device {
			d := c.StartDevice("resource", acmeURL)
			page := s.Type(s.Submit(s.Open(s.Browser(""), d.VerificationURI), "", ""), d.UserCode)
			s.Submit(page, "decision", "allow")
			return d
		}
		app, cli := s.DeviceClient(), &testkit.Client{Server: s.Server, ID: "cli"}
		earlier := allow(app).Poll().OK()

		s.edit("acme", func(tenant *enterprise.Tenant) { tenant.Clients = []string{app.ID, cli.ID} })
		time.Sleep(time.Minute)
		s.callAt(acmeURL, earlier.AccessToken).Fails(403, "client_not_approved")
		allow(app).Poll().Fails(400, "device_pending")
		s.callAt(acmeURL, allow(cli).Poll().OK().AccessToken).OK()
		s.callAt(acmeURL, s.connect("", acmeURL, "").AccessToken).OK()
	}, deviceClients, testkit.DeviceFlow)
}

// RFC 8628 §5.6: whoever has the device has its secret too.
func TestADevicesSecretDoesNotExcuseAReusedRefreshToken(t *testing.T) {
	withDevices(t, func(_ *testing.T, s *testkit.Server, _ *testkit.Client) {
		tv := television(s)
		first := tv.StartDevice().Allow("alice").Poll().OK()
		second := tv.Refresh(first.RefreshToken).OK()
		s.Call(second.AccessToken).OK()
		tv.Refresh(first.RefreshToken).OK() // in the grace
		time.Sleep(24 * time.Hour)
		tv.Refresh(first.RefreshToken).Fails(400, "refresh_token_reused")
		tv.Refresh(second.RefreshToken).Fails(400, "invalid_refresh_token")
	})
}
