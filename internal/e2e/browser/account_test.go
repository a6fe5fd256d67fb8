package browser_test

import (
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/gooauthmcp/go-oauthmcp/internal/e2e/harness/chromium"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// A login has one subject, whose accounts differ by name.
type login struct{ name atomic.Pointer[string] }

func (l *login) use(name string) *login { l.name.Store(&name); return l }

func (l *login) Authenticate(http.ResponseWriter, *http.Request, oauthmcp.SignIn) (oauthmcp.User, error) {
	return oauthmcp.User{Subject: "alice", Name: *l.name.Load()}, nil
}

func (l *login) SwitchAccount(w http.ResponseWriter, r *http.Request, in oauthmcp.SignIn) error {
	l.use("Alice (Other)")
	http.Redirect(w, r, in.ReturnTo, http.StatusSeeOther)
	return oauthmcp.ErrSignInStarted
}

func TestChangedAccount(t *testing.T) {
	first, account := startChromium(t).newProfile(t), new(login).use("Alice (Personal)")
	s := newWeb(t).embedded(oauthmcp.Config{Authenticator: account})
	second, r1, r2 := first.sibling(), s.assistantRequest(), s.assistantRequest()
	first.Open(r1.url())
	second.Open(r2.url())

	account.use("Alice (Work)")
	for _, b := range []*tab{first, second} {
		b.follow(allow)
		b.want(http.StatusOK, "has changed", "Alice (Work)")
	}
	chromium.Run(first.Tab, chromedp.Reload())
	first.want(http.StatusOK, "has changed", "Alice (Work)")
	second.back()
	s.wantConnections(second, 0)

	first.follow(allow)
	r1.redeem(first)
	s.wantConnections(first, 1)
}
