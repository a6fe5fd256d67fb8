package oauthmcp_test

import (
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
)

func TestLinkIsMadeOnDemandAndBelongsToThePerson(t *testing.T) {
	inLinkWorld(t, func(t *testing.T, w *linkWorld) {
		alice := w.toolOf("alice")
		address := w.linkURL(alice, "files.read")
		if strings.Contains(address, "alice") || address == w.linkURL(alice, "files.read") {
			t.Errorf("the address names the person, or repeats: %s", address)
		}
		page := w.Open(w.Browser("alice"), address)
		for _, want := range []string{"Files", "Jotter", "app.example", "alice", "files.read"} {
			if !strings.Contains(page.Text(), want) {
				t.Errorf("the page does not show %q: %s", want, page.Text())
			}
		}
		if n := w.files.requests.Load(); n != 0 {
			t.Errorf("%d requests went to the service before consent", n)
		}
		w.allow(page)
		if got := w.files.asked.Load().Get("scope"); got != "me files.read" {
			t.Errorf("the service was asked for %q", got)
		}
		w.wantLinked(alice, "a-17", "files.read")

		caller, _ := oauthmcp.FromContext(alice)
		if err := w.RevokeGrant(t.Context(), caller.GrantID); err != nil {
			t.Fatal(err)
		}
		w.wantLinked(w.toolOf("alice"), "a-17")
		w.wantLinked(w.job("alice"), "a-17")
		w.linkURL(w.toolOf("bob"))
		if grants, _, _ := w.ListGrants(t.Context(), oauthmcp.Selector{Subject: "alice"}, ""); len(grants) != 1 {
			t.Errorf("the link is listed as a grant: %+v", grants)
		}
		if events := w.Events(oauthmcp.EventLinked); len(events) != 1 || events[0].Subject != "alice" || events[0].Provider != "files" {
			t.Errorf("events: %+v", events)
		}
		if token := w.token(w.job("alice")); token.RefreshToken != "" || strings.Contains(w.Log(), token.AccessToken) {
			t.Error("a tool got the refresh token, or the log has the access token")
		}
	})
}

func TestLinkThatOnePersonWasGivenAndAnotherOpensLinksNothing(t *testing.T) {
	for name, attempt := range map[string]func(t *testing.T, w *linkWorld, address string){
		"bob opens the address": func(t *testing.T, w *linkWorld, address string) {
			w.Seen(w.Open(w.Browser("bob"), address)).Fails(http.StatusForbidden, "link_for_someone_else")
			if w.files.requests.Load() != 0 {
				t.Error("the service was reached")
			}
		},
		"bob signs in while alice's page is open": func(_ *testing.T, w *linkWorld, address string) {
			b := w.Browser("alice")
			page := w.Open(b, address)
			w.switchUser(b, "bob")
			w.Seen(w.Submit(page, "decision", "allow")).Fails(http.StatusForbidden, "link_for_someone_else")
		},
		"bob posts alice's form": func(_ *testing.T, w *linkWorld, address string) {
			bobs := w.Open(w.Browser("bob"), w.linkURL(w.job("bob")))
			bobs.Fields = w.Open(w.Browser("alice"), address).Fields
			w.Seen(w.Submit(bobs, "decision", "allow")).Fails(http.StatusBadRequest, "form_expired")
		},
		"bob opens the service's address that alice was sent to": func(_ *testing.T, w *linkWorld, address string) {
			b := w.Browser("alice")
			bob := w.Browser("bob")
			callback := w.Open(bob, w.stopAt("files.example", b, w.Open(b, address))).Header.Get("Location")
			w.Seen(w.Open(bob, callback)).Fails(http.StatusBadRequest, "bad_callback")
		},
		"bob signs in while alice is at the service": func(_ *testing.T, w *linkWorld, address string) {
			b := w.Browser("alice")
			callback := w.stopAt("mcp.example.com", b, w.Open(b, address))
			w.switchUser(b, "bob")
			w.Seen(w.Open(b, callback)).Fails(http.StatusForbidden, "link_for_someone_else")
		},
	} {
		t.Run(name, func(t *testing.T) {
			inLinkWorld(t, func(t *testing.T, w *linkWorld) {
				alice := w.toolOf("alice")
				for _, address := range []string{w.linkURL(alice), w.linkURL(w.job("alice"))} {
					attempt(t, w, address)
				}
				if links := append(w.links("alice"), w.links("bob")...); len(links) != 0 {
					t.Fatalf("linked: %+v", links)
				}
				w.link(alice, "alice")
				w.wantLinked(alice, "a-17")
			})
		})
	}
}

func TestLinkAddressExpires(t *testing.T) {
	inLinkWorld(t, func(t *testing.T, w *linkWorld) {
		alice, b := w.toolOf("alice"), w.Browser("alice")
		ofTool, ofJob := w.linkURL(alice), w.linkURL(w.job("alice"))
		for _, bad := range []string{ofTool[:len(ofTool)-4], w.Endpoint("link"), w.Endpoint("link") + "?result=linked"} {
			w.Seen(w.Open(b, bad)).Fails(http.StatusBadRequest, "link_expired")
		}
		w.Seen(w.Open(b, ofTool)).OK()
		caller, _ := oauthmcp.FromContext(alice)
		if err := w.RevokeGrant(t.Context(), caller.GrantID); err != nil {
			t.Fatal(err)
		}
		w.Seen(w.Open(b, ofTool)).Fails(http.StatusBadRequest, "link_expired")
		time.Sleep(23 * time.Hour)
		w.Seen(w.Open(b, ofJob)).OK()
		time.Sleep(time.Hour)
		w.Seen(w.Open(b, ofJob)).Fails(http.StatusBadRequest, "link_expired")
	})
}

func TestDecliningLinksNothing(t *testing.T) {
	inLinkWorld(t, func(t *testing.T, w *linkWorld) {
		address, b := w.linkURL(w.job("alice")), w.Browser("alice")
		here := w.Submit(w.Open(b, address), "decision", "deny")
		if w.files.requests.Load() != 0 {
			t.Error("the service was reached")
		}
		w.files.SignIn(nil)
		for _, page := range []*oauthmcptest.Page{here, w.Submit(w.Open(b, address), "decision", "allow")} {
			if !strings.Contains(page.Text(), "Nothing was linked") || len(w.links("alice")) != 0 {
				t.Errorf("got %d %s", page.Status, page.Text())
			}
		}
	})
}

func TestLinkPageSignsInAtTheProviderFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sso := newSSOWorld(t)
		w := withLinks(sso.Server)
		alice := w.toolOf("")
		address := w.linkURL(alice)

		sso.sso.SignIn(oauthmcptest.Claims{"sub": "bob"})
		w.Seen(w.Submit(w.Open(w.Browser(""), address), "provider", "sso")).Fails(http.StatusForbidden, "link_for_someone_else")
		w.Seen(w.Submit(w.Open(w.Browser(""), address), "provider", "files")).Fails(http.StatusBadRequest, "malformed_request")

		sso.sso.SignIn(oauthmcptest.Claims{"sub": "alice"})
		w.allow(w.Submit(w.Open(w.Browser(""), address), "provider", "sso"))
		w.wantLinked(alice, "a-17")
		if who, err := subjectAt(w.UpstreamClient(alice, "sso"), sso.sso.Issuer); who != "alice" {
			t.Errorf("the sign-in's token beside the link's: %q, %v", who, err)
		}
	})
}

func TestRevocationWhileAtTheServiceLinksNothing(t *testing.T) {
	inLinkWorld(t, func(t *testing.T, w *linkWorld) {
		b := w.Browser("alice")
		callback := w.stopAt("mcp.example.com", b, w.Open(b, w.linkURL(w.toolOf("alice"))))
		if err := w.RevokeGrants(t.Context(), oauthmcp.Selector{Subject: "alice"}); err != nil {
			t.Fatal(err)
		}
		w.Seen(w.Open(b, callback)).Fails(http.StatusBadRequest, "link_expired")
		w.link(w.toolOf("alice"), "alice")
	})
}

func TestNoLinkAddressWithoutAWayToSignIn(t *testing.T) {
	inLinkWorld(t, func(t *testing.T, w *linkWorld) {
		for subject, want := range map[string]bool{"alice": true, "client:robot": false, "tenant:acme:https://idp.example#alice": false, ssoAlice: false} {
			if got := w.linkURL(w.job(subject)); (got != "") != want {
				t.Errorf("%s got the address %q", subject, got)
			}
		}
		if _, err := w.UpstreamToken(w.job("client:robot"), "files"); !strings.Contains(err.Error(), "no way to sign in") {
			t.Errorf("got %v", err)
		}
	})
}

func TestLinkProvidersMistakes(t *testing.T) {
	w := withLinks(testkit.New(t))
	for want, change := range map[string]testkit.Option{
		"LinkProviders[1]":       func(c *oauthmcp.Config) { c.LinkProviders = []oauthmcp.Provider{w.files.provider, w.files.provider} },
		"needs an Authenticator": func(c *oauthmcp.Config) { c.Authenticator, c.ClientCredentials = nil, true },
		"use the same one": func(c *oauthmcp.Config) {
			c.Providers, c.LinkProviders = []oauthmcp.Provider{&scriptedProvider{}}, []oauthmcp.Provider{newLinkService(w.Server, "scripted").provider}
		},
	} {
		c := w.Config
		change(&c)
		if _, err := oauthmcp.New(c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	for _, r := range testkit.New(t).Routes() {
		if strings.HasSuffix(r.Path, "/link") {
			t.Errorf("%s is served without LinkProviders", r.Path)
		}
	}
}
