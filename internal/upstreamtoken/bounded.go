package upstreamtoken

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"
)

// answerTimeout is less than the minute after which MCP clients commonly give up on a tool, so that
// an API that hangs counts as an outage, and not as a caller who has left.
const answerTimeout = 30 * time.Second

var errNoAnswer = fmt.Errorf("oauthmcp: the provider's API did not answer in %v; to wait longer, give the context a deadline: %w",
	answerTimeout, context.DeadlineExceeded)

// A BoundedTransport ends its requests when Context ends, since one that is made by [http.Client.Get]
// has no context of its own. Without any deadline, it waits answerTimeout for a response to begin.
// The request that Base gets has the reason as its [context.Cause].
type BoundedTransport struct {
	Context context.Context
	Base    http.RoundTripper
}

// RoundTrip implements [http.RoundTripper].
func (t BoundedTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(r.Context())
	stop := context.AfterFunc(t.Context, func() { cancel(t.Context.Err()) })
	release := func() {
		stop()
		cancel(nil)
	}
	if err := t.Context.Err(); err != nil {
		cancel(err) // AfterFunc would race with the request
	}
	if !hasDeadline(t.Context) && !hasDeadline(ctx) {
		timer := time.AfterFunc(answerTimeout, func() { cancel(errNoAnswer) })
		defer timer.Stop()
	}

	resp, err := t.Base.RoundTrip(r.WithContext(ctx))
	switch {
	case err != nil:
		if ctx.Err() != nil {
			err = context.Cause(ctx) // not every transport returns it
		}
		release()
		return nil, err
	case resp.Body == nil || resp.Body == http.NoBody || resp.StatusCode == http.StatusSwitchingProtocols:
		release() // the body of a 101 is the caller's connection, and has to stay writable
	default:
		resp.Body = releasingBody{resp.Body, release}
	}
	return resp, nil
}

func hasDeadline(ctx context.Context) bool {
	_, ok := ctx.Deadline()
	return ok
}

// A releasingBody keeps its request's context until it is closed.
type releasingBody struct {
	io.ReadCloser
	release func()
}

func (b releasingBody) Close() error {
	defer b.release()
	return b.ReadCloser.Close()
}
