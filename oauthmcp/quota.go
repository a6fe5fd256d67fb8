package oauthmcp

import (
	"errors"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/display"
)

// An OverQuotaError is how an [EntitlementVerifier] or a [Requirement]'s Check limits a caller's
// rate. The guard answers new calls with 429 and Retry-After. Nobody is signed out: sign-ins and
// refreshes still succeed, and requests that are running go on.
type OverQuotaError struct {
	// Reason is a sentence, such as "You have used today's 1,000 calls."
	Reason string
	// Link is an optional web address at which the person can raise the quota.
	Link string
	// RetryAfter is when a call will next succeed (1 minute).
	RetryAfter time.Duration
}

func (e *OverQuotaError) Error() string { return "oauthmcp: over quota: " + e.Reason }

// overQuota returns the answer to an [OverQuotaError], or nil for any other error. A refusal outranks
// it.
func overQuota(err error) *catalog.Error {
	quota, ok := errors.AsType[*OverQuotaError](err)
	if !ok || quota == nil || errors.Is(err, ErrDenied) {
		return nil
	}
	failure := &catalog.Error{Entry: catalog.OverQuota, Detail: display.Text(quota.Reason, 500), HostWords: true}
	if quota.RetryAfter != 0 {
		failure.RetryAt = time.Now().Add(max(quota.RetryAfter, time.Second))
	}
	if isWebAddress(quota.Link) {
		failure.Link = quota.Link
	}
	return failure
}

// classifyCall is [classify] for a hook that may also say "not now".
func classifyCall(err error, refusal, outage *catalog.Entry) error {
	if failure := overQuota(err); failure != nil {
		return failure
	}
	return classify(err, refusal, outage)
}
