package cli_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/doctor"
	"github.com/gooauthmcp/go-oauthmcp/internal/e2e/harness"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
)

const (
	publicOrigin = "https://" + harness.PublicHost
	publicURL    = publicOrigin + "/mcp"
)

func TestDoctorPassesFullserver(t *testing.T) {
	oauthmcp := newCommand(t)
	for name, flags := range map[string][]string{"direct": {"-demo-login"}, "with public discovery": {"-demo-login", "-public-discovery"}} {
		t.Run(name, func(t *testing.T) {
			server := harness.StartServer(t, harness.ServerConfig{Flags: flags})
			if output, status := oauthmcp.run(t, "doctor", server.Resource); status != 0 || !strings.HasSuffix(output, "PASS "+server.Resource+"\n") {
				t.Errorf("it exited with %d:\n%s", status, output)
			}
		})
	}
	for name, issuer := range map[string]string{"behind nginx": publicOrigin, "with an issuer that has a path": publicOrigin + "/accounts/eu"} {
		t.Run(name, func(t *testing.T) {
			if report := behindNginx(t, oauthmcp, issuer, "").doctor(t, publicURL); !report.OK || len(report.Findings) > 0 {
				t.Errorf("got %+v", report.Findings)
			}
		})
	}
}

func TestDoctorNamesTheCauseBehindNginx(t *testing.T) {
	oauthmcp := newCommand(t)
	for _, tc := range []struct{ name, issuer, mistake, finding, text string }{
		{"no public URL", "", "", "wrong-public-url", "http://127.0.0.1:"},
		{"another public URL", "https://old.example.test", "", "wrong-public-url", "old.example.test"},
		{"hidden /.well-known", publicOrigin, `location /.well-known/ { return 404; }`, "no-resource-metadata", "/.well-known/"},
		{"a rule against dot files", publicOrigin, `location ~ /\. { deny all; }`, "no-resource-metadata", "403"},
		{"a home page for every path", publicOrigin, `location /.well-known/ { default_type text/html; return 200 "<p>Welcome"; }`, "no-resource-metadata", "text/html"},
		{"hidden server metadata", publicOrigin + "/auth", `location ~ /(oauth-authorization-server|openid-configuration) { return 404; }`, "no-server-metadata", "/auth"},
		{"dropped WWW-Authenticate", publicOrigin, `proxy_hide_header WWW-Authenticate;`, "no-challenge", "WWW-Authenticate"},
		{"dropped Authorization", publicOrigin, `proxy_set_header Authorization "";`, "authorization-dropped", "Authorization"},
		{"a dropped query", publicOrigin, `location /oauth/ { proxy_pass BACKEND$uri; }`, "query-dropped", "query"},
		{"a stripped prefix", publicOrigin, `location /oauth/authorize { proxy_pass BACKEND/authorize; }`, "broken-endpoint", "authorization_endpoint"},
		{"a hidden token endpoint", publicOrigin, `location = /oauth/token { return 404; }`, "broken-endpoint", "token_endpoint"},
		{"hidden registration", publicOrigin, `location = /oauth/register { return 404; }`, "broken-endpoint", "registration_endpoint"},
		{"an added slash", publicOrigin, `location /mcp/ { proxy_pass BACKEND; }`, "redirect", "301"},
		{"401 turned into a login page", publicOrigin, `proxy_intercept_errors on; error_page 401 ` + publicOrigin + `/login;`, "redirect", "/login"},
		{"the proxy's own login", publicOrigin, `auth_basic staging; auth_basic_user_file /dev/null;`, "blocked", "Basic"},
		{"a server that is down", publicOrigin, `location /mcp { proxy_pass http://unix:missing.sock; }`, "outage", "502"},
		{"a rewritten issuer", publicOrigin, `sub_filter_types *; sub_filter '"issuer": "` + publicOrigin + `' '"issuer": "` + publicOrigin + `/';`, "issuer-mismatch", "final slash"},
		{"no S256", publicOrigin, `sub_filter_types *; sub_filter S256 plain;`, "pkce", "S256"},
		{"CORS twice", publicOrigin, `add_header Access-Control-Allow-Origin * always;`, "cors", "2 times"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			report := behindNginx(t, oauthmcp, tc.issuer, tc.mistake).doctor(t, "-origin", "https://app.example.test", publicURL)
			named := slices.ContainsFunc(report.Findings, func(f doctor.Finding) bool {
				return f.ID == tc.finding && f.Severity == doctor.Error && strings.Contains(f.Problem, tc.text)
			})
			if report.OK || !named {
				t.Errorf("want the error %s with %q, got %+v", tc.finding, tc.text, report.Findings)
			}
		})
	}
}

// behindNginx serves fullserver at publicOrigin, and returns a command that trusts its certificate.
func behindNginx(t *testing.T, c command, issuer, mistake string) command {
	server := harness.StartServer(t, harness.ServerConfig{Issuer: issuer, Flags: []string{"-demo-login"}})
	dir := t.TempDir()
	certificate, config := filepath.Join(dir, "server.pem"), filepath.Join(dir, "nginx.conf")
	harness.WriteFile(t, certificate, selfSigned(t))
	template, err := os.ReadFile("testdata/nginx.conf")
	expect.NoError(t, err)
	harness.WriteFile(t, config, strings.ReplaceAll(strings.Replace(string(template), "MISTAKE", mistake, 1), "BACKEND", server.URL))
	harness.Start(t, exec.Command("nginx", "-p", dir, "-c", config, "-e", "stderr")).AwaitListening("127.0.0.1:443")
	c.env = []string{"SSL_CERT_FILE=" + certificate}
	return c
}

// selfSigned returns a certificate and its key, in PEM.
func selfSigned(t *testing.T) string {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	expect.NoError(t, err)
	template := &x509.Certificate{DNSNames: []string{harness.PublicHost}, NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	expect.NoError(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	expect.NoError(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})) +
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))
}
