package bench

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
)

// Every library gets the same requests.
const (
	issuer      = "https://mcp.example.com"
	resource    = issuer + "/mcp"
	clientID    = "https://client.example.com/client.json"
	redirectURI = "http://127.0.0.1:8765/callback"
	scope       = "notes:read"
	verifier    = "a-code-verifier-of-forty-three-characters.."
)

var discard = slog.New(slog.DiscardHandler)

// admitted is behind every guard. A handler that writes nothing would answer 200.
var admitted = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })

// A client is the ID of a public client, and builds its requests.
type client string

// A server is a library, wired to serve /oauth/token and to guard /mcp.
type server struct {
	*http.ServeMux
	client
	// approve takes a person through authorization, and returns the code. It is never timed.
	approve func(subject string) string
}

// A contender starts a server that lasts until stop.
type contender struct {
	name  string
	start func(testing.TB) (s server, stop func())
}

// size returns full or, with -short, small.
func size(full, small int) int {
	if testing.Short() {
		return small
	}
	return full
}

func liveGrants() int { return size(20_000, 40) }

func person(i int) string { return "person-" + strconv.Itoa(i) }

// answer makes one call, which must get the status.
func answer(h http.Handler, r *http.Request, status int) (*httptest.ResponseRecorder, error) {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	if w.Code != status {
		return w, fmt.Errorf("%s %s: %d %s %s, want %d", r.Method, r.URL.Path, w.Code, w.Header().Get("Location"), w.Body, status)
	}
	return w, nil
}

// serve is answer that fails the test. Unlike mustServe, it is for any goroutine.
func serve(tb testing.TB, h http.Handler, r *http.Request, status int) (w *httptest.ResponseRecorder, ok bool) {
	w, err := answer(h, r, status)
	if err != nil {
		tb.Error(err)
	}
	return w, err == nil
}

func mustServe(tb testing.TB, h http.Handler, r *http.Request, status int) *httptest.ResponseRecorder {
	w, ok := serve(tb, h, r, status)
	if !ok {
		tb.FailNow()
	}
	return w
}

// newRequest avoids httptest.NewRequest, whose 4 KiB buffer would outweigh what is measured.
func newRequest(method, target string, body io.Reader) *http.Request {
	r, err := http.NewRequest(method, issuer+target, body)
	if err != nil {
		panic(err)
	}
	r.RemoteAddr = "127.0.0.1:50000"
	if body == nil {
		r.Body = http.NoBody
	}
	return r
}

func postForm(path string, form url.Values) *http.Request {
	r := newRequest(http.MethodPost, path, strings.NewReader(form.Encode()))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return r
}

// userHeader stands in for a host's session.
const userHeader = "X-User"

func (c client) authorizeRequest(subject string) *http.Request {
	query := url.Values{
		"response_type": {"code"}, "client_id": {string(c)}, "redirect_uri": {redirectURI}, "scope": {scope}, "resource": {resource},
		"code_challenge": {oauth2.S256ChallengeFromVerifier(verifier)}, "code_challenge_method": {"S256"},
		"state": {"a-state-long-enough-for-every-library"},
	}
	r := newRequest(http.MethodGet, "/oauth/authorize?"+query.Encode(), nil)
	r.Header.Set(userHeader, subject)
	return r
}

// redirected returns a parameter of a redirect, which must have it.
func redirected(tb testing.TB, w *httptest.ResponseRecorder, name string) string {
	to, err := url.Parse(w.Header().Get("Location"))
	expect.NoError(tb, err)
	value := to.Query().Get(name)
	if value == "" {
		tb.Fatalf("no %s in the redirect to %s", name, to)
	}
	return value
}

func (c client) redeemRequest(code string) *http.Request {
	return postForm("/oauth/token", url.Values{
		"grant_type": {"authorization_code"}, "client_id": {string(c)}, "resource": {resource},
		"code": {code}, "redirect_uri": {redirectURI}, "code_verifier": {verifier},
	})
}

func (c client) refreshRequest(t tokens) *http.Request {
	return postForm("/oauth/token", url.Values{
		"grant_type": {"refresh_token"}, "client_id": {string(c)}, "resource": {resource}, "refresh_token": {t.Refresh},
	})
}

type tokens struct {
	Access  string `json:"access_token"`
	Refresh string `json:"refresh_token"`
}

func readTokens(tb testing.TB, w *httptest.ResponseRecorder) (t tokens) {
	expect.NoError(tb, json.Unmarshal(w.Body.Bytes(), &t))
	return t
}

func (s server) signIn(tb testing.TB, subject string) tokens {
	return readTokens(tb, mustServe(tb, s, s.redeemRequest(s.approve(subject)), http.StatusOK))
}

// populate signs n people in, each of whom then makes a first call.
func (s server) populate(tb testing.TB, n int) []tokens {
	all := make([]tokens, n)
	for i := range all {
		all[i] = s.signIn(tb, person(i))
		s.call(tb, all[i], http.StatusNoContent)
	}
	return all
}

func (s server) call(tb testing.TB, t tokens, status int) {
	r := newRequest(http.MethodPost, "/mcp", nil)
	r.Header.Set("Authorization", "Bearer "+t.Access)
	mustServe(tb, s, r, status)
}

// bearers returns the values of an Authorization header, ready for a timed loop.
func bearers(all []tokens) [][]string {
	values := make([][]string, len(all))
	for i, t := range all {
		values[i] = []string{"Bearer " + t.Access}
	}
	return values
}

// timeGuard presents the tokens in turn.
func timeGuard(b *testing.B, h http.Handler, all []tokens) {
	values, r := bearers(all), newRequest(http.MethodPost, "/mcp", nil)
	runtime.GC() // of what the set-up has left
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		r.Header["Authorization"] = values[i%len(values)]
		mustServe(b, h, r, http.StatusNoContent)
	}
}

// A batch is token requests that were built beforehand. Unless nil, done gets the answers.
type batch struct {
	server   http.Handler
	requests []*http.Request
	done     func(answers []*httptest.ResponseRecorder)
}

// timeBatches times the server alone: the client's work, and any set-up, is between batches.
func timeBatches(b *testing.B, next func() batch) {
	var (
		current batch
		answers []*httptest.ResponseRecorder
	)
	finish := func() {
		if current.done != nil {
			current.done(answers)
		}
	}
	b.ReportAllocs()
	for b.Loop() {
		if len(answers) == len(current.requests) {
			b.StopTimer()
			finish()
			current = next()
			answers = make([]*httptest.ResponseRecorder, 0, len(current.requests))
			b.StartTimer()
		}
		answers = append(answers, mustServe(b, current.server, current.requests[len(answers)], http.StatusOK))
	}
	finish()
}

// refreshBatch refreshes these grants, and keeps their new tokens.
func (s server) refreshBatch(tb testing.TB, grants []tokens) batch {
	requests := make([]*http.Request, len(grants))
	for i, t := range grants {
		requests[i] = s.refreshRequest(t)
	}
	return batch{s, requests, func(answers []*httptest.ResponseRecorder) {
		for i, w := range answers {
			grants[i] = readTokens(tb, w)
		}
		s.call(tb, grants[len(answers)-1], http.StatusNoContent) // a 200 can carry dead tokens
	}}
}
