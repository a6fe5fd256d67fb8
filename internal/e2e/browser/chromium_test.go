// Package browser_test puts the server's pages in front of real Chromium.
package browser_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/target"
	"github.com/chromedp/chromedp"

	"github.com/gooauthmcp/go-oauthmcp/internal/e2e/harness"
	"github.com/gooauthmcp/go-oauthmcp/internal/e2e/harness/chromium"
)

func TestMain(m *testing.M) { harness.MainIsolated(m) }

// A browser is a running Chromium.
type browser struct{ ctx context.Context }

func startChromium(t *testing.T) browser {
	t.Helper()
	return browser{chromium.Start(t)}
}

// A tab fails its test if a page breaks its Content-Security-Policy, or if one of the
// server's pages asks for anything at all.
type tab struct{ *chromium.Tab }

// newProfile opens a tab that shares no cookies with any other.
func (c browser) newProfile(t *testing.T) *tab {
	t.Helper()
	return openTab(c.ctx, t, chromedp.WithNewBrowserContext())
}

// sibling opens another tab of the same profile.
func (b *tab) sibling() *tab {
	b.T.Helper()
	return openTab(b.Ctx, b.T)
}

// popup clicks on something that opens a window, and returns that window.
func (b *tab) popup(selector string) *tab {
	b.T.Helper()
	opened := chromedp.WaitNewTarget(b.Ctx, func(info *target.Info) bool { return info.URL != "" })
	b.click(selector)
	select {
	case id := <-opened:
		popup := openTab(b.Ctx, b.T, chromedp.WithTargetID(id))
		popup.await(`location.host != "" && document.readyState == "complete"`)
		return popup
	case <-b.Ctx.Done():
		b.T.Fatalf("%s opened no window", selector)
		return nil
	}
}

func openTab(parent context.Context, t *testing.T, options ...chromedp.ContextOption) *tab {
	t.Helper()
	return &tab{chromium.OpenTab(parent, t, checkSelfContained, options...)}
}

func checkSelfContained(e *network.EventRequestWillBeSent) error {
	ours := strings.Contains(e.DocumentURL, "/oauth/") || strings.Contains(e.DocumentURL, "/login")
	// A preflight names its target as its document.
	if ours && e.Type != network.ResourceTypeDocument && e.Request.Method != http.MethodOptions && !strings.HasPrefix(e.Request.URL, "data:") {
		return fmt.Errorf("%s asked for %s", e.DocumentURL, e.Request.URL)
	}
	return nil
}

// await waits until a script is true. Errors are expected while pages change.
func (b *tab) await(condition string) {
	b.T.Helper()
	b.Poll(condition, func() bool {
		ok, err := chromedp.Run(b.Ctx, chromedp.Evaluate[bool](condition))
		return ok && err == nil
	})
}

// navigate waits for the page that act leads to, even if it comes from the back-forward cache.
func (b *tab) navigate(act func()) {
	b.T.Helper()
	mark := rand.Text()
	chromium.Eval[string](b.Tab, fmt.Sprintf("window.leaving = %q", mark))
	act()
	b.await(fmt.Sprintf(`window.leaving != %q && document.readyState == "complete"`, mark))
}

func (b *tab) back() {
	b.T.Helper()
	b.navigate(func() { chromium.Eval[chromedp.Void](b.Tab, "setTimeout(() => history.back())") })
}

func (b *tab) click(selector string) { b.T.Helper(); b.Locate(selector)() }

// follow clicks on a link or a button, and waits for the next page.
func (b *tab) follow(selector string) { b.T.Helper(); b.navigate(b.Locate(selector)) }

func (b *tab) press(keys string) { b.T.Helper(); chromium.Run(b.Tab, chromedp.KeyEvent(keys)) }

func (b *tab) reload() { b.T.Helper(); chromium.Run(b.Tab, chromedp.Reload()) }

// poseAs sets the browser's User-Agent and its language.
func (b *tab) poseAs(userAgent, language string) {
	b.T.Helper()
	params := emulation.SetUserAgentOverrideParams{UserAgent: userAgent, AcceptLanguage: language}
	if _, err := chromedp.Call(b.Ctx, emulation.SetUserAgentOverride, params); err != nil {
		b.T.Fatal(err)
	}
}

// unfold opens an error page's technical details.
func (b *tab) unfold() { b.T.Helper(); b.click(".technical summary") }

func (b *tab) location() *url.URL {
	b.T.Helper()
	u, err := url.Parse(chromium.Eval[string](b.Tab, "location.href"))
	if err != nil {
		b.T.Fatal(err)
	}
	return u
}

// want checks the page's status, and that a person can read each of the texts on it.
func (b *tab) want(status int, texts ...string) {
	b.T.Helper()
	got, page := chromium.Eval[int](b.Tab, `performance.getEntriesByType("navigation")[0].responseStatus`), b.Text()
	if got != status || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(page, text) }) {
		b.T.Fatalf("want %d with %q, got %d at %s:\n%s", status, texts, got, b.location(), page)
	}
}
