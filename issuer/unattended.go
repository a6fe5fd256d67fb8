package issuer

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/internal/oauthclient"
)

// An unattended sign-in needs no browser, so it is repeated in place of a refresh.
type unattended struct {
	signIn signInFunc
	scopes []string // as requested
}

func (u *unattended) repeat(ctx context.Context, s *Server) (*grant, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	session, err := u.signIn(ctx, s, u.scopes...)
	if err != nil {
		return nil, err
	}
	return session.grant, nil
}

// start makes the token request of an unattended sign-in.
func (u *unattended) start(ctx context.Context, e *tokenEndpoint, params url.Values) (*Session, error) {
	token, err := e.result(e.request(ctx, params))
	if err != nil {
		return nil, err
	}
	return &Session{grant: &grant{endpoint: e, token: token, scopes: grantedScopes(token, u.scopes), unattended: u}}, nil
}

// SignInAsClient gets a session for the client itself, with no person, by the client
// credentials grant (RFC 6749, section 4.4). The client needs [Credentials] with a secret or a
// key for the issuer of s. Without scopes, it asks for [Server.Scopes].
//
// The session gets new tokens and more scopes in the same way, and is not saved.
func (c *Client) SignInAsClient(ctx context.Context, s *Server, scopes ...string) (*Session, error) {
	if err := c.checkFor("SignInAsClient", s); err != nil {
		return nil, err
	}
	credentials, _ := c.configuredCredentials(s.Issuer())
	if credentials.ClientSecret == "" && credentials.Key == nil {
		return nil, fmt.Errorf("issuer: SignInAsClient needs Credentials with a ClientSecret or a Key for %s", oauthclient.QuoteURL(string(s.Issuer())))
	}
	endpoint, err := c.tokenEndpoint(s, credentials)
	if err != nil {
		return nil, err
	}
	u := &unattended{signIn: c.SignInAsClient, scopes: s.scopesOr(scopes)}
	return u.start(ctx, endpoint, withScope(url.Values{"grant_type": {"client_credentials"}}, u.scopes))
}

// scopesOr returns a copy of scopes or, if there are none, of those that s suggests.
func (s *Server) scopesOr(scopes []string) []string {
	if len(scopes) == 0 {
		return s.Scopes()
	}
	return slices.Clone(scopes)
}

func withScope(params url.Values, scopes []string) url.Values {
	if len(scopes) > 0 {
		params.Set("scope", strings.Join(scopes, " "))
	}
	return params
}
