// Package catalog lists every way in which a request can fail. Responses, pages
// and documents are all made from it, so they cannot disagree.
package catalog

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/display"
)

//go:generate go run ./gen ../../docs/errors.md

// An Entry is one kind of failure.
type Entry struct {
	// ID never changes: it is the fragment of error_uri.
	ID string
	// Code is the OAuth error code.
	Code   string
	Status int
	// Message names the cause and the fix, for whoever made the request.
	Message string
	// Setting tells the host, in its log, what would allow the request.
	Setting string
	Outcome Outcome
	// RetryAfter is the Retry-After header, in seconds. A refusal has none.
	RetryAfter int
}

// An Outcome says whether a failure is a decision. Clients delete their credentials when they
// are refused, so nothing else may ever be answered, cached or audited as a refusal.
type Outcome int

const (
	// Refusal means that the same request will fail again.
	Refusal Outcome = iota
	// Outage means that a store, a hook or another server gave no answer.
	Outage
	// OverLimit means that the caller has to slow down.
	OverLimit
	// Pending means that a person has yet to decide.
	Pending
)

// Retryable reports whether the same request may succeed later.
func (e *Entry) Retryable() bool { return e.Outcome != Refusal }

var entries []*Entry

func define(id, code string, status int, message string) *Entry {
	e := &Entry{ID: id, Code: code, Status: status, Message: message}
	entries = append(entries, e)
	return e
}

func (e *Entry) setting(s string) *Entry { e.Setting = s; return e }

func (e *Entry) retry(outcome Outcome, after int) *Entry {
	e.Outcome, e.RetryAfter = outcome, after
	return e
}

// All returns every entry, in a fixed order.
func All() []*Entry { return slices.Clone(entries) }

func (e *Entry) Error() string { return e.ID }

// Withf returns the failure with a detail that the requester may see.
func (e *Entry) Withf(format string, args ...any) *Error {
	return &Error{Entry: e, Detail: display.Text(fmt.Sprintf(format, args...), 600)}
}

// Because returns the failure with a cause that only the log may see.
func (e *Entry) Because(cause error) *Error { return &Error{Entry: e, Cause: cause} }

// An Error is one occurrence of an entry.
type Error struct {
	*Entry
	Detail string
	// HostWords is set if Detail is the host's own, and written for the person.
	HostWords bool
	// Link is where the person can put it right.
	Link string
	// Scope is what to ask for, when the failure is a lack of scope.
	Scope string
	Cause error
	// RetryAt, if set, takes the place of the entry's RetryAfter.
	RetryAt time.Time
	// Reference ties the answer to its log line and its event. See [Referenced].
	Reference string
	// Routine is set for a refusal that every client meets in normal use, and that is only logged.
	Routine bool
	// reply is set by [Error.WithReply].
	reply Reply
}

func (e *Error) Error() string {
	text := e.ID
	if e.Detail != "" {
		text += ": " + e.Detail
	}
	if e.Cause != nil {
		text += ": " + e.Cause.Error()
	}
	return text
}

// Because returns e with a cause that only the log may see.
func (e *Error) Because(cause error) *Error {
	own := *e
	own.Cause = cause
	return &own
}

// SecondsToWait returns the Retry-After header, or zero for a refusal.
func (e *Error) SecondsToWait() int {
	if e.RetryAt.IsZero() {
		return e.RetryAfter
	}
	return max(int(math.Ceil(time.Until(e.RetryAt).Seconds())), 1)
}

// Unwrap returns the entry and not the cause: an outage must not match whatever
// sentinel its cause may hold.
func (e *Error) Unwrap() error { return e.Entry }

// Description returns all that the requester may see, in the ASCII that RFC 6749 §5.2 allows.
func (e *Error) Description() string {
	parts := slices.DeleteFunc([]string{e.Message, e.Detail, e.Link}, func(part string) bool { return part == "" })
	return display.ASCII(strings.Join(parts, " "))
}

// From classifies err. Whatever is not in the catalog is an outage.
func From(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	if e, ok := errors.AsType[*Entry](err); ok {
		return &Error{Entry: e}
	}
	return Unavailable.Because(err)
}

// Retryable reports whether err is an outage and not a refusal.
func Retryable(err error) bool { return err != nil && From(err).Retryable() }
