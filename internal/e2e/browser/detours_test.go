package browser_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/e2e/harness/chromium"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// TestDetours takes each way off the path of a first Allow.
func TestDetours(t *testing.T) {
	c := startChromium(t)
	for name, detour := range map[string]func(*testing.T, *web, *tab){
		"the wrong person is signed in":         wrongPerson,
		"another account at a provider":         anotherAccountAtProvider,
		"double click on Disconnect":            doubleClickDisconnect,
		"Disconnect after the session":          disconnectSignedOut,
		"expired pages":                         expiredPages,
		"Allow twice":                           allowTwice,
		"Allow, Back, Deny":                     allowThenDeny,
		"Enter in a field":                      enterInAField,
		"every scope unticked":                  everyScopeUnticked,
		"an unticked scope and an outage":       untickedThroughOutage,
		"reloading after a provider's sign-in":  reloadAfterProvider,
		"refused by billing":                    refusedByBilling,
		"an unknown client or a wrong redirect": badLinks,
		"from consent to connections":           consentToConnections,
		"German, outside UTC":                   german,
		"a reserved name at the demo login":     reservedName,
		"two machines":                          func(t *testing.T, w *web, b *tab) { twoMachines(t, w, b, c.newProfile(t)) },
	} {
		t.Run(name, func(t *testing.T) { detour(t, newWeb(t), c.newProfile(t)) })
	}
}

func (r request) urlWith(name, value string) string {
	return r.config.AuthCodeURL(r.state, oauth2.S256ChallengeOption(r.verifier), oauth2.SetAuthURLParam(name, value))
}

func wrongPerson(_ *testing.T, w *web, b *tab) {
	s := w.fullserver(notesSite)
	r := s.assistantRequest()
	r.begin(b)
	b.follow(switchAccount)
	b.signIn("bob")
	b.want(http.StatusOK, "Signed in as bob")
	for _, demand := range [][2]string{{"prompt", "login"}, {"prompt", "select_account"}, {"max_age", "0"}} {
		b.Open(r.urlWith(demand[0], demand[1]))
		b.want(http.StatusOK, "Demo sign-in")
		b.signIn("carol")
		b.want(http.StatusOK, "Signed in as carol")
	}
	b.Open(r.urlWith("max_age", "3600"))
	b.follow(allow)
	r.redeem(b)

	s.wantConnections(b, 1)
	b.follow(switchAccount)
	b.signIn("alice")
	b.want(http.StatusOK, "Signed in as alice", "No application is connected")
}

func anotherAccountAtProvider(t *testing.T, w *web, b *tab) {
	r := w.embedded(twoProviders(w)).assistantRequest()
	b.Open(r.url())
	b.follow(switchAccount)
	b.follow(allow)
	if got := b.location().Query().Get("prompt"); !strings.Contains(got, "select_account") {
		t.Errorf("the provider's prompt is %q", got)
	}
	b.follow("a")
	r.redeem(b)
}

// The second click may come at any place on the page that the first one has led to.
func doubleClickDisconnect(t *testing.T, w *web, b *tab) {
	s := w.embedded(oauthmcp.Config{})
	s.request(s.register("Reports", callback), callback).connect(b)
	s.assistantRequest().connect(b)
	s.wantConnections(b, 2)
	click := b.Locate("section button")
	b.navigate(click)
	if n := chromium.Eval[int](b.Tab, `[...document.querySelectorAll("[name=disconnect]")].filter(e => e.checkVisibility()).length`); n > 0 {
		t.Errorf("%d buttons would take the second click", n)
	}
	click()
	b.want(http.StatusOK, "Assistant was disconnected.", "Reports")
	b.reload()
	b.click("section summary")
	b.follow("section button")
	b.want(http.StatusOK, "Reports was disconnected.", "No application is connected")
}

func disconnectSignedOut(_ *testing.T, w *web, b *tab) {
	s := w.fullserver(notesSite)
	s.assistantRequest().begin(b)
	s.assistantRequest().connect(b)
	s.wantConnections(b, 1)
	b.forgetCookies("demo_login")
	b.follow("section button")
	b.signIn("alice")
	b.want(http.StatusOK, "Nothing was disconnected", "Assistant")
	b.follow("section button")
	b.want(http.StatusOK, "Assistant was disconnected.")
}

func expiredPages(_ *testing.T, w *web, b *tab) {
	s := w.embedded(oauthmcp.Config{})
	expireAndPress := func(button string) {
		b.forgetCookies("-id-")
		b.follow(button)
		b.want(http.StatusBadRequest, "Start again")
		b.follow("a.primary")
		b.follow(button)
	}
	r := s.assistantRequest()
	b.Open(r.url())
	expireAndPress(allow)
	r.redeem(b)
	s.wantConnections(b, 1)
	expireAndPress("section button")
	b.want(http.StatusOK, "No application is connected")
}

func allowTwice(_ *testing.T, w *web, first *tab) {
	s, second := w.embedded(oauthmcp.Config{}), first.sibling()
	program := w.listen("127.0.0.1:0", html("Back at the client"))
	program.Start()
	r := s.request(assistant.ClientID, program.URL+"/callback")
	second.Open(r.url())
	r.connect(first)
	program.CloseClientConnections()
	program.Close()

	first.back()
	for _, b := range []*tab{first, second} {
		b.follow(allow)
		b.want(http.StatusOK, "already connected")
	}
	s.wantConnections(first, 1)
}

func allowThenDeny(t *testing.T, w *web, b *tab) {
	s := w.embedded(oauthmcp.Config{})
	r := s.assistantRequest()
	b.Open(r.url())
	b.follow(allow)
	code := r.answer(b).Get("code")
	b.back()
	b.follow(deny)
	r.wantDenied(b)
	_, err := r.config.Exchange(context.WithValue(t.Context(), oauth2.HTTPClient, r.client), code, oauth2.VerifierOption(r.verifier))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); !ok || refusal.ErrorCode != "invalid_grant" {
		t.Errorf("redeeming the code: %v", err)
	}

	r.connect(b)
	b.back()
	b.follow(deny)
	b.want(http.StatusOK, "was disconnected")
	s.wantConnections(b, 0)
}

func enterInAField(t *testing.T, w *web, b *tab) {
	r := w.embedded(oauthmcp.Config{WorkspaceResolver: workspaces(2), Authenticator: new(login).use("Alice")}).assistantRequest()
	b.Open(r.url())
	chromium.Eval[chromedp.Void](b.Tab, `window.decisions = []; addEventListener("submit", e => e.submitter?.value && decisions.push(e.submitter.value))`)
	for _, field := range []string{"[value=team-2]", "[name=scope]"} {
		b.click(field)
		b.press(kb.Enter)
	}
	b.Locate(allow) // which waits for the page to be painted
	if decisions := chromium.Eval[[]string](b.Tab, "decisions"); len(decisions) > 0 {
		t.Errorf("Enter decided %q", decisions)
	}
	b.follow(allow)
	r.wantScope(b, "notes:read")
}

func everyScopeUnticked(_ *testing.T, w *web, b *tab) {
	r := w.embedded(oauthmcp.Config{}).assistantRequest()
	r.config.Scopes = []string{"notes:write"}
	b.Open(r.url())
	b.click("[name=scope]")
	b.follow(allow)
	b.want(http.StatusOK, "at least one")
	b.click("[name=scope]")
	b.follow(allow)
	r.wantScope(b, "notes:write")
}

// billingThatIsDown is so until up is set.
func billingThatIsDown(up *atomic.Bool) oauthmcp.EntitlementVerifierFunc {
	return func(context.Context, oauthmcp.Principal) ([]string, error) {
		if !up.Load() {
			return nil, errors.New("billing is down")
		}
		return nil, nil
	}
}

func untickedThroughOutage(_ *testing.T, w *web, b *tab) {
	var up atomic.Bool
	r := w.embedded(oauthmcp.Config{Entitlements: billingThatIsDown(&up)}).assistantRequest()
	b.Open(r.url())
	b.click("[name=scope]")
	b.follow(allow)
	b.follow("button")
	b.want(http.StatusServiceUnavailable, "Try again")
	up.Store(true)
	b.follow("button")
	r.wantScope(b, "notes:read")
}

func reloadAfterProvider(_ *testing.T, w *web, b *tab) {
	var up atomic.Bool
	cfg := twoProviders(w)
	cfg.Entitlements = billingThatIsDown(&up)
	r := w.embedded(cfg).assistantRequest()
	b.Open(r.url())
	b.follow(allow)
	b.follow("a")
	b.reload()
	b.want(http.StatusServiceUnavailable, "Try again")
	up.Store(true)
	b.reload()
	r.redeem(b)
}

func refusedByBilling(_ *testing.T, w *web, b *tab) {
	cfg := verifierThatSays(oauthmcp.ErrDenied)
	cfg.Authenticator = new(login).use("Alice (Personal)")
	b.Open(w.embedded(cfg).assistantRequest().url())
	b.follow(allow)
	b.want(http.StatusForbidden, "Alice (Personal)", "Assistant")
	b.follow(switchAccount)
	b.want(http.StatusOK, "Signed in as Alice (Other)")
}

func badLinks(t *testing.T, w *web, b *tab) {
	s := w.embedded(oauthmcp.Config{})
	for id, r := range map[string]request{
		"unknown_client": s.request("stranger", callback), "unlisted_redirect": s.request(assistant.ClientID, otherSite+"/cb"),
	} {
		b.Open(r.url())
		if b.want(http.StatusBadRequest, "add it again"); strings.Contains(b.Text(), id) {
			t.Errorf("the detail is not folded away:\n%s", b.Text())
		}
		b.unfold()
		b.want(http.StatusBadRequest, id)
	}
}

func twoMachines(t *testing.T, w *web, laptop, desktop *tab) {
	s := w.embedded(oauthmcp.Config{})
	laptop.poseAs(chromeOnMac, "en")
	desktop.poseAs(firefoxOnLinux, "en")
	s.assistantRequest().connect(laptop)
	s.assistantRequest().connect(desktop)
	s.wantConnections(laptop, 2)
	laptop.click(".connections summary")
	laptop.want(http.StatusOK, "Chrome, macOS", "Firefox, Linux", "Last used", "In the past hour")
	click := laptop.Locate(".connections button")
	laptop.navigate(click)
	click() // the second of a double click
	laptop.reload()
	if laptop.want(http.StatusOK, "Assistant still has the access", "Chrome, macOS"); strings.Contains(laptop.Text(), "Firefox") {
		t.Errorf("the newer connection is still listed:\n%s", laptop.Text())
	}

	// The laptop's page does not show what the desktop connects now, so its button leaves that.
	s.wantConnections(laptop, 1)
	s.assistantRequest().connect(desktop)
	laptop.follow("section button")
	laptop.want(http.StatusOK, "Assistant still has the access", "Firefox, Linux")
	s.wantConnections(laptop, 1)
}

func consentToConnections(_ *testing.T, w *web, b *tab) {
	b.Open(w.embedded(tenantProvider()).assistantRequest().url())
	b.follow(".foot a")
	b.want(http.StatusOK, "Connected applications", "Sign in with Acme SSO")
}

func german(t *testing.T, w *web, b *tab) {
	b.poseAs(firefoxOnLinux, "de-DE,de")
	if _, err := chromedp.Call(b.Ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: "Europe/Berlin"}); err != nil {
		t.Fatal(err)
	}
	s := w.fullserver(notesSite, "-languages")
	r := s.assistantRequest()
	b.Open(r.url())
	b.want(http.StatusOK, "Demo-Anmeldung")
	b.signIn("alice")
	b.want(http.StatusOK, "Angemeldet als alice", "Ihre Notizen lesen", "Erlauben")
	b.follow(allow)
	r.redeem(b)
	b.Open(s.issuer + "/oauth/connections")
	if b.want(http.StatusOK, "Gerade eben", "Ihre Notizen lesen"); strings.Contains(b.Text(), "UTC") {
		t.Errorf("the page has a time zone:\n%s", b.Text())
	}
}

func reservedName(_ *testing.T, w *web, b *tab) {
	b.Open(w.fullserver("").assistantRequest().url())
	b.signIn("client:acme")
	b.want(http.StatusBadRequest, "must not begin with")
	b.signIn("acme")
	b.want(http.StatusOK, "Signed in as acme")
}
