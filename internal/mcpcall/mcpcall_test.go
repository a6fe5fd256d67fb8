package mcpcall

import (
	"encoding/base64"
	"errors"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func request(method, params string) string {
	return `{"jsonrpc":"2.0","id":1,"method":"` + method + `","params":` + params + `}`
}

func toolCall(params string) string { return request("tools/call", params) }
func completion(ref string) string  { return request("completion/complete", `{"ref":`+ref+`}`) }
func listen(filter string) string {
	return request("subscriptions/listen", `{"notifications":`+filter+`}`)
}

func tool(name string) []Call { return []Call{{"tools/call", Tool, name}} }

var accepted = []struct {
	name, body string
	want       []Call
}{
	{"tool", toolCall(`{"name":"a"}`), tool("a")},
	{"prompt", request("prompts/get", `{"name":"a"}`), []Call{{"prompts/get", Prompt, "a"}}},
	{"read", request("resources/read", `{"uri":"n://a","name":"b"}`), []Call{{"resources/read", Resource, "n://a"}}},
	{"subscribe", request("resources/subscribe", `{"uri":"n://a"}`), []Call{{"resources/subscribe", Resource, "n://a"}}},
	{"unsubscribe", request("resources/unsubscribe", `{"uri":"n://a"}`), []Call{{"resources/unsubscribe", Resource, "n://a"}}},
	{"prompt completion", completion(`{"type":"ref/prompt","name":"a","uri":"b"}`), []Call{{"completion/complete", Prompt, "a"}}},
	{"resource completion", completion(`{"type":"ref/resource","name":"a","uri":"n://{b}"}`), []Call{{"completion/complete", Resource, "n://{b}"}}},
	{"listen", listen(`{"resourceSubscriptions":["a","b"]}`), []Call{{"subscriptions/listen", Resource, "a"}, {"subscriptions/listen", Resource, "b"}}},
	{"listen to lists", listen(`{"toolsListChanged":true}`), []Call{{Method: "subscriptions/listen"}}},
	{"listen to no resource", listen(`{"resourceSubscriptions":[ ]}`), []Call{{Method: "subscriptions/listen"}}},
	{"listen with null filter", listen(`null`), []Call{{Method: "subscriptions/listen"}}},
	{"listen with null params", request("subscriptions/listen", `null`), []Call{{Method: "subscriptions/listen"}}},
	{"list", request("tools/list", `{"name":"a","Name":"b"}`), []Call{{Method: "tools/list"}}},
	{"methods are case-sensitive", request("Tools/Call", `{"name":"a"}`), []Call{{Method: "Tools/Call"}}},
	{"notification", `{"jsonrpc":"2.0","method":"notifications/initialized"}`, []Call{{Method: "notifications/initialized"}}},
	{"call without id", `{"method":"tools/call","params":{"name":"a"}}`, tool("a")},
	{"null result beside method", `{"method":"ping","result":null,"error":null}`, []Call{{Method: "ping"}}},
	{"result", `{"jsonrpc":"2.0","id":1,"result":{"method":"tools/call"}}`, []Call{{}}},
	{"empty result left out", `{"jsonrpc":"2.0","id":1}`, []Call{{}}},
	{"error", `{"jsonrpc":"2.0","error":{"code":1}}`, []Call{{}}},
	{"batch", `[` + toolCall(`{"name":"a"}`) + `,{"id":2,"result":null},` + toolCall(`{"name":"b"}`) + `]`, slices.Concat(tool("a"), []Call{{}}, tool("b"))},
	{"space", " \r\n{ \"params\" :\t{ \"name\" : \" a\" } , \"method\" : \"tools/call\" }\n", tool(" a")},
	{"escapes", `{"m\u0065thod":"tools\/c\u0061ll","params":{"n\u0061me":"\u0061\"\\"}}`, tool(`a"\`)},
	{"surrogate pair", toolCall(`{"name":"\ud83d\ude00\uD83D\uDE00"}`), tool("😀😀")},
	{"escaped backslash before u", toolCall(`{"name":"\\ud83d"}`), tool(`\ud83d`)},
	{"replacement character", toolCall(`{"name":"\ufffd` + "\ufffd" + `"}`), tool("\ufffd\ufffd")},
	{"anything in arguments", toolCall(`{"arguments":{"name":"b","name":"\ud800","Name":"` + "\xff" + `"},"name":"a"}`), tool("a")},
	{"punctuation in strings", toolCall(`{"x":"\\","y":"\",\"name\":\"b\"}]","name":"a"}`), tool("a")},
	{"a key's name as a value", toolCall(`{"x":"name","name":"a"}`), tool("a")},
	{"other keys repeat", toolCall(`{"x":1,"x":2,"":3,"names":4,"name":"a"}`), tool("a")},
}

// Each refused body is a small change to an accepted one.
var refused = []struct{ name, body, cause string }{
	{"empty", ``, "one JSON value"},
	{"truncated", `{"method":"ping"`, "one JSON value"},
	{"trailing message", request("ping", `{}`) + toolCall(`{"name":"a"}`), "one JSON value"},
	{"byte order mark", "\ufeff" + request("ping", `{}`), "one JSON value"},
	{"too deep", toolCall(`{"name":"a","arguments":` + nested(10_000) + `}`), "deep"},
	{"null", `null`, "must be an object"},
	{"empty batch", `[ ]`, "batch is empty"},
	{"batch in a batch", `[[` + toolCall(`{"name":"a"}`) + `]]`, "must be an object"},
	{"bad second message", `[{"method":"ping"},` + toolCall(`{"Name":"a"}`) + `]`, `exactly "name"`},
	{"neither request nor response", `{"result":{}}`, "needs a method"},
	{"request with result", `{"method":"ping","result":{}}`, "cannot have a result"},
	{"request with error", `{"method":"ping","error":{}}`, "cannot have a result"},
	{"empty method", `{"method":""}`, "method must be a string"},
	{"null method", `{"method":null}`, "method must be a string"},
	{"two methods", `{"method":"ping","method":"tools/call"}`, `"method" twice`},
	{"method posing as a response", `{"Method":"tools/call","result":null}`, `exactly "method"`},
	{"two params", toolCall(`{"name":"a"},"params":{}`), `"params" twice`},
	{"long s", toolCall(`{"name":"a"},"paramſ":{"name":"b"}`), `exactly "params"`},
	{"escaped long s", toolCall(`{"name":"a"},"param\u017f":{"name":"b"}`), `exactly "params"`},
	{"two names", toolCall(`{"name":"a","name":"b"}`), `"name" twice`},
	{"two names, one escaped", toolCall(`{"name":"a","n\u0061me":"b"}`), `"name" twice`},
	{"null, then a name", toolCall(`{"name":null,"name":"b"}`), `"name" twice`},
	{"name in capitals", toolCall(`{"name":"a","NAME":"b"}`), `exactly "name"`},
	{"name and NUL", toolCall(`{"name":"a","name\u0000":"b"}`), `exactly "name"`},
	{"no params", `{"method":"tools/call"}`, "params must be an object"},
	{"params by position", toolCall(`["a"]`), "params must be an object"},
	{"no name", toolCall(`{}`), "params.name must be a string"},
	{"name in an array", toolCall(`{"name":["a"]}`), "params.name must be a string"},
	{"invalid UTF-8", toolCall("{\"name\":\"a\xff\"}"), "valid Unicode"},
	{"high surrogate", toolCall(`{"name":"\ud83d"}`), "valid Unicode"},
	{"low surrogate", toolCall(`{"name":"\ud83d\ude00\ude00"}`), "valid Unicode"},
	{"high surrogate, then a letter", toolCall(`{"name":"\ud83d\u0061"}`), "valid Unicode"},
	{"surrogate in method", request(`ping\ud800`, `{}`), "valid Unicode"},
	{"URI in capitals", request("resources/read", `{"uri":"a","URI":"b"}`), `exactly "uri"`},
	{"two refs", completion(`{"type":"ref/prompt","name":"a"},"ref":{}`), `"ref" twice`},
	{"two ref types", completion(`{"type":"ref/prompt","Type":"ref/resource","name":"a"}`), `exactly "type"`},
	{"no ref type", completion(`{"name":"a"}`), "params.ref.type must be a string"},
	{"unknown ref type", completion(`{"type":"ref/tool","name":"a"}`), "ref/prompt or ref/resource"},
	{"ref without its URI", completion(`{"type":"ref/resource","name":"a"}`), "params.ref.uri must be"},
	{"two filters", listen(`null,"notifications":{}`), `"notifications" twice`},
	{"subscriptions in lower case", listen(`{"resourcesubscriptions":["a"]}`), `exactly "resourceSubscriptions"`},
	{"subscriptions not a list", listen(`{"resourceSubscriptions":"a"}`), "must be an array"},
	{"null subscription", listen(`{"resourceSubscriptions":["a",null]}`), "must be a string"},
}

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func list(item string, n int) string { return "[" + strings.Repeat(item+",", n-1) + item + "]" }

func TestAccepted(t *testing.T) {
	for _, tt := range accepted {
		if got, err := Parse(nil, []byte(tt.body)); err != nil || !slices.EqualFunc(got, tt.want, func(p Parsed, c Call) bool { return p.Call == c }) {
			t.Errorf("%s: got %v, %v; want %v", tt.name, got, err, tt.want)
		}
	}
}

func TestRefused(t *testing.T) {
	for _, tt := range refused {
		got, err := Parse(nil, []byte(tt.body))
		if got != nil || !errors.Is(err, ErrMalformed) || !strings.Contains(err.Error(), tt.cause) {
			t.Errorf("%s: got %v, %v; want ErrMalformed saying %q", tt.name, got, err, tt.cause)
		}
	}
}

func TestHeaders(t *testing.T) {
	encode := func(s string) string { return "=?base64?" + base64.StdEncoding.EncodeToString([]byte(s)) + "?=" }
	a, b := toolCall(`{"name":"a"}`), toolCall(`{"name":"b"}`)
	for _, tt := range []struct {
		key    string
		values []string
		body   string
		want   error
	}{
		{"Mcp-Method", []string{"tools/call"}, a, nil},
		{"Mcp-Method", []string{"tools/call", "tools/call"}, a, nil},
		{"Mcp-Method", []string{"tools/call", "ping"}, a, ErrHeaderMismatch},
		{"Mcp-Method", []string{"Tools/Call"}, a, ErrHeaderMismatch},
		{"Mcp-Method", []string{""}, a, ErrHeaderMismatch},
		{"Mcp-Method", []string{encode("tools/call")}, a, ErrHeaderMismatch},
		{"Mcp-Method", []string{"ping"}, `{"id":1,"result":{}}`, ErrHeaderMismatch},
		{"Mcp-Method", []string{"ping"}, `[{"method":"ping"},` + a + `]`, ErrHeaderMismatch},
		{"Mcp-Name", []string{"a"}, a, nil},
		{"Mcp-Name", []string{"b"}, a, ErrHeaderMismatch},
		{"Mcp-Name", []string{"a", "b"}, a, ErrHeaderMismatch},
		{"Mcp-Name", []string{"a"}, "[" + a + "," + a + "]", nil},
		{"Mcp-Name", []string{"a"}, "[" + a + "," + b + "]", ErrHeaderMismatch},
		{"Mcp-Name", []string{encode("é")}, toolCall(`{"name":"é"}`), nil},
		{"Mcp-Name", []string{encode("b")}, a, ErrHeaderMismatch},
		{"Mcp-Name", []string{encode("a")}, toolCall(`{"name":"` + encode("a") + `"}`), ErrHeaderMismatch},
		{"Mcp-Name", []string{encode(encode("a"))}, toolCall(`{"name":"` + encode("a") + `"}`), nil},
		{"Mcp-Name", []string{"=?base64?YQ==!?="}, a, ErrHeaderMismatch},
		{"Mcp-Name", []string{"=?base64?a"}, toolCall(`{"name":"=?base64?a"}`), nil},
		{"Mcp-Name", []string{"7"}, request("tasks/get", `{"taskId":"7"}`), nil},
		{"Content-Type", []string{"application/json"}, a, nil},
		{"Content-Type", []string{"application/json;charset=UTF-8"}, a, nil},
		{"Content-Type", []string{`application/json; Charset="utf8"; v=1`}, a, nil},
		{"Content-Type", []string{"application/json; charset=utf-7"}, a, ErrMalformed},
		{"Content-Type", []string{"application/json; charset=utf-8; CHARSET=utf-7"}, a, ErrMalformed},
		{"Content-Type", []string{"application/json; charset=utf-7; charset*=utf-8''utf-8"}, a, ErrMalformed},
		{"Content-Type", []string{"application/json", "application/json; charset=utf-16"}, a, ErrMalformed},
		{"Content-Encoding", []string{""}, a, nil},
		{"Content-Encoding", []string{"gzip"}, a, ErrEncoded},
		{"Content-Encoding", []string{"", "br"}, a, ErrEncoded},
	} {
		if _, err := Parse(http.Header{tt.key: tt.values}, []byte(tt.body)); !errors.Is(err, tt.want) {
			t.Errorf("%s: %q with %s: got %v, want %v", tt.key, tt.values, tt.body, err, tt.want)
		}
	}
}

func TestCallLimit(t *testing.T) {
	for name, body := range map[string]func(n int) string{
		"batch":  func(n int) string { return list(`{"method":"ping"}`, n) },
		"listen": func(n int) string { return listen(`{"resourceSubscriptions":` + list(`"a"`, n) + `}`) },
	} {
		if calls, err := Parse(nil, []byte(body(maxCalls))); len(calls) != maxCalls {
			t.Errorf("%s at the limit: %d calls, %v", name, len(calls), err)
		}
		if _, err := Parse(nil, []byte(body(maxCalls+1))); !errors.Is(err, errTooManyCalls) {
			t.Errorf("%s past the limit: %v", name, err)
		}
	}
}

// largeBodies are about 4 MiB each, in the shapes that cost a parser most.
func largeBodies() map[string]string {
	const size = 4 << 20
	return map[string]string{
		"long string":   toolCall(`{"arguments":{"text":"` + strings.Repeat("a", size) + `"},"name":"a"}`),
		"deep":          toolCall(`{"arguments":` + list(nested(9_000), size/18_000) + `,"name":"a"}`),
		"too deep":      nested(size / 2),
		"many keys":     toolCall(`{` + strings.Repeat(`"k":0,`, size/6) + `"name":"a"}`),
		"subscriptions": listen(`{"resourceSubscriptions":` + list(`"a"`, size/4) + `}`),
	}
}

func TestLargeBodiesAllocateLessThanTheirSize(t *testing.T) {
	for name, text := range largeBodies() {
		body := []byte(text)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := Parse(nil, body)
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; used > uint64(len(body)) {
			t.Errorf("%s: allocated %d bytes for a body of %d (error: %v)", name, used, len(body), err)
		}
	}
}

func BenchmarkParse(b *testing.B) {
	bodies := largeBodies()
	bodies["typical"] = toolCall(`{"name":"add_note","arguments":{"text":"Buy milk"}}`)
	for name, text := range bodies {
		b.Run(name, func(b *testing.B) {
			body := []byte(text)
			b.SetBytes(int64(len(body)))
			b.ReportAllocs()
			for b.Loop() {
				_, _ = Parse(nil, body)
			}
		})
	}
}
