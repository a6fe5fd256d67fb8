package issuer_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/issuer"
)

const (
	resourcePath = "/.well-known/oauth-protected-resource"
	metadataPath = "/.well-known/oauth-authorization-server"
)

// A site is an MCP server and its authorization server, which a test can bend.
type site struct {
	url       string
	challenge string
	resource  issuer.ResourceMetadata
	metadata  issuer.Metadata
	routes    map[string]http.HandlerFunc

	mu       sync.Mutex
	requests []request
}

type request struct{ path, authorization, body string }

func (r request) form() url.Values {
	form, _ := url.ParseQuery(r.body)
	return form
}

func newSite(t *testing.T) *site {
	s := &site{}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	s.init(server.URL)
	return s
}

func (s *site) init(origin string) {
	s.url = origin
	s.challenge = `Bearer resource_metadata="` + s.url + resourcePath + `/mcp", scope="read"`
	s.resource = issuer.ResourceMetadata{Resource: s.url + "/mcp", AuthorizationServers: []issuer.ID{s.id()}, ScopesSupported: []string{"read", "write"}}
	s.metadata = issuer.Metadata{
		Issuer:                        s.id(),
		AuthorizationEndpoint:         s.url + "/authorize",
		TokenEndpoint:                 s.url + "/token",
		RegistrationEndpoint:          s.url + "/register",
		CodeChallengeMethodsSupported: []string{"S256"},

		AuthorizationResponseIssParameterSupported: true,
	}
	s.routes = map[string]http.HandlerFunc{
		"/mcp": func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") == "" {
				w.Header().Set("WWW-Authenticate", s.challenge)
				w.WriteHeader(http.StatusUnauthorized)
			}
		},
		resourcePath + "/mcp": reply(200, &s.resource),
		metadataPath:          reply(200, &s.metadata),
		"/register":           reply(201, object{"client_id": "dynamic", "client_secret": "secret of " + s.url}),
		"/token":              reply(200, object{"access_token": "access", "token_type": "bearer"}),
	}
}

func (s *site) id() issuer.ID { return issuer.ID(s.url) }

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	s.mu.Lock()
	s.requests = append(s.requests, request{r.URL.Path, r.Header.Get("Authorization"), string(body)})
	s.mu.Unlock()
	if route := s.routes[r.URL.Path]; route != nil {
		route(w, r)
		return
	}
	http.NotFound(w, r)
}

// RoundTrip serves a request in memory, so that a site can have a remote name.
func (s *site) RoundTrip(r *http.Request) (*http.Response, error) {
	if !strings.HasPrefix(r.URL.String(), s.url+"/") {
		return nil, fmt.Errorf("unexpected request for %s", r.URL)
	}
	w := httptest.NewRecorder()
	s.ServeHTTP(w, r.Clone(r.Context()))
	return w.Result(), nil
}

// received returns the requests whose path begins with prefix.
func (s *site) received(prefix string) (list []request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.requests {
		if strings.HasPrefix(r.path, prefix) {
			list = append(list, r)
		}
	}
	return list
}

func (s *site) move(from, to string) {
	s.routes[to] = s.routes[from]
	delete(s.routes, from)
}

type object = map[string]any

func reply(status int, body any) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(body)
	}
}

func redirect(to string) http.HandlerFunc {
	return http.RedirectHandler(to, http.StatusTemporaryRedirect).ServeHTTP
}

func newClient() *issuer.Client {
	return &issuer.Client{Name: "Test", RedirectURL: "http://127.0.0.1:7777/callback"}
}

func begin(t *testing.T, c *issuer.Client, s *site, scopes ...string) *issuer.Flow {
	t.Helper()
	server, err := c.Discover(t.Context(), s.url+"/mcp")
	if err != nil {
		t.Fatal(err)
	}
	flow, err := c.Begin(t.Context(), server, scopes...)
	if err != nil {
		t.Fatal(err)
	}
	return flow
}

func authorizeQuery(f *issuer.Flow) url.Values {
	_, query, _ := strings.Cut(f.URL(), "?")
	values, _ := url.ParseQuery(query)
	return values
}

// approval is the callback with which s approves a flow.
func (s *site) approval(f *issuer.Flow) url.Values {
	return url.Values{"code": {"the-code"}, "state": authorizeQuery(f)["state"], "iss": {s.url}}
}

func signIn(t *testing.T, c *issuer.Client, s *site) *issuer.Session {
	t.Helper()
	flow := begin(t, c, s)
	session, err := flow.Finish(t.Context(), s.approval(flow))
	if err != nil {
		t.Fatal(err)
	}
	return session
}

var _ oauth2.TokenSource = (*issuer.Session)(nil)
