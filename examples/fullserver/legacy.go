package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// addMovingIn lets clients keep using the refresh tokens of the server that this one replaces.
func addMovingIn(cfg *oauthmcp.Config, address string) error {
	if address == "" {
		return nil
	}
	s, err := newService(address)
	if err != nil {
		return fmt.Errorf("-legacy-url: %w", err)
	}
	cfg.MovingIn = &oauthmcp.MovingIn{OldTokens: legacy{s, cfg.Resources[0].URL}}
	return nil
}

// legacy asks the server that this one has replaced about its refresh tokens.
type legacy struct {
	service
	resource string
}

// VerifyOldToken signs a client out only when the old server answers 404, or gives no scope. Any
// other failure is an outage, after which the same token works.
func (l legacy) VerifyOldToken(ctx context.Context, t oauthmcp.OldToken) (oauthmcp.OldGrant, error) {
	form := url.Values{"client_id": {t.ClientID}, "refresh_token": {t.RefreshToken}}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, l.address.String(), strings.NewReader(form.Encode()))
	if err != nil {
		return oauthmcp.OldGrant{}, err
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	resp, err := l.client.Do(req)
	if err != nil {
		return oauthmcp.OldGrant{}, err
	}
	defer resp.Body.Close()

	switch resp.StatusCode {
	case http.StatusNotFound:
		return oauthmcp.OldGrant{}, oauthmcp.ErrDenied
	case http.StatusOK:
		var answer struct {
			Subject string `json:"subject"`
			Scope   string `json:"scope"`
		}
		err := json.NewDecoder(io.LimitReader(resp.Body, 1<<20)).Decode(&answer)
		if err != nil || answer.Subject == "" {
			return oauthmcp.OldGrant{}, errors.New("the old server answered 200 without a subject")
		}
		scopes := strings.Fields(answer.Scope)
		if len(scopes) == 0 {
			return oauthmcp.OldGrant{}, oauthmcp.ErrDenied
		}
		// The old server has compared the client. It does not say when the person signed in, so
		// any revocation of them or of the client refuses the token.
		return oauthmcp.OldGrant{
			ClientID: t.ClientID, User: oauthmcp.User{Subject: answer.Subject}, Scopes: scopes, Resource: l.resource,
		}, nil
	}
	return oauthmcp.OldGrant{}, fmt.Errorf("the old server answered %s", resp.Status)
}
