package issuer_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/issuer"
)

// restore continues the last saved session by way of its JSON.
func (w *world) restore() *issuer.Session {
	w.t.Helper()
	var saved issuer.SavedSession
	if err := json.Unmarshal(must(json.Marshal(w.lastSaved()))(w.t), &saved); err != nil {
		w.t.Fatal(err)
	}
	return must(w.client.Restore(w.discover(), saved))(w.t)
}

func TestSessionOutlivesTheProgram(t *testing.T) {
	for name, identify := range map[string]func(*world){
		"registered": func(*world) {},
		"by document": func(w *world) {
			w.client.DocumentURL, w.old.metadata.ClientIDMetadataDocumentSupported = "https://app.example/client.json", true
		},
		"configured": func(w *world) {
			w.client.Credentials = []issuer.Credentials{{Issuer: w.old.id(), ClientID: "app", ClientSecret: "hunter2"}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				identify(w)
				w.start()
				for _, pause := range []time.Duration{0, time.Hour, time.Hour} {
					time.Sleep(pause)
					w.restart()
					identify(w)
					w.wantStatus(w.restore(), "read", 200)
				}
				w.wantSignIns("read")
				requests := w.old.received("/token")
				if len(requests) != 3 {
					t.Fatalf("want the code and two refreshes: %v", requests)
				}
				if first, last := requests[0], requests[2]; first.authorization != last.authorization || first.form().Get("client_id") != last.form().Get("client_id") {
					t.Errorf("the client was %v, and then %v", first, last)
				}
				if data := must(json.Marshal(w.saved))(t); strings.Contains(string(data), "hunter2") {
					t.Errorf("the program's own secret was saved: %s", data)
				}
			})
		})
	}
}

func TestRestoreRefuses(t *testing.T) {
	for name, change := range map[string]func(*world, *issuer.SavedSession){
		"nothing saved":                 func(_ *world, s *issuer.SavedSession) { *s = issuer.SavedSession{} },
		"the server has another issuer": func(w *world, _ *issuer.SavedSession) { w.trust(w.other) },
		"an issuer with a slash":        func(_ *world, s *issuer.SavedSession) { s.Issuer += "/" },
		"another resource":              func(_ *world, s *issuer.SavedSession) { s.Resource += "2" },
		"another client":                func(_ *world, s *issuer.SavedSession) { s.ClientID = "app" },
		"no client":                     func(_ *world, s *issuer.SavedSession) { s.ClientID = "" },
		"another issuer's registration": func(w *world, s *issuer.SavedSession) { s.Registration.Issuer = w.other.id() },
		"an expired registration":       func(_ *world, s *issuer.SavedSession) { s.Registration.ExpiresAt = time.Now() },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				w.start()
				w.restore()
				saved := w.lastSaved()
				change(w, &saved)
				if _, err := w.client.Restore(w.discover(), saved); !errors.Is(err, issuer.ErrMismatch) {
					t.Errorf("got %v, want ErrMismatch", err)
				}
			})
		})
	}
	_, err := newClient().Restore(nil, issuer.SavedSession{})
	expect.ErrorWith(t, err, "Restore needs a Server")
}

// A browser that is sent off with an unknown client or redirect URL never comes back.
func TestRestoredRegistrationIsReusedOnlyIfKnownToWork(t *testing.T) {
	for name, tt := range map[string]struct {
		redirectURL, revoke string
		registrations       int
	}{
		"a step-up, on another port": {"http://127.0.0.1:8888/callback", "none", 1},
		"a step-up, at another path": {"http://127.0.0.1:7777/back", "none", 2},
		"an ended session":           {"http://127.0.0.1:7777/callback", "", 2},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				w.start()
				w.restart()
				w.client.RedirectURL = tt.redirectURL
				w.revoke(tt.revoke)
				w.wantStatus(w.restore(), "write", 200)
				if n := len(w.old.received("/register")); n != tt.registrations {
					t.Errorf("%d registrations, want %d", n, tt.registrations)
				}
			})
		})
	}
}

func TestFailedSaveLosesNoToken(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		save, errDisk, failNext := w.client.OnSession, errors.New("disk full"), true
		w.client.OnSession = func(ctx context.Context, s issuer.SavedSession) error {
			if failNext {
				failNext = false
				return errDisk
			}
			return save(ctx, s)
		}
		flow := must(w.client.Begin(t.Context(), w.discover()))(t)
		callback := w.old.approval(flow)
		callback.Set("code", "read")
		if _, err := flow.Finish(t.Context(), callback); !errors.Is(err, errDisk) {
			t.Errorf("Finish: got %v", err)
		}
		session := must(flow.Finish(t.Context(), callback))(t)

		time.Sleep(time.Hour)
		failNext = true
		if _, err := session.Token(); !errors.Is(err, errDisk) {
			t.Errorf("Token: got %v", err)
		}
		token := must(session.Token())(t)
		if n := len(w.old.received("/token")); n != 2 || w.lastSaved().RefreshToken != token.RefreshToken {
			t.Errorf("after %d token requests, the saved token is %q and not %q", n, w.lastSaved().RefreshToken, token.RefreshToken)
		}
	})
}

func TestSessionsPrintNoSecret(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		session, key := w.start(), newKey(t)
		var out strings.Builder
		for _, v := range []fmt.Formatter{session, w.lastSaved(), issuer.Credentials{Key: key}} {
			fmt.Fprintf(&out, "%v %+v %#v %s\n", v, v, v, v)
			slog.New(slog.NewJSONHandler(&out, nil)).Info("", "v", v)
		}
		for _, secret := range []string{"access1", "refresh1", "secret of", "ecdsa"} {
			if strings.Contains(out.String(), secret) || !strings.Contains(out.String(), w.old.url) {
				t.Errorf("looking for %q in:\n%s", secret, out.String())
			}
		}
	})
}
