package clients_test

import (
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/e2e/harness"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
)

// One process of examples/saas gets its customers while it runs. The client is the TypeScript SDK.
func TestSaaS(t *testing.T) {
	program, err := harness.BuildExample("saas", t.TempDir())
	expect.NoError(t, err)
	cmd := exec.Command(program, "-addr", "127.0.0.1:0", "-demo-login", "-allow-loopback-fetch")
	cmd.Env = []string{"ADMIN_TOKEN=admin"}
	server := harness.StartExample(t, cmd, "")

	put := func(id, body string) {
		req, err := http.NewRequest(http.MethodPut, server.URL+"/admin/customers/"+id, strings.NewReader(body))
		expect.NoError(t, err)
		req.Header.Set("Authorization", "Bearer admin")
		resp, err := http.DefaultClient.Do(req)
		expect.NoError(t, err)
		resp.Body.Close()
		if resp.StatusCode != http.StatusNoContent {
			t.Fatalf("making %s: %s", id, resp.Status)
		}
	}
	// connect answers each page in turn, and checks whoami.
	connect := func(path string, answers []url.Values, want ...string) {
		d := &desktop{Sandbox: harness.NewSandbox(t), t: t} // with nobody who approves
		p := d.Start("node", testdata(t, "sdk.js"), "v1", server.URL+path)
		p.Await("opening the browser", func() bool { return len(d.Opened()) > 0 })
		browser := harness.NewUserAgent("")
		page, err := browser.Get(d.Opened()[0])
		for _, entries := range answers {
			expect.NoError(t, err)
			if len(page.Forms) == 0 {
				t.Fatalf("no form at %s: %d %s", page.URL, page.Status, page.Body)
			}
			page, err = browser.Submit(page.Forms[0], entries)
		}
		expect.NoError(t, err)
		got := d.printedResult(p)
		for _, part := range want {
			if !strings.Contains(got, part) {
				t.Errorf("whoami at %s returned %s, want %s", path, got, part)
			}
		}
	}
	allow := url.Values{"decision": {"allow"}}

	put("acme", `{"name":"Acme","members":["alice","bob"]}`)
	connect("/t/acme/mcp", []url.Values{{"user": {"alice"}}, allow}, `"subject":"alice"`, `"tenant":"acme"`)

	put("globex", `{"name":"Globex","members":["bob"]}`)
	connect("/mcp", []url.Values{{"user": {"bob"}}, {"decision": {"allow"}, "workspace": {"globex"}}}, `"tenant":"globex"`, `"workspace":"globex"`)

	harness.NodeModule(t, "oidc-provider")
	script, err := filepath.Abs("../oidc/testdata/provider.js")
	expect.NoError(t, err)
	addr := harness.FreeAddr(t)
	harness.NewSandbox(t).Start("node", script, addr, server.Issuer+"/oauth/callback/sso/initech").AwaitListening(addr)
	put("initech", `{"name":"Initech","sso":{"issuer":"http://`+addr+`","client_id":"notes","client_secret":"a secret with spaces & symbols/+"}}`)
	connect("/t/initech/mcp", []url.Values{allow, {"login": {"carol"}, "password": {"any"}}, nil}, `"subject":"tenant:initech:http://`+addr+`#carol"`, `"tenant":"initech"`)
}
