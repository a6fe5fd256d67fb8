package product_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/e2e/harness"
	"github.com/gooauthmcp/go-oauthmcp/internal/e2e/harness/chromium"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

func TestMain(m *testing.M) { harness.MainIsolatedWithoutServer(m) }

func TestProduct(t *testing.T) {
	browser := chromium.Start(t)
	t.Run("a customer's story", func(t *testing.T) { customersStory(browser, t) })
	t.Run("a consent page of its own", func(t *testing.T) { ownConsentPage(browser, t) })
	t.Run("the proxy's policy without the setting", func(t *testing.T) { withoutTheSetting(browser, t) })
	for name, d := range map[string]deployment{
		"proxy":      {middleware: scriptPolicy, proxy: strictPolicy},
		"middleware": {middleware: "default-src 'self'; " + strictPolicy},
	} {
		t.Run("every way out, under a policy at the "+name, func(t *testing.T) { everyWayOut(browser, t, d) })
	}
}

// A story is alice's time with the product. Each step builds on those before it.
type story struct {
	*site
	browser context.Context
	tab     *tab
	sdk     *sdk
	// tokens are the access tokens of the SDK's grants, oldest first.
	tokens    []string
	suspended atomic.Bool
}

// cli is the product's own, and needs no consent.
var cli = oauthmcp.Client{ID: "cli", Name: "Notes CLI", RedirectURIs: []string{"https://cli.example/callback"}}

func customersStory(browser context.Context, t *testing.T) {
	s := &story{browser: browser, tab: newTab(browser, t)}
	s.site = deploy(t, deployment{middleware: scriptPolicy, proxy: strictPolicy, configure: func(c *oauthmcp.Config) {
		c.Pages.StrictCSP = true
		c.Clients, c.FirstPartyClients = []oauthmcp.Client{cli}, []string{cli.ID}
		c.Entitlements = oauthmcp.EntitlementVerifierFunc(func(context.Context, oauthmcp.Principal) ([]string, error) {
			if s.suspended.Load() {
				return nil, &oauthmcp.DeniedError{Reason: "Your card was declined."}
			}
			return nil, nil
		})
	}})
	s.sdk = s.newSDK("v2")
	s.connect()
	s.stepUpTwice()
	s.findAmongManyGrants()
	s.askSupport()
	s.disconnectInSettings()
	s.beRevokedByAnAdmin()
}

// connect goes from the challenge, by way of the scs login, to a tool.
func (s *story) connect() {
	p := s.sdk.begin(s.tab, "whoami")
	s.tab.logIn("alice")
	s.tab.see("Allow Test client to use Notes?", "Signed in as alice")
	s.tab.wantBranded("consent")
	s.tab.Poll("the font", func() bool { return s.hasServed("/app/static/brand.woff2") })
	s.sdk.allow(s.tab, p, "whoami as alice")
	s.tokens = append(s.tokens, s.sdk.accessToken())
	for _, path := range []string{"/app/.well-known/oauth-protected-resource/mcp", "/app/.well-known/openid-configuration"} {
		if !s.hasServed(path) {
			s.t.Errorf("the client did not read %s", path)
		}
	}
}

func (s *story) stepUpTwice() {
	for _, tool := range []string{"add_note", "delete_note"} {
		p := s.sdk.begin(s.tab, tool)
		s.sdk.allow(s.tab, p, tool+" as alice")
		s.tokens = append(s.tokens, s.sdk.accessToken())
	}
	s.tab.Open(s.origin + "/app/settings")
	s.tab.see("Test client", "Read your notes", "Add notes", "Delete notes", "Chrome, Linux")
	if applications, grants := s.tab.texts("h2"), s.tab.texts("li"); len(applications) != 1 || len(grants) != 3 {
		s.t.Fatalf("the settings page lists %q with %q", applications, grants)
	}
}

// connectCLI gives a user n more grants, and returns the access token of the last.
func (s *story) connectCLI(user string, n int) (token string) {
	agent := harness.NewUserAgent(user)
	agent.StopAt = cli.RedirectURIs[0]
	for range n {
		r := s.request(cli)
		page, err := agent.Approve(r.url())
		if err != nil {
			s.t.Fatal(err)
		}
		token = r.redeem(strings.TrimPrefix(page.Header.Get("Refresh"), "0; url="))
	}
	return token
}

func (s *story) findAmongManyGrants() {
	older, newest := s.connectCLI("alice", 249), s.connectCLI("alice", 1)
	for page, heading := range map[string]string{"/app/settings": "h2", "/app/oauth/connections": "section h2"} {
		s.tab.Open(s.origin + page)
		if got := s.tab.texts(heading); !slices.Equal(got, []string{"Notes CLI", "Test client"}) {
			s.t.Fatalf("%s lists %q", page, got)
		}
	}

	s.tab.Open(s.origin + "/app/settings")
	s.tab.click("li button")
	s.tab.see("Notes CLI")
	if s.accepts(newest) || !s.accepts(older) {
		s.t.Error("the first grant on the page is not the newest, or it did not end alone")
	}

	s.tab.Open(s.origin + "/app/oauth/connections")
	s.tab.wantBranded("connections")
	s.takeEvents("")
	s.tab.click(`button[name=disconnect][value^="app-"]`)
	s.tab.see("Notes CLI was disconnected.")
	s.wantRevoked(249, "person")
	if s.accepts(older) || !s.accepts(s.tokens[0]) {
		s.t.Error("the press did not end that application alone")
	}
}

func (s *story) wantRevoked(n int, reason string) []oauthmcp.Event {
	s.t.Helper()
	events := s.takeEvents(oauthmcp.EventRevoked)
	if len(events) != n || slices.ContainsFunc(events, func(e oauthmcp.Event) bool { return e.Reason != reason || e.Subject != "alice" }) {
		s.t.Fatalf("want %d of alice's grants revoked by %s, got %d: %.600s", n, reason, len(events), fmt.Sprintf("%+v", events))
	}
	return events
}

// askSupport has a refresh refused and then a sign-in, and looks both up by their references.
func (s *story) askSupport() {
	s.suspended.Store(true)
	defer s.suspended.Store(false)
	s.sdk.spoilAccessToken()
	s.sdk.start("whoami").Expect("(?s)OAuthError.*card was declined")
	s.tab.Open(s.request(cli).url())
	s.tab.see("Your card was declined.")
	s.tab.wantBranded("error")

	var refusal struct{ Reference string }
	if err := json.Unmarshal(s.lastRefusal(), &refusal); err != nil {
		s.t.Fatal(err)
	}
	onPage, events := s.tab.texts(".reference")[0], s.takeEvents(oauthmcp.EventRefused)
	s.tab.see(onPage)
	for _, reference := range []string{refusal.Reference, onPage} {
		i := slices.IndexFunc(events, func(e oauthmcp.Event) bool { return e.Reference == reference })
		if reference == "" || i < 0 {
			s.t.Fatalf("no event has the reference %q: %+v", reference, events)
		}
		e, line := events[i], s.lineWith("reference="+reference)
		if e.Subject != "alice" || !strings.Contains(e.Detail, "card was declined") || (e.GrantID != "") != (reference == refusal.Reference) {
			s.t.Errorf("the event is %+v", e)
		}
		for _, fact := range []string{"alice", "card was declined", e.GrantID} {
			if !strings.Contains(line, fact) {
				s.t.Errorf("the log lacks %q: %s", fact, line)
			}
		}
	}
}

func (s *story) disconnectInSettings() {
	s.tab.Open(s.origin + "/app/settings")
	alices := chromium.Eval[[]string](s.tab.Tab, `[...document.querySelectorAll("button")].map(b => b.value)`)

	// Bob sends the IDs of alice's application and of one of her grants.
	s.connectCLI("bob", 1)
	bob := newTab(s.browser, s.t)
	bob.Open(s.origin + "/app/settings")
	bob.logIn("bob")
	for _, id := range alices[:2] {
		bob.see("Notes CLI")
		chromium.Eval[string](bob.Tab, fmt.Sprintf(`document.querySelector("button").value = %q`, id))
		bob.click("button")
	}
	bob.see("Notes CLI")
	s.wantRevoked(0, "")

	s.tab.click("button.application")
	s.tab.see("Nothing is connected.")
	s.wantRevoked(3, "person")
	if slices.ContainsFunc(s.tokens, s.accepts) {
		s.t.Error("a grant of the application still works")
	}

	s.sdk = s.newSDK("v2")
	p := s.sdk.begin(s.tab, "whoami")
	s.tab.see("Signed in as alice") // and no new login
	s.sdk.allow(s.tab, p, "whoami as alice")
}

func (s *story) beRevokedByAnAdmin() {
	ctx := oauthmcp.WithRevocationReason(s.t.Context(), "ticket 42")
	if err := s.srv.RevokeGrants(ctx, oauthmcp.Selector{Subject: "alice"}); err != nil {
		s.t.Fatal(err)
	}
	if e := s.wantRevoked(1, "admin")[0]; e.Detail != "ticket 42" {
		s.t.Errorf("the event is %+v", e)
	}
	s.tab.Open(s.request(cli).url())
	s.tab.see("Sign in to Notes") // her session is older than the revocation
}

// ownConsentPage has the whole policy in middleware, and no setting.
func ownConsentPage(browser context.Context, t *testing.T) {
	s := deploy(t, deployment{middleware: scriptPolicy + "; " + strictPolicy, configure: func(c *oauthmcp.Config) {
		c.Pages.Consent = func(w io.Writer, p oauthmcp.ConsentPage) error {
			return templates.ExecuteTemplate(w, "consent.html", p)
		}
	}})
	b, client := newTab(browser, t), s.newSDK("v1")
	p := client.begin(b, "whoami")
	b.logIn("alice")
	b.see("Our own page: connect Test client?")
	b.WantComplaint("script-src")
	if !chromium.Eval[bool](b.Tab, "window.ownRan && !window.inlineRan") {
		t.Error("the product's policy does not govern the scripts of its page")
	}
	chromium.Eval[bool](b.Tab, `!!document.head.append(Object.assign(document.createElement("base"), {href: "/elsewhere/"}))`)
	b.WantComplaint("base-uri") // which only the library's policy has
	client.allow(b, p, "whoami as alice")
}

// The manual names the pages that need a session. Without one, they alone fail, and the log says why.
func TestOnlyPagesNeedTheSessionMiddleware(t *testing.T) {
	s := deploy(t, deployment{configure: func(c *oauthmcp.Config) { c.Clients = []oauthmcp.Client{cli} }})
	bare := http.NewServeMux()
	s.srv.Mount(bare)
	_, query, _ := strings.Cut(s.request(cli).url(), "?")
	var failed []string
	for _, route := range s.srv.Routes() {
		w := httptest.NewRecorder()
		if bare.ServeHTTP(w, httptest.NewRequest(route.Method, s.origin+route.Path+"?"+query, nil)); w.Code >= 500 {
			failed = append(failed, route.Path)
		}
	}
	if want := []string{"/app/oauth/authorize", "/app/oauth/connections"}; !slices.Equal(failed, want) {
		t.Errorf("%q failed, want %q", failed, want)
	}
	s.lineWith("scs: no session data in context")
}
