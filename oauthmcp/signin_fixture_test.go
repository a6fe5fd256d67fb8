package oauthmcp_test

import (
	"context"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/upstream"
)

// An ssoProvider is a fake provider that counts what reaches it.
type ssoProvider struct {
	*oauthmcptest.IdP
	provider                       oauthmcp.Provider
	requests, redeemed, refreshing atomic.Int32
	// asked is the last authorization request.
	asked atomic.Pointer[url.Values]
	// atToken, if set, answers at the token endpoint.
	atToken http.HandlerFunc
}

func (idp *ssoProvider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	idp.requests.Add(1)
	switch r.PostFormValue("grant_type") {
	case "authorization_code":
		idp.redeemed.Add(1)
	case "refresh_token":
		idp.refreshing.Add(1)
	}
	if r.URL.Path == "/authorize" {
		idp.asked.Store(new(r.URL.Query()))
	}
	if r.URL.Path == "/token" && idp.atToken != nil {
		idp.atToken(w, r)
		return
	}
	idp.IdP.ServeHTTP(w, r)
}

// An ssoWorld is a server without a login of its own, and alice signed in at its providers.
type ssoWorld struct {
	*testkit.Server
	client     *testkit.Client
	sso, other *ssoProvider
}

const ssoAlice = "provider:https://sso.example#alice"

func newSSOWorld(t *testing.T, options ...testkit.Option) *ssoWorld {
	t.Helper()
	base := testkit.New(t)
	newProvider := func(id string) *ssoProvider {
		idp := &ssoProvider{IdP: &oauthmcptest.IdP{Issuer: "https://" + id + ".example"}}
		idp.SignIn(oauthmcptest.Claims{"sub": "alice", "email": "alice@example.com", "email_verified": true})
		base.Net.Serve(id+".example", idp)
		var err error
		if idp.provider, err = upstream.OIDC(upstream.OIDCConfig{
			ID: id, Issuer: idp.Issuer, ClientID: "notes", ClientSecret: "secret", HTTPClient: base.Net.Client(),
			ScopesFor: map[string][]string{"notes:write": {"files.write"}},
		}); err != nil {
			t.Fatal(err)
		}
		return idp
	}
	w := &ssoWorld{sso: newProvider("sso"), other: newProvider("other")}
	w.Server = base.Another(append([]testkit.Option{func(c *oauthmcp.Config) {
		c.Authenticator, c.Providers = nil, []oauthmcp.Provider{w.sso.provider, w.other.provider}
	}}, options...)...)
	w.client = w.Client()
	return w
}

// allow approves a request, and follows the browser as far as it goes.
func (w *ssoWorld) allow(more ...string) *oauthmcptest.Page {
	w.T.Helper()
	return w.Submit(w.client.Authorize("", more...), "decision", "allow")
}

// pause approves a request, and stops the browser on its way back from the provider.
func (w *ssoWorld) pause(more ...string) (b *oauthmcptest.Browser, callback string) {
	w.T.Helper()
	b = w.Browser("")
	follow := b.Client.CheckRedirect
	b.Client.CheckRedirect = func(next *http.Request, _ []*http.Request) error {
		if strings.Contains(next.URL.Path, "/callback/") {
			callback = next.URL.String()
			return http.ErrUseLastResponse
		}
		return nil
	}
	page := w.Submit(w.Open(b, w.client.AuthorizeURL(more...)), "decision", "allow")
	if b.Client.CheckRedirect = follow; callback == "" {
		w.T.Fatalf("no callback: %d %s", page.Status, page.Text())
	}
	return b, callback
}

// redeem returns the tokens for the code that a browser has brought to the client.
func (w *ssoWorld) redeem(page *oauthmcptest.Page) *testkit.Response {
	w.T.Helper()
	if !page.Answer.Has("code") {
		w.T.Fatalf("no code: %d %s %v\n%s", page.Status, page.Text(), page.Answer, w.Log())
	}
	return w.client.Redeem(page.Answer.Get("code")).OK()
}

func (w *ssoWorld) subject(page *oauthmcptest.Page) string {
	w.T.Helper()
	return w.Call(w.redeem(page).AccessToken).Principal().Subject
}

// follow clicks the link whose text begins with label.
func (w *ssoWorld) follow(b *oauthmcptest.Browser, page *oauthmcptest.Page, label string) *oauthmcptest.Page {
	w.T.Helper()
	link, err := page.URL.Parse(ssoLink(w.T, page, label))
	if err != nil {
		w.T.Fatal(err)
	}
	return w.Open(b, link.String())
}

func ssoLink(t testing.TB, page *oauthmcptest.Page, label string) string {
	t.Helper()
	match := regexp.MustCompile(`<a [^>]*href="([^"]*)"[^>]*>\s*` + label).FindStringSubmatch(page.Body)
	if match == nil {
		t.Fatalf("no link %q in: %s", label, page.Text())
	}
	return html.UnescapeString(match[1])
}

// ssoFailing fails one method of the store, before it takes effect or after.
func ssoFailing(method string, lands bool) testkit.Hook {
	return func(name string, call func() error) error {
		if name != method {
			return call()
		}
		if lands {
			_ = call()
		}
		return testkit.ErrOutage
	}
}

// A scriptedProvider sends the browser straight back, and answers as it is told.
type scriptedProvider struct {
	identify func() (oauthmcp.Identity, error)
	refresh  func(*oauth2.Token) (*oauth2.Token, error)
}

func (p *scriptedProvider) only(c *oauthmcp.Config) { c.Providers = []oauthmcp.Provider{p} }

func (*scriptedProvider) Info() oauthmcp.ProviderInfo {
	return oauthmcp.ProviderInfo{ID: "scripted", Name: "Scripted"}
}

func (*scriptedProvider) SignInURL(_ context.Context, in oauthmcp.ProviderSignIn) (string, error) {
	return fmt.Sprintf("%s?code=c&state=%s", in.RedirectURL, in.State), nil
}

func (p *scriptedProvider) Identify(context.Context, oauthmcp.ProviderSignIn, url.Values) (oauthmcp.Identity, error) {
	return p.identify()
}

func (p *scriptedProvider) Refresh(_ context.Context, t *oauth2.Token) (*oauth2.Token, error) {
	return p.refresh(t)
}
