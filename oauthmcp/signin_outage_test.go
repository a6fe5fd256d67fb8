package oauthmcp_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

func TestDocumentFailureBeforeConsentAndAtTheCallback(t *testing.T) {
	moved := testkit.Document()
	moved.RedirectURIs = []string{"https://app.example/elsewhere"}
	for name, breakIt := range map[string]func(*ssoWorld){
		"unreachable":       func(w *ssoWorld) { w.Net.Drop("app.example") },
		"no longer valid":   func(w *ssoWorld) { w.Net.Serve("app.example", testkit.JSON("nonsense")) },
		"redirect unlisted": func(w *ssoWorld) { w.Publish(moved) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newSSOWorld(t)
				w.Net.Drop("app.example")
				if got := w.Seen(w.client.Authorize("")).Fails(503, "document_unavailable").Header.Get("Retry-After"); got != "30" {
					t.Errorf("Retry-After %q before consent, want 30", got)
				}

				w.Client()
				b, callback := w.pause()
				twin, twinCallback := w.pause()
				time.Sleep(6 * time.Minute) // past the cache
				breakIt(w)
				page := w.Open(b, callback)
				w.Seen(page).Fails(500, "revalidation_failed")
				if page.Header.Get("Retry-After") != "" || !strings.Contains(page.Text(), "start again") ||
					strings.Contains(page.Text(), "Try again") || strings.Contains(page.Body, testkit.RedirectURI) {
					t.Errorf("the page has %v and says: %s", page.Header, page.Text())
				}
				if events := w.Events(oauthmcp.EventApproved); len(events) > 0 {
					t.Errorf("approved: %v", events)
				}

				w.Client()
				twin.Client.Transport = w.Another() // which has cached nothing
				w.redeem(w.Open(twin, twinCallback))
			})
		})
	}
}

func TestCallbackGrantsOnlyWhatWasApproved(t *testing.T) {
	w := newSSOWorld(t)
	wider := w.Another(func(c *oauthmcp.Config) {
		c.Resources[0].Scopes = append([]oauthmcp.Scope{{Name: "notes:list", CheckedByHandler: true}}, c.Resources[0].Scopes...)
	})
	narrower := w.Server
	w.Server, w.client = wider, wider.Client()
	b, callback := w.pause("scope", "notes:list")
	twin, twinCallback := w.pause("scope", "notes:list")
	b.Client.Transport = narrower
	w.Seen(w.Open(b, callback)).Fails(500, "revalidation_failed")
	if got := w.redeem(w.Open(twin, twinCallback)).Scope; got != "notes:list" {
		t.Errorf("scope %q", got)
	}
}

func TestUntickingABroadScopeKeepsWhatItImplies(t *testing.T) {
	w := newSSOWorld(t, func(c *oauthmcp.Config) {
		c.Resources[0].Scopes = []oauthmcp.Scope{
			{Name: "notes:write", Optional: true, Implies: []string{"notes:read"}, CheckedByHandler: true},
			{Name: "notes:read", Default: true, Optional: true},
		}
	})
	page := w.client.Authorize("", "scope", "notes:write", "redirect_uri", "http://127.0.0.1:4000/cb", "prompt", "consent")
	page.Fields.Del("scope")
	if got := w.redeem(w.Submit(page, "decision", "allow")).Scope; got != "notes:read" {
		t.Errorf("scope %q", got)
	}
}

// ssoBilling answers with whatever err points to.
func ssoBilling(err *error) testkit.Option {
	return func(c *oauthmcp.Config) {
		c.Entitlements = oauthmcp.EntitlementVerifierFunc(func(context.Context, oauthmcp.Principal) ([]string, error) { return nil, *err })
	}
}

func TestTryAgainAfterTheCallbackNeedsNoNewSignIn(t *testing.T) {
	billing := testkit.ErrOutage
	w := newSSOWorld(t, ssoBilling(&billing))
	page := w.allow()
	for range 2 {
		w.Seen(page).Fails(503, "entitlement_unavailable")
		page = w.Submit(page, "", "")
	}
	billing = nil
	before := w.sso.requests.Load()

	stranger := w.client.Authorize("")
	stranger.Fields = page.Fields
	w.Seen(w.Submit(stranger, "", "")).Fails(400, "form_expired")

	done := w.Submit(page, "", "")
	tokens := w.redeem(done)
	if done.Answer.Get("state") != testkit.State || w.sso.requests.Load() != before {
		t.Errorf("state %q, after %d more upstream requests", done.Answer.Get("state"), w.sso.requests.Load()-before)
	}
	ctx := oauthmcp.NewContext(t.Context(), w.Call(tokens.AccessToken).Principal())
	if _, err := w.UpstreamToken(ctx, "sso"); err != nil {
		t.Errorf("the upstream token was lost: %v", err)
	}
}

func TestTryAgainAfterEachFailureOfTheStore(t *testing.T) {
	for _, method := range []string{"GetCode", "ConsumeCode", "GetMarks", "CreateGrant", "CreateCode"} {
		for when, lands := range map[string]bool{"before": false, "after": true} {
			t.Run(method+" fails "+when, func(t *testing.T) {
				w := newSSOWorld(t)
				b, callback := w.pause()
				w.Store.SetHook(ssoFailing(method, lands))
				page := w.Open(b, callback)
				w.Store.SetHook(nil)
				switch {
				case method == "ConsumeCode" && lands: // reading it back shows that it worked
				case method == "GetCode":
					w.Seen(page).Fails(503, "unavailable")
					page = w.follow(b, page, "Try again")
				default:
					w.Seen(page).Fails(503, "unavailable")
					page = w.Submit(page, "", "")
				}
				if w.redeem(page); w.sso.redeemed.Load() != 1 {
					t.Errorf("%d upstream redemptions, want 1", w.sso.redeemed.Load())
				}
			})
		}
	}
}

// A promptSweeper forgets a code as soon as the store's contract lets it.
type promptSweeper struct{ storage.Store }

func (s promptSweeper) GetCode(ctx context.Context, key storage.Key) (storage.Code, error) {
	code, err := s.Store.GetCode(ctx, key)
	if err == nil && !code.ExpiresAt.After(time.Now()) {
		return storage.Code{}, storage.ErrNotFound
	}
	return code, err
}

func TestTryAgainLastsTenMinutesFromTheCallback(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		billing := testkit.ErrOutage
		w := newSSOWorld(t, ssoBilling(&billing), func(c *oauthmcp.Config) { c.Store = promptSweeper{c.Store} })
		b, callback := w.pause()
		time.Sleep(9 * time.Minute)
		page := w.Open(b, callback)
		time.Sleep(9 * time.Minute)
		page = w.Submit(page, "", "")
		w.Seen(page).Fails(503, "entitlement_unavailable")
		billing = nil
		time.Sleep(time.Minute)
		w.Seen(w.Submit(page, "", "")).Fails(400, "form_expired")
	})
}

func TestTryAgainDoesNotOutliveARevocation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		billing := testkit.ErrOutage
		w := newSSOWorld(t, ssoBilling(&billing))
		page := w.allow()
		time.Sleep(time.Second)
		if err := w.RevokeGrants(t.Context(), oauthmcp.Selector{Subject: ssoAlice}); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Second)
		billing = nil
		w.sso.SignIn(nil)
		w.Seen(w.Submit(page, "", "")).Fails(303, "user_declined")
	})
}

func TestProviderOutageCanBeRetriedAtEachStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newSSOWorld(t)
		w.Net.Drop("sso.example")
		page := w.allow()
		w.Seen(page).Fails(503, "provider_unavailable")
		w.Net.Serve("sso.example", w.sso)
		time.Sleep(5 * time.Second)
		w.redeem(w.Submit(page, "", ""))

		b, callback := w.pause()
		w.sso.atToken = func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }
		page = w.Open(b, callback)
		w.Seen(page).Fails(503, "provider_unavailable")
		w.sso.atToken = nil
		w.redeem(w.follow(b, page, "Try again"))

		b, callback = w.pause()
		page = w.Open(b, strings.Replace(callback, "code=", "error=temporarily_unavailable&x=", 1))
		w.Seen(page).Fails(503, "provider_unavailable")
		w.redeem(w.Submit(w.follow(b, page, "Try again"), "decision", "allow"))
	})
}

func TestNobodyGoesUpstreamWithAStateThatWasNotStored(t *testing.T) {
	w := newSSOWorld(t)
	w.Store.SetHook(ssoFailing("CreateCode", false))
	page := w.allow()
	if w.Seen(page).Fails(503, "unavailable"); w.sso.asked.Load() != nil {
		t.Error("the browser went to the provider")
	}
	w.Store.SetHook(nil)
	w.redeem(w.Submit(page, "", ""))
}
