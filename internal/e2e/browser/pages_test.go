package browser_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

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

func workspaces(n int) oauthmcp.WorkspaceResolverFunc {
	return func(context.Context, oauthmcp.WorkspaceQuery) (all []oauthmcp.Workspace, _ error) {
		for i := 1; i <= n; i++ {
			all = append(all, oauthmcp.Workspace{ID: fmt.Sprint("team-", i), Name: fmt.Sprint("Team ", i)})
		}
		return all, nil
	}
}

func tenantProvider() oauthmcp.Config {
	return oauthmcp.Config{
		Resources: []oauthmcp.Resource{{URL: notesSite + "/mcp", Name: "Notes", Tenant: "acme"}},
		ProviderResolver: oauthmcp.ProviderResolverFunc(func(_ context.Context, q oauthmcp.ProviderQuery) (oauthmcp.TenantProvider, error) {
			if q.Tenant != "acme" && q.ID != "acme" {
				return oauthmcp.TenantProvider{}, oauthmcp.ErrNoProvider
			}
			return oauthmcp.TenantProvider{ID: "acme", Tenant: "acme", Name: "Acme SSO", Issuer: "https://acme.example", ClientID: "notes"}, nil
		}),
	}
}

// linkURL returns the address at which alice links her account at Files.
func (s site) linkURL() string {
	s.t.Helper()
	_, err := s.server.UpstreamToken(oauthmcp.NewContext(s.t.Context(), oauthmcp.Principal{Subject: "alice"}), "files")
	required, ok := errors.AsType[*oauthmcp.LinkRequiredError](err)
	if !ok {
		s.t.Fatal(err)
	}
	return required.URL
}

// connectButton is linkURL for the host's own settings page.
func (s site) connectButton() string {
	s.t.Helper()
	address, err := s.server.LinkURL(oauthmcp.NewContext(s.t.Context(), oauthmcp.Principal{Subject: "alice"}), "files", nil, "/settings")
	if err != nil {
		s.t.Fatal(err)
	}
	return address
}

func (w *web) beginLink(b *tab) site {
	w.t.Helper()
	s := w.embedded(oauthmcp.Config{LinkProviders: []oauthmcp.Provider{w.provider("files", "Files")}})
	b.Open(s.linkURL())
	return s
}

// pages has the way to every page, in each of its shapes, and what it must say.
var pages = []struct {
	name   string
	reach  func(w *web, b *tab)
	status int
	says   []string
}{
	{"login", func(w *web, b *tab) {
		b.Open(w.fullserver("", "-languages").assistantRequest().url())
	}, 200, []string{"Demo sign-in"}},
	{"login-provider-and-mistake", func(w *web, b *tab) {
		b.Open(w.fullserver("", "-languages", "-upstream-issuer", otherSite, "-upstream-client-id", "notes").assistantRequest().url())
		b.signIn(" ")
	}, 400, []string{"Give a name", "upstream provider"}},

	{"consent", func(w *web, b *tab) {
		b.Open(w.embedded(oauthmcp.Config{Authenticator: new(login).use("alice@example.com")}).assistantRequest().url())
	}, 200, []string{"Assistant", "Published by assistant.example", "alice@example.com", "notes.example/mcp", "Read your notes", "Add and edit notes"}},
	{"consent-loopback", func(w *web, b *tab) {
		s := w.embedded(oauthmcp.Config{})
		b.Open(s.request(s.register("Terminal agent", "http://localhost/callback"), "http://localhost:53682/callback").url())
	}, 200, []string{"Unverified", "localhost:53682", "your own device"}},
	{"consent-custom-scheme", func(w *web, b *tab) {
		s := w.embedded(oauthmcp.Config{RedirectSchemes: []string{"editor"}})
		b.Open(s.request(s.register("", "editor://mcp/callback"), "editor://mcp/callback").url())
	}, 200, []string{"unnamed application", "editor:", "your own device"}},
	{"consent-branded-without-scopes", func(w *web, b *tab) {
		const logo = `<svg xmlns="http://www.w3.org/2000/svg" width="32" height="32"><circle cx="16" cy="16" r="14" fill="#0b7a55"/></svg>`
		b.Open(w.embedded(oauthmcp.Config{
			Resources: []oauthmcp.Resource{{URL: notesSite + "/mcp", Name: "Notes"}},
			Clients:   []oauthmcp.Client{{ID: "reports", Name: "Reports", RedirectURIs: []string{callback}}},
			Pages: oauthmcp.Pages{
				Name: "Example Cloud", Logo: "data:image/svg+xml;base64," + base64.StdEncoding.EncodeToString([]byte(logo)),
				CSS: ":root {\r\n --accent: #0b7a55; --on-accent: #fff }",
			},
		}).request("reports", callback).url())
	}, 200, []string{"Registered with Example Cloud", "Use Notes as you"}},
	{"consent-provider", func(w *web, b *tab) {
		b.Open(w.embedded(oauthmcp.Config{Providers: []oauthmcp.Provider{w.provider("work", "Work account")}}).assistantRequest().url())
	}, 200, []string{"Work account", "files.write", callback}},
	{"consent-providers", func(w *web, b *tab) {
		b.Open(w.embedded(twoProviders(w)).assistantRequest().url())
	}, 200, []string{"Work account", "Personal account"}},
	{"consent-hostile", func(w *web, b *tab) {
		s, redirect := w.embedded(oauthmcp.Config{}), "https://"+strings.Repeat("a", 60)+".bücher.example/callback"
		b.Open(s.request(s.register(hostileName, redirect), redirect).url())
	}, 200, []string{"<img src=x onerror=alert(1)>", "xn--bcher-kva.example"}},
	{"consent-account-changed", func(w *web, b *tab) {
		account := new(login).use("Alice (Personal)")
		s := w.embedded(oauthmcp.Config{Authenticator: account})
		b.Open(s.request(s.register(spelledName+"\u202e Z"+strings.Repeat("\u0301", 30), callback), callback).url())
		account.use("ကြောင့် (Work)")
		b.follow(allow)
	}, 200, []string{spelledName, "Your account has changed", "ကြောင့် (Work)"}},
	{"consent-will-switch", func(w *web, b *tab) {
		b.Open(w.embedded(twoProviders(w)).assistantRequest().url())
		b.follow(switchAccount)
	}, 200, []string{"which account to use"}},
	{"consent-no-scope", func(w *web, b *tab) {
		r := w.embedded(oauthmcp.Config{}).assistantRequest()
		r.config.Scopes = []string{"notes:write"}
		b.Open(r.url())
		b.click("[name=scope]")
		b.follow(allow)
	}, 200, []string{"at least one"}},
	{"consent-1-workspace", func(w *web, b *tab) {
		b.Open(w.embedded(oauthmcp.Config{WorkspaceResolver: workspaces(1)}).assistantRequest().url())
	}, 200, []string{"Team 1"}},
	{"consent-5-workspaces-after-provider", func(w *web, b *tab) {
		cfg := twoProviders(w)
		cfg.WorkspaceResolver = workspaces(5)
		b.Open(w.embedded(cfg).assistantRequest().url())
		b.follow(allow)
		b.follow("a")
	}, 200, []string{"bob at work", "Team 5"}},
	{"consent-500-workspaces", func(w *web, b *tab) {
		b.Open(w.embedded(oauthmcp.Config{WorkspaceResolver: workspaces(500)}).assistantRequest().url())
	}, 200, []string{"In this workspace only", "Team 500"}},
	{"consent-tenant-provider", func(w *web, b *tab) {
		b.Open(w.embedded(tenantProvider()).assistantRequest().url())
	}, 200, []string{"Acme SSO"}},

	{"result-connected", func(w *web, b *tab) {
		w.embedded(oauthmcp.Config{}).assistantRequest().connect(b)
		b.back()
		b.follow(allow)
	}, 200, []string{"already connected", "Allow again"}},
	{"result-withdrawn", func(w *web, b *tab) {
		w.embedded(oauthmcp.Config{}).assistantRequest().connect(b)
		b.back()
		b.follow(deny)
	}, 200, []string{"was disconnected"}},

	{"link", func(w *web, b *tab) { w.beginLink(b) }, 200, []string{"Link your Files account"}},
	{"link-declined", func(w *web, b *tab) {
		w.beginLink(b)
		b.follow(deny)
	}, 200, []string{"Nothing was linked"}},
	{"link-linked", func(w *web, b *tab) {
		b.Open(w.beginLink(b).connectButton())
		b.follow(allow)
		b.follow("a")
	}, 200, []string{"Your Files account is linked", "Return to Notes"}},
	{"link-signed-out", func(w *web, b *tab) {
		cfg := twoProviders(w)
		cfg.LinkProviders = []oauthmcp.Provider{w.provider("files", "Files")}
		b.Open(w.embedded(cfg).connectButton())
	}, 200, []string{"Sign in to link Files", "Return to Notes"}},

	{"error-wrong-redirect", func(w *web, b *tab) {
		b.Open(w.embedded(oauthmcp.Config{}).request(assistant.ClientID, otherSite+"/cb").url())
	}, 400, []string{"If someone sent you the link", "unlisted_redirect"}},
	{"error-expired", func(w *web, b *tab) {
		b.Open(w.embedded(oauthmcp.Config{}).assistantRequest().url())
		b.forgetCookies("-id-")
		b.follow(allow)
	}, 400, []string{"Start again"}},
	{"error-unknown-client", func(w *web, b *tab) {
		b.Open(w.embedded(oauthmcp.Config{}).request("stranger", callback).url())
	}, 400, []string{"does not recognize", "unknown_client"}},
	{"error-with-return", func(w *web, b *tab) {
		b.Open(w.embedded(oauthmcp.Config{}).assistantRequest().config.AuthCodeURL("state"))
	}, 400, []string{"pkce_required", "Return to assistant.example"}},
	{"error-not-entitled", func(w *web, b *tab) {
		cfg := verifierThatSays(&oauthmcp.DeniedError{Reason: "Your trial has ended.", Link: otherSite + "/plans"})
		cfg.Authenticator = new(login).use("alice@example.com")
		b.Open(w.embedded(cfg).assistantRequest().url())
		b.follow(allow)
	}, 403, []string{"Your trial has ended.", "alice@example.com", "Assistant", "Use another account", "get access", "Return to assistant.example"}},
	{"error-retry-by-form", func(w *web, b *tab) {
		b.Open(w.embedded(verifierThatSays(errors.New("billing is down"))).assistantRequest().url())
		b.follow(allow)
	}, 503, []string{"entitlement_unavailable (temporarily_unavailable)", "Try again"}},
	{"error-retry-by-link", func(w *web, b *tab) {
		b.Open(w.embedded(oauthmcp.Config{Authenticator: oauthmcp.AuthenticatorFunc(
			func(http.ResponseWriter, *http.Request, oauthmcp.SignIn) (oauthmcp.User, error) {
				return oauthmcp.User{}, errors.New("sessions are down")
			})}).assistantRequest().url())
	}, 503, []string{"unavailable", "Try again"}},
	{"error-host-mistake", func(w *web, b *tab) {
		b.Open(w.embedded(oauthmcp.Config{Authenticator: oauthmcp.AuthenticatorFunc(
			func(http.ResponseWriter, *http.Request, oauthmcp.SignIn) (oauthmcp.User, error) {
				return oauthmcp.User{}, nil
			})}).assistantRequest().url())
	}, 500, []string{"host_mistake"}},

	{"connections-empty", func(w *web, b *tab) {
		b.Open(w.embedded(oauthmcp.Config{}).issuer + "/oauth/connections")
	}, 200, []string{"No application is connected"}},
	{"connections", func(w *web, b *tab) {
		s := w.embedded(oauthmcp.Config{Clients: []oauthmcp.Client{{ID: "reports", Name: "Reports", RedirectURIs: []string{callback}}}})
		for _, id := range []string{s.register(hostileName, callback), "reports", "reports", assistant.ClientID, assistant.ClientID} {
			s.request(id, callback).connect(b)
		}
		b.Open(s.issuer + "/oauth/connections")
		b.click(".connections summary")
	}, 200, []string{"Assistant", "Reports", "<img src=x onerror=alert(1)>", "Disconnect all"}},
	{"connections-changed", func(w *web, b *tab) {
		s := w.beginLink(b)
		b.follow(allow)
		b.follow("a")
		s.assistantRequest().connect(b)
		s.assistantRequest().connect(b)
		b.Open(s.issuer + "/oauth/connections")
		b.click(".connections summary")
		b.follow(".connections button")
		b.click("section summary")
	}, 200, []string{"Assistant still has the access", "Confirm", "Your Files account", "Firefox, Linux"}},
	{"connections-interrupted", func(w *web, b *tab) {
		b.Open(w.embedded(twoProviders(w)).issuer + "/oauth/connections?interrupted=1")
	}, 200, []string{"Nothing was disconnected"}},
	{"connections-signed-out", func(w *web, b *tab) {
		b.Open(w.embedded(twoProviders(w)).issuer + "/oauth/connections")
	}, 200, []string{"Sign in with Work account", "Sign in with Personal account"}},

	{"errors", func(w *web, b *tab) {
		b.Open(w.embedded(oauthmcp.Config{}).issuer + "/oauth/errors#unknown_client")
	}, 200, []string{"unknown_client", "insufficient_scope"}},
}
