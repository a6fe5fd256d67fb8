package harness

import (
	"crypto/rand"
	"encoding/base64"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"testing"
)

// ServerConfig says how to run fullserver.
type ServerConfig struct {
	Addr   string   // default 127.0.0.1:0
	Issuer string   // default http:// and the bound address
	Key    string   // from NewKey; default a new one
	Flags  []string // such as -demo-login
	Env    []string // NAME=value; nothing is inherited
}

// A Server is a running example, usually fullserver. Its log is its Output.
type Server struct {
	*Process
	URL      string // where it listens: http://HOST:PORT
	Issuer   string
	Resource string // the public URL of its MCP endpoint
}

// NewKey returns a key for servers that must honour each other's tokens.
func NewKey() string {
	key := make([]byte, 32)
	rand.Read(key)
	return base64.StdEncoding.EncodeToString(key)
}

// StartServer starts fullserver and waits until it is ready.
func StartServer(t testing.TB, config ServerConfig) *Server {
	t.Helper()
	binary := os.Getenv(fullserverVar)
	if binary == "" {
		t.Fatal("TestMain must call harness.Main or harness.MainIsolated")
	}
	if config.Addr == "" {
		config.Addr = "127.0.0.1:0"
	}
	if config.Key == "" {
		config.Key = NewKey()
	}
	flags := []string{"-addr", config.Addr}
	if config.Issuer != "" {
		flags = append(flags, "-issuer", config.Issuer)
	}
	cmd := exec.Command(binary, slices.Concat(flags, config.Flags)...)
	cmd.Env = append([]string{"OAUTHMCP_KEY=" + config.Key}, config.Env...)
	return StartExample(t, cmd, config.Issuer)
}

// StartExample starts a program of examples/ and waits until it is ready. An empty issuer is
// the address that it listens on.
func StartExample(t testing.TB, cmd *exec.Cmd, issuerURL string) *Server {
	t.Helper()
	s := &Server{Process: Start(t, cmd), Issuer: issuerURL}
	s.URL = s.Expect(`(?m)^listening on (http://\S+)\n`)[1]
	if s.Issuer == "" {
		s.Issuer = s.URL
	}
	issuer, err := url.Parse(s.Issuer)
	if err != nil {
		t.Fatal(err)
	}
	s.Resource = issuer.Scheme + "://" + issuer.Host + "/mcp"
	return s
}
