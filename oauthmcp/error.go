package oauthmcp

import (
	"context"
	"errors"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/managed"
	"github.com/gooauthmcp/go-oauthmcp/internal/observe"
)

// An Error is a failure of [Server.Verify], of [Server.Check] or of a method that administers grants,
// links or clients; or an outage of [Server.UpstreamToken]. Find it with [errors.As]. Except in that
// last case, its text may quote a store's or a hook's error, and so is only for the log.
type Error struct {
	// ID names its entry in docs/errors.md, such as "invalid_token", and never changes.
	ID string
	// Status is the HTTP status, and Code the OAuth error code, that would answer it.
	Status int
	Code   string
	// Description is safe to show to whoever made the request.
	Description string
	// Cause is as in [OperationResult.Cause].
	Cause string
	// Reference is that of the log line, if the server has written one.
	Reference string
	// RetryAfter is how long to wait before repeating the call. It is zero if that would not help.
	RetryAfter time.Duration

	err     error
	failure *catalog.Error
}

func (e *Error) Error() string {
	if e.err == nil { // a host's test has made it
		return "oauthmcp: " + e.ID
	}
	return e.err.Error()
}

// Unwrap returns what went wrong, such as a store's error. That of [Server.Verify] hides its cause,
// so that an outage cannot match a sentinel such as [ErrDenied].
func (e *Error) Unwrap() error { return e.err }

// newError describes err by an entry of the catalog.
func newError(err error, failure *catalog.Error) *Error {
	return &Error{
		ID: failure.ID, Status: failure.Status, Code: failure.Code, Description: failure.Description(), Cause: causeOf(failure),
		Reference: failure.Reference, RetryAfter: time.Duration(failure.SecondsToWait()) * time.Second, err: err, failure: failure,
	}
}

// invalidCall is for the arguments of an administrative call, which no repeat would cure.
func invalidCall(err error) error { return newError(err, catalog.MalformedRequest.Withf("%v", err)) }

// failureOf returns the catalog's word for any error that the server returns.
func failureOf(err error) *catalog.Error {
	if e, ok := errors.AsType[*Error](err); ok && e.failure != nil {
		return e.failure
	}
	return catalog.From(err)
}

// administer begins one of the server's administrative methods. That defers end, which makes its
// error an [*Error].
func (s *Server) administer(ctx context.Context, method string) (_ context.Context, end func(*error)) {
	var span *observe.Span
	if observe.Within(ctx) != observe.Admin { // one may be made of others
		ctx, span = s.audit.Observer.Begin(ctx, observe.Operation{Kind: observe.Admin, Name: method})
	}
	return ctx, func(err *error) {
		*err = adminError(*err)
		span.End(*err)
	}
}

func adminError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errGuardOnly), errors.Is(err, errNoStore):
		return newError(err, catalog.HostMistake.Because(err))
	case errors.Is(err, managed.ErrNotListed):
		return invalidCall(err)
	}
	return newError(err, failureOf(err))
}
