package release

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/e2e/harness"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
	"github.com/gooauthmcp/go-oauthmcp/storage/sqlite"
)

const (
	customersProvider = "https://sso.example"
	deviceClient      = `{"redirect_uris":["` + redirectURI + `"],"token_endpoint_auth_method":"none",` +
		`"grant_types":["authorization_code","refresh_token","` + oauthmcp.GrantTypeDeviceCode + `"]}`
)

// narrowings each give a grant something that the release does not know. All but one are for the
// release's own resource, where it would take the grant if it could open it.
var narrowings = map[string]testkit.Option{
	"a workspace": func(c *oauthmcp.Config) {
		c.WorkspaceResolver = oauthmcp.WorkspaceResolverFunc(func(context.Context, oauthmcp.WorkspaceQuery) ([]oauthmcp.Workspace, error) {
			return []oauthmcp.Workspace{{ID: "sales", Name: "Sales"}}, nil
		})
	},
	"a tenant that the host named": withHostsTenant,
	"a customer's resource": func(c *oauthmcp.Config) {
		withHostsTenant(c) // or she would not be admitted
		c.Resources[0].URL = issuer + "/t/{customer}/mcp"
		c.ResourceResolver = oauthmcp.ResourceResolverFunc(func(context.Context, oauthmcp.ResourceQuery) (oauthmcp.Resource, error) {
			return oauthmcp.Resource{ID: "customer-1", Tenant: "acme"}, nil
		})
	},
	"a customer's provider": withCustomersProvider,
}

func withHostsTenant(c *oauthmcp.Config) {
	c.Authenticator = signsIn(oauthmcp.User{Subject: "alice", Tenant: "acme"}, nil)
}

func withCustomersProvider(c *oauthmcp.Config) {
	c.Authenticator = signsIn(oauthmcp.User{}, oauthmcp.UseTenantProvider("acme"))
	c.ProviderResolver = oauthmcp.ProviderResolverFunc(func(context.Context, oauthmcp.ProviderQuery) (oauthmcp.TenantProvider, error) {
		return oauthmcp.TenantProvider{ID: "acme", Tenant: "acme", Issuer: customersProvider, ClientID: "notes"}, nil
	})
}

func signsIn(user oauthmcp.User, err error) oauthmcp.Authenticator {
	return oauthmcp.AuthenticatorFunc(func(http.ResponseWriter, *http.Request, oauthmcp.SignIn) (oauthmcp.User, error) { return user, err })
}

// A meeting is the release's program beside this code, which runs in the test so that it can have
// any feature alone.
type meeting struct {
	*pair
	today  *testkit.Server
	client client
	// stillWork has a check for each thing that the release has met and could not use.
	stillWork []func(*testing.T)
}

// meetsCustomers has the release meet the records of format 2 that fullserver does not make.
func meetsCustomers(t *testing.T, binary, file string) {
	m := &meeting{pair: startRelease(t, binary, "sqlite:"+file)}
	store := expect.Value(sqlite.Open(t.Context(), file))
	t.Cleanup(func() { store.Close() })
	m.today = testkit.New(t, testkit.DeviceFlow, func(c *oauthmcp.Config) {
		c.Issuer, c.Resources[0].URL, c.Store, c.Keys = issuer, issuer+"/mcp", store, []oauthmcp.Key{expect.Value(oauthmcp.ParseKey(m.key))}
		c.Authenticator = signsIn(oauthmcp.User{Subject: "alice"}, nil)
	})
	m.today.NewIdP(customersProvider).SignIn(oauthmcptest.Claims{"sub": "sam"})
	m.client.id = m.today.Register(deviceClient).ID

	t.Run("it takes what narrows nothing", m.takesOrdinary)
	for name, option := range narrowings {
		t.Run(name, func(t *testing.T) { m.refusesNarrowed(t, option) })
	}
	t.Run("a sign-in at a customer's provider", m.refusesSignIn)
	t.Run("a device", m.refusesDevice)
	t.Run("a link", m.keepsLink)

	t.Run("it deletes nothing", func(t *testing.T) {
		m.release.Stop()
		m.startRelease()
		m.atRelease(t).openConnections()
		for _, check := range m.stillWork {
			check(t)
		}
	})
	t.Run("unless the person disconnects all", func(t *testing.T) {
		if page := m.disconnect(t, "all"); page.Status != http.StatusOK {
			t.Fatalf("got %d", page.Status)
		}
		grants, _, err := m.today.ListGrants(t.Context(), oauthmcp.Selector{Subject: "alice"}, "")
		if len(grants) > 0 || err != nil {
			t.Errorf("she still has %+v, %v", grants, err)
		}
	})
}

// clientAt returns the meeting's client at a replica of this code, which reports to t.
func (m *meeting) clientAt(t *testing.T, options ...testkit.Option) *testkit.Client {
	s := *m.today
	s.T = t
	return &testkit.Client{Server: s.Another(options...), ID: m.client.id, RedirectURI: redirectURI}
}

func replyOf(r *testkit.Response) reply {
	return reply{Access: r.OK().AccessToken, Refresh: r.RefreshToken}
}

// A consent is a page of this code's, in a browser in which alice is signed in at the release too.
type consent struct {
	browser *harness.UserAgent
	form    harness.Form
}

func (m *meeting) openConsent(t *testing.T, s *testkit.Server, address string) consent {
	browser := m.atRelease(t).browser()
	expect.Value(browser.Approve(issuer + "/oauth/connections"))
	browser.Client.Transport = s
	page := expect.Value(browser.Get(address))
	if len(page.Forms) == 0 {
		t.Fatalf("no form: %d %s", page.Status, page.Body)
	}
	return consent{browser, page.Forms[0]}
}

func (c consent) allow(at http.RoundTripper) *harness.Page {
	c.browser.Client.Transport = at
	return expect.Value(c.browser.Submit(c.form, testkit.Params("decision", "allow")))
}

// takesOrdinary is the twin of each refusal.
func (m *meeting) takesOrdinary(t *testing.T) {
	c, release := m.clientAt(t), m.atRelease(t)
	tokens := replyOf(c.SignIn(""))
	release.wantCaller(tokens, "alice")
	release.refresh(m.client, tokens, nil).is(http.StatusOK)
	release.redeem(m.client, c.Code(""), nil).is(http.StatusOK)
	page := m.openConsent(t, c.Server, c.AuthorizeURL()).allow(release)
	release.redeem(m.client, page.URL.Query().Get("code"), nil).is(http.StatusOK)

	if page := m.disconnect(t, c.Server.Call(tokens.Access).Principal().GrantID); page.Status != http.StatusOK {
		t.Errorf("disconnecting got %d", page.Status)
	}
	c.Server.Call(tokens.Access).Fails(http.StatusUnauthorized, "invalid_token")
}

// refusesGrant tries all that a client or a person can do with a grant. A 401 or a 400 would show that
// the release had opened it, or would sign the client out.
func (m *meeting) refusesGrant(t *testing.T, c *testkit.Client, resource string, tokens reply) {
	call := func(s *testkit.Server, token string) oauthmcp.Principal {
		return s.Do(http.MethodGet, resource, "", "Authorization", "Bearer "+token).Principal()
	}
	release, caller := m.atRelease(t), call(c.Server, tokens.Access)
	release.call("/mcp", tokens, nil).is(http.StatusServiceUnavailable)
	release.refresh(m.client, tokens, nil).is(http.StatusServiceUnavailable)
	release.post("revoke", m.client, nil, "token", tokens.Refresh).is(http.StatusServiceUnavailable)
	if page := m.disconnect(t, caller.GrantID); page.Status != http.StatusServiceUnavailable {
		t.Errorf("disconnecting got %d", page.Status)
	}
	m.later(c, func(*testing.T) {
		call(c.Server, tokens.Access)
		call(c.Server, c.Refresh(tokens.Refresh).OK().AccessToken)
	})
}

// later adds to stillWork a check that uses c.
func (m *meeting) later(c *testkit.Client, check func(*testing.T)) {
	m.stillWork = append(m.stillWork, func(t *testing.T) {
		c.Server.T = t
		check(t)
	})
}

func (m *meeting) refusesNarrowed(t *testing.T, narrowing testkit.Option) {
	c, release, resource := m.clientAt(t, narrowing), m.atRelease(t), issuer+"/mcp"
	if c.Server.Config.ResourceResolver != nil {
		resource = issuer + "/t/acme/mcp"
	}
	m.refusesGrant(t, c, resource, replyOf(c.SignIn("", "resource", resource)))

	code := c.Code("", "resource", resource)
	release.redeem(m.client, code, nil).is(http.StatusServiceUnavailable)

	open := m.openConsent(t, c.Server, c.AuthorizeURL("resource", resource))
	wantExpired(t, open.allow(release))
	m.later(c, func(*testing.T) {
		c.Redeem(code).OK()
		c.Redeem(open.allow(c.Server).URL.Query().Get("code")).OK()
	})
}

func wantExpired(t *testing.T, page *harness.Page) {
	t.Helper()
	if id := (&testkit.Response{Status: page.Status, Body: page.Body}).ErrorID(); id != "form_expired" {
		t.Errorf("the form got %d %q at %s", page.Status, id, page.URL)
	}
}

// refusesSignIn brings the state of a sign-in to the only callback that the release has.
func (m *meeting) refusesSignIn(t *testing.T) {
	c := m.clientAt(t, withCustomersProvider)
	open := m.openConsent(t, c.Server, c.AuthorizeURL())
	open.browser.StopAt = issuer + "/oauth/callback/"
	callback := open.allow(c.Server).URL

	open.browser.StopAt, open.browser.Client.Transport = redirectURI, m.atRelease(t)
	if page := expect.Value(open.browser.Get(issuer + "/oauth/callback/oidc?" + callback.RawQuery)); page.Status != http.StatusServiceUnavailable {
		t.Errorf("the callback got %d: %s", page.Status, page.Body)
	}
	m.later(c, func(*testing.T) {
		open.browser.Client.Transport = c.Server
		c.Redeem(expect.Value(open.browser.Get(callback.String())).URL.Query().Get("code")).OK()
	})
}

func (m *meeting) refusesDevice(t *testing.T) {
	c, release := m.clientAt(t), m.atRelease(t)
	m.refusesGrant(t, c, issuer+"/mcp", replyOf(c.StartDevice().Allow("").Poll()))

	approved, unanswered := c.StartDevice().Allow(""), c.StartDevice()
	for _, d := range []testkit.Device{approved, unanswered} {
		release.post("token", m.client, nil, "grant_type", oauthmcp.GrantTypeDeviceCode, "device_code", d.DeviceCode).is(http.StatusBadRequest)
		release.redeem(m.client, d.DeviceCode, nil).is(http.StatusBadRequest)
		release.refresh(m.client, reply{Refresh: d.DeviceCode}, nil).is(http.StatusBadRequest)
		release.call("/mcp", reply{Access: d.DeviceCode}, nil).is(http.StatusUnauthorized)
		release.post("revoke", m.client, nil, "token", d.DeviceCode).is(http.StatusOK) // RFC 7009 §2.2
	}
	m.later(c, func(*testing.T) {
		approved.Poll().OK()
		unanswered.Allow("").Poll().OK()
	})
}

// keepsLink meets a link where the release can: among alice's grants, and by its ID.
func (m *meeting) keepsLink(t *testing.T) {
	c := m.clientAt(t)
	c.Server = c.Server.Linkable("files")
	fetch := func(t *testing.T) error {
		_, err := c.Server.UpstreamToken(oauthmcp.NewContext(t.Context(), oauthmcp.Principal{Subject: "alice"}), "files")
		return err
	}
	required, ok := errors.AsType[*oauthmcp.LinkRequiredError](fetch(t))
	if !ok {
		t.Fatal("no link is required")
	}
	c.Server.FollowLink("", required.URL)
	links, _, err := c.Server.ListLinks(t.Context(), oauthmcp.Selector{Subject: "alice"}, "")
	if len(links) != 1 {
		t.Fatalf("got %+v, %v", links, err)
	}
	if page := m.disconnect(t, links[0].ID); page.Status != http.StatusServiceUnavailable {
		t.Errorf("disconnecting got %d", page.Status)
	}
	m.later(c, func(t *testing.T) { expect.NoError(t, fetch(t)) })
}

// disconnect has alice press a button on the release's connections page.
func (m *meeting) disconnect(t *testing.T, which string) *harness.Page {
	browser := m.atRelease(t).browser()
	page := expect.Value(browser.Approve(issuer + "/oauth/connections"))
	return expect.Value(browser.Submit(page.Forms[0], url.Values{"disconnect": {which}}))
}
