package oauthmcp_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

func TestAListSaysThatItLeavesLinksOut(t *testing.T) {
	inLinkWorld(t, func(t *testing.T, w *linkWorld) {
		want := func(s *testkit.Server, links int, more bool) {
			t.Helper()
			list, err := s.ListConnections(t.Context(), oauthmcp.Selector{Subject: "alice"}, "")
			if len(list.Links) != links || list.More != more || err != nil {
				t.Fatalf("got %d links, More %t and %v; want %d and %t", len(list.Links), list.More, err, links, more)
			}
		}
		b := w.Browser("alice")
		link := func(i int) {
			address, err := w.LinkURL(w.job("alice"), fmt.Sprint("files", i), nil, "/")
			if err != nil {
				t.Fatal(err)
			}
			w.allow(w.Open(b, address))
		}
		link(0)
		want(droppingTheKeyEarly(w.Server), 0, true)
		for i := 1; i < 200; i++ {
			link(i)
		}
		want(w.Server, 200, false)
		link(200)
		want(w.Server, 200, true)
		says(t, openConnections(w.Server, "alice"), "more than this page can show", "unlinks no account")
	}, func(c *oauthmcp.Config) {
		for i := range 201 {
			c.LinkProviders = append(c.LinkProviders, &alteredService{Provider: c.LinkProviders[0], idSuffix: fmt.Sprint(i)})
		}
	})
}

func TestAnEmptyConnectionsPageCanStillDisconnectAll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testkit.New(t)
		unlisted := s.Client().At(s.Another(func(c *oauthmcp.Config) { c.Store = withoutIndexes{c.Store} })).SignIn("alice")
		s.Call(unlisted.AccessToken).OK()
		page := openConnections(s, "alice")
		says(t, page, "No application is connected", "that you allowed here is not listed", "Disconnect all")
		omits(t, page, "unlinks")
		s.Submit(page, "disconnect", "all")
		time.Sleep(time.Minute)
		s.Call(unlisted.AccessToken).Fails(401, "invalid_token")
	})
}
