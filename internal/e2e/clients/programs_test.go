package clients_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/gooauthmcp/go-oauthmcp/internal/e2e/harness"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
)

// npmArch is npm's name for this processor. Claude Code and OpenCode are run
// from their packages for it, so that no install script has to run.
var npmArch = map[string]string{"amd64": "x64", "arm64": "arm64"}[runtime.GOARCH]

// A program is a client that is set up for the server.
type program struct {
	// call calls a tool, and returns the tool's text or its words for a failure.
	call func(tool) string
	// signInForMore is for a program that leaves a step-up to the person. It calls a tool that
	// needs more scopes, and then does what the program's error asks for.
	signInForMore func(tool)
}

func claudeCode(d *desktop) program {
	claude := harness.NodeModule(d.t, "@anthropic-ai/claude-code-linux-"+npmArch+"/claude")
	model := startModel(d.t)
	d.setenv("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "ENABLE_TOOL_SEARCH=false",
		"ANTHROPIC_BASE_URL="+model.url, "ANTHROPIC_API_KEY=unused", "CLAUDE="+claude)
	// On a busy machine it would otherwise go on without the server's tools.
	d.setenv("CLAUDE_CODE_MCP_STARTUP_WAIT_MS=120000", "MCP_CONNECT_TIMEOUT_MS=120000")

	d.Run(claude, "mcp", "add", "--transport", "http", "notes", d.server.Resource)
	login := func() { d.Start("script", "-qec", `"$CLAUDE" mcp login notes`, "/dev/null").Wait() } // it needs a terminal
	login()
	call := func(t tool) string {
		return model.call(t, func() { d.Run(claude, "-p", "Go on.", "--allowedTools", "mcp__notes__"+t.name) })
	}
	return program{call, func(t tool) {
		d.wantText(call(t), "needs additional permissions")
		login()
	}}
}

func codex(d *desktop) program {
	codex := harness.NodeModule(d.t, ".bin/codex")
	harness.WriteFile(d.t, filepath.Join(d.Home, ".codex/config.toml"), `
mcp_oauth_credentials_store = "file"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
`)
	d.Start(codex, "mcp", "add", "notes", "--url", d.server.Resource).Wait()
	call := func(t tool) string {
		p := d.Start(codex, "app-server")
		p.Send(`{"id":1,"method":"initialize","params":{"clientInfo":{"name":"test","version":"1"}}}`)
		d.reply(p, 1)
		p.Send(`{"method":"initialized"}`)
		p.Send(`{"id":2,"method":"thread/start","params":{}}`)
		p.Send(fmt.Sprintf(`{"id":3,"method":"mcpServer/tool/call","params":{"threadId":%q,"server":"notes","tool":%q,"arguments":%s}}`,
			d.reply(p, 2).Thread.ID, t.name, t.arguments))
		defer p.Kill()
		return d.reply(p, 3).Content.text()
	}
	return program{call, func(t tool) {
		d.wantText(call(t), "Insufficient scope")
		d.Start(codex, "mcp", "login", "notes", "--scopes", "notes:read,notes:write").Wait()
	}}
}

func openCode(d *desktop) program {
	opencode := harness.NodeModule(d.t, "opencode-linux-"+npmArch+"/bin/opencode")
	model := startModel(d.t)
	for _, feature := range []string{"AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "SHARE"} {
		d.setenv("OPENCODE_DISABLE_" + feature + "=1")
	}
	d.setenv(`OPENCODE_CONFIG_CONTENT={"provider":{"anthropic":{"options":{"baseURL":"` + model.url + `/v1","apiKey":"unused"},"models":{"m":{}}}}}`)

	d.Run(opencode, "mcp", "add", "notes", "--url", d.server.Resource)
	d.Start(opencode, "mcp", "auth", "notes").Wait()
	return program{call: func(t tool) string {
		// OpenCode can exit with its credentials locked. The next run then gives
		// up on the server in the minute that it takes the lock to go stale.
		expect.NoError(d.t, os.RemoveAll(filepath.Join(d.Home, ".local/state/opencode/locks")))
		return model.call(t, func() { d.Run(opencode, "run", "--pure", "-m", "anthropic/m", "Go on.") })
	}}
}

func pi(d *desktop) program {
	pi := harness.NodeModule(d.t, ".bin/pi")
	model := startModel(d.t)
	d.setenv("PI_OFFLINE=1", "PI_TELEMETRY=0")
	harness.WriteFile(d.t, filepath.Join(d.Home, ".pi/agent/models.json"),
		`{"providers":{"stub":{"baseUrl":"`+model.url+`","api":"anthropic-messages","apiKey":"unused","models":[{"id":"m"}]}}}`)

	d.Run(pi, "mcp", "add", "notes", "--url", d.server.Resource, "--exposure", "direct")
	d.Start(pi, "mcp", "login", "notes").Wait()
	call := func(t tool) string {
		return model.call(t, func() { d.Run(pi, "-p", "--provider", "stub", "--model", "m", "Go on.") })
	}
	return program{call, func(t tool) {
		// Only the process that was refused knows which scopes to ask for.
		p := d.Start(pi, "--mode", "rpc", "--provider", "stub", "--model", "m")
		defer p.Kill()
		d.wantText(model.call(t, func() {
			p.Send(`{"type":"prompt","message":"Go on."}`)
			p.Expect(`"agent_end"`)
		}), "requires sign-in")
		p.Send(`{"type":"prompt","message":"/mcp login notes"}`)
		p.Expect(`Signed in to MCP server`)
	}}
}

func mcpRemote(d *desktop) program {
	return program{call: func(t tool) string {
		p := d.Start(harness.NodeModule(d.t, ".bin/mcp-remote"), d.server.Resource)
		p.Send(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`)
		d.reply(p, 1)
		p.Send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
		p.Send(fmt.Sprintf(`{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, t.name, t.arguments))
		defer p.Kill()
		return d.reply(p, 2).Content.text()
	}}
}

func inspector(d *desktop) program { return inspectorWith(d) }

// inspectorWithDocument is for step-up, which Inspector handles only if it has some OAuth setting.
func inspectorWithDocument(d *desktop) program {
	return inspectorWith(d, "--client-metadata-url", testDocument)
}

func inspectorWith(d *desktop, flags ...string) program {
	d.setenv("MCP_AUTO_OPEN_ENABLED=true", "MCP_INSPECTOR_SECRET_STORE=file")
	return program{call: func(t tool) string {
		p := d.Start(harness.NodeModule(d.t, ".bin/mcp-inspector"), append([]string{
			"--cli", d.server.Resource, "--method", "tools/call", "--tool-name", t.name, "--tool-args-json", t.arguments, "--format", "json",
		}, flags...)...)
		p.Send("y") // it asks before a step-up
		return d.printedResult(p)
	}}
}
