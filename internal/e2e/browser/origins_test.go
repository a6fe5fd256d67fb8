package browser_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/gooauthmcp/go-oauthmcp/internal/e2e/harness/chromium"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// The other origin has the person's real form. A browser sends the cookies along from a
// neighbour: another port of the same address, or a subdomain.
func postsFromOtherOrigins(_ *testing.T, s site, b *tab) {
	neighbour := "http://127.0.0.1:" + s.loopback("127.0.0.1", html("A neighbour"))
	if s.issuer == notesSite {
		neighbour = "https://uploads.notes.example"
		s.handle(neighbour+"/", html("A neighbour"))
	}
	other := b.sibling()
	postCopies := func(button string) {
		form := chromium.Eval[string](b.Tab, `{ const f = document.forms[0].cloneNode(true); f.action = document.forms[0].action; f.outerHTML }`)
		for _, origin := range []string{otherSite, neighbour} {
			other.Open(origin)
			chromium.Eval[string](other.Tab, fmt.Sprintf("document.body.innerHTML = %q", form))
			other.follow(button)
			other.want(http.StatusForbidden, "Another website")
		}
	}

	r := s.assistantRequest()
	r.begin(b)
	postCopies(allow)
	b.follow(allow)
	r.redeem(b)

	s.wantConnections(b, 1)
	postCopies("[value=all]")
	s.wantConnections(other, 1)
	b.follow("[value=all]")
	s.wantConnections(b, 0)
}

func TestFramingIsRefused(t *testing.T) {
	c := startChromium(t)
	frame := func(b *tab, address string) {
		b.Open(otherSite)
		chromium.Eval[chromedp.Void](b.Tab, fmt.Sprintf(`new Promise(onload =>
			document.body.append(Object.assign(document.createElement("iframe"), {src: %q, onload})))`, address))
	}
	replaced := oauthmcp.Pages{Consent: func(w io.Writer, _ oauthmcp.ConsentPage) error {
		_, err := io.WriteString(w, "<p>The host's own page")
		return err
	}}
	for name, address := range map[string]func(*web) string{
		"login":            func(w *web) string { return w.fullserver(notesSite).assistantRequest().url() },
		"consent":          func(w *web) string { return w.embedded(oauthmcp.Config{}).assistantRequest().url() },
		"replaced consent": func(w *web) string { return w.embedded(oauthmcp.Config{Pages: replaced}).assistantRequest().url() },
		"connections":      func(w *web) string { return w.embedded(oauthmcp.Config{}).issuer + "/oauth/connections" },
		"error":            func(w *web) string { return w.embedded(oauthmcp.Config{}).request("stranger", callback).url() },
	} {
		t.Run(name, func(t *testing.T) {
			w, b := newWeb(t), c.newProfile(t)
			frame(b, callback) // an ordinary page draws no complaint
			if complaints := b.TakeComplaints(); len(complaints) > 0 {
				t.Fatal(complaints)
			}
			frame(b, address(w))
			b.WantComplaint("frame-ancestors 'none'")
		})
	}
}

// wantOpener checks that a popup has reached the client, and can still talk to its opener.
func (b *tab) wantOpener() {
	b.T.Helper()
	b.want(http.StatusOK, "Back at the client")
	if !chromium.Eval[bool](b.Tab, "window.opener != null && !window.opener.closed") {
		b.T.Fatal("the popup has lost its opener")
	}
}

// Security middleware often sets Cross-Origin-Opener-Policy on every response, and a browser
// obeys it on a redirect too.
func TestPopupKeepsItsOpenerBehindMiddleware(t *testing.T) {
	c := startChromium(t)
	for name, clicks := range map[string][]string{"allow": {allow, "a"}, "deny": {deny}} {
		t.Run(name, func(t *testing.T) {
			w, b := newWeb(t), c.newProfile(t)
			w.hostHeaders = http.Header{"Cross-Origin-Opener-Policy": {"same-origin"}, "Referrer-Policy": {"no-referrer"}}
			r := w.embedded(twoProviders(w)).assistantRequest()
			w.handle(assistantSite+"/opener", html(`<button onclick="window.open('`+strings.ReplaceAll(r.url(), "&", "&amp;")+`')">Connect</button>`))
			b.Open(assistantSite + "/opener")
			popup := b.popup("button")
			for _, selector := range clicks {
				popup.follow(selector)
			}
			popup.wantOpener()
			r.answer(popup)
		})
	}
}
