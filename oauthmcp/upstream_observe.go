package oauthmcp

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/observe"
)

// target names one of p's methods for the observer. It leaves out the ID of a tenant's own provider,
// since each would add time series.
func (p provider) target(method string) observe.Target {
	t := observe.Target{Name: observe.ProviderName, Method: method}
	if p.tenant == "" {
		t.Provider = p.ID
	}
	return t
}

// An observedAPI reports each request of an [Server.UpstreamClient], until its response begins.
// Tokens are seldom refreshed, so nothing else would show that the provider's API is down.
type observedAPI struct {
	// ctx has the observer and the caller's span, which a request made by [http.Client.Get] lacks.
	ctx    context.Context
	target observe.Target
	base   http.RoundTripper
}

func (t observedAPI) RoundTrip(r *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(t.ctx)
	defer cancel()
	_, span := observe.BeginCall(ctx, t.target)
	resp, err := t.base.RoundTrip(r)
	failure := apiFailure(resp, err)
	switch {
	case err != nil && hasTimedOut(r.Context()):
		failure = context.DeadlineExceeded
	case r.Context().Err() != nil:
		cancel() // so that it does not count as an outage
	}
	span.End(failure)
	return resp, err
}

// hasTimedOut also reads the clock, since [http.Client.Timeout] can end a request just before its context.
func hasTimedOut(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return errors.Is(context.Cause(ctx), context.DeadlineExceeded) || (ok && !time.Now().Before(deadline))
}

// apiFailure returns nil for any answer that is about the request itself, such as a 404.
func apiFailure(resp *http.Response, err error) error {
	switch {
	case err != nil:
		return err
	case resp.StatusCode == http.StatusUnauthorized:
		return ErrDenied
	case resp.StatusCode == http.StatusTooManyRequests:
		return catalog.OverQuota
	case resp.StatusCode >= http.StatusInternalServerError:
		return catalog.ProviderUnavailable
	}
	return nil
}
