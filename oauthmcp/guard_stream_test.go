package oauthmcp_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// openGuardedStream starts a request that lasts as long as its context, which it returns.
func openGuardedStream(t *testing.T, s *testkit.Server, token string) context.Context {
	opened := make(chan context.Context)
	r := httptest.NewRequestWithContext(t.Context(), http.MethodGet, testkit.Resource, nil)
	r.Header.Set("Authorization", "Bearer "+token)
	go s.Protect(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		opened <- r.Context()
		<-r.Context().Done()
	})).ServeHTTP(httptest.NewRecorder(), r)
	return <-opened
}

func TestAStreamEndsWithinEntitlementTTLOfLosingAccess(t *testing.T) {
	type world struct {
		*testkit.Server
		plans planService
		keys  keyTable
		token string
	}
	for name, tc := range map[string]struct {
		apiKey bool
		lose   func(*world)
		cause  string
	}{
		"its client revokes it": {false, func(w *world) { w.Client().Post("revoke", "token", w.token).OK() }, "invalid_token"},
		"the plan ends":         {false, func(w *world) { w.plans.fails(oauthmcp.ErrDenied) }, "not_entitled"},
		"the plan shrinks":      {false, func(w *world) { w.plans.grants("basic") }, "not_entitled"},
		"the verifier is down":  {false, func(w *world) { w.plans.fails(testkit.ErrOutage) }, "entitlement_unavailable"},
		"the store is down":     {false, func(w *world) { w.Store.SetHook(testkit.Down) }, "unavailable"},
		"its key is deleted":    {true, func(w *world) { w.keys.owners.Clear() }, "invalid_token"},
		"its key's plan ends":   {true, func(w *world) { w.plans.fails(oauthmcp.ErrDenied) }, "not_entitled"},
	} {
		for _, cache := range []time.Duration{0, time.Minute} {
			runWithFakeClock(t, name+"/GrantCacheTTL="+cache.String(), func(t *testing.T) {
				w := &world{token: "sk_alice"}
				w.plans.grants("pro")
				w.keys.owners.Store(w.token, oauthmcp.Principal{Subject: "alice", Scopes: []string{"notes:read"}})
				w.Server = testkit.New(t, w.plans.option, w.keys.option, guardRules(oauthmcp.Rules{Default: requiresPro}))
				if !tc.apiKey {
					w.token = w.Client().SignIn("alice").AccessToken
				}
				replica := w.Another(func(c *oauthmcp.Config) { c.GrantCacheTTL = cache })
				stream := openGuardedStream(t, replica, w.token)
				time.Sleep(10*time.Minute + time.Second)
				if stream.Err() != nil {
					t.Fatalf("a healthy stream was cut: %v", context.Cause(stream))
				}

				tc.lose(w)
				time.Sleep(time.Minute)
				if cause := context.Cause(stream); cause == nil || !strings.Contains(cause.Error(), tc.cause) {
					t.Errorf("the stream's cause is %v, want %s", cause, tc.cause)
				}
				if !strings.Contains(w.Log(), "rule="+tc.cause) {
					t.Errorf("the log does not say why: %s", w.Log())
				}
			})
		}
	}
}

func TestAHealthyStreamOutlivesItsTokenAndOtherGrants(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var plans planService
		s := testkit.New(t, plans.option)
		c := s.Client()
		tokens := c.SignIn("alice")
		stream := openGuardedStream(t, s, tokens.AccessToken)
		c.Post("revoke", "token", c.SignIn("alice").AccessToken).OK()
		plans.does(func() ([]string, error) { time.Sleep(4 * time.Second); return nil, nil })
		for range 3 {
			time.Sleep(50 * time.Minute)
			tokens = c.Refresh(tokens.RefreshToken).OK()
		}
		if p, ok := oauthmcp.FromContext(stream); stream.Err() != nil || !ok || p.Subject != "alice" {
			t.Errorf("the stream has %+v and was cut by %v", p, context.Cause(stream))
		}
		time.Sleep(30 * time.Second) // to end between two checks
	})
}

func TestAFinishedRequestIsNotCheckedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.New(t)
		s.Call(s.Client().SignIn("alice").AccessToken).OK()
		if calls := s.Store.Calls(func() { time.Sleep(time.Hour) }); len(calls) > 0 {
			t.Errorf("the guard went on to call %v", calls)
		}
	})
}

func TestAHeldBackCallDoesNotOutlastAccess(t *testing.T) {
	const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"export"}}`
	for reader, rules := range map[string]oauthmcp.Rules{
		"the guard reads it":   {Tools: map[string]oauthmcp.Requirement{"export": requiresPro}},
		"the handler reads it": {},
	} {
		for name, tc := range map[string]struct {
			meanwhile func(s *testkit.Server, plans *planService, token string)
			status    int
		}{
			"nothing changes":      {func(*testkit.Server, *planService, string) {}, http.StatusOK},
			"it is revoked":        {func(s *testkit.Server, _ *planService, token string) { s.Client().Post("revoke", "token", token).OK() }, http.StatusUnauthorized},
			"the plan ends":        {func(_ *testkit.Server, plans *planService, _ string) { plans.fails(oauthmcp.ErrDenied) }, http.StatusForbidden},
			"the verifier is down": {func(_ *testkit.Server, plans *planService, _ string) { plans.fails(testkit.ErrOutage) }, http.StatusServiceUnavailable},
		} {
			runWithFakeClock(t, reader+"/"+name, func(t *testing.T) {
				var plans planService
				plans.grants("pro")
				s := testkit.New(t, plans.option, guardRules(rules))
				token := s.Client().SignIn("alice").AccessToken
				body, send := io.Pipe()
				r := httptest.NewRequest(http.MethodPost, testkit.Resource, body)
				r.Header.Set("Authorization", "Bearer "+token)
				w, received := httptest.NewRecorder(), make(chan string, 1)
				go func() {
					defer close(received)
					s.Protect(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
						text, err := io.ReadAll(r.Body)
						if received <- string(text); err != nil {
							s.WriteError(w, r, err)
						}
					})).ServeHTTP(w, r)
				}()
				synctest.Wait()

				tc.meanwhile(s, &plans, token)
				time.Sleep(10 * time.Minute)
				_, _ = io.WriteString(send, call)
				_ = send.Close()
				synctest.Wait()
				if got := <-received; w.Code != tc.status || (got == call) != (tc.status == http.StatusOK) {
					t.Errorf("the status is %d, want %d, and the handler read %q", w.Code, tc.status, got)
				}
			})
		}
	}
}

func TestAnOutageWhileABodyArrivesIsNeverABadRequest(t *testing.T) {
	for _, protocol := range []string{"HTTP/1.1", "HTTP/2.0"} {
		for _, outage := range []bool{false, true} {
			t.Run(fmt.Sprint(protocol, "/outage=", outage), func(t *testing.T) {
				t.Parallel()
				s := testkit.New(t, func(c *oauthmcp.Config) { c.EntitlementTTL = 20 * time.Millisecond })
				token := s.Client().SignIn("alice").AccessToken
				body, send := io.Pipe()
				server := httptest.NewUnstartedServer(s.Protect(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if outage {
						s.Store.SetHook(testkit.Down)
						<-r.Context().Done()
					}
					go func() { _, _ = io.WriteString(send, "{}"); _ = send.Close() }()
					if _, err := io.ReadAll(r.Body); err != nil {
						http.Error(w, "unreadable", http.StatusBadRequest)
					}
				})))
				server.EnableHTTP2 = protocol == "HTTP/2.0"
				server.StartTLS()
				defer server.Close()

				req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL, body)
				req.Header.Set("Authorization", "Bearer "+token)
				status := 0 // for no answer
				if resp, err := server.Client().Do(req); err == nil {
					status = resp.StatusCode
					_ = resp.Body.Close()
				}
				if want := map[bool]int{false: http.StatusOK, true: http.StatusServiceUnavailable}[outage]; status != want {
					t.Errorf("the status is %d, want %d", status, want)
				}
			})
		}
	}
}

func TestPrintingAContextOrBodyShowsNoCredential(t *testing.T) {
	s := testkit.New(t)
	token := s.Client().SignIn("alice").AccessToken
	r := httptest.NewRequest(http.MethodPost, testkit.Resource, strings.NewReader("{}"))
	r.Header.Set("Authorization", "Bearer "+token)
	w := httptest.NewRecorder()
	s.Protect(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q"} {
			_, _ = fmt.Fprintf(w, verb+verb, r.Context(), r.Body)
		}
		_, _ = fmt.Fprint(w, context.WithoutCancel(r.Context()))
	})).ServeHTTP(w, r)
	if w.Code != http.StatusOK || strings.Contains(w.Body.String(), token) {
		t.Errorf("got %d %s", w.Code, w.Body)
	}
}

func TestAHalfClosedStreamEndsToo(t *testing.T) {
	t.Parallel()
	s := testkit.New(t, func(c *oauthmcp.Config) { c.EntitlementTTL = 20 * time.Millisecond })
	c := s.Client()
	token := c.SignIn("alice").AccessToken
	server := httptest.NewServer(s.Protect(tickingHandler(t, false)))
	defer server.Close()
	conn, err := net.DialTCP("tcp", nil, server.Listener.Addr().(*net.TCPAddr))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	_, _ = fmt.Fprintf(conn, "GET /mcp HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n\r\n", token)
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()

	if err := conn.CloseWrite(); err != nil {
		t.Fatal(err)
	}
	if _, err := io.CopyN(io.Discard, resp.Body, 20*int64(len("tick\n"))); err != nil { // which spans several checks
		t.Fatalf("a healthy stream was cut: %v", err)
	}
	c.Post("revoke", "token", token).OK()
	if _, err := io.Copy(io.Discard, resp.Body); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("the stream did not end")
	}
}

func TestStreamsEndOnRealConnections(t *testing.T) {
	for _, protocol := range []string{"HTTP/1.1", "HTTP/2.0"} {
		for name, watchesContext := range map[string]bool{"a handler that watches its context": true, "one that ignores it": false} {
			t.Run(protocol+"/"+name, func(t *testing.T) {
				t.Parallel()
				s := testkit.New(t, func(c *oauthmcp.Config) { c.EntitlementTTL = 20 * time.Millisecond })
				c := s.Client()
				token := c.SignIn("alice").AccessToken
				server := httptest.NewUnstartedServer(s.Another().Protect(tickingHandler(t, watchesContext)))
				server.EnableHTTP2 = protocol == "HTTP/2.0"
				server.StartTLS()
				defer server.Close()

				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				req, _ := http.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil)
				req.Header.Set("Authorization", "Bearer "+token)
				resp, err := server.Client().Do(req)
				if err != nil {
					t.Fatal(err)
				}
				defer resp.Body.Close()
				lines := bufio.NewReader(resp.Body)
				for range 20 { // which spans several checks
					if line, err := lines.ReadString('\n'); line != "tick\n" || resp.Proto != protocol {
						t.Fatalf("read %q, %v by %s", line, err, resp.Proto)
					}
				}

				c.Post("revoke", "token", token).OK()
				rest, _ := io.ReadAll(lines)
				if ctx.Err() != nil {
					t.Error("the stream did not end")
				} else if watchesContext && !strings.HasSuffix(string(rest), "goodbye\n") {
					t.Errorf("the handler's last words are missing from %q", rest)
				}
			})
		}
	}
}

func tickingHandler(t *testing.T, watchesContext bool) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		controller := http.NewResponseController(w)
		if _, flushes := w.(http.Flusher); !flushes || controller.SetWriteDeadline(time.Time{}) != nil || controller.EnableFullDuplex() != nil {
			t.Error("the guard hides what the ResponseWriter can do")
		}
		for !watchesContext || r.Context().Err() == nil {
			if _, err := io.WriteString(w, "tick\n"); err != nil || controller.Flush() != nil {
				return
			}
			time.Sleep(5 * time.Millisecond)
		}
		_, _ = io.WriteString(w, "goodbye\n")
	})
}
