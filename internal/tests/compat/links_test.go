package compat

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/seal"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// TestStoredLinks opens a recorded link by each of its indexes, and ends it by its owner's.
func TestStoredLinks(t *testing.T) {
	const file, century = "testdata/links/records.json", 100 * 365 * 24 * time.Hour
	alice := oauthmcp.NewContext(t.Context(), oauthmcp.Principal{Subject: "alice", Tenant: "acme"})
	serve := func(store fullStore) *testkit.Server {
		s := testkit.New(t, func(c *oauthmcp.Config) { c.RefreshIdle = century })
		s.Store.Inner = store
		return s.Linkable("files")
	}
	if _, err := os.Stat(file); err != nil && filepath.Clean(*record) == filepath.Dir(file) {
		store, dump := openRecords(t, "")
		s := serve(store)
		_, err := s.UpstreamToken(alice, "files", "read")
		required, _ := errors.AsType[*oauthmcp.LinkRequiredError](err)
		s.FollowLink("alice", required.URL)
		// The sign-in's state lasts only minutes.
		j := store.(*journal)
		j.writes = slices.DeleteFunc(j.writes, func(w write) bool { return w.Method != "CreateGrant" })
		dump(file)
	}
	for _, w := range readJSON[[]write](t, file) {
		if len(w.Indexes) > 1 && seal.Format(w.Grant.Data[0]) != seal.Format2 {
			t.Error("a release without links could open one")
		}
	}

	store, _ := openRecords(t, file)
	s := serve(store)
	for _, sel := range []oauthmcp.Selector{{Subject: "alice"}, {Tenant: "acme"}} {
		if links, _, err := s.ListLinks(t.Context(), sel, ""); len(links) != 1 || links[0].Account != "a-17" || links[0].Provider != "files" {
			t.Errorf("%+v has the links %+v, %v", sel, links, err)
		}
	}
	// The recorded token expired after an hour, so it takes a refresh.
	s.Net.Serve("files.example", refreshing{s.NewIdP("https://files.example")})
	if _, err := s.UpstreamToken(alice, "files", "read"); err != nil {
		t.Error(err)
	}
	expect.NoError(t, s.RevokeGrants(t.Context(), oauthmcp.Selector{Subject: "alice"}))
	if links, _, err := s.ListLinks(t.Context(), oauthmcp.Selector{Subject: "alice"}, ""); len(links) != 0 || err != nil {
		t.Errorf("after a revocation: %+v, %v", links, err)
	}
}

// refreshing is a provider that takes any refresh token.
type refreshing struct{ http.Handler }

func (p refreshing) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/token" {
		testkit.JSON(map[string]string{"access_token": "new"}).ServeHTTP(w, r)
		return
	}
	p.Handler.ServeHTTP(w, r)
}
