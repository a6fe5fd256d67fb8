package guard

import "io"

// A streamBody keeps from the handler a call whose body the client held back until after it had
// lost access. A read deadline would do that too, but also fail the connection's later requests.
type streamBody struct {
	unprintable
	io.ReadCloser
	stream *stream
}

func (b *streamBody) Read(p []byte) (int, error) {
	b.stream.runDeferredChecks()
	n, err := b.ReadCloser.Read(p)
	if lost := b.stream.lost.Load(); lost != nil {
		return 0, lost.cause
	}
	return n, err
}
