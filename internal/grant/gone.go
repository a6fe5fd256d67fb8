package grant

import (
	"context"
	"errors"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/observe"
)

// A goneError is an [ErrGone] that says why.
type goneError struct {
	// why is for whoever holds the token, and cause for the operator's metrics.
	why   string
	cause observe.Cause
	// id is that of the grant, if a genuine token has named it.
	id string
}

func (e *goneError) Error() string { return ErrGone.Error() + ": " + e.why }
func (e *goneError) Unwrap() error { return ErrGone }

// Gone returns an [ErrGone] with a sentence that says why. Whoever holds the grant's token may see it.
func Gone(why string) error { return &goneError{why: why, cause: observe.Revoked} }

// expiredError and deletedError take the grant's ID, if a genuine token has named it.
func expiredError(id string) *goneError {
	return &goneError{why: WhyExpired, cause: observe.Expired, id: id}
}
func deletedError(id string) *goneError {
	return &goneError{why: whyDeleted, cause: observe.Revoked, id: id}
}

// These are the reasons that more than one place gives.
const (
	WhyExpired    = "It has expired."
	whyDeleted    = "Its grant has been revoked."
	whyNotGenuine = "This server did not issue it, or did so under a key that has been retired."
)

// RefuseGone returns the refusal for an [ErrGone], with its sentence and its cause. No token
// outlives its grant's expiry, so a grant that is simply missing has been deleted.
func RefuseGone(as *catalog.Entry, err error) error {
	gone, ok := errors.AsType[*goneError](err)
	if !ok {
		gone = deletedError("")
	}
	return as.Withf("%s", gone.why).Because(gone.cause)
}

// LastKnown returns what is still known of a grant for which [Manager.Open] has returned err, or nil.
// That is its ID and, while the store has yet to sweep an expired row, the rest. It is only for
// naming who was refused, so a failure to read the row is none.
func (m *Manager) LastKnown(ctx context.Context, err error) *Grant {
	gone, ok := errors.AsType[*goneError](err)
	if !ok || gone.id == "" {
		return nil
	}
	if gone.cause == observe.Expired {
		if row, err := m.Store.GetGrant(ctx, m.key(gone.id)); err == nil {
			if g, err := m.open(gone.id, row); err == nil {
				return g
			}
		}
	}
	return &Grant{ID: gone.id}
}
