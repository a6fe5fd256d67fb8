// Package clients_test signs in to fullserver with real MCP clients, at the
// versions that package.json and python.txt pin.
package clients_test

import (
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/e2e/harness"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
)

func TestMain(m *testing.M) { harness.MainIsolated(m) }

const testDocument = "https://client.example/client.json"

// A tool is a call of one of fullserver's tools.
type tool struct{ name, arguments string }

var (
	whoami  = tool{"whoami", `{}`}
	addNote = tool{"add_note", `{"text":"Hello"}`} // it needs notes:write, which is no default scope
)

type client struct {
	name     string
	document string // the client's id, or "" if it registers
	setUp    func(*desktop) program
}

var clients = []client{
	{"claude-code", "https://claude.ai/oauth/claude-code-client-metadata", claudeCode},
	{"codex", "https://chatgpt.com/oauth/codex/client.json", codex},
	{"opencode", "", openCode},
	{"pi", "https://pi.dev/oauth/client.json", pi},
	{"mcp-remote", "", mcpRemote},
	{"inspector", "", inspector},
	{"typescript-sdk-v1", "", typeScriptSDKv1},
	{"typescript-sdk-v2", testDocument, typeScriptSDKv2},
	{"python-sdk", testDocument, pythonSDK},
	{"fastmcp", "", fastMCP},
	{"vercel-ai-sdk", "", vercelAISDK},
	{"oauth4webapi", "", oauth4webapi},
}

func TestClients(t *testing.T) {
	forEachDeployment(t, func(t *testing.T, server *deployment) {
		for _, c := range clients {
			t.Run(c.name, func(t *testing.T) {
				t.Parallel()
				c.signInAndRefresh(t, server)
			})
		}
	})
}

// Gemini CLI refuses a public name that leads to loopback, so its nginx is at localhost.
func TestGeminiCLI(t *testing.T) {
	c := client{"gemini-cli", "", gemini}
	t.Run("direct", func(t *testing.T) {
		t.Parallel()
		c.signInAndRefresh(t, &deployment{Server: startServer(t, "", accessTTL)})
	})
	t.Run("nginx", func(t *testing.T) {
		t.Parallel()
		c.signInAndRefresh(t, startBehindNginx(t, "localhost"))
	})
}

// signInAndRefresh has the client sign in and call a tool, and then call it again
// once its access token has expired, which only a refresh can make work.
func (c client) signInAndRefresh(t *testing.T, server *deployment) {
	d := newDesktop(t, server, "alice-"+c.name)
	p := c.setUp(d)
	before := d.checkIdentity(p.call(whoami), c.document)
	time.Sleep(accessTTL + time.Second)
	if after := d.checkIdentity(p.call(whoami), c.document); after != before {
		t.Errorf("the client id changed from %s to %s", before, after)
	}
	if opened := d.Opened(); len(opened) != 1 {
		t.Errorf("the browser opened %q, want one sign-in", opened)
	}
}

// TestStepUp has each client that can do so get a further scope, once a tool has needed it.
// docs/clients.md says what the others do.
func TestStepUp(t *testing.T) {
	server := &deployment{Server: startServer(t, "", time.Hour)}
	for name, setUp := range map[string]func(*desktop) program{
		"claude-code": claudeCode, "codex": codex, "pi": pi, "mcp-remote": mcpRemote, "inspector": inspectorWithDocument,
		"typescript-sdk-v2": typeScriptSDKv2, "python-sdk": pythonSDK, "fastmcp": fastMCP,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := newDesktop(t, server, "alice-"+name)
			p := setUp(d)
			if p.signInForMore == nil {
				p.call(whoami)
			} else {
				p.signInForMore(addNote)
			}
			if got := p.call(addNote); !strings.HasPrefix(got, addNote.arguments) {
				t.Errorf("add_note returned %q", got)
			}
			var asked []string
			for _, address := range d.Opened() {
				request, err := url.Parse(address)
				expect.NoError(t, err)
				asked = append(asked, request.Query().Get("scope"))
			}
			if want := []string{"notes:read", "notes:read notes:write"}; !slices.Equal(asked, want) {
				t.Errorf("the sign-ins asked for %q, want %q", asked, want)
			}
		})
	}
}
