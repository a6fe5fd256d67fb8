package chromium

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
)

// patience bounds the life of a tab. Only a failing test uses it up.
const patience = 3 * time.Minute

// A Tab fails its test if it has a complaint left at the end: that a page has broken a
// Content-Security-Policy, or has made a request that it must not.
type Tab struct {
	T   *testing.T
	Ctx context.Context

	checkRequest RequestCheck

	mu                    sync.Mutex
	complaints, requested []string
}

// A RequestCheck returns an error for a request that no page may make.
type RequestCheck func(*network.EventRequestWillBeSent) error

// OpenTab opens a tab until the test ends. The parent is a browser or another tab, and checkRequest may be nil.
func OpenTab(parent context.Context, t *testing.T, checkRequest RequestCheck, options ...chromedp.ContextOption) *Tab {
	t.Helper()
	b := &Tab{T: t, checkRequest: checkRequest}
	ctx, closeTab := chromedp.NewContext(parent, append(options, chromedp.WithListener(b.watch))...)
	if err := chromedp.Do(ctx); err != nil {
		t.Fatalf("opening a tab: %v", err)
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	b.Ctx = ctx
	t.Cleanup(func() {
		cancel()
		closeTab()
		for _, complaint := range b.TakeComplaints() {
			t.Error(complaint)
		}
	})
	return b
}

func (b *Tab) watch(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch e := event.(type) {
	case *log.EventEntryAdded:
		if e.Entry.Source == "security" && e.Entry.Level == "error" {
			b.complaints = append(b.complaints, e.Entry.Text)
		}
	case *network.EventRequestWillBeSent:
		b.requested = append(b.requested, e.Request.URL)
		if b.checkRequest == nil {
			return
		}
		if err := b.checkRequest(e); err != nil {
			b.complaints = append(b.complaints, err.Error())
		}
	}
}

// TakeComplaints returns the complaints so far, and forgives them.
func (b *Tab) TakeComplaints() (complaints []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	complaints, b.complaints = b.complaints, nil
	return complaints
}

// WantComplaint waits for a complaint that has the text, and forgives all that have it.
func (b *Tab) WantComplaint(text string) {
	b.T.Helper()
	b.Poll("a complaint about "+text, func() bool {
		b.mu.Lock()
		defer b.mu.Unlock()
		before := len(b.complaints)
		b.complaints = slices.DeleteFunc(b.complaints, func(c string) bool { return strings.Contains(c, text) })
		return len(b.complaints) < before
	})
}

// WantRequest waits until the tab has gone to an address with that prefix, and returns it.
func (b *Tab) WantRequest(prefix string) (address string) {
	b.T.Helper()
	b.Poll("a request for "+prefix, func() bool {
		b.mu.Lock()
		defer b.mu.Unlock()
		i := slices.IndexFunc(b.requested, func(u string) bool { return strings.HasPrefix(u, prefix) })
		if i >= 0 {
			address = b.requested[i]
		}
		return i >= 0
	})
	return address
}

// Poll waits until done returns true.
func (b *Tab) Poll(what string, done func() bool) {
	b.T.Helper()
	for !done() {
		select {
		case <-time.After(10 * time.Millisecond):
		case <-b.Ctx.Done():
			b.T.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Run returns the result of an action that must succeed.
func Run[T any](b *Tab, action chromedp.Action[T]) T {
	b.T.Helper()
	result, err := chromedp.Run(b.Ctx, action)
	if err != nil {
		b.T.Fatal(err)
	}
	return result
}

// Eval returns the value of a script, or of the promise that it makes.
func Eval[T any](b *Tab, script string) T {
	b.T.Helper()
	return Run(b, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
}

// Open goes to an address.
func (b *Tab) Open(address string) { b.T.Helper(); Run(b, chromedp.Navigate(address)) }

// Text returns what a person can read on the page.
func (b *Tab) Text() string { b.T.Helper(); return Eval[string](b, "document.body.innerText") }

// Locate scrolls to an element, and returns a click on its middle.
func (b *Tab) Locate(selector string) (click func()) {
	b.T.Helper()
	at := Eval[[]float64](b, fmt.Sprintf(`{
		const element = document.querySelector(%q);
		element?.scrollIntoView({block: "center"});
		const box = element?.getBoundingClientRect();
		new Promise(painted => requestAnimationFrame(() => requestAnimationFrame(painted)))
			.then(() => box && [box.x + box.width/2, box.y + box.height/2]);
	}`, selector))
	if at == nil {
		b.T.Fatalf("no %s at %s, which says:\n%s", selector, Eval[string](b, "location.href"), b.Text())
	}
	return func() { b.T.Helper(); Run(b, chromedp.MouseClickXY(at[0], at[1])) }
}
