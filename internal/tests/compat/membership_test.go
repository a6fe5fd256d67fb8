package compat

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// TestStoredMembership opens a grant that knows its workspace's tenant and its person's membership,
// and a link URL that leads back to the host's page.
func TestStoredMembership(t *testing.T) {
	const file, heldFile, returnTo = "testdata/membership/records.json", "testdata/membership/held.json", "/settings/accounts"
	type heldByMember struct{ Access, Refresh, LinkURL string }
	synctest.Test(t, func(t *testing.T) {
		serve := func(store storage.Store, membership string) *testkit.Server {
			s := testkit.New(t, func(c *oauthmcp.Config) {
				c.WorkspaceResolver = oauthmcp.WorkspaceResolverFunc(func(context.Context, oauthmcp.WorkspaceQuery) ([]oauthmcp.Workspace, error) {
					return []oauthmcp.Workspace{{ID: "sales", Tenant: "acme", MembershipID: membership}}, nil
				})
			})
			s.Store.Inner = store
			return s.Linkable("files")
		}
		if _, err := os.Stat(file); err != nil && filepath.Clean(*record) == filepath.Dir(file) {
			store, dump := openRecords(t, "")
			s := serve(store, "first")
			tokens, walt := s.Client().SignIn("walt"), oauthmcp.NewContext(t.Context(), oauthmcp.Principal{Subject: "walt", Tenant: "acme"})
			writeJSON(t, heldFile, heldByMember{tokens.AccessToken, tokens.RefreshToken, expect.Value(s.LinkURL(walt, "files", nil, returnTo))})
			dump(file)
		}
		held := readJSON[heldByMember](t, heldFile)

		store, _ := openRecords(t, file)
		s := serve(store, "first")
		if p := s.Call(held.Access).Principal(); p.Subject != "walt" || p.Workspace != "sales" || p.Tenant != "acme" {
			t.Errorf("the caller is %+v", p)
		}
		s.Client().Refresh(held.Refresh).OK()
		if page := s.Submit(s.Open(s.Browser("walt"), held.LinkURL), "decision", "allow"); !strings.Contains(page.Body+page.URL.Path, returnTo) {
			t.Errorf("the link ended at %s, with no way back: %s", page.URL, page.Text())
		}

		store, _ = openRecords(t, file)
		serve(store, "second").Call(held.Access).Fails(401, "invalid_token")
	})
}
