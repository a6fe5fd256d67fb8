package product_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/e2e/harness/chromium"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/upstream"
)

func says(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }
}

func newProvider(t *testing.T, id string) oauthmcp.Provider {
	t.Helper()
	idp := &oauthmcptest.IdP{}
	server := httptest.NewServer(idp)
	t.Cleanup(server.Close)
	idp.Issuer = server.URL
	idp.SignIn(oauthmcptest.Claims{"sub": "carol", "name": "Carol"})
	p, err := upstream.OIDC(upstream.OIDCConfig{ID: id, Name: id, Issuer: idp.Issuer, ClientID: "notes"})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// everyWayOut takes each path by which a form leads to another origin.
func everyWayOut(browser context.Context, t *testing.T, d deployment) {
	other := http.NewServeMux()
	other.Handle("/callback", says("Back at the client"))
	other.Handle("/sso", says("The company's single sign-on"))
	other.HandleFunc("/onward", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "jotter://done?"+r.URL.RawQuery, http.StatusFound)
	})
	away := elsewhere(t, other)
	client := func(id, redirect string) oauthmcp.Client {
		return oauthmcp.Client{ID: id, Name: id, RedirectURIs: []string{redirect}}
	}
	web, own := client("web", away+"/callback"), client("own", away+"/callback")
	relay, editor := client("relay", away+"/onward"), client("editor", "editor://vendor.mcp/callback")
	tv := oauthmcp.Client{ID: "tv", Name: "TV", GrantTypes: []string{oauthmcp.GrantTypeDeviceCode}}

	// signInElsewhere, if set, answers in place of the product's login.
	var signInElsewhere atomic.Pointer[func(http.ResponseWriter, *http.Request) error]
	d.configure = func(c *oauthmcp.Config) {
		c.Pages.StrictCSP = d.proxy != ""
		logo, _ := files.ReadFile("testdata/static/logo.svg")
		c.Pages.Logo = "data:image/svg+xml;base64," + base64.StdEncoding.EncodeToString(logo)
		c.Clients, c.FirstPartyClients = []oauthmcp.Client{web, own, relay, editor, tv}, []string{own.ID}
		c.DeviceFlow = &oauthmcp.DeviceFlow{}
		c.RedirectSchemes = []string{"editor"}
		c.Providers, c.Accounts = []oauthmcp.Provider{newProvider(t, "sso")}, oauthmcp.Everyone
		c.LinkProviders = []oauthmcp.Provider{newProvider(t, "files")}
		login := c.Authenticator
		c.Authenticator = oauthmcp.AuthenticatorFunc(func(w http.ResponseWriter, r *http.Request, in oauthmcp.SignIn) (oauthmcp.User, error) {
			if answer := signInElsewhere.Load(); answer != nil {
				return oauthmcp.User{}, (*answer)(w, r)
			}
			return login.Authenticate(w, r, in)
		})
	}
	s, b := deploy(t, d), newTab(browser, t)
	arrive := func(r request) {
		t.Helper()
		b.see("Back at the client")
		r.redeem(chromium.Eval[string](b.Tab, "location.href"))
	}

	// The product's login form leads to the client, with no consent page between.
	r := s.request(own)
	b.Open(r.url())
	b.logIn("alice")
	arrive(r)

	// Back from the client passes over the forwarding page.
	r = s.request(web)
	b.Open(r.url())
	b.click(allow)
	arrive(r)
	chromium.Eval[chromedp.Void](b.Tab, "window.left = true; setTimeout(() => history.back())")
	b.Poll("the consent page", func() bool {
		back, _ := chromedp.Run(b.Ctx, chromedp.Evaluate[bool](`document.readyState == "complete" && !!document.querySelector("form")`))
		return back
	})
	b.click(allow)
	b.see("This application is already connected")
	b.wantBranded("result")

	b.Open(s.request(web).url())
	b.click(deny)
	if b.see("Back at the client"); !strings.Contains(chromium.Eval[string](b.Tab, "location.search"), "error=access_denied") {
		t.Error("Deny did not arrive")
	}

	b.Open(s.origin + "/app/oauth/errors")
	b.wantBranded("errors")

	_, err := s.srv.UpstreamToken(oauthmcp.NewContext(t.Context(), oauthmcp.Principal{Subject: "alice"}), "files")
	link, ok := errors.AsType[*oauthmcp.LinkRequiredError](err)
	if !ok {
		t.Fatal(err)
	}
	b.Open(link.URL)
	b.wantBranded("link")
	b.click(allow)
	b.see("Your files account is linked")

	device := oauth2.Config{ClientID: tv.ID, Endpoint: oauth2.Endpoint{DeviceAuthURL: s.origin + "/app/oauth/device-authorization"}}
	code, err := device.DeviceAuth(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	b.Open(code.VerificationURI)
	b.wantBranded("device")
	chromium.Eval[string](b.Tab, fmt.Sprintf(`document.querySelector("#user_code").value = %q`, code.UserCode))
	b.click(allow)
	b.see("Allow TV")
	b.click(allow)
	b.see("You have allowed the device")

	// The session ends while the consent page is open, and the login is at another origin.
	b.Open(s.request(web).url())
	signInElsewhere.Store(new(func(w http.ResponseWriter, r *http.Request) error {
		http.Redirect(w, r, away+"/sso", http.StatusFound)
		return oauthmcp.ErrSignInStarted
	}))
	b.click(allow)
	b.see("The company's single sign-on")

	signInElsewhere.Store(new(func(http.ResponseWriter, *http.Request) error { return oauthmcp.UseProvider("sso") }))
	r = s.request(web)
	b.Open(r.url())
	b.click(allow)
	arrive(r)
	b.Open(s.origin + "/app/oauth/connections")
	b.click("button[name=provider]")
	b.see("Signed in as Carol")
	signInElsewhere.Store(nil)

	// The client's callback redirects on to its own scheme, or is at one. The browser then asks
	// whether to open the application, and takes no more clicks in that tab.
	for scheme, c := range map[string]oauthmcp.Client{"jotter:": relay, "editor:": editor} {
		b, r := newTab(browser, t), s.request(c)
		b.Open(r.url())
		b.logIn("alice")
		b.see("Allow " + c.Name)
		b.click(allow)
		r.redeem(b.WantRequest(scheme))
		if chromium.Eval[bool](b.Tab, `performance.now() < 4000 && document.querySelector(".late a").checkVisibility({visibilityProperty: true})`) {
			t.Error("the link shows at once")
		}
		chromium.Eval[chromedp.Void](b.Tab, "document.getAnimations().forEach(a => a.finish())")
		b.wantBranded("forward")
		if text := b.Text(); !strings.Contains(text, "you can close this page") {
			t.Errorf("the page that stays says %s", text)
		}
	}
}

// withoutTheSetting shows that the policy bites, so that the other tests mean something.
func withoutTheSetting(browser context.Context, t *testing.T) {
	web := oauthmcp.Client{ID: "web", Name: "Web", RedirectURIs: []string{elsewhere(t, says("Back at the client")) + "/callback"}}
	s := deploy(t, deployment{middleware: scriptPolicy, proxy: "style-src 'self'; form-action 'self'", configure: func(c *oauthmcp.Config) {
		c.Clients = []oauthmcp.Client{web}
	}})
	b := newTab(browser, t)
	b.Open(s.request(web).url())
	b.logIn("alice")
	b.see("Allow Web")
	b.click(allow)
	b.WantComplaint("form-action")
	b.WantComplaint("style-src")
}
