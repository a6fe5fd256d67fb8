// Package chromium starts Chromium and drives its tabs. It is apart from package harness so that
// only the tests that need it link chromedp.
package chromium

import (
	"context"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/gooauthmcp/go-oauthmcp/internal/e2e/harness"
)

// Start runs Chromium in a sandbox until the test ends, and returns its context. It accepts any
// certificate, and finds every host below .example on loopback.
func Start(t *testing.T) context.Context {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatal(err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.NoInheritEnv, chromedp.Env(harness.NewSandbox(t).Env...),
		chromedp.StartTimeout(3*time.Minute), chromedp.DisableGPU, chromedp.IgnoreCertErrors,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // it will not start as root otherwise
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP *.example 127.0.0.1"),
	)
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	ctx, _ = chromedp.NewContext(ctx)
	if err := chromedp.Do(ctx); err != nil {
		t.Fatalf("starting Chromium: %v", err)
	}
	t.Cleanup(func() { _ = chromedp.Cancel(ctx) }) // so that it has stopped writing before its HOME is removed
	return ctx
}
