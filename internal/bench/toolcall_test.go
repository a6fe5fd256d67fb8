package bench

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/gosdk"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// BenchmarkToolCall measures throughput: its time is the wall clock over the calls of all
// callers. They share the process with the server, so they are plain HTTP and do little.
func BenchmarkToolCall(b *testing.B) {
	options := &mcp.StreamableHTTPOptions{Stateless: true}
	live, rows := recordGrants(b, size(manyCallers, 10))
	tools := newTools()
	unprotected := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tools }, options)
	for _, c := range []struct {
		name  string
		store func(*testing.B) storage.Store
		rules oauthmcp.Rules
	}{
		{name: "memory", store: newMemory},
		// With a rule for a tool, the guard has to read the body.
		{"memory+rules", newMemory, oauthmcp.Rules{Tools: map[string]oauthmcp.Requirement{"echo": {Scopes: []string{scope}}}}},
		{name: "sqlite", store: newSQLite},
		{name: "postgres", store: newPostgres},
		{name: "redis", store: newRedis},
	} {
		b.Run(c.name, func(b *testing.B) {
			cfg := defaults(fill(b, c.store(b), rows))
			cfg.Resources[0].Rules = c.rules
			_, srv := newOAuthMCP(b, cfg)
			protected := srv.Protect(gosdk.Handler(srv, newTools(), options))
			for _, callers := range []int{8, manyCallers} {
				b.Run(strconv.Itoa(callers)+"-callers", func(b *testing.B) {
					takeTurns(b, turn{"unprotected", toolCalls(b, unprotected, live, callers)}, turn{"protected", toolCalls(b, protected, live, callers)})
				})
			}
		})
	}
}

type message struct {
	Text string `json:"text"`
}

func newTools() *mcp.Server {
	tools := mcp.NewServer(&mcp.Implementation{Name: "bench", Version: "1.0.0"}, nil)
	mcp.AddTool(tools, &mcp.Tool{Name: "echo"}, func(_ context.Context, _ *mcp.CallToolRequest, in message) (*mcp.CallToolResult, message, error) {
		return nil, in, nil
	})
	return tools
}

// toolCalls starts a server, connects the callers, and returns their benchmark.
func toolCalls(b *testing.B, h http.Handler, all []tokens, callers int) func(*testing.B) {
	listener := httptest.NewServer(h)
	b.Cleanup(listener.Close)
	client := listener.Client()
	client.Transport.(*http.Transport).MaxIdleConnsPerHost = callers
	values := bearers(all)
	call := func(_, i int) error { return callTool(client, listener.URL+"/mcp", values[i%len(values)]) }
	expect.NoError(b, share(len(values), callers, call))
	return func(b *testing.B) { timeCallers(b, callers, call) }
}

func callTool(client *http.Client, address string, bearer []string) error {
	const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo","arguments":{"text":"hello"}}}`
	r, err := http.NewRequest(http.MethodPost, address, strings.NewReader(call))
	if err != nil {
		return err
	}
	r.Header = http.Header{
		"Authorization": bearer, "Mcp-Protocol-Version": {"2025-11-25"},
		"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
	}
	resp, err := client.Do(r)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err == nil && (resp.StatusCode != http.StatusOK || !bytes.Contains(body, []byte(`"structuredContent":{"text":"hello"}`))) {
		err = fmt.Errorf("tools/call: %s %s", resp.Status, body)
	}
	return err
}
