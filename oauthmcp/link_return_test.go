package oauthmcp_test

import (
	"html"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
)

func linksTo(page *oauthmcptest.Page, address string) bool {
	return strings.Contains(html.UnescapeString(page.Body), `href="`+address+`"`)
}

// connectButton returns the address of a host's button.
func (w *linkWorld) connectButton(subject, returnTo string) string {
	w.T.Helper()
	address, err := w.LinkURL(w.job(subject), "files", nil, returnTo)
	if err != nil {
		w.T.Fatal(err)
	}
	return address
}

func TestEveryEndOfAHostsLinkLeadsBackToItsPage(t *testing.T) {
	inLinkWorld(t, func(t *testing.T, w *linkWorld) {
		const settings = "/settings?tab=accounts&lang=en#files"
		leadsBack := func(page *oauthmcptest.Page, text string) {
			t.Helper()
			if says(t, page, text); !linksTo(page, testkit.Issuer+settings) {
				t.Errorf("no way back from: %s", page.Text())
			}
			omits(t, page, "close this page, go back")
		}
		address, b := w.connectButton("alice", settings), w.Browser("alice")
		answer := func(decision string) *oauthmcptest.Page { return w.Submit(w.Open(b, address), "decision", decision) }
		linked := answer("allow")
		leadsBack(linked, "Your Files account is linked")
		leadsBack(answer("deny"), "Nothing was linked")
		leadsBack(w.Open(w.Browser("bob"), address), "made for another account")

		w.files.atToken = func(rw http.ResponseWriter, _ *http.Request) { rw.WriteHeader(http.StatusBadGateway) }
		down := answer("allow")
		w.Seen(down).Fails(http.StatusServiceUnavailable, "linked_service_unavailable")
		leadsBack(down, "The service that you are linking is not answering.")
		omits(t, down, "sign")
		w.files.SignIn(nil)
		leadsBack(answer("allow"), "Nothing was linked")

		page := w.Open(b, address)
		time.Sleep(25 * time.Hour)
		leadsBack(w.Submit(page, "decision", "allow"), "Start again")
		leadsBack(w.Open(b, address), "has expired")
		leadsBack(w.Open(b, linked.URL.String()), "Your Files account is linked")
	})
}

func TestAHostsLinkLeadsBackFromItsSignIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const settings = "https://app.example/settings"
		w := withLinks(newSSOWorld(t).Server)
		signIn := w.Open(w.Browser(""), w.connectButton(ssoAlice, settings))
		done := w.Submit(w.Submit(signIn, "provider", "sso"), "decision", "allow")
		if says(t, done, "is linked"); !linksTo(signIn, settings) || !linksTo(done, settings) {
			t.Errorf("no way back from:\n%s\n%s", signIn.Text(), done.Text())
		}
	})
}

func TestOnlyTheHostNamesThePageThatALinkLeadsBackTo(t *testing.T) {
	inLinkWorld(t, func(t *testing.T, w *linkWorld) {
		for _, good := range []string{"/", "https://app.example", "http://localhost:3000/settings"} {
			w.connectButton("alice", good)
		}
		for _, bad := range []string{
			"", "settings", "//other.example", `/\other.example`, "/\t/other.example", "///other.example", "javascript:alert(1)", "https:/settings",
			"http://app.example/", "https://app.example@other.example/", "/" + strings.Repeat("a", 1000),
		} {
			if got, err := w.LinkURL(w.job("alice"), "files", nil, bad); got != "" || err == nil || !strings.Contains(err.Error(), "returnTo") {
				t.Errorf("%.40q got %q, %v", bad, got, err)
			}
		}

		other := url.QueryEscape("https://other.example/")
		more := "&returnTo=" + other + "&return_to=" + other + "&b=" + other + "&tenant=" + other
		page := w.Submit(w.Open(w.Browser("alice"), w.linkURL(w.toolOf("alice"))+more), "decision", "allow")
		page = w.Open(w.Browser("alice"), page.URL.String()+more)
		if says(t, page, "go back to your application"); strings.Contains(page.Body, "other.example") || strings.Contains(page.Body, "Return to") {
			t.Errorf("a tool's link leads elsewhere: %s", page.Body)
		}
	})
}

func TestTheLastLinkPageLeadsToTheTenantsConnections(t *testing.T) {
	inSaaS(t, func(t *testing.T, s *saas) {
		w := withLinks(s.Server)
		page := w.Submit(w.Open(w.Browser(""), w.linkURL(w.tool(s.connect("", testkit.Resource, "", "login_hint", "acme").AccessToken))), "provider", "sso/acme")
		for _, page := range []*oauthmcptest.Page{page, w.Submit(page, "decision", "allow")} {
			if !linksTo(page, "/oauth/connections?tenant=acme") {
				t.Errorf("once the session has ended, nobody can sign in from: %s", page.Body)
			}
		}
	})
}
