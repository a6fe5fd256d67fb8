package browser_test

import (
	"context"
	"encoding/base64"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/gooauthmcp/go-oauthmcp/internal/e2e/harness"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

var screenshots = flag.String("screenshots", "", "save a picture of each page in this `directory`")

// hostileName has markup, a right-to-left override, and more letters in a row than fit a phone.
var hostileName = `<img src=x onerror=alert(1)></bdi><h1>"'` + "\u202e" + strings.Repeat("W", 100)

// spelledName needs its marks and joiners: Burmese, Persian, Sinhala and an emoji.
const spelledName = "ကျော် علی\u200cرضا ශ්\u200dරී 👩\u200d💻"

func verifierThatSays(err error) oauthmcp.Config {
	return oauthmcp.Config{Entitlements: oauthmcp.EntitlementVerifierFunc(
		func(context.Context, oauthmcp.Principal) ([]string, error) { return nil, err })}
}

func twoProviders(w *web) oauthmcp.Config {
	return oauthmcp.Config{Providers: []oauthmcp.Provider{w.provider("work", "Work account"), w.provider("home", "Personal account")}}
}

// pages has the way to every page, in each of its shapes, and what it must say.
var pages = []struct {
	name   string
	reach  func(w *web, b *tab)
	status int
	says   []string
}{
	{"login", func(w *web, b *tab) {
		b.open(w.fullserver("").assistantRequest().url())
	}, 200, []string{"Demo sign-in"}},
	{"login-provider-and-mistake", func(w *web, b *tab) {
		b.open(w.fullserver("", "-upstream-issuer", otherSite, "-upstream-client-id", "notes").assistantRequest().url())
		b.signIn(" ")
	}, 400, []string{"Give a name", "upstream provider"}},

	{"consent", func(w *web, b *tab) {
		b.open(w.embedded(oauthmcp.Config{}).assistantRequest().url())
	}, 200, []string{"Assistant", "Published by assistant.example", "alice@example.com", "notes.example/mcp", "Read your notes", "Add and edit notes"}},
	{"consent-loopback", func(w *web, b *tab) {
		s := w.embedded(oauthmcp.Config{})
		b.open(s.request(s.register("Terminal agent", "http://localhost/callback"), "http://localhost:53682/callback").url())
	}, 200, []string{"Unverified", "localhost:53682", "your own device"}},
	{"consent-custom-scheme", func(w *web, b *tab) {
		s := w.embedded(oauthmcp.Config{RedirectSchemes: []string{"editor"}})
		b.open(s.request(s.register("", "editor://mcp/callback"), "editor://mcp/callback").url())
	}, 200, []string{"unnamed application", "editor:", "your own device"}},
	{"consent-branded-without-scopes", func(w *web, b *tab) {
		const logo = `<svg xmlns="http://www.w3.org/2000/svg" width="32" height="32"><circle cx="16" cy="16" r="14" fill="#0b7a55"/></svg>`
		b.open(w.embedded(oauthmcp.Config{
			Resources: []oauthmcp.Resource{{URL: notesSite + "/mcp", Name: "Notes"}},
			Clients:   []oauthmcp.Client{{ID: "reports", Name: "Reports", RedirectURIs: []string{callback}}},
			Pages: oauthmcp.Pages{
				Name: "Example Cloud", Logo: "data:image/svg+xml;base64," + base64.StdEncoding.EncodeToString([]byte(logo)),
				CSS: ":root {\r\n --accent: #0b7a55; --on-accent: #fff }",
			},
		}).request("reports", callback).url())
	}, 200, []string{"Registered with Example Cloud", "Use Notes as you"}},
	{"consent-provider", func(w *web, b *tab) {
		b.open(w.embedded(oauthmcp.Config{Providers: []oauthmcp.Provider{w.provider("work", "Work account")}}).assistantRequest().url())
	}, 200, []string{"Work account", "files.write", callback}},
	{"consent-providers", func(w *web, b *tab) {
		b.open(w.embedded(twoProviders(w)).assistantRequest().url())
	}, 200, []string{"Work account", "Personal account"}},
	{"consent-hostile", func(w *web, b *tab) {
		s, redirect := w.embedded(oauthmcp.Config{}), "https://"+strings.Repeat("a", 60)+".bücher.example/callback"
		b.open(s.request(s.register(hostileName, redirect), redirect).url())
	}, 200, []string{"<img src=x onerror=alert(1)>", "xn--bcher-kva.example"}},
	{"consent-account-changed", func(w *web, b *tab) {
		account := new(login).use("Alice (Personal)")
		s := w.embedded(oauthmcp.Config{Authenticator: account})
		b.open(s.request(s.register(spelledName+"\u202e Z"+strings.Repeat("\u0301", 30), callback), callback).url())
		account.use("ကြောင့် (Work)")
		b.follow(allow)
	}, 200, []string{spelledName, "Your account has changed", "ကြောင့် (Work)"}},

	{"error-unknown-client", func(w *web, b *tab) {
		b.open(w.embedded(oauthmcp.Config{}).request("stranger", callback).url())
	}, 400, []string{"unknown_client"}},
	{"error-with-return", func(w *web, b *tab) {
		b.open(w.embedded(oauthmcp.Config{}).assistantRequest().config.AuthCodeURL("state"))
	}, 400, []string{"pkce_required", "Return to assistant.example"}},
	{"error-not-entitled", func(w *web, b *tab) {
		b.open(w.embedded(verifierThatSays(&oauthmcp.DeniedError{Reason: "Your trial has ended.", Link: otherSite + "/plans"})).assistantRequest().url())
		b.follow(allow)
	}, 403, []string{"Your trial has ended.", "get access", "Return to assistant.example"}},
	{"error-retry-by-form", func(w *web, b *tab) {
		b.open(w.embedded(verifierThatSays(errors.New("billing is down"))).assistantRequest().url())
		b.follow(allow)
	}, 503, []string{"entitlement_unavailable (temporarily_unavailable)", "Try again"}},
	{"error-retry-by-link", func(w *web, b *tab) {
		b.open(w.embedded(oauthmcp.Config{Authenticator: oauthmcp.AuthenticatorFunc(
			func(http.ResponseWriter, *http.Request, oauthmcp.SignIn) (oauthmcp.User, error) {
				return oauthmcp.User{}, errors.New("sessions are down")
			})}).assistantRequest().url())
	}, 503, []string{"unavailable", "Try again"}},
	{"error-host-mistake", func(w *web, b *tab) {
		b.open(w.embedded(oauthmcp.Config{Authenticator: oauthmcp.AuthenticatorFunc(
			func(http.ResponseWriter, *http.Request, oauthmcp.SignIn) (oauthmcp.User, error) {
				return oauthmcp.User{}, nil
			})}).assistantRequest().url())
	}, 500, []string{"host_mistake"}},

	{"connections-empty", func(w *web, b *tab) {
		b.open(w.embedded(oauthmcp.Config{}).issuer + "/oauth/connections")
	}, 200, []string{"No application is connected"}},
	{"connections", func(w *web, b *tab) {
		s := w.embedded(oauthmcp.Config{Clients: []oauthmcp.Client{{ID: "reports", Name: "Reports", RedirectURIs: []string{callback}}}})
		for _, id := range []string{s.register(hostileName, callback), "reports", assistant.ClientID} {
			s.request(id, callback).connect(b)
		}
		b.open(s.issuer + "/oauth/connections")
	}, 200, []string{"Assistant", "Reports", "<img src=x onerror=alert(1)>", "Disconnect all"}},
	{"connections-signed-out", func(w *web, b *tab) {
		b.open(w.embedded(twoProviders(w)).issuer + "/oauth/connections")
	}, 200, []string{"Sign in with Work account", "Sign in with Personal account"}},

	{"errors", func(w *web, b *tab) {
		b.open(w.embedded(oauthmcp.Config{}).issuer + "/oauth/errors#unknown_client")
	}, 200, []string{"unknown_client", "insufficient_scope"}},
}

func TestPages(t *testing.T) {
	c := startChromium(t)
	for _, page := range pages {
		t.Run(page.name, func(t *testing.T) {
			w, b := newWeb(t), c.newProfile(t)
			page.reach(w, b)
			b.want(page.status, page.says...)
			if n := eval[int](b, `document.querySelectorAll("script, main img, h1 ~ h1, h1 h1, [onerror]").length`); n > 0 {
				t.Errorf("the page has %d scripts or injected elements", n)
			}
			if strings.Contains(b.text(), "\u202e") {
				t.Error("the page has a right-to-left override")
			}
			for _, fault := range b.inspect(page.name) {
				t.Error(fault)
			}
		})
	}

	t.Run("the checks notice a bad page", func(t *testing.T) {
		w, b := newWeb(t), c.newProfile(t)
		b.open(w.embedded(oauthmcp.Config{Pages: oauthmcp.Pages{CSS: `
			main { min-width: 400px; background-image: url(` + otherSite + `/pixel) }
			@media (prefers-color-scheme: dark) { header { color: #222 } }`,
		}}).assistantRequest().url())
		faults := strings.Join(b.inspect(""), "\n")
		for _, want := range []string{"scrolls sideways", "dark: color-contrast"} {
			if !strings.Contains(faults, want) {
				t.Errorf("%q is not among the faults:\n%s", want, faults)
			}
		}
		b.wantComplaint("Content Security Policy")
	})
}

// inspect returns the page's faults on a phone and a desktop, in light and dark. Unless name
// is empty it also saves the pictures that -screenshots asks for.
func (b *tab) inspect(name string) (faults []string) {
	b.t.Helper()
	axe, err := os.ReadFile(harness.NodeModule(b.t, "axe-core/axe.min.js"))
	if err != nil {
		b.t.Fatal(err)
	}
	eval[chromedp.Void](b, string(axe)+";0")
	for _, screen := range []struct {
		name          string
		width, height int64
	}{{"phone", 320, 568}, {"desktop", 1024, 720}} {
		run(b, chromedp.EmulateViewport(screen.width, screen.height, chromedp.EmulateScale(2)))
		if width := eval[int64](b, "document.documentElement.scrollWidth"); width > screen.width {
			faults = append(faults, fmt.Sprintf("%s: it scrolls sideways, to %d px", screen.name, width))
		}
		for _, scheme := range []string{"light", "dark"} {
			view := screen.name + "-" + scheme
			if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
				Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
			}); err != nil {
				b.t.Fatal(err)
			}
			faults = slices.Concat(faults, eval[[]string](b, `
				axe.run({resultTypes: ["violations"], rules: {"target-size": {enabled: true}}}).then(result =>
					result.violations.flatMap(v => v.nodes.map(n => "`+view+`: " + v.id + " at " + n.target + ": " + n.failureSummary)))`))
			if *screenshots != "" && name != "" {
				harness.WriteFile(b.t, filepath.Join(*screenshots, name+"-"+view+".png"), string(run(b, chromedp.FullScreenshot(100))))
			}
		}
	}
	return faults
}
