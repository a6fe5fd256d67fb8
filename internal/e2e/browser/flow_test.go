package browser_test

import (
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/gooauthmcp/go-oauthmcp/internal/e2e/harness/chromium"
)

// TestFullserver runs each flow twice, because a browser's rules for cookies and origins
// differ between HTTPS and loopback.
func TestFullserver(t *testing.T) {
	c := startChromium(t)
	for _, flow := range []struct {
		name string
		run  func(*testing.T, site, *tab)
	}{
		{"allow, untick and deny", allowUntickAndDeny},
		{"redirects to loopback arrive", redirectsToLoopback},
		{"the callback can redirect onward", callbackRedirectsOnward},
		{"two tabs and a reload", twoTabs},
		{"double click", doubleClick},
		{"back button", backButton},
		{"keyboard only", keyboardOnly},
		{"disconnect", disconnect},
		{"a page on another origin connects by fetch", connectByFetch},
		{"posts from other origins are refused", postsFromOtherOrigins},
	} {
		for _, on := range []struct{ name, issuer string }{{"loopback", ""}, {"https", notesSite}} {
			t.Run(flow.name+"/"+on.name, func(t *testing.T) {
				flow.run(t, newWeb(t).fullserver(on.issuer), c.newProfile(t))
			})
		}
	}
}

// begin signs alice in, and leaves the tab on the consent page.
func (r request) begin(b *tab) {
	r.t.Helper()
	b.Open(r.url())
	b.signIn("alice")
	b.want(http.StatusOK, "Signed in as alice")
}

func (r request) wantScope(b *tab, want string) {
	r.t.Helper()
	if got := r.redeem(b); got != want {
		r.t.Errorf("the scope is %q, want %q", got, want)
	}
}

func (r request) wantDenied(b *tab) {
	r.t.Helper()
	if answer := r.answer(b); answer.Get("error") != "access_denied" || answer.Has("code") {
		r.t.Errorf("the client got %v, want access_denied", answer)
	}
}

func (s site) wantConnections(b *tab, want int) {
	s.t.Helper()
	b.Open(s.issuer + "/oauth/connections")
	b.want(http.StatusOK, "Signed in as")
	if got := chromium.Eval[int](b.Tab, `document.querySelectorAll("dd[id^=grant-]").length`); got != want {
		s.t.Errorf("there are %d connections, want %d", got, want)
	}
}

func allowUntickAndDeny(_ *testing.T, s site, b *tab) {
	r := s.assistantRequest()
	r.begin(b)
	b.follow(allow)
	r.wantScope(b, "notes:read notes:write")

	r = s.assistantRequest()
	b.Open(r.url())
	b.click("label:has([value='notes:write']) span")
	b.follow(allow)
	r.wantScope(b, "notes:read")

	r = s.assistantRequest()
	b.Open(r.url())
	b.follow(deny)
	r.wantDenied(b)
	s.wantConnections(b, 2)
}

func redirectsToLoopback(_ *testing.T, s site, b *tab) {
	s.assistantRequest().begin(b)
	for host, ip := range map[string]string{"127.0.0.1": "127.0.0.1", "localhost": "127.0.0.1", "::1": "::1"} {
		redirect := "http://" + net.JoinHostPort(host, s.loopback(ip, html("Back at the client"))) + "/callback"
		r := s.request(s.register("Terminal agent", redirect), redirect)
		r.connect(b)
		r = s.request(r.config.ClientID, redirect)
		b.Open(r.url())
		b.follow(deny)
		r.wantDenied(b)
	}
}

// A browser applies a form-action policy to the whole chain, which the server cannot foresee.
func callbackRedirectsOnward(t *testing.T, s site, b *tab) {
	s.assistantRequest().begin(b)
	onward := func(to string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, to+"?"+r.URL.RawQuery, http.StatusFound)
		}
	}
	last := "127.0.0.1:" + s.loopback("127.0.0.1", html("Back at the client"))
	s.handle(assistantSite+"/first", onward(otherSite+"/second"))
	s.handle(otherSite+"/second", onward("http://"+last+"/"))
	s.request(s.register("Relay", assistantSite+"/first"), assistantSite+"/first").connect(b)
	if got := b.location().Host; got != last {
		t.Errorf("the browser stopped at %s, want %s", got, last)
	}
}

func twoTabs(_ *testing.T, s site, first *tab) {
	second, r1, r2 := first.sibling(), s.assistantRequest(), s.assistantRequest()
	r1.begin(first)
	second.Open(r2.url())
	chromium.Run(second.Tab, chromedp.Reload())
	first.follow(allow)
	second.follow(allow)
	r2.redeem(second)
	r1.redeem(first)
	s.wantConnections(first, 2)
}

// The client's callback hangs the first time, so that the second click always lands on the
// consent page and is sent too.
func doubleClick(t *testing.T, s site, b *tab) {
	var arrivals atomic.Int32
	s.handle(assistantSite+"/slow", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if arrivals.Add(1) == 1 {
			<-r.Context().Done()
		}
		html("Back at the client")(w, r)
	}))
	r := s.request(s.register("Slow", assistantSite+"/slow"), assistantSite+"/slow")
	r.begin(b)
	click := b.Locate(allow)
	b.navigate(func() {
		click()
		b.Poll("the first answer", func() bool { return arrivals.Load() == 1 })
		click()
	})
	r.redeem(b)
	if n := arrivals.Load(); n != 2 {
		t.Errorf("the client got %d answers, want one for each click", n)
	}
	s.wantConnections(b, 1)
}

func backButton(_ *testing.T, s site, b *tab) {
	r := s.assistantRequest()
	r.begin(b)
	b.follow(deny)
	r.wantDenied(b)
	b.back()
	b.follow(allow)
	r.redeem(b)

	b.back()
	b.want(http.StatusOK, "Signed in as alice")
	b.back()
	b.want(http.StatusOK, "Demo sign-in")
	s.wantConnections(b, 1) // going back has neither approved nor ended anything
}

func keyboardOnly(t *testing.T, s site, b *tab) {
	tabTo := func(selector string) {
		t.Helper()
		b.press(kb.Tab)
		if !chromium.Eval[bool](b.Tab, `document.activeElement.matches("`+selector+`") && getComputedStyle(document.activeElement).outlineStyle != "none"`) {
			t.Fatalf("the focus is not visibly on %s, but on %s", selector, chromium.Eval[string](b.Tab, "document.activeElement.cloneNode().outerHTML"))
		}
	}
	enter := func() { b.navigate(func() { b.press(kb.Enter) }) }
	r := s.assistantRequest()
	b.Open(r.url())
	b.await(`document.activeElement.id == "user"`)
	b.press("alice")
	enter()
	tabTo(switchAccount)
	tabTo("[name=scope]")
	b.press(kb.Enter) // a stray Enter must mean neither yes nor no
	b.press(" ")
	tabTo(deny)
	tabTo(allow)
	enter()
	r.wantScope(b, "notes:read")

	s.wantConnections(b, 1)
	tabTo(switchAccount)
	tabTo("[name=disconnect]")
	enter()
	b.want(http.StatusOK, "No application is connected")
}

func disconnect(_ *testing.T, s site, b *tab) {
	s.assistantRequest().begin(b)
	for range 3 {
		s.assistantRequest().connect(b)
	}
	s.wantConnections(b, 3)
	b.click(".connections summary")
	b.follow(".connections button")
	s.wantConnections(b, 2)
	b.follow("section button")
	b.want(http.StatusOK, "Assistant was disconnected.", "No application is connected")
	s.assistantRequest().connect(b)
	s.wantConnections(b, 1)
	b.follow("button[value=all]")
	b.want(http.StatusOK, "No application is connected")
}

func connectByFetch(t *testing.T, s site, b *tab) {
	b.Open(assistantSite + "/app.html?resource=" + s.issuer + "/mcp")
	popup := b.popup("button")
	popup.signIn("alice")
	popup.follow(allow)
	popup.wantOpener()
	got := chromium.Eval[struct {
		Whoami          string `json:"whoami"`
		StepUp          string `json:"stepUp"`
		Revoked         int    `json:"revoked"`
		AfterRevocation int    `json:"afterRevocation"`
	}](b.Tab, "outcome")
	if !strings.Contains(got.Whoami, `"subject":"alice"`) || !strings.Contains(got.StepUp, "notes:write") ||
		got.Revoked != http.StatusOK || got.AfterRevocation != http.StatusUnauthorized {
		t.Errorf("the page saw %+v", got)
	}
}

func TestProviders(t *testing.T) {
	c := startChromium(t)
	t.Run("consent comes first, and then the chosen provider", func(t *testing.T) {
		w, b := newWeb(t), c.newProfile(t)
		r := w.embedded(twoProviders(w)).assistantRequest()
		b.Open(r.url())
		b.click("[value=home]")
		b.follow(allow)
		b.want(http.StatusOK, "Sign in at home")
		b.follow("a")
		r.wantScope(b, "notes:read notes:write")

		b.Open(r.issuer + "/oauth/connections")
		b.follow("[value=home]")
		b.follow("a")
		b.want(http.StatusOK, "bob at home", "Assistant")
	})

	t.Run("two tabs wait at providers at once", func(t *testing.T) {
		w, first := newWeb(t), c.newProfile(t)
		s, second := w.embedded(twoProviders(w)), first.sibling()
		r1, r2 := s.assistantRequest(), s.assistantRequest()
		first.Open(r1.url())
		second.Open(r2.url())
		first.follow(allow)
		second.follow(allow)
		second.follow("a")
		first.follow("a")
		r1.redeem(first)
		r2.redeem(second)
	})

	t.Run("try again resumes after an outage", func(t *testing.T) {
		w, b := newWeb(t), c.newProfile(t)
		var up atomic.Bool
		cfg := twoProviders(w)
		cfg.Entitlements = billingThatIsDown(&up)
		r := w.embedded(cfg).assistantRequest()
		b.Open(r.url())
		b.follow(allow)
		b.follow("a")
		b.follow("button")
		b.want(http.StatusServiceUnavailable, "Try again")
		up.Store(true)
		b.follow("button")
		r.redeem(b)
	})
}
