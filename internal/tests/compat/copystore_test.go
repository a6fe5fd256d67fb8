package compat

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/gooauthmcp/go-oauthmcp/internal/copystore"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/pgtest"
	"github.com/gooauthmcp/go-oauthmcp/storage/postgres"
)

// copyToPostgres copies a SQLite file, and opens the copy.
func copyToPostgres(t *testing.T, path string) fullStore {
	to := pgtest.NewSchema(t)
	_, err := copystore.Copy(t.Context(), copystore.Options{Path: path, URL: to.URL, Progress: func(copystore.Progress) {}})
	expect.NoError(t, err)
	pool := expect.Value(pgxpool.New(t.Context(), to.URL))
	t.Cleanup(pool.Close)
	store := expect.Value(postgres.New(t.Context(), pool, postgres.Options{}))
	t.Cleanup(func() { store.Close() })
	return store
}

func TestEachFormatCanBeCopiedToPostgres(t *testing.T) {
	for _, dir := range expect.Value(filepath.Glob("testdata/format*")) {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "oauth.db")
			expect.NoError(t, os.WriteFile(path, expect.Value(os.ReadFile(filepath.Join(dir, "sqlite.db"))), 0o600))
			newWorld(t, dir, copyToPostgres(t, path)).use(t, readJSON[held](t, filepath.Join(dir, "sqlite.held.json")))
		})
	}
}

func TestAfterACopyTokensWorkAndRevokedOnesStayDead(t *testing.T) {
	const dir = "testdata/format1" // for its tenants
	store, closeTo := openSQLite(t, "")
	before := newWorld(t, dir, store)
	h := before.fill()
	signedOut := before.app.SignIn("judy")
	before.app.Post("revoke", "token", signedOut.RefreshToken).OK()
	spentCode := before.app.Code("mallory")
	redeemed := before.app.Redeem(spentCode).OK()
	path := filepath.Join(t.TempDir(), "stopped.db")
	closeTo(path)

	after := newWorld(t, dir, copyToPostgres(t, path))
	after.useAtOnce(h)
	after.use(t, h)
	after.Call(signedOut.AccessToken).Fails(401, "invalid_token")
	after.app.Refresh(signedOut.RefreshToken).Fails(400, "invalid_refresh_token")
	after.Call(redeemed.AccessToken).OK()
	after.app.Redeem(spentCode).Fails(400, "code_replayed")
	after.scim("POST", "Users", `{"schemas":["`+scimSchemas+`User"],"userName":"niaj@example.com"}`).OK()
}
