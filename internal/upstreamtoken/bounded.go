package upstreamtoken

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"
)

// answerTimeout is less than the minute after which MCP clients commonly give up on a tool, so that
// an API that hangs counts as an outage, and not as a caller who has left.
const answerTimeout = 30 * time.Second

var errNoAnswer = fmt.Errorf("oauthmcp: the provider's API did not answer in %v; to wait longer, give the context a deadline: %w",
	answerTimeout, context.DeadlineExceeded)

// A BoundedTransport ends its requests when Context ends, since one that is made by [http.Client.Get]
// has no context of its own. Without any deadline, it waits answerTimeout for a response to begin,
// counted from the last progress of an upload. The request that Base gets has the reason as its [context.Cause].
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
	r = r.WithContext(ctx)
	if !hasDeadline(t.Context) && !hasDeadline(ctx) {
		wait := &answerWait{timer: time.AfterFunc(answerTimeout, func() { cancel(errNoAnswer) })}
		defer wait.stop()
		wait.followUpload(r)
	}

	resp, err := t.Base.RoundTrip(r)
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

// An answerWait is the timer of a request whose response has yet to begin.
type answerWait struct {
	mu      sync.Mutex
	timer   *time.Timer
	stopped bool
}

// followUpload restarts the wait whenever some of r's body is taken to be sent.
func (w *answerWait) followUpload(r *http.Request) {
	if r.Body == nil || r.Body == http.NoBody {
		return
	}
	r.Body = uploadBody{r.Body, w}
	if getBody := r.GetBody; getBody != nil { // for a retry on another connection
		r.GetBody = func() (io.ReadCloser, error) {
			body, err := getBody()
			if err != nil {
				return nil, err
			}
			return uploadBody{body, w}, nil
		}
	}
}

func (w *answerWait) restart() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.stopped { // an upload can go on after the response has begun
		w.timer.Reset(answerTimeout)
	}
}

func (w *answerWait) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopped = true
	w.timer.Stop()
}

type uploadBody struct {
	io.ReadCloser
	wait *answerWait
}

func (b uploadBody) Read(p []byte) (int, error) {
	defer b.wait.restart()
	return b.ReadCloser.Read(p)
}

// A releasingBody keeps its request's context until it is closed or read to its end. With net/http
// alone, either frees all that a request holds.
type releasingBody struct {
	io.ReadCloser
	release func()
}

func (b releasingBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err == io.EOF {
		b.release()
	}
	return n, err
}

func (b releasingBody) Close() error {
	defer b.release()
	return b.ReadCloser.Close()
}
