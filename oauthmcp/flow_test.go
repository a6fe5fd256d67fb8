package oauthmcp_test

import (
	"slices"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
)

func TestSignInCallAndRefresh(t *testing.T) {
	s := testkit.New(t)
	for name, c := range map[string]*testkit.Client{
		"metadata document":         s.Client(),
		"public registration":       s.Register(""),
		"confidential registration": s.Register(`{"redirect_uris":["http://127.0.0.1:4000/cb"]}`),
	} {
		tokens := c.SignIn("alice")
		for _, token := range []string{tokens.AccessToken, c.Refresh(tokens.RefreshToken).OK().AccessToken} {
			p := s.Call(token).Principal()
			if p.Subject != "alice" || p.ClientID != c.ID || p.Resource != testkit.Resource || !slices.Equal(p.Scopes, []string{"notes:read"}) {
				t.Errorf("%s: the handler saw %+v", name, p)
			}
		}
		c.Post("revoke", "token", tokens.RefreshToken).OK()
		s.Call(tokens.AccessToken).Fails(401, "invalid_token")
	}
}
