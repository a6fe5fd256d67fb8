package netpolicy

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/netip"
	"slices"
	"sync/atomic"
)

// A Network is where a server was found.
type Network int32

const (
	// Public is the Internet.
	Public Network = iota
	// Private is anywhere else.
	Private
	// Hidden is behind a proxy or a tunnel, under a public name.
	Hidden
)

// Locate sends req, and reports where its server is. That is judged by the address that answered,
// and not by a second lookup, for which the name's owner could choose another answer.
func Locate(hc *http.Client, req *http.Request) (*http.Response, Network, error) {
	var network atomic.Int32
	switch {
	case Policy{}.CheckHost(req.URL.Hostname()) != nil:
		network.Store(int32(Private))
	case !dialsDirectly(hc.Transport, req):
		network.Store(int32(Hidden))
	default:
		req = req.WithContext(httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{
			GotConn: func(info httptrace.GotConnInfo) { network.Store(int32(networkOf(info.Conn))) },
		}))
	}
	resp, err := hc.Do(req)
	return resp, Network(network.Load()), err
}

func networkOf(conn net.Conn) Network {
	peer, err := netip.ParseAddrPort(conn.RemoteAddr().String())
	switch {
	case err != nil, peer.Addr().IsLoopback():
		return Hidden
	case Policy{}.admits(peer.Addr()):
		return Public
	}
	return Private
}

// SendPublic sends req as base would, unless its host resolves to an address that is not public.
// It cannot tell if others do the resolving: a proxy, or a base that is no [http.Transport].
func SendPublic(base http.RoundTripper, req *http.Request) (*http.Response, error) {
	if !dialsDirectly(base, req) {
		return base.RoundTrip(req)
	}
	t := base.(*http.Transport).Clone()
	t.DisableKeepAlives = true // nobody would close this copy's idle connections
	if t.DialContext == nil {
		t.DialContext = new(net.Dialer).DialContext
	}
	t.DialContext = dialPublic(t.DialContext)
	if t.DialTLSContext != nil {
		t.DialTLSContext = dialPublic(t.DialTLSContext)
	}
	// The copy offers HTTP/2 if base does, but with a dialer of its own speaks it only if told to.
	t.ForceAttemptHTTP2 = t.TLSClientConfig != nil && slices.Contains(t.TLSClientConfig.NextProtos, "h2")
	return t.RoundTrip(req)
}

// dialsDirectly reports whether base connects to the request's own host, in a way that
// [dialPublic] can wrap.
func dialsDirectly(base http.RoundTripper, req *http.Request) bool {
	t, ok := base.(*http.Transport)
	if !ok || t.Dial != nil || t.DialTLS != nil { //nolint:staticcheck // programs still set these
		return false
	}
	if t.Proxy == nil {
		return true
	}
	proxy, err := t.Proxy(req)
	return proxy == nil && err == nil
}

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// dialPublic stops a [net.Dialer] between its lookup and its first packet. Any other dialer's
// connection is closed before it carries a request.
func dialPublic(dial dialFunc) dialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		checkLookup := func(info httptrace.DNSDoneInfo) {
			for _, ip := range info.Addrs {
				if err := (Policy{}).CheckHost(ip.String()); err != nil {
					cancel(err)
				}
			}
		}
		conn, err := dial(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{DNSDone: checkLookup}), network, address)
		if cause := context.Cause(ctx); err != nil && errors.Is(cause, ErrNotPublic) {
			return nil, cause
		} else if err != nil {
			return nil, err
		}
		if err := (Policy{}).CheckDial(conn.RemoteAddr().String()); err != nil {
			_ = conn.Close()
			return nil, err
		}
		return conn, nil
	}
}
