package guard

import (
	"io"
	"net/http"
	"time"
)

// attach returns a copy of r that runs in the stream.
func (s *stream) attach(r *http.Request) *http.Request {
	r = r.WithContext(s)
	if r.Body != nil && r.Body != http.NoBody {
		s.body = streamBody{ReadCloser: r.Body, stream: s}
		r.Body = &s.body
	}
	return r
}

// A streamBody keeps from the handler a call whose body the client held back until after it had
// lost access. A read deadline would do that too, but also fail the connection's later requests.
type streamBody struct {
	unprintable
	io.ReadCloser
	stream *stream
}

func (b *streamBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	s := b.stream
	lost := s.lost.Load()
	if lost == nil {
		return n, err
	}
	// MCP servers answer an unreadable body with 400, on which clients give their session up.
	// A request that is cut off they send again, and then the guard says what is wrong.
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failWritesIn(-time.Second)
	return 0, lost
}
