package postgres

import (
	"io"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
)

// A proxy is a network, on loopback, that can drop all traffic. A connection that has met a
// partition stays silent for good, as if a firewall had forgotten it.
type proxy struct {
	port uint16
	// era counts partitions and healings, and so is odd during a partition.
	era atomic.Int64
}

func newProxy(t *testing.T, to *pgconn.Config) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	expect.NoError(t, err)
	p := &proxy{port: uint16(listener.Addr().(*net.TCPAddr).Port)}
	target := net.JoinHostPort(to.Host, strconv.Itoa(int(to.Port)))
	var relays sync.WaitGroup
	relays.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			relays.Go(func() { p.relay(t, client, target) })
		}
	})
	go func() {
		<-t.Context().Done()
		listener.Close()
	}()
	t.Cleanup(relays.Wait)
	return p
}

func (p *proxy) partition() { p.era.Add(1) }
func (p *proxy) heal()      { p.era.Add(1) }

func (p *proxy) relay(t *testing.T, client net.Conn, target string) {
	defer client.Close()
	if era := p.era.Load(); era%2 == 0 {
		server, err := net.Dial("tcp", target)
		if err != nil {
			return
		}
		defer server.Close()
		forward := func(to, from net.Conn) {
			_, _ = io.Copy(dropper{p, era, to}, from)
			if p.era.Load() == era {
				to.Close()
			}
		}
		go forward(server, client)
		go forward(client, server)
	}
	<-t.Context().Done()
}

type dropper struct {
	*proxy
	bornIn int64
	to     io.Writer
}

func (d dropper) Write(b []byte) (int, error) {
	if d.era.Load() != d.bornIn {
		return len(b), nil
	}
	return d.to.Write(b)
}
