package clients_test

import (
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/e2e/harness"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
)

// approveDevice has the person sign in, type the code and allow, as they would on their phone.
func (d *desktop) approveDevice(address, userCode string) {
	d.t.Helper()
	phone := harness.NewUserAgent(d.user)
	page, err := phone.Get(address)
	for _, entries := range []url.Values{{"user": {d.user}}, {"user_code": {userCode}}, {"decision": {"allow"}}} {
		if expect.NoError(d.t, err); len(page.Forms) == 0 {
			d.t.Fatalf("nowhere to send %v at %s:\n%s", entries, page.URL, page.Body)
		}
		page, err = phone.Submit(page.Forms[0], entries)
	}
	expect.NoError(d.t, err)
	d.wantText(page.Body, "You have allowed the device")
}

// TestDeviceFlow is mostly the wait for a first poll, so its clients run side by side.
func TestDeviceFlow(t *testing.T) {
	t.Parallel()
	const ttl = 3 * time.Second
	registered := filepath.Join(t.TempDir(), "clients.json")
	harness.WriteFile(t, registered, `[{"id":"cli","grant_types":["urn:ietf:params:oauth:grant-type:device_code","refresh_token"]}]`)
	server := &deployment{Server: harness.StartServer(t, harness.ServerConfig{
		Flags: []string{"-demo-login", "-device-flow", "-access-ttl", ttl.String(), "-clients", registered},
	})}

	t.Run("mcp-remote", func(t *testing.T) {
		t.Parallel()
		d := newDesktop(t, server, "alice")
		p := d.Start(harness.NodeModule(t, ".bin/mcp-remote"), server.Resource, "--device-code")
		p.Send(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`)
		d.approveDevice(p.Expect(`http://\S+/oauth/device\b`)[0], p.Expect(`\b[B-Z]{4}-[B-Z]{4}\b`)[0])
		d.reply(p, 1)
		p.Send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
		p.Send(`{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"whoami"}}`)
		d.checkIdentity(d.reply(p, 2).Content.text(), "")
		time.Sleep(ttl) // after which only a refresh can make a call work
		p.Send(`{"jsonrpc":"2.0","id":3,"method":"tools/call","params":{"name":"whoami"}}`)
		d.checkIdentity(d.reply(p, 3).Content.text(), "")
		if opened := d.Opened(); len(opened) > 0 {
			t.Errorf("it opened a browser at %q", opened)
		}
	})

	t.Run("x-oauth2", func(t *testing.T) {
		t.Parallel()
		config := oauth2.Config{ClientID: "cli", Endpoint: oauth2.Endpoint{
			DeviceAuthURL: server.Issuer + "/oauth/device-authorization", TokenURL: server.Issuer + "/oauth/token",
		}}
		started, err := config.DeviceAuth(t.Context(), oauth2.SetAuthURLParam("resource", server.Resource))
		expect.NoError(t, err)
		newDesktop(t, server, "bob").approveDevice(started.VerificationURI, started.UserCode)
		token, err := config.DeviceAccessToken(t.Context(), started)
		expect.NoError(t, err)

		token.AccessToken = "" // so that it refreshes
		call, err := http.NewRequest(http.MethodPost, server.Resource, strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"ping"}`))
		expect.NoError(t, err)
		call.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
		resp, err := config.Client(t.Context(), token).Do(call)
		expect.NoError(t, err)
		defer resp.Body.Close()
		if resp.StatusCode != http.StatusOK {
			t.Errorf("a call got %s", resp.Status)
		}
	})
}
