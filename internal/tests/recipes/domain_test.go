package recipes

import (
	"slices"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

const (
	newIssuer   = "https://mcp.new.example"
	newResource = newIssuer + "/mcp"
)

func callAt(s *testkit.Server, resource, token string) *testkit.Response {
	return s.Do("POST", resource, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"whoami"}}`,
		"Authorization", "Bearer "+token, "Content-Type", "application/json")
}

func TestMovingTheResourceSignsNobodyOut(t *testing.T) {
	before := testkit.New(t)
	app := before.Register("")
	held := app.SignIn("alice")

	both := before.Another(func(c *oauthmcp.Config) {
		moved := c.Resources[0]
		moved.URL = newResource
		c.Resources = append(slices.Clip(c.Resources), moved)
	})
	app = app.At(both)
	callAt(both, testkit.Resource, held.AccessToken).OK()
	held = app.Refresh(held.RefreshToken, "resource", "").OK()
	callAt(both, newResource, held.AccessToken).Fails(401, "invalid_token")
	moved := app.Redeem(app.Code("alice", "resource", newResource), "resource", newResource).OK()
	callAt(both, newResource, moved.AccessToken).OK()

	after := both.Another(func(c *oauthmcp.Config) { c.Resources = c.Resources[1:] })
	callAt(after, newResource, app.At(after).Refresh(moved.RefreshToken, "resource", newResource).OK().AccessToken).OK()
	app.At(after).Refresh(held.RefreshToken, "resource", "").Fails(400, "invalid_refresh_token")
}

func TestMovingTheIssuerKeepsOnlyTheClientsThatAreCopied(t *testing.T) {
	ctx, oldStore, newStore := t.Context(), openSQLite(t, t.TempDir()), openSQLite(t, t.TempDir())
	before := testkit.New(t, on(oldStore))
	created := expect.Value(before.CreateClient(ctx, oauthmcp.Client{Name: "Partner", RedirectURIs: []string{testkit.RedirectURI}}))
	partner := &testkit.Client{Server: before, ID: created.ID, Secret: created.Secrets[0], RedirectURI: testkit.RedirectURI}
	held := partner.SignIn("alice")

	after := before.Another(on(newStore), func(c *oauthmcp.Config) {
		c.Issuer, c.Resources = newIssuer, slices.Clone(c.Resources)
		c.Resources[0].URL = newResource
	})
	partner = partner.At(after)
	after.Seen(partner.Authorize("alice")).Fails(400, "unknown_client")

	client := expect.Value(oldStore.GetClient(ctx, storage.Key{Issuer: testkit.Issuer, ID: created.ID}))
	client.Key.Issuer = newIssuer
	expect.NoError(t, newStore.PutClient(ctx, client))
	expect.NoError(t, oldStore.Close())

	partner.Refresh(held.RefreshToken).Fails(400, "invalid_refresh_token")
	callAt(after, newResource, partner.SignIn("alice").AccessToken).OK()
}
