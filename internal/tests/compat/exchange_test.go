package compat

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/seal"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// TestStoredExchange opens a recorded exchange, and ends it by its parent and by its actor. Such a
// token lasts minutes, so it is recorded and opened at the moment at which every bubble begins.
func TestStoredExchange(t *testing.T) {
	const file, heldFile = "testdata/exchange/records.json", "testdata/exchange/records.held.json"
	type heldTokens struct{ Subject, Exchanged string }
	serve := func(t *testing.T, store fullStore) *testkit.Server {
		s := testkit.New(t, testkit.WithResourceServer)
		s.Store.Inner = store
		return s
	}
	if _, err := os.Stat(file); err != nil && filepath.Clean(*record) == filepath.Dir(file) {
		synctest.Test(t, func(t *testing.T) {
			store, dump := openRecords(t, "")
			s := serve(t, store)
			subject := s.Client().SignIn("alice", "scope", "notes:read notes:write").AccessToken
			writeJSON(t, heldFile, heldTokens{subject, s.ResourceServer().Exchange(subject, "scope", "notes:write").OK().AccessToken})
			dump(file)
		})
	}
	h := readJSON[heldTokens](t, heldFile)

	for name, end := range map[string]func(*testing.T, *testkit.Server){
		"by its parent": func(_ *testing.T, s *testkit.Server) {
			s.Client().Post("revoke", "token", h.Subject).OK()
			time.Sleep(time.Minute)
		},
		"by its actor": func(t *testing.T, s *testkit.Server) {
			expect.NoError(t, s.RevokeGrants(t.Context(), oauthmcp.Selector{ClientID: testkit.ResourceServerID}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store, _ := openRecords(t, file)
				s := serve(t, store)
				p := s.CallArchive(h.Exchanged).Principal()
				if p.Subject != "alice" || p.ClientID != testkit.DocumentURL || p.Actor != testkit.ResourceServerID || !slices.Equal(p.Scopes, []string{"notes:write"}) {
					t.Errorf("the caller is %+v", p)
				}

				// What this code writes, too: an older release must open the parent, and not the exchange.
				fresh := s.CallArchive(s.ResourceServer().Exchange(h.Subject).OK().AccessToken).Principal()
				parent := s.Call(h.Subject).Principal()
				for id, want := range map[string]seal.Format{p.GrantID: seal.Format2, fresh.GrantID: seal.Format2, parent.GrantID: seal.Format1} {
					if row := expect.Value(store.GetGrant(t.Context(), storage.Key{Issuer: testkit.Issuer, ID: id})); seal.Format(row.Data[0]) != want {
						t.Errorf("grant %s has format %d, want %d", id, row.Data[0], want)
					}
				}
				end(t, s)
				s.CallArchive(h.Exchanged).Fails(401, "invalid_token")
			})
		})
	}
}
