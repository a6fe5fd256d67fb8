package oauthmcp_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// A slashHost is a host's site, whose MCP handler answers with the caller and the session that it sees.
type slashHost struct {
	*testkit.Server
	site http.Handler
	// checked counts the calls that the rule's check has seen, and served those that the handler has.
	checked, served int
}

func newSlashHost(t *testing.T) *slashHost {
	h := &slashHost{}
	h.Server = testkit.New(t, testkit.WithDPoP, guardRules(oauthmcp.Rules{Tools: map[string]oauthmcp.Requirement{
		"add": {Scopes: []string{"notes:write"}},
		"list": {Check: func(context.Context, oauthmcp.Call) error {
			h.checked++
			return nil
		}},
	}}))
	return h
}

func (h *slashHost) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if _, err := io.ReadAll(r.Body); err != nil {
		http.Error(w, "the body cannot be read", http.StatusBadRequest)
		return
	}
	h.served++
	p, _ := oauthmcp.FromContext(r.Context())
	w.Header().Set("Mcp-Session-Id", "one")
	_, _ = io.WriteString(w, p.Subject+" "+r.Header.Get("Mcp-Session-Id"))
}

func (h *slashHost) mux(pattern string, route http.Handler) *http.ServeMux {
	mux := http.NewServeMux()
	h.Mount(mux)
	mux.Handle(pattern, route)
	return mux
}

func (h *slashHost) ownGuard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if p, err := h.Verify(r); err != nil {
			h.WriteError(w, r, err)
		} else {
			next.ServeHTTP(w, r.WithContext(oauthmcp.NewContext(r.Context(), p)))
		}
	})
}

func (h *slashHost) want(status int, path, tool string, headers ...string) *httptest.ResponseRecorder {
	h.T.Helper()
	r := httptest.NewRequest(http.MethodPost, testkit.Issuer+path, strings.NewReader(rpcCall("tools/call", `{"name":"`+tool+`"}`)))
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	w, before := httptest.NewRecorder(), h.served
	h.site.ServeHTTP(w, r)
	if served := h.served > before; w.Code != status || served != (status == http.StatusOK) {
		h.T.Fatalf("%s at %s got %d, want %d; the handler ran: %t\n%s", tool, path, w.Code, status, served, w.Body)
	}
	return w
}

func guardingExactly(path string, guard func(http.Handler) http.Handler, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == path {
			guard(next).ServeHTTP(w, r)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

func behindMiddleware(next http.Handler) http.Handler { return http.MaxBytesHandler(next, 1<<20) }

func TestEitherSpellingSpendsAProofAndBindsASessionOnce(t *testing.T) {
	for name, tc := range map[string]struct {
		site          func(h *slashHost) http.Handler
		bindsSessions bool
	}{
		"a guard outside, for /mcp": {func(h *slashHost) http.Handler { return guardingExactly("/mcp", h.Protect, h.mux("/mcp", h)) }, true},
		"a guard outside, for /mcp/": {func(h *slashHost) http.Handler {
			return guardingExactly("/mcp/", h.Protect, h.mux("/mcp/{$}", h))
		}, true},
		"a guard outside, and a wildcard": {func(h *slashHost) http.Handler { return guardingExactly("/mcp", h.Protect, h.mux("POST /{x}", h)) }, true},
		"its own guard outside, for /mcp": {func(h *slashHost) http.Handler { return guardingExactly("/mcp", h.ownGuard, h.mux("/mcp", h)) }, false},
		"a guard around the mux":          {func(h *slashHost) http.Handler { return h.Protect(h.mux("/mcp", h)) }, true},
		"its own guard around the mux":    {func(h *slashHost) http.Handler { return h.ownGuard(h.mux("/mcp", h)) }, false},
		"a guarded route":                 {func(h *slashHost) http.Handler { return h.mux("/mcp", h.Protect(h)) }, true},
		"middleware around the guard":     {func(h *slashHost) http.Handler { return h.mux("/mcp", behindMiddleware(h.Protect(h))) }, true},
		"middleware around one resource's": {func(h *slashHost) http.Handler {
			return h.mux("/mcp", behindMiddleware(h.ProtectResource(testkit.Resource, h)))
		}, true},
		"its own guard on the route": {func(h *slashHost) http.Handler { return h.mux("/mcp", h.ownGuard(h)) }, false},
	} {
		t.Run(name, func(t *testing.T) {
			h := newSlashHost(t)
			h.site = tc.site(h)
			bound, alices, bobs := h.Client().With(ownKey).SignIn("alice").AccessToken, h.Client().SignIn("alice").AccessToken, h.Client().SignIn("bob").AccessToken
			for path, other := range map[string]string{"/mcp": "/mcp/", "/mcp/": "/mcp"} {
				h.checked = 0
				h.want(401, path, "list")
				h.want(401, path, "list", "Authorization", "Bearer "+bound)
				h.want(403, path, "add", "Authorization", "Bearer "+alices)
				proven := []string{"Authorization", "DPoP " + bound, "DPoP", ownKey.Proof("POST", testkit.Issuer+path, bound)}
				w := h.want(200, path, "list", proven...)
				h.want(401, path, "list", proven...)
				h.want(401, other, "list", proven...)
				if w.Body.String() != "alice " || h.checked != 1 {
					t.Errorf("at %s the handler saw %q, after %d checks", path, w.Body, h.checked)
				}
				if session := w.Header().Get("Mcp-Session-Id"); tc.bindsSessions {
					if got := h.want(200, other, "list", "Authorization", "Bearer "+alices, "Mcp-Session-Id", session).Body.String(); got != "alice one" {
						t.Errorf("in a session from %s, the handler at %s saw %q", path, other, got)
					}
					h.want(403, path, "list", "Authorization", "Bearer "+bobs, "Mcp-Session-Id", session)
					h.want(404, path, "list", "Authorization", "Bearer "+bobs, "Mcp-Session-Id", "one")
				}
			}
		})
	}
}

func TestAPrincipalMadeByHandDoesNotOpenTheOtherSpelling(t *testing.T) {
	h := newSlashHost(t)
	mux := h.mux("/mcp", h)
	h.site = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mux.ServeHTTP(w, r.WithContext(oauthmcp.NewContext(r.Context(), oauthmcp.Principal{Subject: "visitor", Resource: testkit.Resource})))
	})
	h.want(200, "/mcp", "list") // a proxy guards this one
	h.want(401, "/mcp/", "list")
}

func TestAPrincipalOfAnotherResourceDoesNotOpenTheOtherSpelling(t *testing.T) {
	const admin = testkit.Issuer + "/admin"
	h := &slashHost{Server: testkit.New(t, func(c *oauthmcp.Config) {
		other := c.Resources[0]
		other.URL = admin
		c.Resources = append(c.Resources, other)
	})}
	mux := h.mux("/admin", h)
	mux.Handle("/mcp", h)
	alices := []string{"Authorization", "Bearer " + h.Client().SignIn("alice", "resource", testkit.Resource).AccessToken}
	rest := h.ProtectResource(testkit.Resource, mux)
	h.site = guardingExactly("/admin", func(http.Handler) http.Handler { return h.ProtectResource(admin, mux) }, rest)

	h.want(200, "/mcp/", "whoami", alices...)
	h.want(401, "/admin", "whoami", alices...)
	h.want(401, "/admin/", "whoami", alices...)
}

func TestTheRoutesGuardChecksWhatMiddlewareHasChanged(t *testing.T) {
	h := newSlashHost(t)
	var change func(*http.Request)
	guarded := h.Protect(h)
	h.site = h.mux("/mcp", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r = r.Clone(r.Context())
		change(r)
		guarded.ServeHTTP(w, r)
	}))
	toTool := func(tool string) func(*http.Request) {
		return func(r *http.Request) {
			r.Body = io.NopCloser(strings.NewReader(rpcCall("tools/call", `{"name":"`+tool+`"}`)))
		}
	}
	alices := []string{"Authorization", "Bearer " + h.Client().SignIn("alice").AccessToken}

	change = toTool("add")
	h.want(403, "/mcp/", "whoami", alices...)
	change = toTool("list")
	if h.want(200, "/mcp/", "whoami", alices...); h.checked != 1 {
		t.Errorf("the new call was checked %d times", h.checked)
	}
	change = func(r *http.Request) { r.Header.Set("Mcp-Session-Id", "one") }
	h.want(404, "/mcp/", "whoami", alices...)
	change = func(r *http.Request) { r.URL.RawQuery = "sessionid=one" }
	h.want(404, "/mcp/", "whoami", alices...)
	change = func(r *http.Request) { r.URL.RawQuery = "trace=one" }
	h.want(200, "/mcp/", "whoami", alices...)
	change = func(r *http.Request) { r.Header.Del("Authorization") }
	h.want(401, "/mcp/", "whoami", alices...)
}

func TestAtTheOtherSpellingACheckStillSeesWhatMiddlewareAdds(t *testing.T) {
	type readOnlyKey struct{}
	h := &slashHost{Server: testkit.New(t, guardRules(oauthmcp.Rules{Default: oauthmcp.Requirement{Check: func(ctx context.Context, c oauthmcp.Call) error {
		if ctx.Value(readOnlyKey{}) != nil && c.Name == "add" {
			return oauthmcp.ErrDenied
		}
		return nil
	}}}))}
	guarded := h.Protect(h)
	h.site = h.mux("/mcp", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		guarded.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), readOnlyKey{}, true)))
	}))
	alices := []string{"Authorization", "Bearer " + h.Client().SignIn("alice").AccessToken}
	for _, path := range []string{"/mcp", "/mcp/"} {
		h.want(200, path, "list", alices...)
		h.want(403, path, "add", alices...)
	}
}

func TestACheckDecidesOnceAtTheOtherSpelling(t *testing.T) {
	var answer error
	h := &slashHost{}
	h.Server = testkit.New(t, testkit.WithDPoP, guardRules(oauthmcp.Rules{Default: oauthmcp.Requirement{Check: func(context.Context, oauthmcp.Call) error {
		h.checked++
		return answer
	}}}))
	bound := h.Client().With(ownKey).SignIn("alice").AccessToken
	askingElsewhere := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		other := httptest.NewRequestWithContext(r.Context(), http.MethodPost, testkit.Resource, strings.NewReader("not a call"))
		other.Header = r.Header
		_, _ = h.Verify(other)
		h.ServeHTTP(w, r)
	})
	for name, route := range map[string]http.Handler{
		"no guard": h, "Protect": behindMiddleware(h.Protect(h)), "Verify": h.ownGuard(h), "a guard for another request": askingElsewhere,
	} {
		h.site, h.checked = h.mux("/mcp", route), 0
		proven := func() []string {
			return []string{"Authorization", "DPoP " + bound, "DPoP", ownKey.Proof("POST", testkit.Resource+"/", bound)}
		}
		answer = oauthmcp.ErrDenied
		if w := h.want(403, "/mcp/", "list", proven()...); !strings.Contains(w.Body.String(), "call_refused") {
			t.Errorf("with %s the refusal is %s", name, w.Body)
		}
		repeated := proven()
		answer = io.ErrUnexpectedEOF
		h.want(503, "/mcp/", "list", repeated...)
		answer = nil
		h.want(200, "/mcp/", "list", repeated...)
		h.want(401, "/mcp/", "list", repeated...)
		if h.checked != 3 {
			t.Errorf("with %s, 3 calls were checked %d times", name, h.checked)
		}
	}

	answer = oauthmcp.ErrDenied
	h.site = h.mux("/mcp", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "without reading") }))
	h.want(403, "/mcp/", "list", "Authorization", "Bearer "+h.Client().SignIn("alice").AccessToken)
}

func TestARequestInAnothersContextSpendsItsOwnProof(t *testing.T) {
	h := newSlashHost(t)
	bound := h.Client().With(ownKey).SignIn("alice").AccessToken
	proven := func() []string {
		return []string{"Authorization", "DPoP " + bound, "DPoP", ownKey.Proof("POST", testkit.Resource, bound)}
	}
	guarded := h.Protect(h)
	h.site = h.Protect(http.HandlerFunc(func(_ http.ResponseWriter, outer *http.Request) {
		h.site = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { guarded.ServeHTTP(w, r.WithContext(outer.Context())) })
		own := proven()
		h.want(200, "/mcp", "list", own...)
		h.want(401, "/mcp", "list", own...)
	}))
	h.want(200, "/mcp", "list", proven()...)
}

func TestARequestByAToolDoesNotOpenTheOtherSpelling(t *testing.T) {
	h := newSlashHost(t)
	site, alices := guardingExactly("/mcp", h.Protect, h.mux("/mcp", h)), h.Client().SignIn("alice").AccessToken
	tool := h.Protect(http.HandlerFunc(func(_ http.ResponseWriter, outer *http.Request) {
		h.site = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { site.ServeHTTP(w, r.WithContext(outer.Context())) })
		h.want(401, "/mcp/", "add")
		h.want(403, "/mcp/", "add", "Authorization", "Bearer "+alices)
		h.want(200, "/mcp/", "list", "Authorization", "Bearer "+alices)
	}))
	r := httptest.NewRequest(http.MethodGet, testkit.Resource, nil)
	r.Header.Set("Authorization", "Bearer "+alices)
	if tool.ServeHTTP(httptest.NewRecorder(), r); h.served != 1 {
		t.Errorf("the handler ran %d times", h.served)
	}
}

func TestARewrittenCallEndsWhenItLosesWhatItNeeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var plans planService
		plans.grants("pro")
		h := &slashHost{Server: testkit.New(t, plans.option, guardRules(oauthmcp.Rules{Tools: map[string]oauthmcp.Requirement{"export": requiresPro}}))}
		running := make(chan context.Context)
		guarded := h.Protect(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			running <- r.Context()
			<-r.Context().Done()
		}))
		mux := h.mux("/mcp", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.Body = io.NopCloser(strings.NewReader(rpcCall("tools/call", `{"name":"export"}`)))
			guarded.ServeHTTP(w, r)
		}))
		r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, testkit.Resource+"/", strings.NewReader(rpcCall("tools/call", `{"name":"alias"}`)))
		r.Header.Set("Authorization", "Bearer "+h.Client().SignIn("alice").AccessToken)
		go mux.ServeHTTP(httptest.NewRecorder(), r)
		call := <-running
		if time.Sleep(5 * time.Minute); call.Err() != nil {
			t.Fatalf("a healthy call was cut: %v", context.Cause(call))
		}
		plans.grants("basic")
		if time.Sleep(61 * time.Second); call.Err() == nil {
			t.Error("the call outlived its entitlement")
		}
	})
}

func TestAnSSESessionFromTheOtherSpellingWorksAtBoth(t *testing.T) {
	h := newSlashHost(t)
	h.site = h.mux("/mcp", behindMiddleware(h.Protect(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			w.Header().Set("Content-Type", "text/event-stream")
			_, _ = io.WriteString(w, "event: endpoint\ndata: /mcp?sessionid=one\n\n")
		} else if r.URL.RawQuery == "sessionid=one" {
			h.ServeHTTP(w, r)
		}
	}))))
	alices, bobs := "Bearer "+h.Client().SignIn("alice").AccessToken, "Bearer "+h.Client().SignIn("bob").AccessToken
	r, w := httptest.NewRequest(http.MethodGet, testkit.Resource+"/", nil), httptest.NewRecorder()
	r.Header.Set("Authorization", alices)
	h.site.ServeHTTP(w, r)
	_, query, _ := strings.Cut(strings.TrimSpace(w.Body.String()), "?")
	for _, path := range []string{"/mcp?", "/mcp/?"} {
		h.want(200, path+query, "whoami", "Authorization", alices)
		h.want(403, path+query, "whoami", "Authorization", bobs)
	}
}

func TestAHostCanCloseTheOtherSpelling(t *testing.T) {
	h := newSlashHost(t)
	mux := h.mux("/mcp", h.Protect(h))
	mux.Handle("/mcp/{$}", http.NotFoundHandler())
	h.site = mux
	alices := []string{"Authorization", "Bearer " + h.Client().SignIn("alice").AccessToken}
	h.want(200, "/mcp", "whoami", alices...)
	h.want(404, "/mcp/", "whoami", alices...)
}
