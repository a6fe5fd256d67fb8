package issuer_test

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/issuer"
)

// The addresses in these tests are labels: a fake dialer connects each to the test's own server.
const publicIP, privateIP = "1.0.0.1", "10.0.0.1"

type labelledConn struct {
	net.Conn
	ip string
}

func (c labelledConn) RemoteAddr() net.Addr {
	return net.TCPAddrFromAddrPort(netip.AddrPortFrom(netip.MustParseAddr(c.ip), 443))
}

// fakeNetwork returns a client to which h seems to be at the address that resolve gives each host.
func fakeNetwork(t *testing.T, h http.Handler, resolve func(host string) string) *issuer.Client {
	server := httptest.NewUnstartedServer(h)
	server.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	server.EnableHTTP2 = true
	server.StartTLS()
	t.Cleanup(server.Close)
	roots := server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs
	c := newClient()
	c.HTTPClient = &http.Client{Transport: &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: "example.com"},
		DialContext: func(_ context.Context, _, address string) (net.Conn, error) {
			conn, err := net.Dial("tcp", server.Listener.Addr().String())
			return labelledConn{conn, resolve(strings.TrimSuffix(address, ":443"))}, err
		},
	}}
	return c
}

func trySignIn(t *testing.T, c *issuer.Client, s *site) error {
	server, err := c.Discover(t.Context(), s.url+"/mcp")
	if err != nil {
		return err
	}
	flow, err := c.Begin(t.Context(), server)
	if err != nil {
		return err
	}
	callback := s.approval(flow)
	callback.Set("iss", string(server.Issuer()))
	_, err = flow.Finish(t.Context(), callback)
	return err
}

func TestOnlyAPrivateServerLeadsToAPrivateAddress(t *testing.T) {
	bends := map[string]func(s *site, origin string){
		"resource metadata": func(s *site, origin string) { s.challenge = strings.Replace(s.challenge, s.url, origin, 1) },
		"issuer": func(s *site, origin string) {
			s.resource.AuthorizationServers[0], s.metadata.Issuer = issuer.ID(origin), issuer.ID(origin)
		},
		"registration": func(s *site, origin string) { s.metadata.RegistrationEndpoint = origin + "/register" },
		"token":        func(s *site, origin string) { s.metadata.TokenEndpoint = origin + "/token" },
	}
	for name, tc := range map[string]struct {
		mcpIP, host, ip string
		credentialsAt   string
		refused         bool
	}{
		"a public name":               {publicIP, "auth.example.com", publicIP, "", false},
		"a private address":           {publicIP, privateIP, privateIP, "", true},
		"a name that leads to one":    {publicIP, "auth.example.com", privateIP, "", true},
		"a name that leads here":      {publicIP, "auth.example.com", "127.0.0.1", "", true},
		"a private server's address":  {privateIP, privateIP, privateIP, "", false},
		"a private server's name":     {privateIP, "auth.example.com", privateIP, "", false},
		"a name, by a local tunnel":   {"127.0.0.1", "auth.example.com", "127.0.0.1", "", false},
		"an address, by that tunnel":  {"127.0.0.1", privateIP, "127.0.0.1", "", true},
		"the host of Credentials":     {publicIP, "auth.example.com", privateIP, "https://auth.example.com/own", false},
		"Credentials at another port": {publicIP, "auth.example.com", privateIP, "https://auth.example.com:8443", true},
	} {
		for part, bend := range bends {
			t.Run(name+"/"+part, func(t *testing.T) {
				s := &site{}
				s.init("https://mcp.example.com")
				bend(s, "https://"+tc.host)
				c := fakeNetwork(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if tc.refused && r.Host == tc.host {
						t.Errorf("%s got a request for %s", r.Host, r.URL)
					}
					s.ServeHTTP(w, r)
				}), func(host string) string {
					if host == tc.host {
						return tc.ip
					}
					return tc.mcpIP
				})
				if tc.credentialsAt != "" {
					c.Credentials = []issuer.Credentials{{Issuer: issuer.ID(tc.credentialsAt), ClientID: "app"}}
				}
				if err := trySignIn(t, c, s); tc.refused {
					expect.ErrorWith(t, err, "not a public address; if the issuer there is yours, give the client Credentials")
				} else if err != nil {
					t.Error(err)
				}
			})
		}
	}
}

func TestAServerCannotTurnPrivateAfterItsFirstAnswer(t *testing.T) {
	s := &site{}
	s.init("https://mcp.example.com")
	c := fakeNetwork(t, s, func(string) string {
		if len(s.received("/")) == 0 {
			return publicIP
		}
		return privateIP
	})
	expect.ErrorWith(t, trySignIn(t, c, s), "not a public address")
	if got := s.received("/"); len(got) != 1 {
		t.Errorf("the server got %v, want the probe alone", got)
	}
}

func TestAPrivateProxyMakesNoServerPrivate(t *testing.T) {
	s := &site{}
	s.init("https://mcp.example.com")
	c := fakeNetwork(t, s, func(string) string { return privateIP })
	transport := c.HTTPClient.Transport.(*http.Transport)
	transport.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: "proxy.example.com"})
	dial := transport.DialContext
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		return &tunnel{Conn: conn}, err
	}
	if err := trySignIn(t, c, s); err != nil {
		t.Fatal(err)
	}
	s.metadata.TokenEndpoint = "https://" + privateIP + "/token"
	expect.ErrorWith(t, trySignIn(t, c, s), "not a public address")
}

// A tunnel answers a CONNECT itself, and then is its connection.
type tunnel struct {
	net.Conn
	asked, answered bool
}

func (c *tunnel) Write(p []byte) (int, error) {
	if !c.asked {
		c.asked = true
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func (c *tunnel) Read(p []byte) (int, error) {
	if !c.answered {
		c.answered = true
		return copy(p, "HTTP/1.1 200 OK\r\n\r\n"), nil
	}
	return c.Conn.Read(p)
}

func TestALineEndInCredentialsIsNamed(t *testing.T) {
	s := newSite(t)
	for want, cr := range map[string]issuer.Credentials{
		`Credentials[0].ClientID has the character "\r"`:     {Issuer: s.id(), ClientID: "app\r"},
		`Credentials[0].ClientSecret has the character "\n"`: {Issuer: s.id(), ClientID: "app", ClientSecret: "secret\n"},
	} {
		c := newClient()
		c.Credentials = []issuer.Credentials{cr}
		expect.ErrorWith(t, trySignIn(t, c, s), want)
	}
}

func TestAPublicServerMaySpeakHTTP2(t *testing.T) {
	s := &site{}
	s.init("https://mcp.example.com")
	c := fakeNetwork(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ProtoMajor != 2 {
			t.Errorf("%s came by %s", r.URL, r.Proto)
		}
		s.ServeHTTP(w, r)
	}), func(string) string { return publicIP })
	c.HTTPClient.Transport.(*http.Transport).ForceAttemptHTTP2 = true
	if err := trySignIn(t, c, s); err != nil {
		t.Error(err)
	}
}
