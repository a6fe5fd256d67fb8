package safehttp

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// A silentNetwork counts its open sockets. Each gets the greeting, and then nothing.
type silentNetwork struct {
	neverConnects bool
	greeting      string

	open, dials, overLimit atomic.Int32
}

type countedConn struct {
	net.Conn
	closed func()
}

func (c countedConn) Close() error {
	c.closed()
	return c.Conn.Close()
}

func (n *silentNetwork) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	n.dials.Add(1)
	open := n.open.Add(1)
	if open > maxActivePerSite {
		n.overLimit.Add(1)
	}
	closed := sync.OnceFunc(func() { n.open.Add(-1) })
	if n.neverConnects {
		<-ctx.Done()
		closed()
		return nil, ctx.Err()
	}
	near, far := net.Pipe()
	go func() {
		_, _ = far.Read(make([]byte, 4096))
		if n.greeting != "" {
			_, _ = io.WriteString(far, n.greeting)
		}
		_, _ = io.Copy(io.Discard, far)
	}()
	return countedConn{near, closed}, nil
}

func TestASocketClosesWithItsFetch(t *testing.T) {
	for stage, tt := range map[string]struct {
		proxy, greeting string
		neverConnects   bool
	}{
		"connecting":                {neverConnects: true},
		"TLS handshake":             {},
		"CONNECT":                   {proxy: "http"},
		"TLS handshake in a tunnel": {proxy: "http", greeting: "HTTP/1.1 200 OK\r\n\r\n"},
		"TLS handshake with proxy":  {proxy: "https"},
		"SOCKS handshake":           {proxy: "socks5"},
	} {
		t.Run(stage, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var options Options
				if tt.proxy != "" {
					options.Proxy = &url.URL{Scheme: tt.proxy, Host: "proxy.example:1"}
				}
				c, network := New(options), &silentNetwork{neverConnects: tt.neverConnects, greeting: tt.greeting}
				guarded := c.transport.(*guardedTransport)
				for _, transport := range []*http.Transport{guarded.direct, guarded.proxied} {
					if transport != nil {
						transport.DialContext = dialForFetch(network.dial)
					}
				}
				// Most of these get their turn just before their time is up.
				var wg sync.WaitGroup
				for i := range 3 * maxActivePerSite {
					wg.Go(func() { _, _ = c.Get(t.Context(), fmt.Sprintf("https://slow.example/%d", i), 1) })
					time.Sleep(time.Millisecond)
				}
				wg.Wait()
				synctest.Wait()
				if network.dials.Load() != 3*maxActivePerSite || network.overLimit.Load() != 0 || network.open.Load() != 0 {
					t.Errorf("of %d sockets, %d were over the limit and %d are still open",
						network.dials.Load(), network.overLimit.Load(), network.open.Load())
				}
			})
		})
	}
}
