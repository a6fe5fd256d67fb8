package oauthmcptest_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/upstream"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

// startHost serves a host's own router and login, which refuses bob, with a certificate that only
// its own client trusts.
func startHost(t *testing.T) *httptest.Server {
	mux := http.NewServeMux()
	host := httptest.NewTLSServer(mux)
	t.Cleanup(host.Close)
	cfg := hostConfig()
	cfg.Issuer, cfg.Resources[0].URL, cfg.Store = host.URL, host.URL+"/mcp", memory.New()
	cfg.Authenticator = oauthmcp.AuthenticatorFunc(func(w http.ResponseWriter, r *http.Request, in oauthmcp.SignIn) (oauthmcp.User, error) {
		session, err := r.Cookie("session")
		if err != nil {
			http.Redirect(w, r, "/login?next="+url.QueryEscape(in.ReturnTo), http.StatusSeeOther)
			return oauthmcp.User{}, oauthmcp.ErrSignInStarted
		}
		if session.Value == "bob" {
			return oauthmcp.User{}, &oauthmcp.DeniedError{Reason: "The trial has ended."}
		}
		return oauthmcp.User{Subject: session.Value}, nil
	})
	srv, err := oauthmcp.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	srv.Mount(mux)
	mux.Handle("/mcp", srv.Protect(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p, _ := oauthmcp.FromContext(r.Context())
		fmt.Fprint(w, p.Subject, p.Scopes, len(r.Cookies()))
	})))
	mux.HandleFunc("GET /login", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<form method="post">Who are you? <input name="user"></form>`)
	})
	mux.HandleFunc("POST /login", func(w http.ResponseWriter, r *http.Request) {
		http.SetCookie(w, &http.Cookie{Name: "session", Value: r.FormValue("user")})
		http.Redirect(w, r, r.FormValue("next"), http.StatusSeeOther)
	})
	return host
}

func TestSignInGoesThroughAHostsOwnLogin(t *testing.T) {
	type page = oauthmcptest.Page
	as := func(user, decision string) func(*page) (*page, error) {
		return func(p *page) (*page, error) {
			p.Fields.Set("user", user)
			p, err := p.Submit("", "")
			if err != nil || decision == "" {
				return p, err
			}
			return p.Submit("decision", decision)
		}
	}
	host := startHost(t)
	for name, tc := range map[string]struct {
		pages   func(*page) (*page, error)
		failure string
	}{
		"consent is left to SignIn": {as("alice", ""), ""},
		"consent is given":          {as("alice", "allow"), ""},
		"consent is denied":         {as("alice", "deny"), "access_denied"},
		"the host refuses":          {as("bob", ""), "The trial has ended."},
		"nobody logs in":            {nil, "Who are you?"},
		"no page is returned":       {func(*page) (*page, error) { return nil, nil }, "returned no page"},
	} {
		t.Run(name, func(t *testing.T) {
			browser := oauthmcptest.NewBrowser()
			browser.Client.Transport = host.Client().Transport
			client, err := browser.SignIn(t.Context(), host.URL+"/mcp", tc.pages, "notes:write")
			if err == nil && tc.failure == "" {
				wantBody(t, client, host.URL+"/mcp", "alice[notes:write] 0")
			} else if err == nil || tc.failure == "" || !strings.Contains(err.Error(), tc.failure) {
				t.Errorf("got %v, want %q", err, tc.failure)
			}
		})
	}
}

func TestSignInAndWithUpstreamWorkBesideAHostsProvider(t *testing.T) {
	idp := &oauthmcptest.IdP{}
	idpServer := httptest.NewServer(idp)
	defer idpServer.Close()
	idp.Issuer = idpServer.URL
	idp.SignIn(oauthmcptest.Claims{"sub": "alice"})
	provider, err := upstream.OIDC(upstream.OIDCConfig{ID: "idp", Issuer: idp.Issuer, ClientID: "notes"})
	if err != nil {
		t.Fatal(err)
	}
	ts := oauthmcptest.NewServer(t, oauthmcp.Config{Providers: []oauthmcp.Provider{provider}}, echoUpstream)
	bob := ts.WithUpstream("idp", &oauth2.Token{AccessToken: "given"}).Client(oauthmcp.User{Subject: "bob"})
	alice, err := oauthmcptest.NewBrowser().SignIn(t.Context(), ts.ResourceURL, nil)
	if err != nil {
		t.Fatal(err)
	}
	wantBody(t, alice, ts.ResourceURL, "provider:"+idp.Issuer+"#alice")
	wantBody(t, bob, ts.ResourceURL, "bob  [] given")
}
