package issuer

import (
	"errors"
	"fmt"
)

// ErrMismatch means that a document, callback or request belongs to another
// resource, issuer or sign-in than the one expected. Nothing was sent because of it.
var ErrMismatch = errors.New("issuer: mismatch")

// ErrSignInRequired means that a session has ended: its refresh was refused, or it has nothing to
// refresh with. An outage is never this error.
var ErrSignInRequired = errors.New("issuer: a new sign-in is required")

// An Error is an OAuth error from the expected authorization server.
type Error struct {
	// Code is, for example, "access_denied" if the person denied the request, "invalid_grant" if they
	// must sign in again, or "temporarily_unavailable" if trying again may work.
	Code string
	// Description is the server's own text. Escape it before showing it.
	Description string
}

func (e *Error) Error() string {
	s := fmt.Sprintf("issuer: the authorization server answered %.64q", e.Code)
	if e.Description != "" {
		s += fmt.Sprintf(": %.300q", e.Description)
	}
	return s
}

// An expiredError ends a session that has no refresh token. It unwraps as a refused
// refresh, since the caller must do the same about both.
type expiredError struct{}

func (expiredError) Error() string {
	return "issuer: the token has expired and came without a refresh token; sign in again"
}

func (expiredError) Is(target error) bool { return target == ErrSignInRequired }

func (expiredError) Unwrap() error { return &Error{Code: "invalid_grant"} }
