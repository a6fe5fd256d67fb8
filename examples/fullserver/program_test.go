//go:build unix

package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
)

const (
	asProgram   = "FULLSERVER_TEST_AS_PROGRAM"
	keyVariable = "OAUTHMCP_KEY=AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8="
	redirectURI = "https://app.example/cb" // the browser stops short of it
)

// TestMain lets this binary stand in for the program, which saves building it.
func TestMain(m *testing.M) {
	if os.Getenv(asProgram) == "" {
		os.Exit(m.Run())
	}
	flag.CommandLine = flag.NewFlagSet("fullserver", flag.ExitOnError)
	main()
}

// launch runs the program on a free loopback port, with no environment but env, until it prints a
// line or exits.
func launch(t *testing.T, env []string, args ...string) (cmd *exec.Cmd, stderr *bytes.Buffer, line string) {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	t.Cleanup(cancel)
	cmd = exec.CommandContext(ctx, self, append([]string{"-addr", "127.0.0.1:0"}, args...)...)
	cmd.Env, cmd.Dir = append([]string{asProgram + "=1", "GORACE=atexit_sleep_ms=0"}, env...), t.TempDir()
	stderr = new(bytes.Buffer)
	cmd.Stderr = stderr
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	line, _ = bufio.NewReader(stdout).ReadString('\n') // an exit ends it too
	return cmd, stderr, line
}

type program struct {
	t   *testing.T
	url string
	// stop sends SIGTERM, and fails the test unless the program exits cleanly.
	stop func()
}

func start(t *testing.T, env []string, args ...string) *program {
	t.Helper()
	cmd, log, line := launch(t, env, args...)
	p := &program{t: t, stop: sync.OnceFunc(func() {
		http.DefaultClient.CloseIdleConnections()
		_ = cmd.Process.Signal(syscall.SIGTERM) // Wait tells what became of it
		if err := cmd.Wait(); err != nil || t.Failed() {
			t.Errorf("exit: %v; log:\n%s", err, log)
		}
	})}
	t.Cleanup(p.stop)
	port, ok := strings.CutPrefix(strings.TrimSpace(line), "listening on http://127.0.0.1:")
	if !ok {
		t.Fatalf("the first line is %q", line)
	}
	p.url = "http://127.0.0.1:" + port
	return p
}

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// An answer has the members of whatever the program may say in JSON.
type answer struct {
	t      *testing.T
	status int
	body   string

	ID           json.RawMessage
	ClientID     string `json:"client_id"`
	AccessToken  string `json:"access_token"`
	RefreshToken string `json:"refresh_token"`
	ExpiresIn    int    `json:"expires_in"`
	Result       struct{ Content []struct{ Text string } }
}

func (a answer) want(status int, text string) answer {
	a.t.Helper()
	if a.status != status || !strings.Contains(a.body, text) {
		a.t.Fatalf("got %d %.600s\nwant %d with %q", a.status, a.body, status, text)
	}
	return a
}

func (p *program) send(method, path, bearer, contentType, body string) answer {
	p.t.Helper()
	req, err := http.NewRequest(method, p.url+path, strings.NewReader(body))
	if err != nil {
		p.t.Fatal(err)
	}
	req.Header.Set("Content-Type", contentType)
	req.Header.Set("Accept", "application/json, text/event-stream")
	if bearer != "" {
		req.Header.Set("Authorization", "Bearer "+bearer)
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		p.t.Fatal(err)
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	if err != nil {
		p.t.Fatal(err)
	}
	a := answer{t: p.t, status: resp.StatusCode, body: string(data)}
	_ = json.Unmarshal(bytes.TrimPrefix(data, []byte("event: message\ndata: ")), &a) // not every answer is JSON
	return a
}

func (p *program) postForm(path string, pairs ...string) answer {
	p.t.Helper()
	return p.send(http.MethodPost, path, "", "application/x-www-form-urlencoded", testkit.Params(pairs...).Encode())
}

func (p *program) call(token, tool, arguments string) answer {
	p.t.Helper()
	return p.send(http.MethodPost, "/mcp", token, "application/json",
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"`+tool+`","arguments":`+arguments+`}}`)
}

// wantText checks that a tool answers with this JSON as its text.
func (p *program) wantText(token, tool, want string) {
	p.t.Helper()
	a := p.call(token, tool, "{}").want(200, `"text"`)
	var got, wanted map[string]json.RawMessage
	if json.Unmarshal([]byte(a.Result.Content[0].Text), &got) != nil || json.Unmarshal([]byte(want), &wanted) != nil || len(got) != len(wanted) {
		p.t.Fatalf("%s answered %s, want %s", tool, a.body, want)
	}
	for name := range wanted {
		if !slices.Equal(got[name], wanted[name]) {
			p.t.Errorf("%s: %s is %s, want %s", tool, name, got[name], wanted[name])
		}
	}
}

func (p *program) register(metadata string) answer {
	p.t.Helper()
	return p.send(http.MethodPost, "/oauth/register", "", "application/json", `{"client_name":"Jotter",`+metadata+`}`)
}

func (p *program) publicClient() string {
	p.t.Helper()
	return p.register(`"redirect_uris":["`+redirectURI+`"],"token_endpoint_auth_method":"none"`).want(201, "").ClientID
}

func (p *program) page(page *oauthmcptest.Page, err error) *oauthmcptest.Page {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
	return page
}

func (p *program) authorize(client, scope string) *oauthmcptest.Page {
	p.t.Helper()
	return p.page(oauthmcptest.NewBrowser().Open(p.url + "/oauth/authorize?" + url.Values{
		"response_type": {"code"}, "client_id": {client}, "redirect_uri": {redirectURI}, "scope": {scope},
		"code_challenge": {oauth2.S256ChallengeFromVerifier(testkit.Verifier)}, "code_challenge_method": {"S256"},
	}.Encode()))
}

// signIn goes through the flow: as user at the demo login, or upstream if that is empty.
func (p *program) signIn(client, user, scope string) answer {
	p.t.Helper()
	page := p.authorize(client, scope)
	if user != "" {
		page.Fields.Set("user", user)
		page = p.page(page.Submit("", ""))
	}
	page = p.page(page.Submit("decision", "allow"))
	if !page.Answer.Has("code") {
		p.t.Fatalf("no code: %d %v %s", page.Status, page.Answer, page.Text())
	}
	return p.postForm("/oauth/token",
		"grant_type", "authorization_code", "client_id", client, "code", page.Answer.Get("code"), "code_verifier", testkit.Verifier).want(200, "")
}

func (p *program) refresh(client, token string) answer {
	p.t.Helper()
	return p.postForm("/oauth/token", "grant_type", "refresh_token", "client_id", client, "refresh_token", token)
}
