package netproxy

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func echo(conn net.Conn) {
	defer conn.Close()
	_, _ = io.Copy(conn, conn)
}

// inMemory returns a proxy to an echo server, and a way to connect to it. It has no sockets, so
// it runs on a bubble's clock.
func inMemory(t *testing.T, link Link) (*Proxy, func() net.Conn) {
	p := newProxy(link, func() (net.Conn, error) {
		near, far := net.Pipe()
		go echo(far)
		return near, nil
	})
	t.Cleanup(p.cancel)
	return p, func() net.Conn {
		near, far := net.Pipe()
		go p.serve(far)
		synctest.Wait()
		return near
	}
}

// exchange sends n messages without waiting for answers, and returns when all have come back.
func exchange(t *testing.T, conn net.Conn, n, size int) time.Duration {
	start, sent := time.Now(), make([]byte, n*size)
	for i := range sent {
		sent[i] = byte(i / size)
	}
	go func() {
		for i := range n {
			_, _ = conn.Write(sent[i*size:][:size])
		}
	}()
	got := make([]byte, len(sent))
	if _, err := io.ReadFull(conn, got); err != nil || !bytes.Equal(got, sent) {
		t.Errorf("the echo differs: %v", err)
	}
	return time.Since(start)
}

func TestDelayDoesNotLimitThroughput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, connect := inMemory(t, Link{RoundTrip: 10 * time.Millisecond})
		conn := connect()
		for _, messages := range []int{1, 500} {
			if took := exchange(t, conn, messages, 1000); took != 10*time.Millisecond {
				t.Errorf("%d messages took %v", messages, took)
			}
		}
		p.SetLink(Link{})
		if took := exchange(t, conn, 1, 1000); took != 0 {
			t.Errorf("without a delay, a message took %v", took)
		}
	})
}

func TestCapIsSharedByAllConnections(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, connect := inMemory(t, Link{BytesPerSecond: 100_000})
		conns, start := []net.Conn{connect(), connect(), connect(), connect()}, time.Now()
		var wg sync.WaitGroup
		for _, conn := range conns {
			wg.Go(func() { exchange(t, conn, 10, 10_000) })
		}
		wg.Wait()
		if took := time.Since(start).Round(time.Second / 4); took != 8*time.Second {
			t.Errorf("800,000 bytes took %v", took)
		}
	})
}

func TestStallAndHeal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, connect := inMemory(t, Link{})
		before := connect()
		p.Stall()
		during := connect()
		time.AfterFunc(time.Minute, p.Heal)
		if took := exchange(t, before, 3, 10); took != time.Minute {
			t.Errorf("across a stall of a minute, an exchange took %v", took)
		}
		if took := exchange(t, connect(), 3, 10); took != 0 {
			t.Errorf("after the stall, an exchange took %v", took)
		}
		_, _ = io.WriteString(during, "hello")
		_ = during.SetReadDeadline(time.Now().Add(time.Hour))
		if _, err := during.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("a connection from during the stall: %v", err)
		}
	})
}

func TestOverSockets(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go echo(conn)
		}
	}()
	p, err := Start(listener.Addr().String(), Link{RoundTrip: time.Millisecond})
	if err != nil {
		t.Fatal(err)
	}
	connect := func() *net.TCPConn {
		conn, err := net.Dial("tcp", p.Addr())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		return conn.(*net.TCPConn)
	}

	halfClosed := connect()
	_, _ = io.WriteString(halfClosed, "hello")
	_ = halfClosed.CloseWrite()
	if got, err := io.ReadAll(halfClosed); string(got) != "hello" || err != nil {
		t.Errorf("after closing the sending half: %q, %v", got, err)
	}

	open := connect()
	exchange(t, open, 1, 10)
	p.Stall()
	if err := p.Close(); err != nil {
		t.Error(err)
	}
	if _, err := open.Read(make([]byte, 1)); err == nil {
		t.Error("a connection outlived Close")
	}
}

// Start connects to nothing, so the address is only read.
func TestTargetMustBeOnLoopback(t *testing.T) {
	if _, err := Start("192.0.2.1:5432", Link{}); err == nil || !strings.Contains(err.Error(), "not on loopback") {
		t.Errorf("got %v", err)
	}
}
