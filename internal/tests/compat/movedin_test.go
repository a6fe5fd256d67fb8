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

const oldIssuer = testkit.Issuer + "/"

// newMove returns a server that takes a person's name for their old token.
func newMove(t *testing.T, store storage.Store) *testkit.Server {
	s := testkit.New(t, func(c *oauthmcp.Config) {
		c.MovingIn = &oauthmcp.MovingIn{OldTokens: oauthmcp.OldTokenVerifierFunc(func(_ context.Context, old oauthmcp.OldToken) (oauthmcp.OldGrant, error) {
			user := oauthmcp.User{Subject: strings.ToLower(old.RefreshToken)}
			return oauthmcp.OldGrant{ClientID: old.ClientID, User: user, Scopes: []string{"notes:read"}}, nil
		})}
	})
	s.Store.Inner = store
	return s
}

func asGuardBefore(c *oauthmcp.Config) {
	c.Issuer, c.Authenticator, c.MovingIn = testkit.Issuer+"/guard", nil, nil
	c.OutsideIssuers = []oauthmcp.OutsideIssuer{{Issuer: oldIssuer}}
}

func revokeFormer(t *testing.T, s *testkit.Server, sub string) {
	expect.NoError(t, s.RevokeGrants(t.Context(), oauthmcp.Selector{Subject: "provider:" + oldIssuer + "#" + sub}))
}

func TestEachEngineKeepsAResourcesCutoffs(t *testing.T) {
	for name, e := range engines {
		t.Run(name, func(t *testing.T) {
			store, _ := e.open(t, "")
			s := newMove(t, store)
			guard, client := s.Another(asGuardBefore), s.Client()
			revokeFormer(t, guard, "rita")
			client.Refresh("Rita").Fails(400, "invalid_refresh_token")

			mona, nora, olga := client.Refresh("Mona").OK(), client.Refresh("Nora").OK(), client.Refresh("Olga").OK()
			s.Call(mona.AccessToken).OK() // so that only a deletion ends it at once
			revokeFormer(t, s, "mona")
			s.Call(mona.AccessToken).Fails(401, "invalid_token")
			revokeFormer(t, guard, "nora")
			client.Refresh(nora.RefreshToken).Fails(400, "invalid_refresh_token")
			client.Refresh(olga.RefreshToken).OK()
		})
	}
}

// TestStoredMove opens a store in which a guard under another issuer has revoked rita, and mona has moved in.
func TestStoredMove(t *testing.T) {
	const file, heldFile = "testdata/movedin/records.json", "testdata/movedin/held.json"
	synctest.Test(t, func(t *testing.T) {
		if _, err := os.Stat(file); err != nil && filepath.Clean(*record) == filepath.Dir(file) {
			store, dump := openRecords(t, "")
			s := newMove(t, store)
			revokeFormer(t, s.Another(asGuardBefore), "rita")
			writeJSON(t, heldFile, testkit.Decode[tokenResponse](s.Client().Refresh("Mona").OK()))
			dump(file)
		}
		store, _ := openRecords(t, file)
		s, held := newMove(t, store), readJSON[tokenResponse](t, heldFile)
		s.Client().Refresh("Rita").Fails(400, "invalid_refresh_token")
		s.Client().Refresh("MONA").Fails(400, "invalid_refresh_token")
		s.Client().Refresh("Nora").OK()

		s.Call(held.Access).OK()
		revokeFormer(t, s, "mona")
		s.Call(held.Access).Fails(401, "invalid_token")
	})
}
