package browser_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/cimd"
	"github.com/gooauthmcp/go-oauthmcp/internal/e2e/harness"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/upstream"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

// To a browser these are different sites. One listener on loopback serves them all.
const (
	notesSite     = "https://notes.example"
	assistantSite = "https://assistant.example"
	otherSite     = "https://other.example"

	callback = assistantSite + "/callback"

	allow         = `button[name=decision][value=allow]`
	deny          = `button[name=decision][value=deny]`
	switchAccount = `button[name=decision][value=switch]`

	firefoxOnLinux = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"
	chromeOnMac    = "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36"
)

var assistant = cimd.Document{
	ClientID: assistantSite + "/client.json", ClientName: "Assistant",
	RedirectURIs: []string{callback, "http://127.0.0.1/callback"},
}

// A web is the sites of one test.
type web struct {
	t      *testing.T
	mux    *http.ServeMux
	client *http.Client
	// hostHeaders are what a host's middleware sets before an embedded server runs.
	hostHeaders http.Header
}

func newWeb(t *testing.T) *web {
	t.Helper()
	w := &web{t: t, mux: http.NewServeMux()}
	server := w.listen("127.0.0.1:443", w.mux) // the network namespace is the test's own
	server.StartTLS()
	transport := server.Client().Transport.(*http.Transport)
	transport.TLSClientConfig.ServerName = "example.com" // the name in httptest's certificate
	transport.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
		if strings.HasSuffix(addr, ".example:443") {
			addr = server.Listener.Addr().String()
		}
		return new(net.Dialer).DialContext(ctx, network, addr)
	}
	w.client = &http.Client{Transport: transport}
	w.handle(assistantSite+"/", http.FileServer(http.Dir("testdata")))
	w.handle(otherSite+"/", html("Another site"))
	w.handle(callback, html("Back at the client"))
	return w
}

func (w *web) listen(addr string, h http.Handler) *httptest.Server {
	w.t.Helper()
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		w.t.Fatal(err)
	}
	// Chromium drops a connection before it overlooks the certificate, which would be logged.
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: h, ErrorLog: log.New(io.Discard, "", 0)}}
	w.t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server
}

// loopback serves h over plain HTTP, as a program on the person's device does.
func (w *web) loopback(ip string, h http.Handler) (port string) {
	w.t.Helper()
	server := w.listen(net.JoinHostPort(ip, "0"), h)
	server.Start()
	return server.URL[strings.LastIndex(server.URL, ":")+1:]
}

func (w *web) handle(address string, h http.Handler) {
	w.mux.Handle(strings.TrimPrefix(address, "https://"), h)
}

func html(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_, _ = io.WriteString(w, `<!doctype html><body>`+body)
	}
}

// A site is an authorization server on a web.
type site struct {
	*web
	issuer string
	// server is nil for fullserver.
	server *oauthmcp.Server
}

// fullserver runs the example program with its demo login: at issuer, or else directly on loopback.
func (w *web) fullserver(issuer string, flags ...string) site {
	w.t.Helper()
	documents, _ := json.Marshal([]cimd.Document{assistant})
	pinned := filepath.Join(w.t.TempDir(), "documents.json")
	harness.WriteFile(w.t, pinned, string(documents))
	server := harness.StartServer(w.t, harness.ServerConfig{Issuer: issuer, Flags: append(flags, "-demo-login", "-pinned-documents", pinned)})
	if issuer != "" {
		backend, _ := url.Parse(server.URL)
		proxy := httputil.NewSingleHostReverseProxy(backend)
		proxy.ErrorLog = log.New(io.Discard, "", 0)
		w.handle(issuer+"/", proxy)
	}
	return site{w, server.Issuer, nil}
}

// embedded runs a server in this process, for what fullserver has no flag for. Alice is
// signed in to it, unless it has providers.
func (w *web) embedded(cfg oauthmcp.Config) site {
	w.t.Helper()
	cfg.Issuer, cfg.Store, cfg.Logger = notesSite, memory.New(), slog.New(slog.DiscardHandler)
	cfg.PinnedDocuments = []cimd.Document{assistant}
	if cfg.Resources == nil {
		cfg.Resources = []oauthmcp.Resource{{URL: notesSite + "/mcp", Name: "Notes", Scopes: []oauthmcp.Scope{
			{Name: "notes:read", Description: "Read your notes", Default: true},
			{Name: "notes:write", Description: "Add and edit notes", Optional: true, CheckedByHandler: true},
		}}}
	}
	// Arabic stands for a language that a host adds.
	cfg.Pages.Languages = append(oauthmcp.BuiltInLanguages(), "ar")
	cfg.Pages.Texts = map[string]map[string]string{"ar": {
		"consent.heading": "هل تسمح لـ {client} باستخدام {resource}؟", "account.signed_in": "تم تسجيل الدخول باسم {user}",
		"consent.allow": "السماح", "consent.deny": "رفض", "consent.scopes": "سيتمكن التطبيق من", "label.application": "التطبيق",
		"connections.heading": "التطبيقات المتصلة", "connections.disconnect": "قطع الاتصال",
	}}
	if cfg.Providers == nil && cfg.Authenticator == nil && cfg.ProviderResolver == nil {
		cfg.Authenticator = oauthmcp.AuthenticatorFunc(func(http.ResponseWriter, *http.Request, oauthmcp.SignIn) (oauthmcp.User, error) {
			return oauthmcp.User{Subject: "alice", Name: "alice@example.com"}, nil
		})
	}
	srv, err := oauthmcp.New(cfg)
	if err != nil {
		w.t.Fatal(err)
	}
	mux := http.NewServeMux()
	srv.Mount(mux)
	w.handle(notesSite+"/", http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		maps.Copy(rw.Header(), w.hostHeaders)
		mux.ServeHTTP(rw, r)
	}))
	return site{w, notesSite, srv}
}

// provider serves an OpenID Connect provider at ID.example, where the person is "bob at ID".
func (w *web) provider(id, name string) oauthmcp.Provider {
	w.t.Helper()
	idp := &oauthmcptest.IdP{Issuer: "https://" + id + ".example"}
	idp.SignIn(oauthmcptest.Claims{"sub": "bob", "name": "bob at " + id})
	// It stops at a page of its own, so that the way back starts on another site.
	w.handle(idp.Issuer+"/", http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/authorize" && !strings.HasPrefix(r.Referer(), idp.Issuer) {
			html(`Sign in at `+id+` <a href="?`+strings.ReplaceAll(r.URL.RawQuery, "&", "&amp;")+`">Continue</a>`)(rw, r)
			return
		}
		idp.ServeHTTP(rw, r)
	}))
	p, err := upstream.OIDC(upstream.OIDCConfig{
		ID: id, Name: name, Issuer: idp.Issuer, ClientID: "notes", HTTPClient: w.client,
		ScopesFor: map[string][]string{"notes:write": {"files.write"}},
	})
	if err != nil {
		w.t.Fatal(err)
	}
	return p
}

// register returns the ID of a client that has named itself.
func (s site) register(name, redirect string) string {
	s.t.Helper()
	body, _ := json.Marshal(map[string]any{"client_name": name, "redirect_uris": []string{redirect}, "token_endpoint_auth_method": "none"})
	resp, err := s.client.Post(s.issuer+"/oauth/register", "application/json", bytes.NewReader(body))
	if err != nil {
		s.t.Fatal(err)
	}
	defer resp.Body.Close()
	var client struct {
		ID string `json:"client_id"`
	}
	if err := json.NewDecoder(resp.Body).Decode(&client); err != nil || client.ID == "" {
		s.t.Fatalf("registering: %s, %v", resp.Status, err)
	}
	return client.ID
}

// A request is one attempt by a client to connect.
type request struct {
	site
	config          *oauth2.Config
	state, verifier string
}

func (s site) request(clientID, redirect string) request {
	return request{site: s, state: oauth2.GenerateVerifier() + " &=é", verifier: oauth2.GenerateVerifier(), config: &oauth2.Config{
		ClientID: clientID, RedirectURL: redirect, Scopes: []string{"notes:read", "notes:write"},
		Endpoint: oauth2.Endpoint{AuthURL: s.issuer + "/oauth/authorize", TokenURL: s.issuer + "/oauth/token", AuthStyle: oauth2.AuthStyleInParams},
	}}
}

func (s site) assistantRequest() request { return s.request(assistant.ClientID, callback) }

func (r request) url() string {
	return r.config.AuthCodeURL(r.state, oauth2.S256ChallengeOption(r.verifier))
}

// answer checks that the tab has arrived at the client with the answer to this request.
func (r request) answer(b *tab) url.Values {
	r.t.Helper()
	b.want(http.StatusOK, "Back at the client")
	query := b.location().Query()
	if query.Get("state") != r.state || query.Get("iss") != r.issuer {
		r.t.Fatalf("the answer %v lacks the state %q or the issuer %q", query, r.state, r.issuer)
	}
	return query
}

// redeem trades the code that the tab has arrived with, and returns the token's scope.
func (r request) redeem(b *tab) (scope string) {
	r.t.Helper()
	ctx := context.WithValue(r.t.Context(), oauth2.HTTPClient, r.client)
	token, err := r.config.Exchange(ctx, r.answer(b).Get("code"), oauth2.VerifierOption(r.verifier))
	if err != nil {
		r.t.Fatal(err)
	}
	scope, _ = token.Extra("scope").(string)
	return scope
}

// connect goes through a whole approval, for a person who is signed in.
func (r request) connect(b *tab) {
	r.t.Helper()
	b.Open(r.url())
	b.follow(allow)
	r.redeem(b)
}

// signIn fills in the demo login.
func (b *tab) signIn(user string) {
	b.T.Helper()
	b.click("#user")
	b.press(user)
	b.follow("button")
}

// forgetCookies is what the end of a session does, or of a form's time.
func (b *tab) forgetCookies(inName string) {
	b.T.Helper()
	held, err := chromedp.Call(b.Ctx, network.GetCookies, network.GetCookiesParams{})
	if err != nil {
		b.T.Fatal(err)
	}
	for _, c := range held.Cookies {
		if !strings.Contains(c.Name, inName) {
			continue
		}
		if _, err := chromedp.Call(b.Ctx, network.DeleteCookies, network.DeleteCookiesParams{Name: c.Name, Domain: c.Domain}); err != nil {
			b.T.Fatal(err)
		}
	}
}
