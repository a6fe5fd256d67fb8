package compat

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// TestStoredMove opens a store in which a guard under another issuer has revoked rita, and mona has moved in.
func TestStoredMove(t *testing.T) {
	const file, heldFile = "testdata/movedin/records.json", "testdata/movedin/held.json"
	const oldIssuer = testkit.Issuer + "/"
	newServer := func(t *testing.T, store storage.Store) *testkit.Server {
		s := testkit.New(t, func(c *oauthmcp.Config) {
			c.MovingIn = &oauthmcp.MovingIn{OldTokens: oauthmcp.OldTokenVerifierFunc(func(_ context.Context, old oauthmcp.OldToken) (oauthmcp.OldGrant, error) {
				user := oauthmcp.User{Subject: strings.ToLower(old.RefreshToken)}
				return oauthmcp.OldGrant{ClientID: old.ClientID, User: user, Scopes: []string{"notes:read"}}, nil
			})}
		})
		s.Store.Inner = store
		return s
	}
	revoke := func(t *testing.T, s *testkit.Server, sub string) {
		check(t, s.RevokeGrants(t.Context(), oauthmcp.Selector{Subject: "provider:" + oldIssuer + "#" + sub}))
	}
	synctest.Test(t, func(t *testing.T) {
		if _, err := os.Stat(file); err != nil && filepath.Clean(*record) == filepath.Dir(file) {
			store, dump := openRecords(t, "")
			s := newServer(t, store)
			revoke(t, s.Another(func(c *oauthmcp.Config) {
				c.Issuer, c.Authenticator, c.MovingIn = testkit.Issuer+"/guard", nil, nil
				c.OutsideIssuers = []oauthmcp.OutsideIssuer{{Issuer: oldIssuer}}
			}), "rita")
			writeJSON(t, heldFile, testkit.Decode[tokenResponse](s.Client().Refresh("Mona").OK()))
			dump(file)
		}
		store, _ := openRecords(t, file)
		s, held := newServer(t, store), readJSON[tokenResponse](t, heldFile)
		s.Client().Refresh("Rita").Fails(400, "invalid_refresh_token")
		s.Client().Refresh("MONA").Fails(400, "invalid_refresh_token")
		s.Client().Refresh("Nora").OK()

		s.Call(held.Access).OK()
		revoke(t, s, "mona")
		s.Call(held.Access).Fails(401, "invalid_token")
	})
}
