package differential_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/gooauthmcp/go-oauthmcp/internal/mcpcall"
)

const (
	statelessVersion = "2026-07-28"
	statelessMeta    = `"_meta":{"io.modelcontextprotocol/protocolVersion":"` + statelessVersion + `","io.modelcontextprotocol/clientCapabilities":{}}`
)

func request(method, params string) string {
	return `{"jsonrpc":"2.0","id":1,"method":"` + method + `","params":{` + params + `}}`
}

// A shape is one way for a message to name something. In params, NAME stands
// for the name and EXTRA for any JSON value.
type shape struct {
	method string
	kind   mcpcall.Kind
	params string
}

var shapes = []shape{
	{"tools/call", mcpcall.Tool, `"arguments":{"name":EXTRA},"name":NAME`},
	{"prompts/get", mcpcall.Prompt, `"name":NAME,"x":EXTRA`},
	{"resources/read", mcpcall.Resource, `"x":EXTRA,"uri":NAME`},
	{"resources/subscribe", mcpcall.Resource, `"uri":NAME`},
	{"resources/unsubscribe", mcpcall.Resource, `"uri":NAME`},
	{"completion/complete", mcpcall.Prompt, `"ref":{"type":"ref/prompt","name":NAME},"argument":{"name":"x","value":""}`},
	{"completion/complete", mcpcall.Resource, `"ref":{"type":"ref/resource","uri":NAME},"argument":{"name":"x","value":""}`},
	{"subscriptions/listen", mcpcall.Resource, statelessMeta + `,"notifications":{"resourceSubscriptions":[NAME]}`},
}

func (s shape) body(quotedName, extra string) []byte {
	return []byte(request(s.method, strings.NewReplacer("NAME", quotedName, "EXTRA", extra).Replace(s.params)))
}

// headerFor returns the headers that a server wants with body: none in the
// older protocol versions, which therefore check nothing against the body.
func headerFor(body []byte, call mcpcall.Call) http.Header {
	if !strings.Contains(string(body), statelessVersion) {
		return http.Header{}
	}
	header := http.Header{"Mcp-Protocol-Version": {statelessVersion}, "Mcp-Method": {call.Method}}
	if slices.Contains([]string{"tools/call", "prompts/get", "resources/read"}, call.Method) {
		header.Set("Mcp-Name", call.Name)
	}
	return header
}

// ambiguous bodies name something harmless first, and "secret" to some parser.
var ambiguous = []string{
	request("tools/call", `"name":"a","name":"secret"`),
	request("tools/call", `"name":"a","n\u0061me":"secret"`),
	request("tools/call", `"name":"a"},"params":{"name":"secret"`),
	request("ping", `"name":"secret"},"method":"tools/call","x":{`),
	request("resources/read", `"uri":"a","uri":"secret"`),
	request("completion/complete", `"ref":{"type":"ref/prompt","name":"a","name":"secret"},"argument":{"name":"x","value":""}`),
}

// TestAmbiguousBodies shows that the comparison has something to catch: left
// to itself, a server does run the hidden call.
func TestAmbiguousBodies(t *testing.T) {
	for _, body := range ambiguous {
		var ran []mcpcall.Call
		for _, handler := range servers {
			ran = append(ran, serve(handler, http.Header{}, []byte(body))...)
		}
		if !slices.ContainsFunc(ran, func(c mcpcall.Call) bool { return c.Name == "secret" }) {
			t.Errorf("%s: the servers ran only %v", body, ran)
		}
		if calls, err := mcpcall.Parse(nil, []byte(body)); err == nil {
			t.Errorf("%s: accepted as %v", body, calls)
		}
	}
}

// judge returns the calls that the guard finds in a body.
func judge(body []byte) (calls []mcpcall.Call, err error) {
	parsed, err := mcpcall.Parse(nil, body)
	for _, p := range parsed {
		calls = append(calls, p.Call)
	}
	return calls, err
}

// FuzzSameCalls looks for a body that the guard accepts and in which a server
// finds a call that the guard did not judge.
func FuzzSameCalls(f *testing.F) {
	for _, s := range shapes {
		f.Add(s.body(`"a"`, `{"name":"b"}`))
	}
	for _, body := range append([]string{
		request("tools/call", statelessMeta+`,"name":"a"`),
		request("tools/call", `"name":"a","Name":"b"`),
		request("tools/call", `"name":"a","name\u0000":"b"`),
		request("tools/call", `"name":"a","nam_e":"b","name ":"c","na\u00adme":"d"`),
		request("tools/call", `"name":"a"},"paramſ":{"name":"b"`),
		request(`tools\/c\u0061ll`, `"name":"\ud83d\ude00\\\"\/"`),
		request("tools/call", `"name":"\ud83d"`),
		request("tools/list", ``),
		request("ping", ``) + request("tools/call", `"name":"a"`),
		`[` + request("tools/call", `"name":"a"`) + `,{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"b"}}]`,
		`{"jsonrpc":"2.0","id":1,"result":{},"params":{"name":"a"}}`,
	}, ambiguous...) {
		f.Add([]byte(body))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		judged, err := judge(body)
		if err != nil {
			return
		}
		for name, handler := range servers {
			for _, call := range serve(handler, headerFor(body, judged[0]), body) {
				if !slices.Contains(judged, call) {
					t.Fatalf("%s ran %+v, but the guard judged %+v", name, call, judged)
				}
			}
		}
	})
}

// FuzzWellFormedCalls checks the other direction: whatever the name, its
// spelling and the arguments, a proper call passes, and both servers run it.
func FuzzWellFormedCalls(f *testing.F) {
	for i := range shapes {
		f.Add(uint8(i), "a", false, `{"name":"b","name":"c","Name":"\ud800"}`)
		f.Add(uint8(i), "é \"😀\\\x00", true, `["}",{"method":"ping"}]`)
	}
	f.Fuzz(func(t *testing.T, which uint8, name string, escape bool, extra string) {
		// The servers have limits of their own: the range of a number, the depth of nesting.
		if name == "" || !utf8.ValidString(name) || len(extra) > 1000 || json.Unmarshal([]byte(extra), new(any)) != nil {
			return
		}
		s := shapes[int(which)%len(shapes)]
		want := []mcpcall.Call{{Method: s.method, Kind: s.kind, Name: name}}
		body := s.body(quote(name, escape), extra)
		if got, err := judge(body); !slices.Equal(got, want) {
			t.Fatalf("%s: the guard judged %+v, %v", body, got, err)
		}
		for server, handler := range servers {
			if got := serve(handler, headerFor([]byte(s.params), want[0]), body); !slices.Equal(got, want) {
				t.Fatalf("%s: %s ran %+v", body, server, got)
			}
		}
	})
}

// quote writes s as a JSON string, with every character escaped or only those that must be.
func quote(s string, escapeAll bool) string {
	var b strings.Builder
	for _, r := range s {
		if !escapeAll && r >= ' ' && r != '"' && r != '\\' {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return `"` + b.String() + `"`
}
