// Package testkit is the fixture of this module's own tests: a server, its clients and its
// dependencies, all in one process and driven through the handlers.
package testkit

import (
	"bytes"
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/cimd"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

// The default server.
const (
	Issuer   = "https://mcp.example.com"
	Resource = Issuer + "/mcp"
)

// Key is the default key.
var Key = oauthmcp.Key([]byte("a key for tests, and only those."))

// An Option changes the default configuration.
type Option func(*oauthmcp.Config)

// A Server is an oauthmcp.Server on a [Network], with a guarded handler at every resource that
// answers with the caller as JSON.
type Server struct {
	*oauthmcp.Server
	T      testing.TB
	Net    *Network
	Config oauthmcp.Config
	// Store wraps a memory store. It is the server's unless an option sets another.
	Store *Store
	// Mux has the server's routes, and takes more.
	Mux *http.ServeMux

	records *records
}

type records struct {
	mu     sync.Mutex
	log    bytes.Buffer
	events []oauthmcp.Event
}

func (r *records) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(p)
}

// New starts a server with the scopes notes:read (the default) and notes:write, and an
// Authenticator that believes the cookie of [Server.Browser].
func New(t testing.TB, options ...Option) *Server {
	t.Helper()
	s := &Server{T: t, Net: &Network{}, Store: &Store{Inner: memory.New()}, records: &records{}}
	s.Config = oauthmcp.Config{
		Issuer: Issuer,
		Resources: []oauthmcp.Resource{{URL: Resource, Name: "Notes", Scopes: []oauthmcp.Scope{
			{Name: "notes:read", Description: "Read your notes", Default: true},
			{Name: "notes:write", Description: "Add notes", CheckedByHandler: true},
		}}},
		Store:         s.Store,
		Keys:          []oauthmcp.Key{Key},
		Authenticator: oauthmcp.AuthenticatorFunc(cookieLogin),
		Network:       cimd.Network{Transport: s.Net},
		Logger:        slog.New(slog.NewTextHandler(s.records, &slog.HandlerOptions{Level: slog.LevelDebug})),
		Audit: func(_ context.Context, e oauthmcp.Event) {
			s.records.mu.Lock()
			defer s.records.mu.Unlock()
			s.records.events = append(s.records.events, e)
		},
	}
	return s.Another(options...)
}

// Another starts a second server from s's configuration, with the same store, network, log and
// events: a replica, a restart or, with another issuer, a neighbour. It takes over its hosts on the
// network, but requests made through s, its clients and its browsers still go to s.
func (s *Server) Another(options ...Option) *Server {
	s.T.Helper()
	next := *s
	next.Config.Resources = slices.Clone(s.Config.Resources)
	for _, option := range options {
		option(&next.Config)
	}
	var err error
	if next.Server, err = oauthmcp.New(next.Config); err != nil {
		s.T.Fatal(err)
	}
	next.Mux = http.NewServeMux()
	next.Mount(next.Mux)
	whoami := next.Protect(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p, _ := oauthmcp.FromContext(r.Context())
		JSON(p).ServeHTTP(w, r)
	}))
	mounted := map[string]bool{}
	for _, r := range next.Config.Resources {
		if path := cmp.Or(mustParse(r.URL).Path, "/"); !mounted[path] {
			mounted[path] = true
			next.Mux.Handle(path, whoami)
		}
	}
	for _, host := range next.hosts() {
		next.Net.Serve(host, http.HandlerFunc(next.serveChecked))
	}
	return &next
}

func (s *Server) hosts() []string {
	hosts := []string{mustParse(s.Issuer()).Host}
	for _, r := range s.Config.Resources {
		hosts = append(hosts, mustParse(r.URL).Host)
	}
	return hosts
}

// RoundTrip sends a request for one of s's hosts to s itself, and any other to the network.
func (s *Server) RoundTrip(r *http.Request) (*http.Response, error) {
	if !slices.Contains(s.hosts(), r.URL.Host) {
		return s.Net.RoundTrip(r)
	}
	var direct Network
	direct.Serve(r.URL.Host, http.HandlerFunc(s.serveChecked))
	return direct.RoundTrip(r)
}

// Endpoint returns the URL of an endpoint, such as "token".
func (s *Server) Endpoint(name string) string {
	return s.Issuer() + strings.TrimSuffix(cmp.Or(s.Config.PathPrefix, "/oauth"), "/") + "/" + name
}

// Log returns all that has been logged.
func (s *Server) Log() string {
	s.records.mu.Lock()
	defer s.records.mu.Unlock()
	return s.records.log.String()
}

// Events returns the audit events so far: all of them, or those of the given types.
func (s *Server) Events(types ...oauthmcp.EventType) []oauthmcp.Event {
	s.records.mu.Lock()
	defer s.records.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.records.events), func(e oauthmcp.Event) bool {
		return len(types) > 0 && !slices.Contains(types, e.Type)
	})
}

func cookieLogin(w http.ResponseWriter, r *http.Request, in oauthmcp.SignIn) (oauthmcp.User, error) {
	if c, err := r.Cookie("user"); err == nil {
		subject, err := url.QueryUnescape(c.Value)
		return oauthmcp.User{Subject: subject}, err
	}
	_, _ = w.Write([]byte("Sign in, then go to " + in.ReturnTo))
	return oauthmcp.User{}, oauthmcp.ErrSignInStarted
}

// Browser returns a new browser in which user, unless empty, is signed in.
func (s *Server) Browser(user string) *oauthmcptest.Browser {
	b := oauthmcptest.NewBrowser()
	b.Client.Transport = s
	if user != "" {
		b.Client.Jar.SetCookies(mustParse(s.Issuer()), []*http.Cookie{{Name: "user", Value: url.QueryEscape(user), Path: "/"}})
	}
	return b
}

// Open is Browser.Open that fails the test on an error.
func (s *Server) Open(b *oauthmcptest.Browser, address string) *oauthmcptest.Page {
	s.T.Helper()
	page, err := b.Open(address)
	if err != nil {
		s.T.Fatal(err)
	}
	return page
}

// Submit is Page.Submit that fails the test on an error.
func (s *Server) Submit(page *oauthmcptest.Page, name, value string) *oauthmcptest.Page {
	s.T.Helper()
	next, err := page.Submit(name, value)
	if err != nil {
		s.T.Fatal(err)
	}
	return next
}

// NewIdP puts a fake identity provider on the network.
func (s *Server) NewIdP(issuer string) *oauthmcptest.IdP {
	idp := &oauthmcptest.IdP{Issuer: issuer}
	s.Net.Serve(mustParse(issuer).Host, idp)
	return idp
}

func mustParse(address string) *url.URL {
	u, err := url.Parse(address)
	if err != nil {
		panic(err)
	}
	return u
}
