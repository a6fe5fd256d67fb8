package oauthmcp_test

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
)

func TestNothingGoesUpstreamBeforeConsent(t *testing.T) {
	w := newSSOWorld(t)
	var page *oauthmcptest.Page
	if calls := w.Store.Calls(func() { page = w.client.Authorize("") }); len(calls) > 0 {
		t.Errorf("showing consent called the store: %v", calls)
	}
	w.Seen(w.Submit(page, "decision", "deny")).Fails(303, "user_declined")
	if n := w.sso.requests.Load() + w.other.requests.Load(); n != 0 {
		t.Errorf("%d requests went upstream", n)
	}
	if got := w.subject(w.Submit(page, "decision", "allow")); got != ssoAlice {
		t.Errorf("subject %q, want %q", got, ssoAlice)
	}
}

func TestUpstreamRequestHasItsOwnSecrets(t *testing.T) {
	w := newSSOWorld(t)
	seen := map[string]bool{"": true, testkit.State: true, oauth2.S256ChallengeFromVerifier(testkit.Verifier): true}
	for range 2 {
		w.redeem(w.allow("login_hint", "alice@example.com"))
		asked := *w.sso.asked.Load()
		for _, name := range []string{"state", "nonce", "code_challenge"} {
			if seen[asked.Get(name)] {
				t.Errorf("%s %q is empty, the client's or used before", name, asked.Get(name))
			}
			seen[asked.Get(name)] = true
		}
		if asked.Get("redirect_uri") != w.Endpoint("callback/sso") || asked.Get("login_hint") != "alice@example.com" || asked.Has("resource") {
			t.Errorf("the provider was asked %v", asked)
		}
	}
}

func TestCallbackWorksOnceInItsOwnBrowser(t *testing.T) {
	w := newSSOWorld(t)
	b, callback := w.pause()
	stranger, _ := w.pause()
	for _, other := range []*oauthmcptest.Browser{w.Browser(""), stranger} {
		w.Seen(w.Open(other, callback)).Fails(400, "bad_callback")
	}
	if n := w.sso.redeemed.Load(); n != 0 {
		t.Fatalf("another browser had %d codes redeemed", n)
	}
	tokens := w.redeem(w.Open(b, callback))
	w.Seen(w.Open(b, callback)).Fails(400, "bad_callback")
	if n := w.sso.redeemed.Load(); n != 1 {
		t.Errorf("the code was redeemed %d times, which makes a provider revoke its tokens", n)
	}
	w.Call(tokens.AccessToken).OK()
}

func TestOnlyOneOfTwoRacingCallbacksWins(t *testing.T) {
	p := &scriptedProvider{}
	w := newSSOWorld(t, p.only)
	b, callback := w.pause()
	alice := func() (oauthmcp.Identity, error) {
		return oauthmcp.Identity{Issuer: "https://sso.example", Subject: "alice"}, nil
	}
	var winner *oauthmcptest.Page
	p.identify = func() (_ oauthmcp.Identity, err error) {
		p.identify = alice
		if winner, err = b.Open(callback); err != nil {
			t.Error(err)
		}
		return alice()
	}
	w.Seen(w.Open(b, callback)).Fails(400, "bad_callback")
	w.redeem(winner)
}

func TestAlteredCallbackIsRefusedBeforeItsCodeIsRedeemed(t *testing.T) {
	const iss = "iss=https%3A%2F%2Fsso.example"
	for name, tc := range map[string]struct {
		old, new string
		status   int
		id       string
	}{
		"another provider's iss":     {iss, "iss=https%3A%2F%2Fother.example", 400, "bad_callback"},
		"iss with a final slash":     {iss, iss + "%2F", 400, "bad_callback"},
		"no iss":                     {iss, "", 400, "bad_callback"},
		"a denial from another iss":  {iss, "error=access_denied&iss=https%3A%2F%2Fother.example", 400, "bad_callback"},
		"another provider's address": {"/callback/sso", "/callback/other", 400, "bad_callback"},
		"another state":              {"state=", "state=x", 400, "bad_callback"},
		"no state":                   {"state=", "x=", 400, "bad_callback"},
		"no code":                    {"code=", "x=", 400, "bad_callback"},
		"two codes":                  {"code=", "code=x&code=", 400, "malformed_request"},
		"too long":                   {"code=", "x=" + strings.Repeat("x", 16<<10) + "&code=", 414, "query_too_long"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newSSOWorld(t)
			b, callback := w.pause()
			w.Seen(w.Open(b, strings.Replace(callback, tc.old, tc.new, 1))).Fails(tc.status, tc.id)
			if n := w.sso.redeemed.Load() + w.other.redeemed.Load(); n != 0 {
				t.Errorf("%d codes were sent upstream", n)
			}
			w.redeem(w.Open(b, callback))
		})
	}
}

func TestWrongUpstreamNonceIsRefused(t *testing.T) {
	w := newSSOWorld(t)
	w.redeem(w.allow())
	w.sso.SignIn(oauthmcptest.Claims{"sub": "alice", "nonce": w.sso.asked.Load().Get("nonce")})
	w.Seen(w.allow()).Fails(400, "bad_callback")
}

func TestUpstreamSignInLastsTenMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newSSOWorld(t)
		early, earlyCallback := w.pause()
		late, lateCallback := w.pause()
		time.Sleep(10*time.Minute - time.Second)
		w.redeem(w.Open(early, earlyCallback))
		time.Sleep(time.Second)
		w.Seen(w.Open(late, lateCallback)).Fails(400, "bad_callback")
		if n := w.sso.redeemed.Load(); n != 1 {
			t.Errorf("%d codes were redeemed, want 1", n)
		}
	})
}

func TestUpstreamDenialReachesTheClient(t *testing.T) {
	w := newSSOWorld(t)
	w.sso.SignIn(nil)
	b, callback := w.pause()
	page := w.Open(b, callback)
	if a := page.Answer; a.Get("error") != "access_denied" || a.Get("state") != testkit.State || a.Get("iss") != testkit.Issuer ||
		!strings.HasPrefix(page.Header.Get("Location"), testkit.RedirectURI+"?") {
		t.Errorf("redirected to %q", page.Header.Get("Location"))
	}
	w.Seen(w.Open(b, callback)).Fails(400, "bad_callback")
}

func TestClientStateOfFourKilobytesSurvivesTheProvider(t *testing.T) {
	w := newSSOWorld(t)
	state := strings.Repeat("é&= +%\"<\xff0123456", 256)[:4096]
	if got := w.allow("state", state).Answer.Get("state"); got != state {
		t.Errorf("the state came back as %.60q", got)
	}
	if size := len(w.sso.asked.Load().Encode()); size > 600 {
		t.Errorf("the upstream request has %d bytes", size)
	}
}

func TestCallbackCanReachAnotherReplica(t *testing.T) {
	w := newSSOWorld(t)
	b, callback := w.pause()
	b.Client.Transport = w.Another()
	var page *oauthmcptest.Page
	calls := w.Store.Calls(func() { page = w.Open(b, callback); w.redeem(page) })
	if slices.Contains(calls, "AddClient") || slices.Contains(calls, "PutClient") || !slices.Contains(calls, "CreateGrant") {
		t.Errorf("store calls %v, want a grant and no client record", calls)
	}
}

func TestProvidersAreAChoiceAndTheirSubjectsDiffer(t *testing.T) {
	w := newSSOWorld(t)
	page := w.client.Authorize("")
	for _, id := range []string{"sso", "other"} {
		if !strings.Contains(page.Text(), id+".example") {
			t.Errorf("%s is not offered: %s", id, page.Text())
		}
		page.Fields.Set("provider", id)
		if got, want := w.subject(w.Submit(page, "decision", "allow")), "provider:https://"+id+".example#alice"; got != want {
			t.Errorf("subject %q, want %q", got, want)
		}
	}
}

func TestUpstreamScopesFollowApprovedOnes(t *testing.T) {
	w := newSSOWorld(t, func(c *oauthmcp.Config) {
		c.Resources[0].Scopes = []oauthmcp.Scope{{Name: "notes:read", Default: true}, {Name: "notes:write", Optional: true, CheckedByHandler: true}}
	})
	for _, tc := range []struct {
		scope  string
		untick bool
		want   string
	}{
		{"notes:read", false, "openid email profile"},
		{"notes:read notes:write", false, "openid email profile files.write"},
		{"notes:read notes:write", true, "openid email profile"},
	} {
		page := w.client.Authorize("", "scope", tc.scope)
		if shown := strings.Contains(page.Text(), "files.write"); shown != strings.Contains(tc.scope, "write") {
			t.Errorf("%+v: the page says %s", tc, page.Text())
		}
		if tc.untick {
			page.Fields.Del("scope")
		}
		granted := w.redeem(w.Submit(page, "decision", "allow")).Scope
		if got := w.sso.asked.Load().Get("scope"); got != tc.want || strings.Contains(granted, "write") != strings.Contains(got, "write") {
			t.Errorf("%+v: asked upstream for %q, and granted %q", tc, got, granted)
		}
	}
}

func TestAuthenticatorHandsOverToProviders(t *testing.T) {
	w := newSSOWorld(t, func(c *oauthmcp.Config) {
		c.Authenticator = oauthmcp.AuthenticatorFunc(func(_ http.ResponseWriter, _ *http.Request, in oauthmcp.SignIn) (oauthmcp.User, error) {
			if in.LoginHint == "local" {
				return oauthmcp.User{Subject: "alice"}, nil
			}
			return oauthmcp.User{}, oauthmcp.UseProvider(in.LoginHint)
		})
	})
	for hint, want := range map[string]string{"local": "alice", "": ssoAlice, "other": "provider:https://other.example#alice"} {
		if got := w.subject(w.allow("login_hint", hint)); got != want {
			t.Errorf("%q: subject %q, want %q", hint, got, want)
		}
	}
	w.Seen(w.client.Authorize("", "login_hint", "missing")).Fails(500, "host_mistake")

	page := w.client.Authorize("", "login_hint", "other")
	page.Fields.Set("provider", "sso")
	w.Seen(w.Submit(page, "decision", "allow")).Fails(400, "malformed_request")
}

// ssoHostAnswers are what a host's hook can say about a person, and what each must lead to.
var ssoHostAnswers = map[string]struct {
	user   oauthmcp.User
	err    error
	status int
	id     string
}{
	"denied":          {err: oauthmcp.ErrDenied, status: 403, id: "sign_in_refused"},
	"outage":          {err: testkit.ErrOutage, status: 503, id: "unavailable"},
	"provider prefix": {user: oauthmcp.User{Subject: ssoAlice}, status: 500, id: "host_mistake"},
	"tenant prefix":   {user: oauthmcp.User{Subject: "tenant:x"}, status: 500, id: "host_mistake"},
	"client prefix":   {user: oauthmcp.User{Subject: "client:x"}, status: 500, id: "host_mistake"},
	"binary subject":  {user: oauthmcp.User{Subject: "\xff\x01"}, status: 500, id: "host_mistake"},
	"long subject":    {user: oauthmcp.User{Subject: strings.Repeat("s", 513)}, status: 500, id: "host_mistake"},
	"too much data":   {user: oauthmcp.User{Subject: "s", Data: make([]byte, 4097)}, status: 500, id: "host_mistake"},
	"at both limits":  {user: oauthmcp.User{Subject: strings.Repeat("s", 512), Data: make([]byte, 4096)}},
}

func TestHostsAnswersAboutAPerson(t *testing.T) {
	for name, tc := range ssoHostAnswers {
		for hook, option := range map[string]testkit.Option{
			"Authenticator": func(c *oauthmcp.Config) {
				c.Authenticator = oauthmcp.AuthenticatorFunc(func(http.ResponseWriter, *http.Request, oauthmcp.SignIn) (oauthmcp.User, error) {
					return tc.user, tc.err
				})
			},
			"Accounts": func(c *oauthmcp.Config) {
				c.Accounts = oauthmcp.AccountLinkerFunc(func(context.Context, oauthmcp.ExternalUser) (oauthmcp.User, error) {
					return tc.user, tc.err
				})
			},
		} {
			t.Run(hook+"/"+name, func(t *testing.T) {
				w := newSSOWorld(t, option)
				page := w.client.Authorize("")
				if page.Status == http.StatusOK {
					page = w.Submit(page, "decision", "allow")
				}
				if tc.id != "" {
					w.Seen(page).Fails(tc.status, tc.id)
				} else if p := w.Call(w.redeem(page).AccessToken).Principal(); p.Subject != tc.user.Subject || !slices.Equal(p.Data, tc.user.Data) {
					t.Errorf("the handler saw %.40q with %d bytes", p.Subject, len(p.Data))
				}
			})
		}
	}
}

func TestHostLinksOrRefusesUpstreamPeople(t *testing.T) {
	w := newSSOWorld(t, func(c *oauthmcp.Config) {
		c.Accounts = oauthmcp.AccountLinkerFunc(func(_ context.Context, u oauthmcp.ExternalUser) (oauthmcp.User, error) {
			switch {
			case !u.EmailVerified || !strings.HasSuffix(u.Email, "@example.com"):
				return oauthmcp.User{}, &oauthmcp.DeniedError{Reason: "Use your work account."}
			case u.Provider == "sso" && u.Issuer == "https://sso.example" && u.Subject == "alice":
				return oauthmcp.User{Subject: "user-1"}, nil
			}
			return oauthmcp.User{}, nil
		})
	})
	if got := w.subject(w.allow()); got != "user-1" {
		t.Errorf("linked subject %q", got)
	}
	w.sso.SignIn(oauthmcptest.Claims{"sub": "bob", "email": "bob@example.com", "email_verified": true})
	if got := w.subject(w.allow()); got != "provider:https://sso.example#bob" {
		t.Errorf("unlinked subject %q", got)
	}
	w.sso.SignIn(oauthmcptest.Claims{"sub": "eve", "email": "eve@example.com"})
	ssoWantRefusal(t, w, w.allow(), "Use your work account.")
}

func TestProvidersReasonReachesThePerson(t *testing.T) {
	p := &scriptedProvider{identify: func() (oauthmcp.Identity, error) {
		return oauthmcp.Identity{}, &oauthmcp.DeniedError{Reason: "Verify your address.", Link: "https://sso.example/verify"}
	}}
	w := newSSOWorld(t, p.only)
	page := w.allow()
	ssoWantRefusal(t, w, page, "Verify your address.")
	if !strings.Contains(page.Body, `href="https://sso.example/verify"`) {
		t.Error("the link is missing")
	}
	page = w.Submit(w.Open(w.Browser(""), w.Endpoint("connections")), "provider", "scripted")
	if w.Seen(page).Fails(403, "sign_in_refused"); !strings.Contains(page.Text(), "Verify your address.") {
		t.Errorf("the connections page says: %s", page.Text())
	}
}

func ssoWantRefusal(t *testing.T, w *ssoWorld, page *oauthmcptest.Page, reason string) {
	t.Helper()
	w.Seen(page).Fails(403, "sign_in_refused")
	back, err := url.Parse(ssoLink(t, page, "Return to"))
	if err != nil || back.Query().Get("error") != "access_denied" || !strings.Contains(page.Text(), reason) {
		t.Errorf("the page leads to %v and says: %s", back, page.Text())
	}
}

func TestProviderIsHeldToItsContract(t *testing.T) {
	const issuer = "https://sso.example"
	for name, identity := range map[string]oauthmcp.Identity{
		"no subject":                {Issuer: issuer},
		"no issuer":                 {Subject: "alice"},
		"an issuer that could pose": {Issuer: issuer + "#a", Subject: "b"},
		"binary subject":            {Issuer: issuer, Subject: "\xff"},
		"claims that are not JSON":  {Issuer: issuer, Subject: "alice", Claims: []byte("{")},
		"huge token":                {Issuer: issuer, Subject: "alice", Token: &oauth2.Token{AccessToken: strings.Repeat("t", 32<<10)}},
	} {
		t.Run(name, func(t *testing.T) {
			p := &scriptedProvider{identify: func() (oauthmcp.Identity, error) { return identity, nil }}
			w := newSSOWorld(t, p.only)
			w.Seen(w.allow()).Fails(500, "host_mistake")
			identity = oauthmcp.Identity{Issuer: issuer, Subject: "a#b", Token: &oauth2.Token{AccessToken: strings.Repeat("t", 31<<10)}}
			w.redeem(w.allow())
		})
	}
	p := &scriptedProvider{identify: func() (oauthmcp.Identity, error) { panic(errors.New("for the log only")) }}
	w := newSSOWorld(t, p.only)
	w.Seen(w.allow()).Fails(503, "provider_unavailable")
}

func TestUpstreamSessionOlderThanARevocationSignsInAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newSSOWorld(t)
		w.sso.SignIn(oauthmcptest.Claims{"sub": "alice", "auth_time": time.Now().Unix()})
		time.Sleep(time.Minute)
		if err := w.RevokeGrants(t.Context(), oauthmcp.Selector{Subject: ssoAlice}); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Minute)
		w.Seen(w.allow()).Fails(403, "sign_in_too_old")
		if asked := w.sso.asked.Load(); w.sso.redeemed.Load() != 2 || asked.Get("prompt") != "login" {
			t.Errorf("after %d sign-ins the provider was asked %v", w.sso.redeemed.Load(), asked)
		}

		b, callback := w.pause()
		w.sso.SignIn(oauthmcptest.Claims{"sub": "alice", "auth_time": time.Now().Unix()})
		w.Call(w.redeem(w.Open(b, callback)).AccessToken).OK()
	})
}

func TestOwnSessionOlderThanARevocationSignsInAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		signedInAt, obeys := time.Now(), false
		s := testkit.New(t, func(c *oauthmcp.Config) {
			c.Authenticator = oauthmcp.AuthenticatorFunc(func(w http.ResponseWriter, r *http.Request, in oauthmcp.SignIn) (oauthmcp.User, error) {
				if in.Fresh && obeys {
					signedInAt = time.Now()
					http.Redirect(w, r, in.ReturnTo, http.StatusSeeOther)
					return oauthmcp.User{}, oauthmcp.ErrSignInStarted
				}
				return oauthmcp.User{Subject: "alice", SignedInAt: signedInAt}, nil
			})
		})
		if err := s.RevokeGrants(t.Context(), oauthmcp.Selector{Subject: "alice"}); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Second)
		s.Seen(s.Client().Authorize("")).Fails(403, "sign_in_too_old")
		obeys = true
		s.Call(s.Client().SignIn("").AccessToken).OK()
	})
}
