package oauthmcp

import (
	"errors"
	"net/url"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/display"
)

// ErrDenied is how a hook refuses. Any other error is an outage, which is answered with a retryable
// 503. To tell the person why, return a [*DeniedError].
var ErrDenied = errors.New("oauthmcp: denied")

// A DeniedError is an [ErrDenied] with words for the person who is refused.
type DeniedError struct {
	// Reason is a sentence, such as "Your trial has ended."
	Reason string
	// Link is an optional web address at which they can put it right.
	Link string
}

func (e *DeniedError) Error() string { return ErrDenied.Error() + ": " + e.Reason }

// Unwrap returns [ErrDenied].
func (e *DeniedError) Unwrap() error { return ErrDenied }

// classify turns a callback's error into the given refusal if it is [ErrDenied], and else into
// the given outage.
func classify(err error, refusal, outage *catalog.Entry) error {
	if !errors.Is(err, ErrDenied) {
		return outage.Because(err)
	}
	failure := refusal.Because(err)
	if denied, ok := errors.AsType[*DeniedError](err); ok && denied != nil {
		failure.Detail, failure.HostWords, failure.Cause = display.Text(denied.Reason, 500), true, nil
		if isWebAddress(denied.Link) {
			failure.Link = denied.Link
		}
	}
	return failure
}

func isWebAddress(address string) bool {
	u, err := url.Parse(address)
	return err == nil && u.Host != "" && (u.Scheme == "https" || u.Scheme == "http")
}
