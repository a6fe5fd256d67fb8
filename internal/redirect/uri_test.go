package redirect_test

import (
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/redirect"
)

func TestWhereAURILeads(t *testing.T) {
	for _, tt := range []struct {
		raw, destination, answer string
		onDevice                 bool
	}{
		{"https://App.Example/Cb?team=7", "app.example", "https://app.example/Cb?team=7&state=a%20b", false},
		{"https://bücher.example:8443/ü", "xn--bcher-kva.example:8443", "https://xn--bcher-kva.example:8443/%C3%BC?state=a%20b", false},
		{"https://localhost.example", "localhost.example", "https://localhost.example?state=a%20b", false},
		{"HTTP://LOCALHOST:7/", "localhost:7", "http://localhost:7/?state=a%20b", true},
		{"http://[0:0:0:0:0:0:0:1]:7/", "[::1]:7", "http://[::1]:7/?state=a%20b", true},
		{"https://app.localhost./", "app.localhost.", "https://app.localhost./?state=a%20b", true},
		{"https://[::ffff:127.0.0.1]/", "[::ffff:127.0.0.1]", "https://[::ffff:127.0.0.1]/?state=a%20b", true},
		{"https://localhost.localdomain/", "localhost.localdomain", "https://localhost.localdomain/?state=a%20b", false},
		{"com.example.app:/cb", "com.example.app:", "com.example.app:/cb?state=a%20b", true},
	} {
		u, err := redirect.Parse(tt.raw)
		if answer := u.With(url.Values{"state": {"a b"}}); err != nil || u.Destination() != tt.destination || answer != tt.answer || u.OnDevice() != tt.onDevice {
			t.Errorf("%s: %s, %s, %v, %v", tt.raw, u.Destination(), answer, u.OnDevice(), err)
		}
	}
}

// FuzzParse holds that an accepted URI leads where the consent page says, and carries the answer.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"https://app.example/cb?team=7", "http://127.0.0.1:33418", "http://[::1]:1/", "http://[::ffff:127.0.0.1]/", "https://bücher.example:/ü",
		"http://localhost.evil.example/", "http://127.0.0.1@evil.example/", `https://a\@b/`, "https://0x7f.1/", "editor://x/cb", "https://a/?%63ode=1",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		u, err := new(redirect.Policy).Check(raw)
		if err != nil {
			return
		}
		location := u.With(url.Values{"code": {"c"}})
		to, err := url.Parse(location)
		if err != nil || u.String() != raw || to.User != nil || to.Host != u.Destination() ||
			strings.ContainsFunc(location, func(r rune) bool { return r <= ' ' || r > '~' || r == '\\' || r == '#' }) {
			t.Fatalf("%q leads to %q, shown as %q: %v", raw, location, u.Destination(), err)
		}
		if codes := to.Query()["code"]; len(codes) != 1 || codes[0] != "c" {
			t.Errorf("%q has the codes %q", location, codes)
		}
		addr, _ := netip.ParseAddr(to.Hostname())
		loopback := to.Hostname() == "localhost" || (addr.IsLoopback() && !addr.Is4In6())
		if to.Scheme != "https" && (to.Scheme != "http" || !loopback || !u.OnDevice()) {
			t.Errorf("%q is not safe", location)
		}
		if same, err := redirect.Parse(u.Pattern()); len(raw) < 2048 && (err != nil || same.Host != u.Host) {
			t.Errorf("%q also matches %q: %v", raw, u.Pattern(), err)
		}
	})
}
