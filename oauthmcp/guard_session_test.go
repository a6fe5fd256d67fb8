package oauthmcp_test

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

const (
	sessionHeader = "Mcp-Session-Id"
	otherResource = testkit.Issuer + "/other"
)

// sessionKeys takes "subject" or "subject@tenant" for an API key, at two resources that have
// nothing but public calls.
func sessionKeys(c *oauthmcp.Config) {
	c.Resources[0].Rules = oauthmcp.Rules{Default: oauthmcp.Requirement{Public: true}}
	c.Resources[0].Scopes = nil
	c.Resources = append(c.Resources, oauthmcp.Resource{URL: otherResource, Name: "Other", Rules: c.Resources[0].Rules})
	c.APIKeys = oauthmcp.APIKeyVerifierFunc(func(_ context.Context, k oauthmcp.APIKey) (oauthmcp.Principal, error) {
		subject, tenant, _ := strings.Cut(k.Key, "@")
		return oauthmcp.Principal{Subject: subject, Tenant: tenant}, nil
	})
}

// A sessionServer is a stateful MCP server of no SDK. It answers with the session that it saw.
type sessionServer struct{ opened atomic.Int64 }

func (s *sessionServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	id := r.Header.Get(sessionHeader)
	w.Header().Set(sessionHeader, cmp.Or(id, fmt.Sprint("s.", s.opened.Add(1))))
	_, _ = io.WriteString(w, id)
}

// sendAs posts with a credential, unless that is empty. Headers are pairs of name and value.
func sendAs(h http.Handler, credential, address string, headers ...string) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, address, nil)
	if credential != "" {
		r.Header.Set("Authorization", "Bearer "+credential)
	}
	for i := 0; i < len(headers); i += 2 {
		r.Header.Add(headers[i], headers[i+1])
	}
	h.ServeHTTP(w, r)
	return w
}

func openSessionAs(h http.Handler, credential string) string {
	return sendAs(h, credential, testkit.Resource).Result().Header.Get(sessionHeader)
}

func wantRecorded(t *testing.T, w *httptest.ResponseRecorder, status int, text string) {
	t.Helper()
	if w.Code != status || !strings.Contains(w.Body.String(), text) {
		t.Errorf("got %d %s, want %d with %q", w.Code, w.Body, status, text)
	}
}

func TestProtectBindsASessionToItsOwnerOnEveryReplica(t *testing.T) {
	s, next := testkit.New(t, sessionKeys), &sessionServer{}
	id := openSessionAs(s.Protect(next), "alice@acme")
	rotated := s.Another(func(c *oauthmcp.Config) { c.Keys = []oauthmcp.Key{{1, 2, 3}, testkit.Key} })
	for _, h := range []http.Handler{s.Protect(next), s.Another().Protect(next), rotated.Protect(next)} {
		own := sendAs(h, "alice@acme", testkit.Resource, sessionHeader, id)
		if echoed := own.Result().Header.Get(sessionHeader); own.Body.String() != "s.1" || echoed != id {
			t.Errorf("the server saw %q, and the client's ID went from %q to %q", own.Body, id, echoed)
		}
		for _, other := range []string{"bob@acme", "alice@globex", "alice", "alicea@cme"} {
			wantRecorded(t, sendAs(h, other, testkit.Resource, sessionHeader, id), 403, "wrong_session")
		}
		wantRecorded(t, sendAs(h, "alice@acme", otherResource, sessionHeader, id), 403, "wrong_session")
		wantRecorded(t, sendAs(h, "", testkit.Resource, sessionHeader, id), 401, "missing_token")

		bobs := openSessionAs(h, "bob")
		wantRecorded(t, sendAs(h, "bob", testkit.Resource, sessionHeader, "s.1"+bobs[strings.LastIndex(bobs, "."):]), 403, "wrong_session")
		wantRecorded(t, sendAs(h, "bob", testkit.Resource, sessionHeader, bobs, sessionHeader, "s.1"), 400, "malformed_request")
	}
}

func TestASessionIDThatIsNotBoundGets404(t *testing.T) {
	s := testkit.New(t, sessionKeys)
	h := s.Protect(&sessionServer{})
	for _, id := range []string{"s.1", "3FJ2", ".", "s." + strings.Repeat("A", 32), "s." + strings.Repeat("!", 32)} {
		wantRecorded(t, sendAs(h, "alice", testkit.Resource, sessionHeader, id), 404, "unknown_session")
		// The revision without sessions ignores the header.
		if w := sendAs(h, "alice", testkit.Resource, sessionHeader, id, "Mcp-Protocol-Version", "2026-07-28"); w.Code != 200 || w.Body.Len() > 0 {
			t.Errorf("got %d, and the server saw the session %q", w.Code, w.Body)
		}
	}
	s.Do("GET", testkit.Resource, "", sessionHeader, "s.1").Fails(404, "unknown_session")
}

func TestASessionIDIsBoundHoweverItIsSent(t *testing.T) {
	s := testkit.New(t, sessionKeys)
	for name, send := range map[string]func(http.ResponseWriter){
		"by returning": func(http.ResponseWriter) {},
		"by a status":  func(w http.ResponseWriter) { w.WriteHeader(http.StatusAccepted) },
		"by a flush":   func(w http.ResponseWriter) { w.(http.Flusher).Flush() },
		"after a hint": func(w http.ResponseWriter) { w.WriteHeader(http.StatusEarlyHints) },
	} {
		id := openSessionAs(s.Protect(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set(sessionHeader, "mine")
			send(w)
		})), "alice")
		if w := sendAs(s.Protect(&sessionServer{}), "alice", testkit.Resource, sessionHeader, id); w.Body.String() != "mine" {
			t.Errorf("%s: got %d %s", name, w.Code, w.Body)
		}
	}
}

func TestTheGuardLeavesItsCallersRequestAlone(t *testing.T) {
	h := testkit.New(t, sessionKeys).Protect(&sessionServer{})
	r := httptest.NewRequest(http.MethodPost, testkit.Resource, nil)
	r.Header.Set(sessionHeader, openSessionAs(h, ""))
	for range 2 {
		w := httptest.NewRecorder()
		h.ServeHTTP(w, r)
		wantRecorded(t, w, 200, "s.1")
	}
}

func TestAnAnonymousSessionGoesToItsFirstUserAndNeverToAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := testkit.New(t, sessionKeys, quietlyInMemory).Protect(&sessionServer{})
		in := func(id, user string) *httptest.ResponseRecorder {
			return sendAs(h, user, testkit.Resource, sessionHeader, id)
		}
		idle, busy := openSessionAs(h, ""), openSessionAs(h, "")
		wantRecorded(t, in(idle, ""), 200, "s.1")
		wantRecorded(t, sendAs(h, "bob", otherResource, sessionHeader, idle), 403, "wrong_session")
		wantRecorded(t, in(idle, "alice"), 200, "s.1")
		wantRecorded(t, in(idle, "bob"), 403, "wrong_session")
		wantRecorded(t, in(idle, ""), 401, "missing_token")

		// More claims than the guard remembers.
		r := httptest.NewRequest(http.MethodPost, testkit.Resource, nil)
		for i := range 1 << 16 {
			if i%10_000 == 0 {
				wantRecorded(t, in(busy, "alice"), 200, "s.2")
			}
			w := &statusWriter{header: http.Header{}}
			clear(r.Header)
			h.ServeHTTP(w, r)
			r.Header = http.Header{"Authorization": {"Bearer bob"}, sessionHeader: {w.header.Get(sessionHeader)}}
			h.ServeHTTP(w, r)
			time.Sleep(time.Millisecond)
		}
		wantRecorded(t, in(idle, "bob"), 404, "unknown_session")
		wantRecorded(t, in(busy, "bob"), 403, "wrong_session")
		wantRecorded(t, in(busy, "alice"), 200, "s.2")
		wantRecorded(t, in(openSessionAs(h, ""), "carol"), 200, "s.")
	})
}

// Some SDKs send a session's messages down any of its open requests.
func TestAnAnonymousCallEndsWhenItsSessionGetsAUser(t *testing.T) {
	for other, status := range map[string]int{"": 200, "alice": 401} {
		var h http.Handler
		var id string
		sessions := &sessionServer{}
		h = testkit.New(t, sessionKeys).Protect(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("X-Slow") != "" {
				wantRecorded(t, sendAs(h, other, testkit.Resource, sessionHeader, id), 200, "s.1")
			}
			sessions.ServeHTTP(w, r)
		}))
		id = openSessionAs(h, "")
		wantRecorded(t, sendAs(h, "", testkit.Resource, sessionHeader, id, "X-Slow", "yes"), status, "")
	}
}

func TestProtectBindsTheSessionOfAnSSEEndpoint(t *testing.T) {
	for _, name := range []string{"sessionid", "sessionId", "session_id"} {
		h := testkit.New(t, sessionKeys).Protect(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet {
				w.Header().Set("Content-Type", "text/event-stream")
				event := "event: endpoint\ndata: /mcp?a=b&" + name + "=x%2By\r\n\r\n"
				if n, err := io.WriteString(w, event); n != len(event) || err != nil {
					t.Errorf("wrote %d of %d bytes: %v", n, len(event), err)
				}
				return
			}
			_, _ = fmt.Fprintf(w, "[%s %s]", r.URL.Query().Get("a"), r.URL.Query().Get(name))
		}))
		endpoint := func(header http.Header) string {
			w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, testkit.Resource, nil)
			r.Header = header
			h.ServeHTTP(w, r)
			return testkit.Issuer + strings.Fields(w.Body.String())[3]
		}
		alices, nobodys := endpoint(http.Header{"Authorization": {"Bearer alice"}}), endpoint(http.Header{})
		wantRecorded(t, sendAs(h, "alice", alices), 200, "[b x+y]")
		wantRecorded(t, sendAs(h, "bob", alices), 403, "wrong_session")
		wantRecorded(t, sendAs(h, "", alices), 401, "missing_token")
		wantRecorded(t, sendAs(h, "bob", testkit.Resource+"?"+name+"=x%2By"), 404, "unknown_session")
		wantRecorded(t, sendAs(h, "alice", alices+"&"+name+"=z"), 404, "unknown_session")
		wantRecorded(t, sendAs(h, "", nobodys), 200, "[b x+y]")
		wantRecorded(t, sendAs(h, "alice", nobodys), 404, "opened without a token")
	}
}

// A server behind a reverse proxy has a parser of its own, which may read what Go's drops.
func TestAQueryThatCannotBeReadHidesNoSessionID(t *testing.T) {
	h := testkit.New(t, sessionKeys).Protect(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.URL.RawQuery+" "+r.RequestURI)
	}))
	for name, query := range map[string]string{
		"a semicolon":    "a=b;session_id=alices",
		"too many pairs": "session_id=alices" + strings.Repeat("&a", 10_000),
	} {
		if w := sendAs(h, "bob", testkit.Resource+"?"+query); strings.Contains(w.Body.String(), "alices") {
			t.Errorf("%s: the server got an ID that was not checked", name)
		}
	}
	wantRecorded(t, sendAs(h, "bob", testkit.Resource+"?z=1&a=b%20c"), 200, "z=1&a=b%20c ")
}

func TestAFileThatLooksLikeAnSSEEndpointIsLeftAlone(t *testing.T) {
	const file = "event: endpoint\ndata: /mcp?sessionid=alices\n\n"
	w := httptest.NewRecorder()
	testkit.New(t, sessionKeys).Protect(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		_, _ = io.WriteString(w, file)
	})).ServeHTTP(w, httptest.NewRequest(http.MethodGet, testkit.Resource, nil))
	if w.Body.String() != file {
		t.Errorf("the file became %q", w.Body)
	}
}

func TestAHandlerBehindTheGuardCanHijack(t *testing.T) {
	s := testkit.New(t, sessionKeys)
	server := httptest.NewServer(s.ProtectResource(testkit.Resource, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, _, err := w.(http.Hijacker).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\nraw\n")
	})))
	defer server.Close()
	resp, err := server.Client().Get(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if line, err := bufio.NewReader(resp.Body).ReadString('\n'); line != "raw\n" {
		t.Errorf("read %q, %v", line, err)
	}
}
