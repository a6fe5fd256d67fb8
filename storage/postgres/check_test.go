package postgres

import (
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// In a bubble the replica's clock can be set, and the database keeps the real one.
func TestCheckComparesTheReplicasClockWithTheDatabases(t *testing.T) {
	config := newSchema(t)
	for ahead, wrong := range map[time.Duration]bool{0: false, 5 * time.Minute: true} {
		now := time.Now()
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(time.Until(now.Add(ahead)))
			srv, err := oauthmcp.New(oauthmcp.Config{
				Issuer: issuer, Resources: []oauthmcp.Resource{{URL: issuer + "/mcp", Name: "Notes"}},
				Store: newStore(t, config, Options{}), Keys: []oauthmcp.Key{{1}},
				Authenticator: oauthmcp.AuthenticatorFunc(func(http.ResponseWriter, *http.Request, oauthmcp.SignIn) (oauthmcp.User, error) {
					return oauthmcp.User{}, oauthmcp.ErrDenied
				}),
			})
			expect.NoError(t, err)
			err = srv.Check(t.Context())
			if e, failed := errors.AsType[*oauthmcp.Error](err); failed != wrong || (failed && e.Cause != "wrong_clock") {
				t.Errorf("%v ahead: %v", ahead, err)
			}
		})
	}
}
