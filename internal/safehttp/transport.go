package safehttp

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/url"
	"syscall"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/loopback"
)

const maxHeaderBytes = 32 << 10

// A guardedTransport reaches only what its policy admits.
type guardedTransport struct {
	policy  policy
	direct  *http.Transport
	proxied *http.Transport // nil without a proxy
}

func newGuardedTransport(p policy, proxy *url.URL, roots *x509.CertPool, timeout time.Duration) *guardedTransport {
	t := &guardedTransport{policy: p}
	t.direct = newTransport(roots, &net.Dialer{
		Timeout: timeout,
		Control: func(_, address string, _ syscall.RawConn) error { return p.checkDial(address) },
	})
	if proxy != nil {
		// This one dials only the proxy, which the host chose and may well be private.
		t.proxied = newTransport(roots, &net.Dialer{Timeout: timeout})
		t.proxied.Proxy = http.ProxyURL(proxy)
	}
	return t
}

// newTransport speaks HTTP/1.1 and closes each connection after one request.
// Answers are cached, so a pool would hold sockets for strangers and save little.
func newTransport(roots *x509.CertPool, dialer *net.Dialer) *http.Transport {
	return &http.Transport{
		DialContext:            dialWithin(dialer),
		TLSClientConfig:        &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
		DisableKeepAlives:      true,
		MaxResponseHeaderBytes: maxHeaderBytes,
	}
}

// dialWithin makes the dialer's timeout a deadline for the whole connection, because
// net/http lets a TLS handshake, or a proxy's CONNECT, outlive its request.
func dialWithin(dialer *net.Dialer) func(ctx context.Context, network, address string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		deadline := time.Now().Add(dialer.Timeout)
		conn, err := dialer.DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		if err := conn.SetDeadline(deadline); err != nil {
			conn.Close()
			return nil, err
		}
		return conn, nil
	}
}

func (t *guardedTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	host := req.URL.Hostname()
	if err := t.policy.checkHost(host); err != nil {
		return nil, err
	}
	return t.routeTo(host).RoundTrip(req)
}

// routeTo sends loopback requests directly: through the proxy, they would reach the
// proxy's machine instead of this one.
func (t *guardedTransport) routeTo(host string) *http.Transport {
	if t.proxied == nil || loopback.Possible(host) {
		return t.direct
	}
	return t.proxied
}
