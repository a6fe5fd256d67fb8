package oauthmcp_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
)

func TestAHostCanOfferALinkBeforeOneIsNeededAndAfter(t *testing.T) {
	inLinkWorld(t, func(t *testing.T, w *linkWorld) {
		address := func(ctx context.Context, scopes ...string) string {
			t.Helper()
			address, err := w.LinkURL(ctx, "files", scopes, "/settings")
			if err != nil {
				t.Fatal(err)
			}
			return address
		}
		settings, tool := w.job("alice"), w.toolOf("alice")
		w.Seen(w.Open(w.Browser("bob"), address(settings))).Fails(403, "link_for_someone_else")
		w.allow(w.Open(w.Browser("alice"), address(settings, "write")))
		w.wantLinked(tool, "a-17", "write")

		w.files.SignIn(oauthmcptest.Claims{"sub": "a-18"})
		w.allow(w.Open(w.Browser("alice"), address(tool)))
		w.wantLinked(settings, "a-18", "write")

		stolen, _ := oauthmcp.FromContext(tool)
		stolen.Subject = "bob"
		for want, ctx := range map[string]context.Context{
			"NewContext":        t.Context(),
			"Subject":           w.job(""),
			"no way to sign in": w.job("client:robot"),
			"GrantID":           oauthmcp.NewContext(t.Context(), stolen),
		} {
			if got, err := w.LinkURL(ctx, "files", nil, "/settings"); got != "" || err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %q, %v; want an error with %q", got, err, want)
			}
		}
		if _, err := w.LinkURL(settings, "flies", nil, "/settings"); err == nil || !strings.Contains(err.Error(), "Config.LinkProviders") {
			t.Errorf("an unknown provider: %v", err)
		}
		if _, err := w.LinkURL(settings, "files", []string{`"quoted"`}, "/settings"); err == nil || !strings.Contains(err.Error(), "not one scope") {
			t.Errorf("a malformed scope: %v", err)
		}
	})
}

func TestALinkPageThatSendsNoDecisionIsAMistake(t *testing.T) {
	inLinkWorld(t, func(t *testing.T, w *linkWorld) {
		page := w.Open(w.Browser("alice"), w.linkURL(w.job("alice")))
		w.Seen(w.Submit(page, "", "")).Fails(400, "malformed_request")
		says(t, w.Submit(page, "decision", "deny"), "Nothing was linked")
		w.allow(page)
	})
}

func TestAMissingUpstreamTokenNamesTheHostsMistake(t *testing.T) {
	inLinkWorld(t, func(t *testing.T, w *linkWorld) {
		for _, tc := range []struct {
			ctx            context.Context
			provider, want string
		}{
			{t.Context(), "files", "NewContext"},
			{w.job(""), "files", "no Subject"},
			{w.job("alice"), "flies", "neither Config.Providers nor Config.LinkProviders"},
		} {
			if _, err := w.UpstreamToken(tc.ctx, tc.provider); !errors.Is(err, oauthmcp.ErrNoUpstreamToken) || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("got %v, want %q", err, tc.want)
			}
		}
	})
}

func TestAnOutageOfAnUpstreamTokenKeepsItsCauseForTheLog(t *testing.T) {
	inLinkWorld(t, func(t *testing.T, w *linkWorld) {
		tool, job := w.toolOf("alice"), w.job("alice")
		w.link(tool, "alice")
		want := func(id, cause string) {
			t.Helper()
			for _, ctx := range []context.Context{tool, job} {
				_, err := w.whoAtFiles(ctx)
				e, ok := errors.AsType[*oauthmcp.Error](err)
				if !ok || e.ID != id || e.RetryAfter == 0 || e.Reference == "" {
					t.Fatalf("got %#v, want an Error %s to retry", err, id)
				}
				if text := err.Error(); strings.Contains(text, cause) || !strings.Contains(text, e.Reference) {
					t.Errorf("a tool would pass on %q", text)
				}
				if log := w.Log(); !strings.Contains(log, cause) || !strings.Contains(log, e.Reference) {
					t.Errorf("the log lacks %q or %s:\n%s", cause, e.Reference, log)
				}
			}
		}
		w.Store.SetHook(testkit.Down)
		want("unavailable", testkit.ErrOutage.Error())
		w.Store.SetHook(nil)

		time.Sleep(time.Hour)
		w.files.atToken = func(rw http.ResponseWriter, _ *http.Request) { rw.WriteHeader(http.StatusBadGateway) }
		want("linked_service_unavailable", "status 502")
		w.files.atToken = nil
		w.wantLinked(job, "a-17")
	})
}

func TestAnObserverTellsAProvidersOutageFromDeadTokens(t *testing.T) {
	var seen observations
	inLinkWorld(t, func(t *testing.T, w *linkWorld) {
		job := w.job("alice")
		const api, refresh = "dependency provider files API ", "dependency provider files Refresh "
		use := func() { _, _ = w.whoAtFiles(job) }
		seen.want(t, func() { w.link(job, "alice") }, "dependency provider files SignInURL ok", "dependency provider files Identify ok", "event linked files ok")
		seen.want(t, use, api+"ok")

		for status, outcome := range map[int]string{404: "ok", 429: "over_quota", 500: "failed", 503: "failed"} {
			w.Net.Serve("files.example", http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) { rw.WriteHeader(status) }))
			seen.want(t, use, api+outcome)
		}
		w.Net.Drop("files.example")
		seen.want(t, use, api+"failed")
		seen.want(t, func() {
			ctx, cancel := context.WithCancel(t.Context())
			cancel()
			r, _ := http.NewRequestWithContext(ctx, http.MethodGet, w.files.Issuer, nil)
			if resp, err := w.UpstreamClient(job, "files").Do(r); err == nil {
				_ = resp.Body.Close()
			}
		}, api+"canceled")
		w.Net.Serve("files.example", w.files)

		w.files.kill(w.token(job))
		seen.want(t, use, api+"refused", refresh+"ok", api+"ok")

		time.Sleep(time.Hour)
		w.files.atToken = func(rw http.ResponseWriter, _ *http.Request) { rw.WriteHeader(http.StatusServiceUnavailable) }
		seen.want(t, use, refresh+"failed")
		w.files.atToken = func(rw http.ResponseWriter, _ *http.Request) {
			rw.Header().Set("Content-Type", "application/json")
			rw.WriteHeader(http.StatusBadRequest)
			_, _ = rw.Write([]byte(`{"error":"invalid_grant"}`))
		}
		seen.want(t, use, refresh+"refused", "event unlinked files upstream ok")
	}, seen.option)
}
