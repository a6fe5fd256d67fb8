package browser_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/gooauthmcp/go-oauthmcp/internal/e2e/harness"
	"github.com/gooauthmcp/go-oauthmcp/internal/e2e/harness/chromium"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

var screenshots = flag.String("screenshots", "", "save a picture of each page in this `directory`")

var shownRightToLeft = []string{"consent-loopback", "consent-5-workspaces-after-provider", "connections-changed", "error-not-entitled"}

func TestPages(t *testing.T) {
	c := startChromium(t)
	languages := []string{"en", "de", "ja", "ar"}
	if *screenshots != "" {
		languages = append(languages, "zh-Hans")
	}
	for _, page := range pages {
		for _, language := range languages {
			if language == "ar" && !slices.Contains(shownRightToLeft, page.name) || language != "en" && page.name == "errors" {
				continue
			}
			t.Run(page.name+"/"+language, func(t *testing.T) {
				w, b := newWeb(t), c.newProfile(t)
				b.poseAs(firefoxOnLinux, language)
				page.reach(w, b)
				if b.want(page.status); chromium.Eval[string](b.Tab, "document.documentElement.lang") != language {
					t.Errorf("the page is in another language:\n%s", b.Text())
				}
				if n := chromium.Eval[int](b.Tab, `document.querySelectorAll("script, main img, h1 ~ h1, h1 h1, [onerror]").length`); n > 0 {
					t.Errorf("the page has %d scripts or injected elements", n)
				}
				if strings.Contains(b.Text(), "\u202e") {
					t.Error("the page has a right-to-left override")
				}
				for _, fault := range b.inspect(page.name + "-" + language) {
					t.Error(fault)
				}
				if language != "en" {
					return
				}
				if strings.HasPrefix(page.name, "error-") {
					b.unfold()
					for _, fault := range b.inspect("") {
						t.Error("unfolded:", fault)
					}
				}
				b.want(page.status, page.says...)
			})
		}
	}

	t.Run("the checks notice a bad page", func(t *testing.T) {
		w, b := newWeb(t), c.newProfile(t)
		b.Open(w.embedded(oauthmcp.Config{Pages: oauthmcp.Pages{CSS: `
			button { min-height: 36px; padding: 0 } main { min-width: 400px; background-image: url(` + otherSite + `/pixel) }
			@media (prefers-color-scheme: dark) { header { color: #222 } }`,
		}}).assistantRequest().url())
		faults := strings.Join(b.inspect(""), "\n")
		for _, want := range []string{"scrolls sideways", "36 px high", "dark: color-contrast"} {
			if !strings.Contains(faults, want) {
				t.Errorf("%q is not among the faults:\n%s", want, faults)
			}
		}
		b.WantComplaint("Content Security Policy")
		b.TakeComplaints() // the request for the image is one too
	})
}

// inspect returns the page's faults on a phone and a desktop, in light and dark. Unless name
// is empty it also saves the pictures that -screenshots asks for.
func (b *tab) inspect(name string) (faults []string) {
	b.T.Helper()
	axe, err := os.ReadFile(harness.NodeModule(b.T, "axe-core/axe.min.js"))
	if err != nil {
		b.T.Fatal(err)
	}
	chromium.Eval[chromedp.Void](b.Tab, string(axe)+";0")
	for _, screen := range []struct {
		name          string
		width, height int64
	}{{"phone", 320, 568}, {"desktop", 1024, 720}} {
		chromium.Run(b.Tab, chromedp.EmulateViewport(screen.width, screen.height, chromedp.EmulateScale(2)))
		if width := chromium.Eval[int64](b.Tab, "document.documentElement.scrollWidth"); width > screen.width {
			faults = append(faults, fmt.Sprintf("%s: it scrolls sideways, to %d px", screen.name, width))
		}
		faults = slices.Concat(faults, chromium.Eval[[]string](b.Tab, `
			[...document.querySelectorAll("button, .button, .plain, summary, select, .choices label")]
				.filter(e => e.checkVisibility() && e.offsetHeight < 44).map(e => e.innerText + " is " + e.offsetHeight + " px high")`))
		for _, scheme := range []string{"light", "dark"} {
			view := screen.name + "-" + scheme
			if _, err := chromedp.Call(b.Ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
				Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
			}); err != nil {
				b.T.Fatal(err)
			}
			faults = slices.Concat(faults, chromium.Eval[[]string](b.Tab, `
				axe.run({resultTypes: ["violations"], rules: {"target-size": {enabled: true}}}).then(result =>
					result.violations.flatMap(v => v.nodes.map(n => "`+view+`: " + v.id + " at " + n.target + ": " + n.failureSummary)))`))
			if *screenshots != "" && name != "" {
				harness.WriteFile(b.T, filepath.Join(*screenshots, name+"-"+view+".png"), string(chromium.Run(b.Tab, chromedp.FullScreenshot(100))))
			}
		}
	}
	return faults
}
