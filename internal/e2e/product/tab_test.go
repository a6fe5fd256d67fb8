package product_test

import (
	"context"
	"flag"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/gooauthmcp/go-oauthmcp/internal/e2e/harness"
	"github.com/gooauthmcp/go-oauthmcp/internal/e2e/harness/chromium"
)

var screenshots = flag.String("screenshots", "", "save a picture of each page in this `directory`")

const (
	allow = `button[name=decision][value=allow]`
	deny  = `button[name=decision][value=deny]`
)

// A tab has cookies of its own. It fails its test if a page breaks a Content-Security-Policy.
type tab struct{ *chromium.Tab }

func newTab(browser context.Context, t *testing.T) *tab {
	t.Helper()
	return &tab{chromium.OpenTab(browser, t, nil, chromedp.WithNewBrowserContext())}
}

// click presses the mouse on an element. [tab.see] then waits for another page than this.
func (b *tab) click(selector string) {
	b.T.Helper()
	chromium.Eval[bool](b.Tab, "window.left = true")
	b.Locate(selector)()
}

// see waits for a page that moves on no further, and checks that it has each of the texts.
func (b *tab) see(texts ...string) {
	b.T.Helper()
	var page string
	b.Poll(fmt.Sprintf("a page with %q", texts), func() bool {
		// Errors are expected while pages change.
		page, _ = chromedp.Run(b.Ctx, chromedp.Evaluate[string](
			`!window.left && document.readyState == "complete" && !document.querySelector(".late") ? document.body.innerText : ""`))
		return page != ""
	})
	for _, text := range texts {
		if !strings.Contains(page, text) {
			b.T.Fatalf("want %q at %s, which says:\n%s", text, chromium.Eval[string](b.Tab, "location.href"), page)
		}
	}
}

// texts returns the text of each element that fits.
func (b *tab) texts(selector string) []string {
	b.T.Helper()
	return chromium.Eval[[]string](b.Tab, fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => e.textContent)`, selector))
}

// logIn fills in the product's login form.
func (b *tab) logIn(user string) {
	b.T.Helper()
	b.see("Sign in to Notes")
	chromium.Eval[string](b.Tab, fmt.Sprintf(`document.querySelector("input").value = %q`, user))
	b.click("button")
}

// wantBranded checks that a built-in page has its own style, the product's stylesheet and its logo.
func (b *tab) wantBranded(name string) {
	b.T.Helper()
	got := chromium.Eval[string](b.Tab, `[
		getComputedStyle(document.querySelector("main")).borderRadius,
		getComputedStyle(document.querySelector("h1")).fontFamily,
		document.querySelector("header img").naturalWidth,
	].join(" | ")`)
	if want := "14px | Brand, serif | 32"; got != want {
		b.T.Errorf("the %s page has %q, want %q", name, got, want)
	}
	if *screenshots != "" {
		harness.WriteFile(b.T, filepath.Join(*screenshots, name+".png"), string(chromium.Run(b.Tab, chromedp.FullScreenshot(100))))
	}
}
