package browser_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/e2e/harness/chromium"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// A device is a program that shows a code.
type device struct {
	site
	*oauth2.DeviceAuthResponse
}

func (w *web) withDeviceFlow(cfg oauthmcp.Config) site {
	cfg.DeviceFlow = &oauthmcp.DeviceFlow{}
	cfg.Clients = []oauthmcp.Client{{ID: "cli", Name: "Notes CLI", GrantTypes: []string{oauthmcp.GrantTypeDeviceCode}}}
	return w.embedded(cfg)
}

func (s site) startDevice() device {
	s.t.Helper()
	config := oauth2.Config{
		ClientID: "cli", Scopes: []string{"notes:read", "notes:write"}, Endpoint: oauth2.Endpoint{DeviceAuthURL: s.issuer + "/oauth/device-authorization"},
	}
	started, err := config.DeviceAuth(context.WithValue(s.t.Context(), oauth2.HTTPClient, s.client))
	if err != nil {
		s.t.Fatal(err)
	}
	return device{s, started}
}

// wantPoll checks the error of one poll, or else the scope of its token.
func (d device) wantPoll(want string) {
	d.t.Helper()
	resp, err := d.client.PostForm(d.issuer+"/oauth/token", url.Values{
		"grant_type": {oauthmcp.GrantTypeDeviceCode}, "client_id": {"cli"}, "device_code": {d.DeviceCode},
	})
	if err != nil {
		d.t.Fatal(err)
	}
	defer resp.Body.Close()
	var got struct{ Error, Scope string }
	if err := json.NewDecoder(resp.Body).Decode(&got); err != nil || got.Error+got.Scope != want {
		d.t.Errorf("a poll got %+v, %v, want %s", got, err, want)
	}
}

// typeCode uses only the keyboard, and replaces what the field has.
func (b *tab) typeCode(code string) {
	b.T.Helper()
	b.await(`document.activeElement.name == "user_code"`)
	chromium.Eval[chromedp.Void](b.Tab, "document.activeElement.select()")
	b.press(code)
	b.navigate(func() { b.press(kb.Enter) })
}

func TestDevicePages(t *testing.T) {
	c := startChromium(t)

	t.Run("in every language", func(t *testing.T) {
		w := newWeb(t)
		s, b := w.withDeviceFlow(twoProviders(w)), c.newProfile(t)
		for _, language := range oauthmcp.BuiltInLanguages() {
			check := func(name string, status int, texts ...string) {
				t.Helper()
				b.want(status, texts...)
				chromium.Run(b.Tab, chromedp.EmulateViewport(320, 568))
				fits := chromium.Eval[bool](b.Tab, `document.documentElement.scrollWidth <= 320 && !document.querySelector("main span[lang=en]")`)
				if got := chromium.Eval[string](b.Tab, "document.documentElement.lang"); got != language || !fits {
					t.Errorf("%s is not all in %s, or is too wide for a phone:\n%s", name, language, b.Text())
				}
				// The rest of the inspection is slow, and the same in every language.
				if language == "en" || *screenshots != "" {
					for _, fault := range b.inspect("device-" + name + "-" + language) {
						t.Error(name, fault)
					}
				}
			}
			d := s.startDevice()
			b.poseAs(firefoxOnLinux, language)
			b.forgetCookies("-session")
			b.Open(d.VerificationURI)
			check("sign-in", http.StatusOK, "Personal account")
			b.follow("[name=provider][value=home]")
			b.follow("a")
			check("code", http.StatusOK, "bob at home")
			b.typeCode("bbbb-bbbb")
			check("wrong-code", http.StatusBadRequest)
			b.typeCode(strings.ToLower(d.UserCode))
			check("consent", http.StatusOK, "Notes CLI", d.UserCode)
			b.follow(allow)
			b.follow("a")
			check("allowed", http.StatusOK)
			d.wantPoll("notes:read notes:write")
			b.Open(d.VerificationURI + "?result=denied")
			check("denied", http.StatusOK)
		}
	})

	t.Run("in a hurry", func(t *testing.T) {
		w := newWeb(t)
		s, b := w.withDeviceFlow(oauthmcp.Config{Authenticator: new(login).use("alice@example.com")}), c.newProfile(t)

		// The second click of a double click lands on the consent page, and must not answer it.
		for _, width := range []int64{320, 1024} {
			chromium.Run(b.Tab, chromedp.EmulateViewport(width, 720))
			d := s.startDevice()
			b.Open(d.VerificationURI)
			b.click("#user_code")
			b.press(d.UserCode)
			click := b.Locate(allow)
			b.navigate(click)
			click()
			b.want(http.StatusOK, d.UserCode)
			d.wantPoll("authorization_pending")
		}

		d := s.startDevice()
		b.Open(d.VerificationURI)
		b.typeCode(d.UserCode)
		b.press(kb.Enter)
		b.reload()
		b.want(http.StatusOK, d.UserCode)
		second := b.sibling()
		second.Open(b.location().String())
		second.click("[name=scope]")
		second.follow(allow)
		second.reload()
		second.want(http.StatusOK, "You have allowed the device")
		d.wantPoll("notes:read")
		second.back()
		second.follow(deny)
		second.want(http.StatusOK, "was disconnected")
		second.Open(d.VerificationURI)
		second.typeCode(d.UserCode)
		second.want(http.StatusBadRequest, "already used")

		d = s.startDevice()
		second.typeCode(d.UserCode)
		second.follow(deny)
		second.want(http.StatusOK, "The device was not connected")
		d.wantPoll("access_denied")
		second.back()
		second.follow(allow)
		second.want(http.StatusBadRequest, "Get a new code")
		second.follow(".button.primary")
		second.want(http.StatusOK, "The code that your device shows")
	})
}
