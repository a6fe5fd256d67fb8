package oauthmcp_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

func TestALoginSessionDoesNotOutliveARevocationAtTheGuard(t *testing.T) {
	for name, tc := range map[string]struct {
		guard, after []testkit.Option
	}{
		"another issuer":   {guard: []testkit.Option{underAnotherIssuer}},
		"another resource": {guard: []testkit.Option{atAnotherResource}},
		"without the hook": {
			guard: []testkit.Option{underAnotherIssuer},
			after: []testkit.Option{func(c *oauthmcp.Config) { c.MovingIn = &oauthmcp.MovingIn{} }},
		},
	} {
		runWithFakeClock(t, name, func(t *testing.T) {
			var session oauthmcp.User
			m := newMove(t, func(c *oauthmcp.Config) {
				c.Authenticator = oauthmcp.AuthenticatorFunc(func(http.ResponseWriter, *http.Request, oauthmcp.SignIn) (oauthmcp.User, error) {
					return session, nil
				})
			})
			before := time.Now()
			time.Sleep(time.Second)
			expect.NoError(t, m.asGuardBefore(outsideURL, tc.guard...).RevokeGrants(t.Context(), oauthmcp.Selector{Subject: outsideAlice}))
			time.Sleep(time.Second)
			s := m.Another(tc.after...)

			session = oauthmcp.User{Subject: "alice", SignedInAt: before}
			s.Seen(s.Client().Authorize("")).Fails(http.StatusForbidden, "sign_in_too_old")
			for _, session = range []oauthmcp.User{{Subject: "bob", SignedInAt: before}, {Subject: "alice", SignedInAt: time.Now()}, {Subject: "alice"}} {
				s.Call(s.Client().SignIn("").AccessToken).OK()
			}
		})
	}
}

func TestAGuardWithAStoreIsToldWhichIssuerToGive(t *testing.T) {
	cfg := oauthmcp.Config{
		Store: memory.New(), Resources: []oauthmcp.Resource{{URL: "http://127.0.0.1:8080/mcp", Name: "Notes"}},
		OutsideIssuers: []oauthmcp.OutsideIssuer{{Issuer: outsideURL}},
	}
	if _, err := oauthmcp.New(cfg); err == nil || !strings.Contains(err.Error(), "give the resource's origin") {
		t.Errorf("got %v", err)
	}
	cfg.Issuer = "http://127.0.0.1:8080"
	if _, err := oauthmcp.New(cfg); err != nil {
		t.Error(err)
	}
}
