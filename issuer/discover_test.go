package issuer_test

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/issuer"
)

func TestDiscover(t *testing.T) {
	withPath := func(at string) func(*site) {
		return func(s *site) {
			s.metadata.Issuer += "/t1"
			s.resource.AuthorizationServers[0] += "/t1"
			s.move(metadataPath, at)
		}
	}
	for name, tt := range map[string]struct {
		bend   func(*site)
		scopes string
	}{
		"challenge": {func(*site) {}, "read"},
		"challenge with an address of its own": {func(s *site) {
			s.challenge = `Bearer resource_metadata="` + s.url + `/meta"`
			s.move(resourcePath+"/mcp", "/meta")
		}, "read write"},
		"challenge without an address": {func(s *site) { s.challenge = `Bearer scope="write"` }, "write"},
		"public server":                {func(s *site) { s.routes["/mcp"] = reply(200, nil) }, "read write"},
		"root document for the path": {func(s *site) {
			s.challenge = ""
			s.move(resourcePath+"/mcp", resourcePath)
		}, "read write"},
		"root document for the origin": {func(s *site) {
			s.challenge, s.resource.Resource = "", s.url
			s.move(resourcePath+"/mcp", resourcePath)
		}, "read write"},
		"home page at the first address": {func(s *site) {
			s.move(metadataPath, "/.well-known/openid-configuration")
			s.routes[metadataPath] = func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>") }
		}, "read"},
		"inserted OAuth path":  {withPath(metadataPath + "/t1"), "read"},
		"inserted OpenID path": {withPath("/.well-known/openid-configuration/t1"), "read"},
		"appended OpenID path": {withPath("/t1/.well-known/openid-configuration"), "read"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			tt.bend(s)
			got, err := newClient().Discover(t.Context(), s.url+"/mcp?profile=1")
			if err != nil {
				t.Fatal(err)
			}
			if got.Issuer() != s.metadata.Issuer || got.Resource() != s.resource.Resource || strings.Join(got.Scopes(), " ") != tt.scopes {
				t.Errorf("got %s, %s, %q", got.Issuer(), got.Resource(), got.Scopes())
			}
		})
	}
}

func TestDiscoverRefuses(t *testing.T) {
	for name, tt := range map[string]struct {
		bend     func(s, other *site)
		cause    string
		mismatch bool
	}{
		"another server's resource": {func(s, o *site) { s.resource = o.resource }, "is for resource", true},
		"another server's document": {func(s, o *site) { s.challenge = o.challenge }, "is for resource", true},
		"another path's resource":   {func(s, _ *site) { s.resource.Resource += "2" }, "is for resource", true},
		"the origin, at the path":   {func(s, _ *site) { s.resource.Resource = s.url }, "is for resource", true},
		"no resource":               {func(s, _ *site) { s.resource.Resource = "" }, "is for resource", true},
		"another issuer's name":     {func(s, o *site) { s.metadata.Issuer = o.id() }, "is for issuer", true},
		"issuer with a slash":       {func(s, _ *site) { s.metadata.Issuer += "/" }, "is for issuer", true},
		"no issuer":                 {func(s, _ *site) { s.resource.AuthorizationServers = nil }, "no authorization server", false},
		"issuer with a query":       {func(s, _ *site) { s.resource.AuthorizationServers[0] += "?a" }, "query", false},
		"no PKCE":                   {func(s, _ *site) { s.metadata.CodeChallengeMethodsSupported = nil }, "S256", false},
		"plain PKCE":                {func(s, _ *site) { s.metadata.CodeChallengeMethodsSupported[0] = "plain" }, "S256", false},
		"no token endpoint":         {func(s, _ *site) { s.metadata.TokenEndpoint = "" }, "token_endpoint", false},
		"http token endpoint":       {func(s, _ *site) { s.metadata.TokenEndpoint = "http://a.example/t" }, "must use https", false},
		"http registration":         {func(s, _ *site) { s.metadata.RegistrationEndpoint = "http://a.example/r" }, "must use https", false},
		"script to open":            {func(s, _ *site) { s.metadata.AuthorizationEndpoint = "javascript:alert(1)" }, "authorization_endpoint", false},
		"huge document":             {func(s, _ *site) { s.resource.ResourceName = strings.Repeat("x", 256<<10) }, "256 KiB", false},
		"ill-typed document":        {func(s, _ *site) { s.routes[metadataPath] = reply(200, object{"issuer": 1}) }, "invalid metadata", false},
		"redirected document":       {func(s, o *site) { s.routes[metadataPath] = redirect(o.url + metadataPath) }, "status 307", false},
		"MCP server down":           {func(s, _ *site) { s.routes["/mcp"] = reply(502, nil) }, "status 502", false},
		"outage before a fallback": {func(s, _ *site) {
			s.move(metadataPath, "/.well-known/openid-configuration")
			s.routes[metadataPath] = reply(503, nil)
		}, "status 503", false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			tt.bend(s, newSite(t))
			_, err := newClient().Discover(t.Context(), s.url+"/mcp")
			expect.ErrorWith(t, err, tt.cause)
			if errors.Is(err, issuer.ErrMismatch) != tt.mismatch {
				t.Errorf("got %v, want ErrMismatch to be %t", err, tt.mismatch)
			}
		})
	}
}

func TestRemoteServer(t *testing.T) {
	local := newSite(t)
	for name, tt := range map[string]struct {
		bend  func(*site)
		cause string
	}{
		"honest":            {func(*site) {}, ""},
		"loopback document": {func(s *site) { s.challenge = local.challenge }, "on loopback"},
		"loopback issuer":   {func(s *site) { s.resource.AuthorizationServers[0] = local.id() }, "on loopback"},
		"loopback endpoint": {func(s *site) { s.metadata.TokenEndpoint = local.url }, "on loopback"},
		"apex resource":     {func(s *site) { s.resource.Resource = "https://example.com/mcp" }, "is for resource"},
		"apex issuer":       {func(s *site) { s.metadata.Issuer = "https://example.com" }, "is for issuer"},
	} {
		t.Run(name, func(t *testing.T) {
			s := &site{}
			s.init("https://api.example.com")
			tt.bend(s)
			c := &issuer.Client{HTTPClient: &http.Client{Transport: s}}
			if _, err := c.Discover(t.Context(), s.url+"/mcp"); tt.cause != "" {
				expect.ErrorWith(t, err, tt.cause)
			} else if err != nil {
				t.Error(err)
			}
		})
	}
}

// Discover only reads the endpoints, so none of these hosts is contacted.
func TestRemoteServerCannotNameThisMachine(t *testing.T) {
	for host, refused := range map[string]bool{
		"localhost.": true, "app.LOCALHOST": true, "[::ffff:127.0.0.1]": true, "[::1%25lo]": true,
		"0.0.0.0": true, "[::]": true, "127.1": true, "2130706433": true, "0x7f.0x1": true, "127.0.0.1.": true,
		"localhost.example": false, "1password.example.": false, "1.0.0.1": false, "[2606::1]": false,
	} {
		s := &site{}
		s.init("https://api.example.com")
		s.metadata.TokenEndpoint = "https://" + host + "/token"
		_, err := (&issuer.Client{HTTPClient: &http.Client{Transport: s}}).Discover(t.Context(), s.url+"/mcp")
		if refused {
			expect.ErrorWith(t, err, "on loopback")
		} else if err != nil {
			t.Errorf("%s: %v", host, err)
		}
	}
}

func TestServerUnderLocalhostCanNameItself(t *testing.T) {
	s := &site{}
	s.init("https://app.localhost")
	if _, err := (&issuer.Client{HTTPClient: &http.Client{Transport: s}}).Discover(t.Context(), s.url+"/mcp"); err != nil {
		t.Error(err)
	}
}

func TestDiscoverPrefersKnownIssuer(t *testing.T) {
	s, second := newSite(t), newSite(t)
	s.resource.AuthorizationServers = []issuer.ID{s.id(), second.id()}
	for want, credentials := range map[issuer.ID][]issuer.Credentials{
		s.id():      nil,
		second.id(): {{Issuer: second.id(), ClientID: "app"}},
	} {
		got, err := (&issuer.Client{Credentials: credentials}).Discover(t.Context(), s.url+"/mcp")
		if err != nil || got.Issuer() != want {
			t.Errorf("got %v, %v; want issuer %s", got, err, want)
		}
	}
}
