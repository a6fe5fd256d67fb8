package clients_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"

	"github.com/gooauthmcp/go-oauthmcp/internal/e2e/harness"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
)

// geminiResponses stand in for the model: it asks for a tool, and is then done.
const geminiResponses = `{"method":"generateContentStream","response":[{"candidates":[{"content":{"role":"model","parts":[{"functionCall":{"name":"mcp_notes_%s","args":%s}}]},"finishReason":"STOP"}]}]}
{"method":"generateContentStream","response":[{"candidates":[{"content":{"role":"model","parts":[{"text":"Done."}]},"finishReason":"STOP"}]}]}
`

func gemini(d *desktop) program {
	gemini := harness.NodeModule(d.t, ".bin/gemini")
	d.setenv("GEMINI_API_KEY=unused", "GEMINI_FORCE_FILE_STORAGE=true", "GEMINI_CLI_TRUST_WORKSPACE=true", "GEMINI_CLI_NO_RELAUNCH=true", "DISPLAY=:0", "GEMINI="+gemini)
	harness.WriteFile(d.t, filepath.Join(d.Home, ".gemini/settings.json"), fmt.Sprintf(`{
		"general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
		"privacy": {"usageStatisticsEnabled": false},
		"security": {"auth": {"selectedType": "gemini-api-key"}},
		"mcpServers": {"notes": {"type": "http", "url": %q, "trust": true, "oauth": {"enabled": true}}}
	}`, d.server.Resource))
	return program{call: func(t tool) string {
		harness.WriteFile(d.t, filepath.Join(d.Home, "responses"), fmt.Sprintf(geminiResponses, t.name, t.arguments))
		// Without a terminal, it would read all of its input as the prompt.
		p := d.Start("script", "-qec", `"$GEMINI" -p "Go on." -m gemini-2.5-flash --fake-responses responses -o stream-json`, "/dev/null")
		if len(d.Opened()) == 0 {
			p.Expect(`\[Y/n\]`)
			p.Send("y")
		}
		p.Wait()
		var event struct{ Output string }
		expect.NoError(d.t, json.Unmarshal([]byte(p.Expect(`\{"type":"tool_result".*\}`)[0]), &event))
		return event.Output
	}}
}
