package guard

import (
	"bufio"
	"net"
	"net/http"
	"strings"
	"time"
)

// writeGrace is how long a handler that has begun its answer may still write after its caller
// has lost access.
const writeGrace = time.Second

// A response is the ResponseWriter that the handler gets. It binds the session ID that goes out,
// and puts the guard's refusal in place of an answer that had not begun when access was lost.
type response struct {
	unprintable
	http.ResponseWriter
	stream *stream
	// begun changes under stream.mu, and only on the handler's side, which may read it without.
	begun bool
	// replaced is set once the guard has answered in the handler's place.
	replaced bool
	// mayNameEndpoint is set until the first write of the answer to a GET.
	mayNameEndpoint bool
}

// begin is called before anything is sent. After an error, nothing may be.
func (w *response) begin() error {
	s := w.stream
	if !w.begun {
		s.runDeferredChecks()
		s.mu.Lock()
		w.begun, w.replaced = true, s.lost.Load() != nil
		s.mu.Unlock()
		if w.replaced {
			w.refuse(s.lost.Load().cause)
		} else {
			s.bindResponse(w.Header())
		}
	}
	if lost := s.lost.Load(); lost != nil && (w.replaced || time.Since(lost.at) >= writeGrace) {
		return lost.cause
	}
	return nil
}

func (w *response) refuse(cause *Error) {
	// These describe the handler's answer. Other headers may be an outer middleware's.
	for _, name := range []string{SessionHeader, "Content-Length", "Content-Encoding", "Etag", "Last-Modified"} {
		w.Header().Del(name)
	}
	w.stream.guard.WriteError(w.ResponseWriter, cause)
}

func (w *response) WriteHeader(status int) {
	isInterim := status < http.StatusOK && status != http.StatusSwitchingProtocols
	if isInterim && !w.begun {
		w.stream.bindResponse(w.Header())
	} else if err := w.begin(); err != nil {
		return
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *response) Write(p []byte) (int, error) {
	if err := w.begin(); err != nil {
		return 0, err
	}
	sent := p
	// Any other answer may be a file of the caller's, made to have someone else's ID bound to them.
	if w.mayNameEndpoint && strings.HasPrefix(w.Header().Get("Content-Type"), "text/event-stream") {
		sent = w.stream.bindEndpoint(p)
	}
	w.mayNameEndpoint = false
	n, err := w.ResponseWriter.Write(sent)
	return min(n, len(p)), err
}

// Flush implements [http.Flusher].
func (w *response) Flush() { _ = w.FlushError() }

// FlushError is what [http.ResponseController.Flush] calls.
func (w *response) FlushError() error {
	if err := w.begin(); err != nil {
		return err
	}
	return http.NewResponseController(w.ResponseWriter).Flush()
}

// Hijack implements [http.Hijacker].
func (w *response) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	if err := w.begin(); err != nil {
		return nil, nil, err
	}
	return http.NewResponseController(w.ResponseWriter).Hijack()
}

// Unwrap lets [http.ResponseController] reach all else that the writer can do.
func (w *response) Unwrap() http.ResponseWriter { return w.ResponseWriter }
