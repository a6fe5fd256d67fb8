package oauthmcp_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/cimd"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// documentWith returns the default client's document, with more members.
func documentWith(members string) string {
	return `{"client_id":"` + testkit.DocumentURL + `","client_name":"Jotter","redirect_uris":["` + testkit.RedirectURI + `"]` + members + `}`
}

func servingText(status int, body string, headers ...string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json; charset=utf-8")
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	})
}

// publishing serves the default client's document from h.
func publishing(s *testkit.Server, h http.Handler) *testkit.Client {
	s.Net.Serve("app.example", h)
	return &testkit.Client{Server: s, ID: testkit.DocumentURL, RedirectURI: testkit.RedirectURI}
}

func TestADocumentMayListMoreThanIsSupported(t *testing.T) {
	const jwtBearer = "urn:ietf:params:oauth:grant-type:jwt-bearer"
	for _, members := range []string{
		``, `,"token_endpoint_auth_methods_supported":["none"]`, `,"token_endpoint_auth_methods_supported":["tls_client_auth","none"]`,
		`,"grant_types":["authorization_code","refresh_token","` + jwtBearer + `"]`, `,"scope":"other:scope","logo_uri":null,"x":{"y":[1]}`,
		`,"response_types":["code","token"],"application_type":"web"`, `,"x":"` + strings.Repeat("x", 12<<10) + `"`,
	} {
		s := testkit.New(t)
		c := publishing(s, servingText(200, documentWith(members)))
		for _, method := range s.Store.Calls(func() { signInAndUse(c) }) {
			if strings.HasSuffix(method, "Client") {
				t.Errorf("a document's client called %s", method)
			}
		}
		c.Post("token", "grant_type", jwtBearer, "assertion", "x").Fails(400, "unsupported_grant_type")
	}
}

func TestADocumentThatCannotBeFetchedIsAnOutage(t *testing.T) {
	for cause, h := range map[string]http.Handler{
		"403": servingText(403, "<h1>Are you human?</h1>", "Content-Type", "text/html"),
		"404": servingText(404, ""),
		"302": servingText(302, "", "Location", "/elsewhere.json"),
	} {
		s := testkit.New(t)
		c := publishing(s, h)
		browser := s.Browser("alice")
		page := s.Open(browser, c.AuthorizeURL())
		staysLocal(t, s, page, 503, "document_unavailable")
		r := s.Do("GET", c.AuthorizeURL(), "", "Accept", "application/json")
		if r.Error != "temporarily_unavailable" || r.Header.Get("Retry-After") != "30" || page.Header.Get("Retry-After") != "30" {
			t.Errorf("%s: %s %v", cause, r.Body, r.Header)
		}
		logNames(t, s, c.ID, "document_unavailable", cause, "PinnedDocuments", "StaleOnError")
		signInAndUse(c.At(s.Another(func(c *oauthmcp.Config) { c.PinnedDocuments = []cimd.Document{testkit.Document()} })))

		s.Client()
		s.Seen(s.Open(browser, pageLink(t, page, "Try again").String())).OK()
	}
}

func TestWhileADocumentsHostIsDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.New(t)
		stale := s.Another(func(c *oauthmcp.Config) { c.StaleOnError = time.Hour })
		c := s.Client()
		tokens, page := c.At(stale).SignIn("alice"), c.Authorize("alice")
		time.Sleep(4 * time.Minute)
		code := c.Code("alice")
		s.Net.Drop("app.example")
		time.Sleep(2 * time.Minute)

		c.Redeem(code).OK()
		c.Refresh(tokens.RefreshToken).OK()
		signInAndUse(c.At(stale))
		page = s.Submit(page, "decision", "allow")
		staysLocal(t, s, page, 503, "document_unavailable")
		s.Client()
		c.Redeem(s.Submit(page, "", "").Answer.Get("code")).OK()

		s.Net.Drop("app.example")
		time.Sleep(time.Hour)
		staysLocal(t, stale, c.At(stale).Authorize("alice"), 503, "document_unavailable")
	})
}

func TestApprovalLooksTheDocumentUpAgain(t *testing.T) {
	s := testkit.New(t)
	c := publishing(s, servingText(200, documentWith(""), "Cache-Control", "no-store"))
	page := c.Authorize("alice")
	publishing(s, servingText(200, strings.Replace(documentWith(""), "/cb", "/moved", 1), "Cache-Control", "no-store"))
	staysLocal(t, s, s.Submit(page, "decision", "allow"), 400, "unlisted_redirect")
	publishing(s, servingText(200, documentWith(`,"client_secret":"x"`)))
	staysLocal(t, s, s.Submit(page, "decision", "allow"), 400, "invalid_document")
	logNames(t, s, c.ID, "invalid_document", "client_secret", "PinnedDocuments")
}

func TestADocumentIsBoundedInSizeAndTime(t *testing.T) {
	padded := func(size int) string { return documentWith("") + strings.Repeat(" ", size-len(documentWith(""))) }
	signInAndUse(publishing(testkit.New(t), servingText(200, padded(64<<10))))
	s := testkit.New(t)
	page := publishing(s, servingText(200, padded(64<<10+1))).Authorize("alice")
	if staysLocal(t, s, page, 400, "invalid_document"); !strings.Contains(page.Text(), "64 KiB") {
		t.Errorf("the limit is not named: %s", page.Text())
	}

	var bomb bytes.Buffer
	zip := gzip.NewWriter(&bomb)
	_, _ = io.WriteString(zip, padded(8<<20))
	_ = zip.Close()
	if page := publishing(s, servingText(200, bomb.String(), "Content-Encoding", "gzip")).Authorize("alice"); page.Status < 400 {
		t.Error("a document that expands past the limit was taken")
	}

	synctest.Test(t, func(t *testing.T) {
		s := testkit.New(t)
		slow := publishing(s, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			<-r.Context().Done()
			w.WriteHeader(http.StatusGatewayTimeout)
		}))
		start, done := time.Now(), make(chan *testkit.Response)
		go func() { done <- s.Do("GET", slow.AuthorizeURL(), "") }()
		synctest.Wait()
		signInAndUse(listing(s, 1, testkit.RedirectURI))
		waited := time.Since(start)
		if (<-done).Fails(503, "document_unavailable"); waited != 0 || time.Since(start) != 5*time.Second {
			t.Errorf("another client waited %v, and the slow one %v", waited, time.Since(start))
		}
	})
}

func TestClientPrecedence(t *testing.T) {
	const other = "https://other.example/cb"
	t.Run("the configuration comes before a document and the store", func(t *testing.T) {
		plain := testkit.New(t)
		for _, c := range []*testkit.Client{plain.Client(), plain.Register("")} {
			s := plain.Another(preregister(oauthmcp.Client{ID: c.ID, RedirectURIs: []string{other}, Secrets: []string{"secret"}}))
			staysLocal(t, s, c.At(s).Authorize("alice"), 400, "unlisted_redirect")
			signInAndUse(&testkit.Client{Server: s, ID: c.ID, Secret: "secret", RedirectURI: other})
		}
	})
	t.Run("a stored record never shadows a URL", func(t *testing.T) {
		s := testkit.New(t)
		record := storage.Client{Key: storage.Key{Issuer: testkit.Issuer, ID: testkit.DocumentURL}, RedirectURIs: []string{other}}
		if err := s.Store.PutClient(t.Context(), record); err != nil {
			t.Fatal(err)
		}
		c := &testkit.Client{Server: s, ID: testkit.DocumentURL, RedirectURI: other}
		staysLocal(t, s, c.Authorize("alice"), 503, "document_unavailable")
		signInAndUse(s.Client())
		staysLocal(t, s, c.Authorize("alice"), 400, "unlisted_redirect")
		off := s.Another(func(c *oauthmcp.Config) { c.DisableCIMD = true })
		staysLocal(t, off, c.At(off).Authorize("alice"), 400, "unknown_client")
		logNames(t, s, c.ID, "unknown_client", "Config.DisableCIMD")
	})
	t.Run("a registration cannot choose its ID or its secret", func(t *testing.T) {
		s := testkit.New(t)
		for _, id := range []string{testkit.DocumentURL, "own", s.Register("").ID} {
			c := s.Register(`{"client_id":"` + id + `","client_secret":"chosen","redirect_uris":["` + other + `"]}`)
			if c.ID == id || strings.Contains(c.ID, ":") || c.Secret == "chosen" {
				t.Errorf("got %+v", c)
			}
		}
	})
	t.Run("a registered secret does not go with a document", func(t *testing.T) {
		s := testkit.New(t)
		c := s.Client()
		code := c.Code("alice")
		c.Redeem(code, "client_secret", s.Register(`{"redirect_uris":["`+other+`"]}`).Secret).Fails(400, "client_authentication_failed")
		c.Redeem(code).OK()
	})
	t.Run("grants do not move with a client that moves to a document", func(t *testing.T) {
		s := testkit.New(t, func(c *oauthmcp.Config) { c.RememberConsent = true })
		before, after := s.Register(""), s.Client()
		token := before.SignIn("alice").RefreshToken
		after.Refresh(token).Fails(400, "wrong_client")
		after.Redeem(before.Authorize("alice").Answer.Get("code")).Fails(400, "wrong_client")
		signInAndUse(after) // which needs a consent page
		before.Refresh(token).OK()
	})
}

func TestClientPolicyIsAskedBeforeAFetchAndAtEveryStep(t *testing.T) {
	var answer error
	var asked oauthmcp.ClientInfo
	var fetches atomic.Int32
	s := testkit.New(t, preregister(oauthmcp.Client{ID: "own", RedirectURIs: []string{testkit.RedirectURI}}), func(c *oauthmcp.Config) {
		c.ClientPolicy = oauthmcp.ClientPolicyFunc(func(_ context.Context, c oauthmcp.ClientInfo) error { asked = c; return answer })
	})
	publishing(s, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fetches.Add(1)
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(testkit.Document())
	}))
	for _, want := range []oauthmcp.ClientInfo{{ID: testkit.DocumentURL, Host: "app.example"}, {ID: s.Register("").ID, SelfRegistered: true}, {ID: "own"}} {
		c := &testkit.Client{Server: s, ID: want.ID, RedirectURI: testkit.RedirectURI}
		page, code, token := c.Authorize("alice"), c.Code("alice"), c.SignIn("alice").RefreshToken
		before := fetches.Load()
		for _, tt := range []struct {
			answer error
			status int
			id     string
		}{{oauthmcp.ErrDenied, 400, "client_refused"}, {testkit.ErrOutage, 503, "unavailable"}} {
			answer = tt.answer
			staysLocal(t, s, c.Authorize("alice"), tt.status, tt.id)
			staysLocal(t, s, s.Submit(page, "decision", "allow"), tt.status, tt.id)
			c.Redeem(code).Fails(tt.status, tt.id)
			c.Refresh(token).Fails(tt.status, tt.id)
		}
		if asked != want || fetches.Load() != before {
			t.Errorf("asked about %+v, want %+v; fetched %d times", asked, want, fetches.Load()-before)
		}
		logNames(t, s, c.ID, "client_refused", "Config.ClientPolicy")
		answer = nil
		c.Redeem(code).OK()
		c.Refresh(token).OK()
	}
}
