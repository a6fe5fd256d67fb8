package faults

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// Revoking an expired grant has nothing to do, so a write that was under way must not bring it back.
func TestASlowWriteRevivesNoExpiredGrant(t *testing.T) {
	const life = 5 * time.Minute // of a code, and here of a refresh token
	for refusal, prepare := range map[string]func(*testkit.Client) func() *testkit.Response{
		"invalid_code": func(c *testkit.Client) func() *testkit.Response {
			code := c.Code("alice")
			return func() *testkit.Response { return c.Redeem(code) }
		},
		"invalid_refresh_token": func(c *testkit.Client) func() *testkit.Response {
			token := c.SignIn("alice").RefreshToken
			return func() *testkit.Response { return c.Refresh(token) }
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := testkit.New(t, func(c *oauthmcp.Config) { c.AccessTTL, c.RefreshGrace, c.RefreshIdle = time.Minute, time.Minute, life })
			inTime, tooLate := prepare(s.Client()), prepare(s.Client())
			time.Sleep(life - 2*time.Second)
			s.Client().Code("bob") // renews the key record, whose write is not the one to slow down
			s.Store.SetHook(func(method string, call func() error) error {
				if method == "SwapGrant" {
					time.Sleep(time.Second)
				}
				return call()
			})
			inTime().OK()
			tooLate().Fails(http.StatusBadRequest, refusal)
		})
	}
}
