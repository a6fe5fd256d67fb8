package oauthmcp_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

func TestAnOldServersClientIsPublicOnlyIfTheHostSaysSo(t *testing.T) {
	m := newMove(t)
	noMove := m.Another(func(c *oauthmcp.Config) { c.MovingIn = nil })
	refuses := func(s *testkit.Server, c oauthmcp.Client) {
		t.Helper()
		if err := s.ImportClient(t.Context(), c); err == nil || !strings.Contains(err.Error(), "Client.Public") {
			t.Errorf("%+v: got %v", c, err)
		}
	}
	app := oauthmcp.Client{ID: "app", RedirectURIs: []string{testkit.RedirectURI}}
	registered, public, both := app, app, app
	registered.SelfRegistered, public.Public = true, true
	both.Public, both.Secrets = true, []string{"a secret that is long enough"}
	old := m.oldToken(func(g *oauthmcp.OldGrant) { g.ClientID = app.ID })

	refuses(m.Server, app)
	refuses(noMove, registered)
	refuses(m.Server, both)
	m.client.Refresh(old, "client_id", app.ID).Fails(http.StatusBadRequest, "unknown_client")

	expect.NoError(t, m.ImportClient(t.Context(), public))
	m.client.Refresh(old, "client_id", app.ID).OK()
	expect.NoError(t, noMove.ImportClient(t.Context(), app))
}
