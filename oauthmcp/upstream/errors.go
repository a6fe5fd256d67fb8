package upstream

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/oauthclient"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

var errNoRefreshToken = errors.New("upstream: the token has no refresh token")

// signInError turns an error of oauthclient into one that [oauthmcp.Provider] defines
// for Identify. ownCodes are the provider's names for invalid_grant, if it has any.
func (b base) signInError(err error, ownCodes ...string) error {
	refusal, refused := errors.AsType[*oauthclient.RefusedError](err)
	switch {
	case oauthclient.IsBadCallback(err, ownCodes...):
		if refused {
			err = wrap(err)
		}
		return fmt.Errorf("%w: %w", oauthmcp.ErrBadCallback, err)
	case oauthclient.IsSignInDenied(err):
		return fmt.Errorf("%w: %w", oauthmcp.ErrDenied, wrap(err))
	case refused && refusal.IsTokenError(githubUnverifiedEmail):
		return &oauthmcp.DeniedError{Reason: "Verify your email address at " + b.info.Name + ", then sign in again."}
	}
	return wrap(err)
}

// refreshError is signInError for Refresh. Only an invalid refresh token is a denial:
// any other refusal, such as of a wrong client secret, would sign everybody out.
func (b base) refreshError(err error) error {
	if oauthclient.IsRefreshTokenDead(err, b.invalidGrantErrors...) {
		return fmt.Errorf("%w: %w", oauthmcp.ErrDenied, wrap(err))
	}
	return wrap(err)
}

// wrap names this package in err. Of an error response it keeps only the message, since
// the fields hold the provider's own text, which may echo a secret.
func wrap(err error) error {
	_, refused := errors.AsType[*oauthclient.RefusedError](err)
	outage, unavailable := errors.AsType[*oauthclient.UnavailableError](err)
	if refused || unavailable && outage.Status != 0 {
		return errors.New("upstream: " + err.Error())
	}
	return fmt.Errorf("upstream: %w", err)
}

// A redactedError is a host's error without the token that it may have put in a URL.
type redactedError struct {
	text string
	err  error
}

func (e *redactedError) Error() string { return e.text }
func (e *redactedError) Unwrap() error { return e.err }

func withoutToken(err error, t *oauth2.Token) error {
	text := err.Error()
	for _, secret := range []string{t.AccessToken, t.RefreshToken} {
		if secret != "" {
			const mask = "[token]"
			text = strings.NewReplacer(secret, mask, url.QueryEscape(secret), mask, url.PathEscape(secret), mask).Replace(text)
		}
	}
	return &redactedError{text, err}
}
