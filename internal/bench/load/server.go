package main

import (
	"bufio"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/bench/netproxy"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
)

// entitlementTTL is short, so that streams are checked several times in each scenario.
const entitlementTTL = 2 * time.Second

func buildServer(dir string) (program string, err error) {
	program = filepath.Join(dir, "fullserver")
	out, err := exec.Command("go", "build", "-o", program, "github.com/gooauthmcp/go-oauthmcp/examples/fullserver").CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("building fullserver: %w\n%s", err, out)
	}
	return program, nil
}

// A server is a fullserver process, with the provider at which its people sign in.
type server struct {
	url    string
	pid    int
	idp    *oauthmcptest.IdP
	client *http.Client
	// network is nil unless the store is distant.
	network *netproxy.Proxy
}

func (r *run) startNearStore(flags ...string) (*server, error) {
	store, err := r.emptyStore()
	if err != nil {
		return nil, err
	}
	return r.start(store, flags...)
}

func (r *run) startFarFromStore(flags ...string) (*server, error) {
	store, network, err := r.distantStore()
	if err != nil {
		return nil, err
	}
	s, err := r.start(store, flags...)
	if err != nil {
		return nil, err
	}
	s.network = network
	return s, nil
}

func (r *run) start(store *url.URL, flags ...string) (*server, error) {
	idp := &oauthmcptest.IdP{}
	provider := httptest.NewUnstartedServer(idp)
	idp.Issuer = "http://" + provider.Listener.Addr().String()
	provider.Start()
	r.atEnd(func() error { provider.Close(); return nil })

	// The limit on data counts what Go has mapped for use, and not what it has only reserved.
	cmd := exec.Command("prlimit", append([]string{
		fmt.Sprint("--data=", 1<<30), r.program, "-addr", "127.0.0.1:0", "-store", store.String(), "-allow-loopback-fetch",
		"-upstream-issuer", idp.Issuer, "-upstream-client-id", "load", "-entitlement-ttl", entitlementTTL.String(),
	}, flags...)...)
	cmd.Env = []string{"OAUTHMCP_KEY=" + base64.StdEncoding.EncodeToString(r.key[:])}
	log, err := os.CreateTemp(r.dir, "log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stderr = log
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	r.atEnd(func() error {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		if cmd.ProcessState.Exited() {
			text, err := os.ReadFile(log.Name())
			return errors.Join(err, fmt.Errorf("the server had stopped:\n%s", text[max(0, len(text)-2000):]))
		}
		return nil
	})
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		return nil, fmt.Errorf("waiting for the server: %w", err)
	}
	transport := &http.Transport{MaxIdleConnsPerHost: 10_000}
	r.atEnd(func() error { transport.CloseIdleConnections(); return nil })
	return &server{
		url: strings.TrimSpace(strings.TrimPrefix(line, "listening on ")), pid: cmd.Process.Pid, idp: idp,
		client: &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
	}, nil
}

// extraMemory returns by how many MB the server's peak while f runs exceeds what it held before.
func (s *server) extraMemory(f func() error) (int, error) {
	// proc(5): this sets the peak to the present size.
	if err := os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", s.pid), []byte("5"), 0); err != nil {
		return 0, err
	}
	before, err := s.peakMemory()
	if err != nil {
		return 0, err
	}
	if err := f(); err != nil {
		return 0, err
	}
	after, err := s.peakMemory()
	return after - before, err
}

func (s *server) peakMemory() (mb int, err error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.pid))
	if err != nil {
		return 0, err
	}
	_, field, _ := strings.Cut(string(status), "VmHWM:")
	var kib int
	_, err = fmt.Sscan(field, &kib)
	return kib * 1024 / 1e6, err
}
