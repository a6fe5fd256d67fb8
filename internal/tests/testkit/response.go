package testkit

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/page"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
)

// A Response is an answer, with the members of a token response or an error if it is JSON.
type Response struct {
	Status int         `json:"-"`
	Header http.Header `json:"-"`
	Body   string      `json:"-"`

	AccessToken  string `json:"access_token"`
	TokenType    string `json:"token_type"`
	RefreshToken string `json:"refresh_token"`
	Scope        string `json:"scope"`
	ExpiresIn    int    `json:"expires_in"`
	Error        string `json:"error"`
	Description  string `json:"error_description"`

	t testing.TB
}

// Do sends a request. Headers are pairs of name and value.
func (s *Server) Do(method, address, body string, headers ...string) *Response {
	req, err := http.NewRequest(method, address, strings.NewReader(body))
	if err != nil {
		panic(err)
	}
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Add(pair[0], pair[1])
		if pair[0] == "Host" {
			req.Host = pair[1]
		}
	}
	resp, err := s.RoundTrip(req)
	if err != nil {
		panic(err)
	}
	defer resp.Body.Close()
	data, _ := io.ReadAll(resp.Body) // it is in memory
	r := &Response{Status: resp.StatusCode, Header: resp.Header, Body: string(data), t: s.T}
	_ = json.Unmarshal(data, r) // not every answer is JSON
	return r
}

// PostForm posts a form.
func (s *Server) PostForm(address string, form url.Values, headers ...string) *Response {
	return s.Do(http.MethodPost, address, form.Encode(), append([]string{"Content-Type", "application/x-www-form-urlencoded"}, headers...)...)
}

// Call calls the tool whoami at the first resource.
func (s *Server) Call(token string) *Response { return s.CallTool(token, "whoami") }

// CallTool calls a tool at the first resource, with a token unless that is empty.
func (s *Server) CallTool(token, tool string) *Response {
	headers := []string{"Content-Type", "application/json"}
	if token != "" {
		headers = append(headers, "Authorization", "Bearer "+token)
	}
	body := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"` + tool + `"}}`
	return s.Do(http.MethodPost, s.Config.Resources[0].URL, body, headers...)
}

// Seen returns a browser's page as a response.
func (s *Server) Seen(p *oauthmcptest.Page) *Response {
	return &Response{Status: p.Status, Header: p.Header, Body: p.Body, Error: p.Answer.Get("error"), t: s.T}
}

// OK stops the test unless the status is 2xx.
func (r *Response) OK() *Response {
	r.t.Helper()
	if r.Status/100 != 2 {
		r.t.Fatalf("got %d %s, want success: %.600s", r.Status, r.ErrorID(), r.Body)
	}
	return r
}

// Fails stops the test unless this is the catalog's error with that ID, sent with that status.
func (r *Response) Fails(status int, id string) *Response {
	r.t.Helper()
	if r.Status != status || r.ErrorID() != id {
		r.t.Fatalf("got %d %q, want %d %q: %.600s %s", r.Status, r.ErrorID(), status, id, r.Description, r.Header.Get("Location"))
	}
	return r
}

// Principal returns the caller that the guarded handler saw.
func (r *Response) Principal() oauthmcp.Principal {
	r.t.Helper()
	return Decode[oauthmcp.Principal](r.OK())
}

// Decode reads a JSON response.
func Decode[T any](r *Response) (value T) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.Body), &value); err != nil {
		r.t.Fatalf("%v in %.600s", err, r.Body)
	}
	return value
}

var errorLink = regexp.MustCompile(`/errors#(\w+)`)

// ErrorID returns the catalog's ID of an error in JSON, on a page or in a redirect, or "".
func (r *Response) ErrorID() string {
	text := r.Body
	if location, err := url.Parse(r.Header.Get("Location")); err == nil && r.Status/100 == 3 {
		text = location.Query().Get("error_uri")
	}
	if match := errorLink.FindStringSubmatch(text); match != nil && r.Status >= 300 {
		return match[1]
	}
	return ""
}

var provoked sync.Map

// Unprovoked returns the IDs in the catalog that no server in this process has answered with.
func Unprovoked() (ids []string) {
	for _, e := range catalog.All() {
		if _, ok := provoked.Load(e.ID); !ok {
			ids = append(ids, e.ID)
		}
	}
	return ids
}

// serveChecked holds every answer in every test to the rules that have no exceptions.
func (s *Server) serveChecked(w http.ResponseWriter, r *http.Request) {
	recorder := httptest.NewRecorder()
	_, pattern := s.Mux.Handler(r)
	s.Mux.ServeHTTP(recorder, r)
	resp := &Response{Status: recorder.Code, Header: recorder.Header(), Body: recorder.Body.String()}
	if problem := s.breach(resp); problem != "" && pattern != "" && !strings.Contains(pattern, "/scim/") {
		s.T.Errorf("%s %s answered %d, which %s: %.300s", r.Method, r.URL.Path, resp.Status, problem, resp.Body)
	}
	maps.Copy(w.Header(), resp.Header)
	w.WriteHeader(resp.Status)
	_, _ = w.Write(recorder.Body.Bytes())
}

var safeLocation = regexp.MustCompile(`^(/[^/\\]|https://[^/@#]+(/|\?|$)|http://(localhost|127(\.\d+){3}|\[::1\])(:\d*)?(/|\?|$))`)

func (s *Server) breach(r *Response) string {
	location := r.Header.Get("Location")
	scheme, _, _ := strings.Cut(location, ":")
	if r.Status/100 == 3 && location != "" && !safeLocation.MatchString(location) && !slices.Contains(s.Config.RedirectSchemes, scheme) {
		return "redirects to the unsafe " + location
	}
	if strings.Contains(r.Body+location, "for the log only") {
		return "shows internal error text"
	}
	id := r.ErrorID()
	if id == "" && r.Status < 400 {
		return ""
	}
	entries := catalog.All()
	i := slices.IndexFunc(entries, func(e *catalog.Entry) bool { return e.ID == id })
	if i < 0 {
		return "is not an error of the catalog"
	}
	provoked.Store(id, true)
	if r.Reference() == "" && s.Config.Pages.Error == nil { // a host's own page may leave it out
		return "has no reference"
	}
	if _, ok := page.Advice[entries[i]]; !ok && strings.HasPrefix(r.Header.Get("Content-Type"), "text/html") {
		return "is shown to a person, but has no row in page.Advice"
	}
	atToken := catalog.From(entries[i]).Reply().AtTokenEndpoint().Status
	switch e := entries[i]; {
	case r.Status == http.StatusSeeOther:
		if mustParse(location).Query().Get("iss") != s.Issuer() {
			return "has no iss"
		}
	case r.Status != e.Status && r.Status != atToken && (e.Code != "invalid_client" || r.Status != http.StatusUnauthorized):
		return "is not the status in the catalog"
	case e.Retryable() != (r.Header.Get("Retry-After") != ""):
		return "disagrees with the catalog on Retry-After"
	case r.Status == http.StatusUnauthorized && r.Header.Get("WWW-Authenticate") == "":
		return "has no challenge"
	}
	return ""
}
