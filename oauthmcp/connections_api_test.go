package oauthmcp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/gooauthmcp/go-oauthmcp/cimd"
	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

var asAlice = oauthmcp.Selector{Subject: "alice"}

func connectionsOf(s *testkit.Server, owner oauthmcp.Selector) oauthmcp.ConnectionList {
	s.T.Helper()
	list, err := s.ListConnections(s.T.Context(), owner, "")
	expect.NoError(s.T, err)
	return list
}

// onlyConnection returns the owner's one connection.
func onlyConnection(s *testkit.Server, owner oauthmcp.Selector) oauthmcp.Connection {
	s.T.Helper()
	list := connectionsOf(s, owner)
	if len(list.Applications) != 1 || len(list.Applications[0].Connections) != 1 {
		s.T.Fatalf("want one connection: %+v", list)
	}
	return list.Applications[0].Connections[0]
}

// otherDocument returns the metadata of the nth of many applications.
func otherDocument(n int) cimd.Document {
	doc := testkit.Document()
	doc.ClientID = fmt.Sprintf("https://app%d.example/client.json", n)
	return doc
}

func TestListConnectionsHasWhatThePageHas(t *testing.T) {
	var shown oauthmcp.ConnectionsPage
	inLinkWorld(t, func(t *testing.T, w *linkWorld) {
		w.link(w.toolOf("alice"), "alice")
		time.Sleep(3 * time.Hour)
		w.Client().SignIn("alice", "scope", readAndWrite)
		steppedUp := time.Now()
		time.Sleep(time.Hour)
		w.Register("").SignIn("alice")
		w.Client().SignIn("bob")

		list, err := w.ListConnections(t.Context(), asAlice, "fr;q=0.9, de;q=0.8")
		expect.NoError(t, err)
		if len(list.Applications) != 2 || !list.Applications[0].Client.SelfRegistered || len(list.Links) != 1 || list.More {
			t.Fatalf("the list is %+v", list)
		}
		jotter := list.Applications[1]
		if !slices.Equal(jotter.Permissions, []string{"Notizen lesen", "Add notes"}) || !jotter.UsedAt.Equal(steppedUp) ||
			len(jotter.Connections) != 2 || !jotter.Connections[0].ApprovedAt.Equal(steppedUp) || jotter.Connections[1].ResourceName != "Notes" {
			t.Errorf("the application is %+v", jotter)
		}
		w.Open(w.Browser("alice"), w.Endpoint("connections")+"?ui_locales=de")
		if diff := cmp.Diff(list, oauthmcp.ConnectionList{Applications: shown.Applications, Links: shown.Links}); diff != "" {
			t.Errorf("the page differs:\n%s", diff)
		}
		// A page that was written for a list of grants still gets one.
		if diff := cmp.Diff(slices.Concat(list.Applications[0].Connections, jotter.Connections), shown.Connections); diff != "" {
			t.Error(diff)
		}
	}, func(c *oauthmcp.Config) {
		c.Pages.Languages, c.Pages.Texts = []string{"en", "de"}, map[string]map[string]string{"de": {"scope.notes:read": "Notizen lesen"}}
		c.Pages.Connections = func(_ io.Writer, view oauthmcp.ConnectionsPage) error { shown = view; return nil }
	})
}

func TestDisconnectAsThePersonIsThePagesButton(t *testing.T) {
	for name, tt := range map[string]struct {
		id    func(oauthmcp.ConnectionList) string
		ended int
	}{
		"application": {func(l oauthmcp.ConnectionList) string { return l.Applications[0].ID }, 3},
		"one device":  {func(l oauthmcp.ConnectionList) string { return l.Applications[0].Connections[0].ID }, 1},
		"all":         {func(oauthmcp.ConnectionList) string { return "all" }, 4},
	} {
		runWithFakeClock(t, name, func(t *testing.T) {
			var events [2][]oauthmcp.Event
			for i := range events {
				login := &scriptedLogin{user: oauthmcp.User{Subject: "alice", SignedInAt: time.Now()}}
				s := testkit.New(t, login.use)
				c := s.Client()
				var tokens []string // newest first
				for _, client := range []*testkit.Client{s.Publish(otherDocument(0)), c, c, c} {
					time.Sleep(time.Minute)
					tokens = slices.Insert(tokens, 0, client.SignIn("").AccessToken)
				}
				before, id := len(s.Events()), tt.id(connectionsOf(s, asAlice))
				for range 2 {
					if i == 0 {
						expect.NoError(t, s.Disconnect(t.Context(), asAlice, id))
					} else {
						s.Submit(openConnections(s, ""), "disconnect", id)
					}
				}
				events[i] = s.Events()[before:]
				for n, token := range tokens {
					if ended := s.Call(token).Status != 200; ended != (n < tt.ended) {
						t.Errorf("grant %d has ended: %v", n, ended)
					}
				}
				s.Call(c.SignIn("").AccessToken).OK() // with the session from before, which this login cannot renew
			}
			if len(events[0]) != tt.ended || events[0][0].Type != oauthmcp.EventRevoked || events[0][0].Reason != "person" {
				t.Errorf("the events are %+v", events[0])
			}
			byClient := cmpopts.SortSlices(func(a, b oauthmcp.Event) bool { return a.ClientID < b.ClientID })
			if diff := cmp.Diff(events[0], events[1], cmpopts.IgnoreFields(oauthmcp.Event{}, "GrantID"), byClient); diff != "" {
				t.Errorf("the page's events differ:\n%s", diff)
			}
		})
	}
}

func TestOnlyTheOwnerListsOrEndsAConnection(t *testing.T) {
	inLinkWorld(t, func(t *testing.T, w *linkWorld) {
		ctx := t.Context()
		w.link(w.toolOf("alice"), "alice")
		list := connectionsOf(w.Server, asAlice)
		application, link := list.Applications[0], list.Links[0].ID
		for _, owner := range []oauthmcp.Selector{
			{Subject: "bob"}, {Subject: "alice", Tenant: "acme"}, {Subject: "alice", Workspace: "sales"}, {Subject: "alice", ClientID: "other"},
		} {
			if got := connectionsOf(w.Server, owner); len(got.Applications)+len(got.Links) > 0 {
				t.Errorf("%+v sees %+v", owner, got)
			}
			for _, id := range []string{application.ID, application.Connections[0].ID, link, "all"} {
				expect.NoError(t, w.Disconnect(ctx, owner, id))
			}
			expect.NoError(t, w.Unlink(ctx, owner, link))
		}
		// Without a subject a selector would pick everyone's.
		everyone := oauthmcp.Selector{ClientID: application.Client.ID}
		_, err := w.ListConnections(ctx, everyone, "")
		for _, err := range []error{err, w.Disconnect(ctx, everyone, "all"), w.Unlink(ctx, everyone, link)} {
			if err == nil || !strings.Contains(err.Error(), "Subject") {
				t.Errorf("without a subject: %v", err)
			}
		}
		for _, id := range []string{"", "ALL", "app-", application.ID + strings.Repeat("9", 20), application.Client.ID} {
			if w.Disconnect(ctx, asAlice, id) == nil || w.Unlink(ctx, asAlice, id) == nil {
				t.Errorf("%q passes for an ID", id)
			}
		}
		expect.NoError(t, w.Disconnect(ctx, asAlice, link))
		expect.NoError(t, w.Unlink(ctx, asAlice, application.Connections[0].ID))
		if diff := cmp.Diff(list, connectionsOf(w.Server, asAlice)); diff != "" {
			t.Fatalf("something has ended:\n%s", diff)
		}
		w.toolOf("alice")

		expect.NoError(t, w.Unlink(ctx, asAlice, link))
		if e := w.Events(oauthmcp.EventUnlinked); len(e) != 1 || e[0].Reason != "person" || len(w.links("alice")) > 0 || len(w.files.revoked) == 0 {
			t.Errorf("the events are %+v, and the provider has revoked %v", e, w.files.revoked)
		}
	})
}

func TestAnOwnersTenantLimitsWhatTheySeeAndEnd(t *testing.T) {
	inSaaS(t, func(t *testing.T, s *saas) {
		inAcme, inGlobex := s.connect("dual", testkit.Resource, "acme"), s.connect("dual", testkit.Resource, "globex")
		owner := oauthmcp.Selector{Subject: "dual", Tenant: "acme"}
		if c := onlyConnection(s.Server, owner); c.WorkspaceName != "Team acme" {
			t.Errorf("the connection is %+v", c)
		}
		whole := connectionsOf(s.Server, oauthmcp.Selector{Subject: "dual"}).Applications[0]
		for _, id := range []string{whole.ID, whole.Connections[0].ID, whole.Connections[1].ID, "all"} {
			expect.NoError(t, s.Disconnect(t.Context(), owner, id))
		}
		s.Call(inAcme.AccessToken).Fails(401, "invalid_token")
		s.Call(inGlobex.AccessToken).OK()
	})
}

func TestOnePressEndsAnApplicationAsItWasShown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.New(t)
		c := s.Client()
		first, steppedUp, code := c.SignIn("alice"), c.SignIn("alice", "scope", readAndWrite), c.Code("alice")
		namesake := s.Register(`{"client_name":"Jotter","redirect_uris":["https://app.example/cb"]}`).SignIn("alice")
		page, id := openConnections(s, "alice"), ""
		for _, a := range connectionsOf(s, asAlice).Applications {
			if a.Client.ID == c.ID {
				id = a.ID
			}
		}
		says(t, page, "Show each connection (2)")
		says(t, s.Submit(page, "disconnect", id), "Jotter was disconnected.")
		s.Call(first.AccessToken).Fails(401, "invalid_token")
		s.Call(steppedUp.AccessToken).Fails(401, "invalid_token")
		c.Redeem(code).Fails(400, "invalid_code")
		s.Call(namesake.AccessToken).OK()

		// The person connects again, and later presses the button in a tab that they had left open.
		time.Sleep(time.Minute)
		again := c.SignIn("alice")
		stale := s.Submit(page, "disconnect", id)
		says(t, stale, "Jotter still has the access that is listed below")
		omits(t, stale, "Jotter was disconnected")
		s.Call(again.AccessToken).OK()
	})
}

func TestALongListHasTheNewestAndEveryApplication(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.New(t)
		s.Publish(otherDocument(0)).SignIn("alice")
		c := s.Client()
		var tokens *testkit.Response
		signIn := func(times int) (newest string) {
			for range times {
				time.Sleep(time.Second)
				tokens = c.SignIn("alice")
			}
			return s.Call(tokens.AccessToken).Principal().GrantID
		}
		for _, tt := range []struct{ added, listed int }{{250, 250}, {251, 500}} {
			newest, list := signIn(tt.added), connectionsOf(s, asAlice)
			got := list.Applications[0].Connections
			isSorted := slices.IsSortedFunc(got, func(a, b oauthmcp.Connection) int { return b.ApprovedAt.Compare(a.ApprovedAt) })
			if len(list.Applications) != 2 || len(got) != tt.listed || got[0].ID != newest || !isSorted || list.More != (tt.listed == 500) {
				t.Fatalf("%d applications, the first with %d connections; More is %v", len(list.Applications), len(got), list.More)
			}
		}
		page := openConnections(s, "alice")
		says(t, page, "There is more")
		wantConnections(t, s.Submit(page, "disconnect", connectionsOf(s, asAlice).Applications[0].ID), 1)
	})
}

func TestDisconnectAllReachesPastThePage(t *testing.T) {
	s := testkit.New(t)
	for i := range 201 {
		s.Publish(otherDocument(i)).SignIn("alice")
	}
	page := openConnections(s, "alice")
	wantConnections(t, page, 200)
	says(t, page, "There is more")
	wantConnections(t, s.Submit(page, "disconnect", "all"), 0)
}

func TestAConnectionShowsWhatItCanDoToday(t *testing.T) {
	wantLeft := func(s *testkit.Server, subject string, permissions ...string) {
		s.T.Helper()
		c := onlyConnection(s, oauthmcp.Selector{Subject: subject})
		if !slices.Equal(c.Permissions, permissions) || len(c.Scopes) != len(permissions) || c.Inactive != (permissions == nil) || len(c.ApprovedScopes) != 2 {
			s.T.Errorf("the connection is %+v, want it to have %q", c, permissions)
		}
	}
	inSaaS(t, func(t *testing.T, s *saas) {
		s.connect("alice", acmeURL, "", "scope", readAndWrite)
		wantLeft(s.Server, "alice", "Read your notes", "Add notes")
		s.change(func(all map[string]*customer) { all["acme"].scopes = []string{"notes:read"} })
		wantLeft(s.Server, "alice", "Read your notes")

		// An outage shows the most that it may be able to do, and keeps nobody from disconnecting.
		wantLeft(s.Another(func(c *oauthmcp.Config) {
			c.WorkspaceResolver = oauthmcp.WorkspaceResolverFunc(func(context.Context, oauthmcp.WorkspaceQuery) ([]oauthmcp.Workspace, error) {
				return nil, errors.New("the database is down")
			})
		}), "alice", "Read your notes", "Add notes")

		s.change(func(all map[string]*customer) { all["acme"].members = nil })
		wantLeft(s.Server, "alice")
		page := openConnections(s.Server, "alice")
		says(t, page, "Nothing, at present")
		omits(t, page, "Acts as you")

		s.change(func(all map[string]*customer) { all["acme"].scopes = nil })
		s.token("alice")
		s.edit("acme", func(t *enterprise.Tenant) { t.Access[0].Scopes = []string{"notes:write"} })
		wantLeft(s.Server, aliceAtAcme, "Add notes")
	})
}

func TestAConnectionIsWithinItsStoredClientsScopes(t *testing.T) {
	s := testkit.New(t)
	stored := oauthmcp.Client{ID: "own", RedirectURIs: []string{testkit.RedirectURI}}
	expect.NoError(t, s.ImportClient(t.Context(), stored))
	(&testkit.Client{Server: s, ID: "own", RedirectURI: testkit.RedirectURI}).SignIn("alice", "scope", readAndWrite)
	for _, scopes := range [][]string{{"notes:read", "notes:write"}, {"notes:read"}} {
		stored.Scopes = scopes
		expect.NoError(t, s.ImportClient(t.Context(), stored))
		if got := onlyConnection(s, asAlice).Scopes; !slices.Equal(got, scopes) {
			t.Errorf("the list has %q, want %q", got, scopes)
		}
	}
}

func TestADeviceDoesNotBorrowItsApplicationsHost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.New(t, testkit.DeviceFlow)
		c := s.DeviceClient()
		d := c.StartDevice()
		allowDevice(t, s, d.Consent("alice"))
		d.Poll().OK()
		time.Sleep(time.Minute)
		c.SignIn("alice")
		a := connectionsOf(s, asAlice).Applications[0]
		if len(a.Connections) != 2 || a.Connections[0].Client.Host == "" || a.Client.Host != "" || !a.Client.SelfRegistered {
			t.Errorf("the application is %+v", a)
		}
	})
}

func TestAnAdminsRevocationCanGiveAReason(t *testing.T) {
	inLinkWorld(t, func(t *testing.T, w *linkWorld) {
		ctx := oauthmcp.WithRevocationReason(t.Context(), "ticket 42:\nlost laptop")
		w.link(w.toolOf("alice"), "alice")
		bobs := w.Client().SignIn("bob")
		id, before := w.Call(bobs.AccessToken).Principal().GrantID, len(w.Events())
		expect.NoError(t, w.RevokeLink(ctx, w.links("alice")[0].ID))
		expect.NoError(t, w.RevokeGrants(ctx, asAlice))
		expect.NoError(t, w.RevokeGrant(ctx, id))
		var got []string
		for _, e := range w.Events()[before:] {
			got = append(got, fmt.Sprint(e.Type, " ", e.Reason, " ", e.Detail))
		}
		const why = " admin ticket 42: lost laptop"
		if diff := cmp.Diff([]string{"unlinked" + why, "revocation_requested" + why, "revoked" + why, "revoked" + why}, got); diff != "" {
			t.Error(diff)
		}
		if n := strings.Count(w.Log(), `detail="ticket 42: lost laptop"`); n != 4 {
			t.Errorf("the log has it %d times: %s", n, w.Log())
		}
		if r := w.Client().Refresh(bobs.RefreshToken); strings.Contains(r.Body, "ticket") {
			t.Errorf("the client is told: %s", r.Body)
		}
	})
}
