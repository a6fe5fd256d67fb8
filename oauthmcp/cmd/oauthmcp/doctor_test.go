package main

import (
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/doctor"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/faultysite"
)

// startSite serves a site on loopback, after a change, and returns its MCP URL.
func startSite(t *testing.T, change func(*faultysite.Site)) string {
	server := httptest.NewUnstartedServer(nil)
	site := faultysite.New("http://"+server.Listener.Addr().String(), "")
	change(site)
	server.Config.Handler = site
	server.Start()
	t.Cleanup(server.Close)
	return site.Origin + "/mcp"
}

func TestDoctorPrintsEachFindingWithItsFixAndClients(t *testing.T) {
	mcpURL := startSite(t, func(s *faultysite.Site) { delete(s.Server, "registration_endpoint") })
	stdout, stderr := call(t, 1, "doctor", mcpURL)
	for _, want := range []string{"ERROR no-registration\n", "  Fix: Turn on", "  Affects: Cursor, ", "Can connect: Claude Code, ", "FAIL " + mcpURL + "\n"} {
		wantText(t, stdout, want)
	}
	if stderr != "" {
		t.Errorf("it also printed %q", stderr)
	}
	stdout, _ = call(t, 0, "doctor", "-clients", "codex,pi", mcpURL)
	if want := "Can connect: Codex, Pi\nPASS " + mcpURL + "\n"; stdout != want {
		t.Errorf("got %q, want %q", stdout, want)
	}
	call(t, 0, "doctor", "-preregistered", "-origin", "https://app.example.com", mcpURL)

	stdout, _ = call(t, 1, "doctor", mcpURL, "-json")
	var report doctor.Report
	expect.NoError(t, json.Unmarshal([]byte(stdout), &report))
	if report.OK || report.Findings[0].ID != "no-registration" || strings.Contains(stdout, "null") {
		t.Errorf("got %s", stdout)
	}
	for _, args := range [][]string{{"nonsense"}, {"-timeout", "0s", mcpURL}, {"-clients", "", mcpURL}} {
		call(t, 2, append([]string{"doctor"}, args...)...)
	}
}

func TestDoctorNamesFaultsOfTheConnection(t *testing.T) {
	selfSigned := httptest.NewUnstartedServer(nil)
	selfSigned.Config.ErrorLog = log.New(io.Discard, "", 0)
	selfSigned.StartTLS()
	defer selfSigned.Close()
	stdout, _ := call(t, 1, "doctor", selfSigned.URL+"/mcp")
	wantText(t, stdout, "ERROR certificate")

	stdout, _ = call(t, 1, "doctor", "-timeout", "50ms", startSite(t, func(s *faultysite.Site) {
		s.Routes["/mcp"] = http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		})
	}))
	wantText(t, stdout, "ERROR unreachable")

	stdout, _ = call(t, 1, "doctor", startSite(t, func(s *faultysite.Site) { s.Challenge = strings.Repeat("A", 1<<20) }))
	wantText(t, stdout, "headers exceeded")
}
