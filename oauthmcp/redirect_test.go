package oauthmcp_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// listing returns a client whose document lists these redirect URIs, at a host of its own.
func listing(s *testkit.Server, n int, uris ...string) *testkit.Client {
	doc := testkit.Document()
	doc.ClientID, doc.RedirectURIs = "https://app"+strconv.Itoa(n)+".example/c.json", uris
	return s.Publish(doc)
}

func TestRedirectsMatchExactlyButForALoopbackPort(t *testing.T) {
	s := testkit.New(t)
	for i, tt := range []struct {
		listed, sent string
		match        bool
	}{
		{"http://localhost/callback", "http://localhost:51212/callback", true},
		{"http://127.0.0.1/callback", "http://127.0.0.1:51212/callback", true},
		{"http://[::1]/callback", "http://[::1]:51212/callback", true},
		{"http://127.8.9.1:1/callback", "http://127.8.9.1/callback", true},
		{"http://127.0.0.1:33418", "http://127.0.0.1:33418/", true},
		{"http://127.0.0.1:33418/", "http://127.0.0.1:5", true},
		{"https://app.example", "https://app.example/", true},
		{"https://app.example/cb?team=7", "https://app.example/cb?team=7", true},
		{"http://127.0.0.1/callback", "http://127.0.0.1:19876/mcp/oauth/callback", false},
		{"http://127.0.0.1/callback", "http://localhost/callback", false},
		{"http://127.0.0.1/callback", "https://127.0.0.1/callback", false},
		{"http://127.0.0.1/callback", "http://127.0.0.1/callback?x=1", false},
		{"https://app.example/cb", "https://app.example:8443/cb", false},
		{"https://app.example/cb", "https://app.example/cb/", false},
		{"https://app.example/cb", "https://app.example/CB", false},
		{"https://app.example/cb", "https://app.example/cb/../cb", false},
		{"https://app.example/cb?team=7", "https://app.example/cb?team=8", false},
		{"https://app.example/*", "https://app.example/cb", false},
	} {
		registered := s.Register(`{"application_type":"web","token_endpoint_auth_method":"none","redirect_uris":["` + tt.listed + `"]}`)
		for _, c := range []*testkit.Client{listing(s, i, tt.listed), registered} {
			page := c.Authorize("alice", "redirect_uri", tt.sent)
			if !tt.match {
				staysLocal(t, s, page, 400, "unlisted_redirect")
				if text := page.Text(); !strings.Contains(text, tt.sent) || !strings.Contains(text, tt.listed) {
					t.Errorf("the page does not show what was sent and what is listed: %s", text)
				}
				logNames(t, s, c.ID, "unlisted_redirect", tt.sent, "RedirectURIs")
				continue
			}
			page = s.Submit(page, "decision", "allow")
			if to := page.Header.Get("Location"); !strings.HasPrefix(to, tt.sent) || !page.Answer.Has("state") || !page.Answer.Has("iss") {
				t.Errorf("sent %s, arrived at %s", tt.sent, to)
			}
			tokens := c.Redeem(page.Answer.Get("code"), "redirect_uri", tt.sent).OK()
			s.Call(c.Refresh(tokens.RefreshToken).OK().AccessToken).OK()
		}
	}
}

func TestAnUnsafeRedirectIsRefusedEvenIfListed(t *testing.T) {
	s := testkit.New(t)
	for i, uri := range []string{
		"http://localhost.evil.example/cb", "http://127.0.0.1@evil.example/cb", "https://app.example/cb#", "https://app.example/cb#x",
		"http://app.example/cb", "http://127.0.0.1.evil.example/cb", "http://evil.localhost/cb", "http://0.0.0.0/cb", "http://[::]/cb",
		"http://[::ffff:127.0.0.1]/cb", "http://2130706433/cb", "http://127.1/cb", "http://192.168.0.1/cb", "https://u:p@app.example/cb",
		`https://app.example\@evil.example/cb`, "https://app.example/cb\r\nX: y", " https://app.example/cb", "//app.example/cb", "/cb",
		"https:app.example/cb", "https:///cb", "https://app.example:0/cb", "https://app.example/cb?code=x", "https://*.example/cb",
		"javascript:alert(1)", "data:text/html,x", "file:///x", "editor://vendor.mcp/oauth/callback", "urn:ietf:wg:oauth:2.0:oob",
	} {
		c := listing(s, i, uri)
		staysLocal(t, s, c.Authorize("alice"), 400, "unsafe_redirect")
		staysLocal(t, s, c.Authorize("alice", "redirect_uri", ""), 400, "unsafe_redirect")
		if r := s.TryRegister(`{"redirect_uris":[`+strconv.Quote(uri)+`]}`).Fails(400, "no_safe_redirect"); r.Error != "invalid_redirect_uri" {
			t.Errorf("%q: %s", uri, r.Error)
		}
	}
}

func TestTheOnlySafeRedirectNeedNotBeSent(t *testing.T) {
	s := testkit.New(t)
	c := listing(s, 0, "editor://vendor.mcp/cb", testkit.RedirectURI)
	browser := s.Browser("alice")
	browser.Client.CheckRedirect = s.Net.Client().CheckRedirect
	page := s.Submit(s.Open(browser, c.AuthorizeURL("redirect_uri", "")), "decision", "allow")
	if to := page.Header.Get("Location"); !strings.HasPrefix(to, testkit.RedirectURI+"?code=") {
		t.Errorf("arrived at %s", to)
	}
}

func TestACustomSchemeNeedsTheHostsLeave(t *testing.T) {
	const body = `{"client_name":"Editor","token_endpoint_auth_method":"none","redirect_uris":["editor://vendor.mcp/oauth/callback"]}`
	strict := testkit.New(t)
	strict.TryRegister(body).Fails(400, "no_safe_redirect")
	logNames(t, strict, "Editor", "no_safe_redirect", "editor://vendor.mcp", "Config.RedirectSchemes")

	s := strict.Another(func(c *oauthmcp.Config) { c.RedirectSchemes = []string{"editor"} })
	c := s.Register(body)
	signInAndUse(c)
	s.TryRegister(`{"redirect_uris":["other://vendor.mcp/cb"]}`).Fails(400, "no_safe_redirect")
	isErrorAnswer(t, pageLink(t, c.Authorize("alice", "response_type", "token"), "Return to editor:").Query(), "unsupported_response_type")

	staysLocal(t, strict, c.At(strict).Authorize("alice"), 400, "unsafe_redirect")
	logNames(t, strict, c.ID, "unsafe_redirect", "Config.RedirectSchemes")
}

func TestTheAllowlistNarrowsEveryKindOfClient(t *testing.T) {
	open := testkit.New(t)
	s := open.Another(func(c *oauthmcp.Config) {
		c.RedirectAllowlist = []string{"https://app.example/cb", "https://wide.example/*", "http://127.0.0.1:1/cb"}
	})
	n := 0
	for uri, allowed := range map[string]bool{
		"https://app.example/cb": true, "https://wide.example/a/b?c=d": true, "https://wide.example": true, "http://127.0.0.1:77/cb": true,
		"https://app.example/cb/x": false, "https://app.example/cb?x=1": false, "https://wide.example.evil.example/a": false,
		"https://sub.wide.example/a": false, "https://wide.example:8443/a": false, "http://localhost/cb": false, "http://127.0.0.1/x": false,
	} {
		n++
		body := `{"redirect_uris":["` + uri + `"]}`
		earlier := open.Register(body)
		for _, c := range []*testkit.Client{listing(s, n, uri), earlier.At(s)} {
			if allowed {
				signInAndUse(c)
			} else {
				staysLocal(t, s, c.Authorize("alice"), 400, "unsafe_redirect")
				logNames(t, s, c.ID, "unsafe_redirect", "Config.RedirectAllowlist")
			}
		}
		if r := s.TryRegister(body); (r.Status == 201) != allowed {
			t.Errorf("registering %s: %d", uri, r.Status)
		}
		if r := earlier.At(s).Refresh(earlier.SignIn("alice").RefreshToken); (r.Status == 200) != allowed {
			t.Errorf("refreshing an earlier grant for %s: %d", uri, r.Status)
		}
	}
}
