package issuer

import (
	"errors"
	"fmt"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/oauthclient"
)

// A tokenEndpoint is one issuer's token endpoint, with the client's credentials for it.
type tokenEndpoint struct {
	client *Client
	server *Server
	oauth  oauthclient.Client
}

// result checks the outcome of a token request, and turns its error into this package's.
func (e *tokenEndpoint) result(token *oauth2.Token, err error) (*oauth2.Token, error) {
	if refusal, ok := errors.AsType[*oauthclient.RefusedError](err); ok {
		if refusal.Code == "invalid_client" {
			e.client.forget(e.server.Issuer(), e.oauth.ID)
		}
		return nil, &Error{Code: refusal.Code, Description: refusal.Description}
	}
	if outage, ok := errors.AsType[*oauthclient.UnavailableError](err); ok && outage.Status != 0 {
		// No other code is passed on: an invalid_grant from a failing server would end the session.
		if outage.Code == "temporarily_unavailable" {
			return nil, &Error{Code: outage.Code, Description: outage.Description}
		}
		return nil, fmt.Errorf("issuer: %s answered with status %d", oauthclient.QuoteURL(e.oauth.Endpoint.TokenURL), outage.Status)
	}
	if err != nil {
		return nil, fmt.Errorf("issuer: %w", err)
	}
	// RFC 6749, section 7.1: a client must not use a type of token that it does not understand.
	if token.Type() != "Bearer" {
		return nil, fmt.Errorf("issuer: the token is of type %.64q, not Bearer", token.TokenType)
	}
	return token, nil
}
