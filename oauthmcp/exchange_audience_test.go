package oauthmcp_test

import (
	"net/http"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

func TestAnExchangesAudienceMayBeTheIssuerAsPublished(t *testing.T) {
	const old = testkit.Issuer + "/"
	s := testkit.New(t, testkit.WithResourceServer, func(c *oauthmcp.Config) { c.Issuer, c.MovingIn = old, &oauthmcp.MovingIn{} })
	token := s.Client().SignIn("alice", "resource", testkit.Resource).AccessToken
	for _, audience := range []string{old, testkit.Issuer} {
		s.CallArchive(s.ResourceServer().Exchange(token, "audience", audience).OK().AccessToken).OK()
	}
	s.ResourceServer().Exchange(token, "audience", old+"other").Fails(http.StatusBadRequest, "invalid_target")
}
