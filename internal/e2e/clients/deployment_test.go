package clients_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/e2e/harness"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
)

// accessTTL is short enough to wait for, and long enough for a slow client to
// use a token that it has just been given.
const accessTTL = 8 * time.Second

// A deployment is a running fullserver, and what it takes to reach it.
type deployment struct {
	*harness.Server
	env       []string          // for a client
	transport http.RoundTripper // for the browser
}

// forEachDeployment runs test against fullserver on its own, and then as it
// would be in production.
func forEachDeployment(t *testing.T, test func(*testing.T, *deployment)) {
	t.Run("direct", func(t *testing.T) { test(t, &deployment{Server: startServer(t, "", accessTTL)}) })
	t.Run("nginx", func(t *testing.T) { test(t, startBehindNginx(t, harness.PublicHost)) })
}

// startServer pins stand-ins for the vendors' metadata documents, which cannot
// be fetched from here.
func startServer(t *testing.T, issuer string, ttl time.Duration, more ...string) *harness.Server {
	return harness.StartServer(t, harness.ServerConfig{
		Issuer: issuer,
		Flags:  append([]string{"-demo-login", "-access-ttl", ttl.String(), "-pinned-documents", testdata(t, "documents.json")}, more...),
	})
}

// startBehindNginx serves an issuer with a path, at host, over TLS. It offers DPoP, so that
// each client that has none meets a challenge with two schemes too.
func startBehindNginx(t *testing.T, host string) *deployment {
	server := startServer(t, "https://"+host+"/accounts/eu", accessTTL, "-dpop")
	dir := t.TempDir()
	roots := writeCertificates(t, dir, host)
	template, err := os.ReadFile(testdata(t, "nginx.conf"))
	expect.NoError(t, err)
	config := filepath.Join(dir, "nginx.conf")
	harness.WriteFile(t, config, strings.Replace(string(template), "BACKEND", server.URL, 1))

	nginx := harness.Start(t, exec.Command("nginx", "-p", dir, "-c", config, "-e", "stderr"))
	nginx.AwaitListening("127.0.0.1:443")

	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.Proxy = nil
	transport.TLSClientConfig.RootCAs = roots
	t.Cleanup(transport.CloseIdleConnections)
	ca := filepath.Join(dir, "ca.pem")
	return &deployment{server, []string{"NODE_EXTRA_CA_CERTS=" + ca, "SSL_CERT_FILE=" + ca}, transport}
}

// writeCertificates writes ca.pem, and server.pem with its key. Some clients
// refuse a server certificate that is its own authority.
func writeCertificates(t *testing.T, dir, host string) *x509.CertPool {
	caKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	expect.NoError(t, err)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	expect.NoError(t, err)
	from, until := time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	ca := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Test authority"}, NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	leaf := &x509.Certificate{
		Subject: pkix.Name{CommonName: host}, NotBefore: from, NotAfter: until,
		DNSNames: []string{host}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	encode := func(label string, der []byte, err error) string {
		expect.NoError(t, err)
		return string(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der}))
	}
	der, err := x509.CreateCertificate(rand.Reader, ca, ca, caKey.Public(), caKey)
	caPEM := encode("CERTIFICATE", der, err)
	der, err = x509.CreateCertificate(rand.Reader, leaf, ca, key.Public(), caKey)
	leafPEM := encode("CERTIFICATE", der, err)
	der, err = x509.MarshalPKCS8PrivateKey(key)
	harness.WriteFile(t, filepath.Join(dir, "server.pem"), leafPEM+encode("PRIVATE KEY", der, err))
	harness.WriteFile(t, filepath.Join(dir, "ca.pem"), caPEM)

	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(caPEM))
	return roots
}

func testdata(t *testing.T, name string) string {
	path, err := filepath.Abs(filepath.Join("testdata", name))
	expect.NoError(t, err)
	return path
}
