package safehttp

import (
	"context"
	"net"
	"sync"
)

// A socket ties a connection to its fetch. net/http lets a dial, a TLS handshake or a proxy's
// CONNECT outlive its request, so without this the limits on fetches would not bound sockets.
type socket struct {
	// fetch ends with the fetch. The context that net/http dials with does not.
	fetch context.Context

	mu    sync.Mutex // held during a dial
	conns []net.Conn
}

type socketKey struct{}

// withSocket returns the context for one fetch. Once closeSocket has returned, that fetch has
// no socket and can open none.
func withSocket(ctx context.Context) (_ context.Context, closeSocket func()) {
	ctx, cancel := context.WithCancel(ctx)
	s := &socket{fetch: ctx}
	return context.WithValue(ctx, socketKey{}, s), func() {
		cancel()
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, conn := range s.conns {
			conn.Close()
		}
	}
}

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// dialForFetch makes dial serve the socket of the request's context.
func dialForFetch(dial dialFunc) dialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		s := ctx.Value(socketKey{}).(*socket)
		s.mu.Lock()
		defer s.mu.Unlock()
		if err := s.fetch.Err(); err != nil {
			return nil, err
		}
		conn, err := dial(s.fetch, network, address)
		if err != nil {
			return nil, err
		}
		s.conns = append(s.conns, conn)
		return conn, nil
	}
}
