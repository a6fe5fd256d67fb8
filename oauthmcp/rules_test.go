package oauthmcp_test

import (
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

type rulesByName = map[string]oauthmcp.Requirement

var sampleRules = oauthmcp.Rules{
	Tools:   rulesByName{"add": requiresWrite, "export": requiresPro, "search": requiresNoOne, "list": {}},
	Prompts: rulesByName{"draft": requiresWrite},
	Resources: rulesByName{
		"file:///*": requiresNoOne, "file:///private/*": requiresWrite, "file:///private/readme": requiresNoOne,
		"file:///private/drafts": requiresNoOne, "file:///salary": requiresWrite,
	},
	Methods: rulesByName{"ping": requiresNoOne, "logging/setLevel": requiresWrite, "DELETE": requiresWrite, "response": requiresNoOne},
}

// leastCaller returns the first of nobody, a reader and a writer whose request gets through.
func leastCaller(s *testkit.Server) func(method, body string) string {
	c := s.Client()
	callers := []struct{ name, token string }{
		{"nobody", ""}, {"reader", c.SignIn("alice").AccessToken}, {"writer", c.SignIn("alice", "scope", readAndWrite).AccessToken},
	}
	return func(method, body string) (least string) {
		for _, caller := range callers {
			var headers []string
			if caller.token != "" {
				headers = []string{"Authorization", "Bearer " + caller.token}
			}
			r := s.Do(method, testkit.Resource, body, headers...)
			if r.Status == 200 {
				return caller.name
			}
			least = r.ErrorID()
		}
		return least
	}
}

func TestRulesJudgeTheCallThatWillRun(t *testing.T) {
	least := leastCaller(testkit.New(t, guardRules(sampleRules)))
	tool := func(name string) string { return rpcCall("tools/call", `{"name":"`+name+`"}`) }
	for _, tc := range []struct{ method, body, want string }{
		{"POST", tool("search"), "nobody"},
		{"POST", tool("other"), "reader"},
		{"POST", tool("add"), "writer"},
		{"POST", tool("export"), "not_entitled"},
		{"POST", tool("draft"), "reader"},
		{"POST", rpcCall("prompts/get", `{"name":"draft"}`), "writer"},
		{"POST", rpcCall("prompts/get", `{"name":"search"}`), "reader"},
		{"POST", rpcCall("completion/complete", `{"ref":{"type":"ref/prompt","name":"draft"}}`), "writer"},
		{"POST", rpcCall("resources/subscribe", `{"uri":"file:///salary"}`), "writer"},
		{"POST", rpcCall("subscriptions/listen", `{"notifications":{"resourceSubscriptions":["file:///a","file:///salary"]}}`), "writer"},
		{"POST", rpcCall("ping", "{}"), "nobody"},
		{"POST", rpcCall("tools/list", "{}"), "reader"},
		{"POST", rpcCall("logging/setLevel", "{}"), "writer"},
		{"POST", `{"jsonrpc":"2.0","id":1,"result":{}}`, "nobody"},
		{"GET", "", "reader"},
		{"DELETE", "", "writer"},

		{"POST", "[" + tool("search") + "," + rpcCall("ping", "{}") + "]", "nobody"},
		{"POST", "[" + tool("search") + "," + tool("other") + "]", "reader"},
		{"POST", "[" + tool("search") + "," + tool("add") + "," + tool("search") + "]", "writer"},
		{"POST", tool(`\u0061dd`), "writer"},
		{"POST", `{"jsonrpc":"2.0","id":1,"m\u0065thod":"tools\/call","params":{"name":"add"}}`, "writer"},
		{"POST", `{"jsonrpc":"2.0","method":"tools/call","params":{"name":"add"}}`, "writer"},
		{"POST", rpcCall("tools/call", `{"arguments":{"name":"add","name":"add"},"name":"search"}`), "nobody"},
		{"GET", tool("add"), "writer"},
		{"DELETE", tool("search"), "writer"},
		{"ping", "", "reader"},

		{"POST", rpcCall("tools/call", `{"name":"search","name":"add"}`), "unreadable_call"},
		{"POST", rpcCall("tools/call", `{"name":"search","Name":"add"}`), "unreadable_call"},
		{"POST", `{"jsonrpc":"2.0","id":1,"method":"ping","METHOD":"tools/call","params":{"name":"add"}}`, "unreadable_call"},
		{"POST", tool("search") + tool("add"), "unreadable_call"},
		{"POST", "\ufeff" + tool("search"), "unreadable_call"},
		{"POST", rpcCall("tools/call", `{"name":"search","arguments":`+strings.Repeat("[", 1e5)+strings.Repeat("]", 1e5)+"}"), "unreadable_call"},
		{"POST", "[]", "unreadable_call"},
		{"POST", "", "unreadable_call"},
	} {
		if got := least(tc.method, tc.body); got != tc.want {
			t.Errorf("%s %.200s: got %s, want %s", tc.method, tc.body, got, tc.want)
		}
	}
}

func TestNoSpellingOfAURIGetsRoundItsRule(t *testing.T) {
	least := leastCaller(testkit.New(t, guardRules(sampleRules)))
	for want, uris := range map[string][]string{
		"nobody": {"file:///a", "file:///a?page=2", "file:///A%20b/", "file:///privateer", "file:///private/readme", "file:///private/drafts", "file:///salary2"},
		"reader": {"notes://1", "FILE:///a"},
		"writer": {
			"file:///salary", "file:///salary/", "file:///salary?x", "file:///salary#x", "file:///SALARY",
			"file:///private/a", "file:///private/readme2", "file:///private/drafts/", "file:///private/../a",
			"file:///a/../private/a", "file:///a/%2e%2e/private/a", "file:///%70rivate/a", "file:////private//a", `file:///private\a`,
			"file:///a?/../private/a", "file:///a#/../salary",
		},
	} {
		for _, uri := range uris {
			if got := least("POST", rpcCall("resources/read", `{"uri":`+strconv.Quote(uri)+`}`)); got != want {
				t.Errorf("%s: got %s, want %s", uri, got, want)
			}
		}
	}
}

func TestKeysThatReadAlikeAllApply(t *testing.T) {
	least := leastCaller(testkit.New(t, guardRules(oauthmcp.Rules{
		Resources: rulesByName{"file:///DOCS/*": requiresNoOne, "file:///Docs/*": requiresWrite, "file:///docs/*": requiresNoOne},
	})))
	if got := least("POST", rpcCall("resources/read", `{"uri":"file:///docs/a"}`)); got != "writer" {
		t.Errorf("got %s, want writer", got)
	}
}

func TestTheMostSpecificRuleDecidesAlone(t *testing.T) {
	least := leastCaller(testkit.New(t, guardRules(oauthmcp.Rules{
		Tools: rulesByName{"list": {}}, Methods: rulesByName{"tools/call": requiresWrite, "GET": {}}, Default: requiresPro,
	})))
	got := []string{
		least("POST", rpcCall("tools/call", `{"name":"list"}`)), least("POST", rpcCall("tools/call", `{"name":"other"}`)),
		least("POST", rpcCall("ping", "{}")), least("HEAD", ""),
	}
	if strings.Join(got, " ") != "reader writer not_entitled reader" {
		t.Errorf("got %v", got)
	}
}

func TestHeadersCannotHideACall(t *testing.T) {
	s := testkit.New(t, guardRules(sampleRules))
	token, add := s.Client().SignIn("alice", "scope", readAndWrite).AccessToken, rpcCall("tools/call", `{"name":"add"}`)
	postToGuard(s, token, add, "Mcp-Method", "tools/call", "Mcp-Name", "=?base64?YWRk?=").OK()
	for _, headers := range [][]string{{"Mcp-Method", "ping"}, {"Mcp-Name", "search"}, {"Mcp-Name", "add", "Mcp-Name", "search"}} {
		r := postToGuard(s, token, add, headers...).Fails(400, "header_mismatch")
		if code := testkit.Decode[struct{ Error struct{ Code int } }](r).Error.Code; code != -32020 {
			t.Errorf("%v: the JSON-RPC code is %d", headers, code)
		}
		postToGuard(s, "", add, headers...).Fails(401, "missing_token")
	}
	postToGuard(s, token, add, "Content-Encoding", "gzip").Fails(415, "encoded_call")
}

func TestChallengesLeadToATokenThatWorks(t *testing.T) {
	s := testkit.New(t, guardRules(oauthmcp.Rules{Tools: rulesByName{
		"add": requiresWrite, "search": requiresNoOne, "publish": {Scopes: []string{"notes:write"}, Entitlements: []string{"pro"}},
	}}))
	c := s.Client()
	reader := c.SignIn("alice").AccessToken
	wantGuardChallenge(t, s.CallTool("", "add").Fails(401, "missing_token"), "", readAndWrite)
	wantGuardChallenge(t, s.CallTool(reader, "add").Fails(403, "insufficient_scope"), "insufficient_scope", readAndWrite)
	s.CallTool(c.SignIn("alice", "scope", readAndWrite).AccessToken, "add").OK()

	if r := s.CallTool(reader, "publish").Fails(403, "not_entitled"); r.Header.Get("WWW-Authenticate") != "" || !strings.Contains(r.Description, "pro.") {
		t.Errorf("got %v %s, want the entitlement's name and no invitation to sign in", r.Header, r.Body)
	}
}

func TestAScopeMeetsTheRulesOfAllThatItImplies(t *testing.T) {
	s := testkit.New(t, guardRules(oauthmcp.Rules{Tools: rulesByName{"add": requiresWrite, "list": {Scopes: []string{"notes:read"}}}}),
		func(c *oauthmcp.Config) {
			c.Resources[0].Scopes = []oauthmcp.Scope{
				{Name: "notes:read", Default: true},
				{Name: "notes:write", Implies: []string{"notes:read"}},
				{Name: "notes:admin", Implies: []string{"notes:write"}},
			}
		})
	c := s.Client()
	admin := c.SignIn("alice", "scope", "notes:admin")
	s.CallTool(admin.AccessToken, "list").OK()
	s.CallTool(admin.AccessToken, "add").OK()
	narrowed := c.Refresh(admin.RefreshToken, "scope", "notes:read").OK().AccessToken
	s.CallTool(narrowed, "list").OK()
	s.CallTool(narrowed, "add").Fails(403, "insufficient_scope")
}

func TestAPublicCallStillChecksACredential(t *testing.T) {
	s := testkit.New(t, guardRules(sampleRules))
	c := s.Client()
	token := c.SignIn("alice").AccessToken
	if nobody, alice := s.CallTool("", "search").Principal(), s.CallTool(token, "search").Principal(); nobody.Subject != "" || alice.Subject != "alice" {
		t.Errorf("the handler saw %+v and %+v", nobody, alice)
	}
	s.Store.SetHook(testkit.Down)
	s.CallTool(token, "search").Fails(503, "unavailable")
	s.CallTool("", "search").OK()
	s.Store.SetHook(nil)
	c.Post("revoke", "token", token).OK()
	s.CallTool(token, "search").Fails(401, "invalid_token")
	s.CallTool("junk", "search").Fails(401, "invalid_token")
}

// An endlessBody counts what is read of it.
type endlessBody struct{ read int }

func (b *endlessBody) Read(p []byte) (int, error) {
	b.read += len(p)
	return len(p), nil
}

func TestGuardReadsNoMoreOfABodyThanItMust(t *testing.T) {
	private := oauthmcp.Rules{Tools: rulesByName{"add": requiresWrite}}
	for name, tc := range map[string]struct {
		rules        oauthmcp.Rules
		signedIn     bool
		status, most int
	}{
		"no rules":                    {oauthmcp.Rules{}, true, 200, 0},
		"only a default":              {oauthmcp.Rules{Default: requiresWrite}, true, 403, 0},
		"a stranger":                  {private, false, 401, 0},
		"a user":                      {private, true, 413, 4<<20 + 1},
		"a stranger, where some may":  {sampleRules, false, 401, 4<<20 + 1},
		"a stranger, where all calls": {oauthmcp.Rules{Default: requiresNoOne}, false, 200, 0},
	} {
		s := testkit.New(t, guardRules(tc.rules))
		var body endlessBody
		r, w := httptest.NewRequest(http.MethodPost, testkit.Resource, &body), httptest.NewRecorder()
		if tc.signedIn {
			r.Header.Set("Authorization", "Bearer "+s.Client().SignIn("alice").AccessToken)
		}
		if s.Mux.ServeHTTP(w, r); w.Code != tc.status || body.read > tc.most {
			t.Errorf("%s: got %d after %d bytes, want %d after at most %d", name, w.Code, body.read, tc.status, tc.most)
		}
	}
}

func TestAnInspectedBodyArrivesWholeUpToItsLimit(t *testing.T) {
	for _, tc := range []struct {
		setting, hostLimit int64
		size               int
		refusal            string
	}{
		{0, 1 << 30, 4 << 20, ""},
		{0, 1 << 30, 4<<20 + 1, "4 MiB"},
		{1000, 1 << 30, 1000, ""},
		{1000, 1 << 30, 1001, "1000 bytes"},
		{math.MaxInt64, 1 << 30, 1000, ""},
		{0, 2 << 10, 3000, "2 KiB"},
	} {
		s := testkit.New(t, guardRules(sampleRules), func(c *oauthmcp.Config) { c.MaxBodySize = tc.setting })
		s.Mux.Handle("/echo", http.MaxBytesHandler(s.Protect(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(w, r.Body)
		})), tc.hostLimit))
		body := rpcCall("tools/call", `{"name":"list"}`)
		body += strings.Repeat(" ", tc.size-len(body))
		r := s.Do("POST", testkit.Issuer+"/echo", body, "Authorization", "Bearer "+s.Client().SignIn("alice").AccessToken)
		if tc.refusal == "" && r.OK().Body != body {
			t.Errorf("%+v: the handler read %d bytes", tc, len(r.Body))
		} else if tc.refusal != "" && !strings.Contains(r.Fails(413, "too_large").Description, tc.refusal) {
			t.Errorf("%+v: got %q", tc, r.Description)
		}
	}
}

func TestRulesThatCouldNotWorkAreMistakes(t *testing.T) {
	cfg := testkit.New(t).Config
	cfg.Resources[0].Rules = oauthmcp.Rules{
		Tools:     rulesByName{"admin_*": requiresWrite, "typo": {Scopes: []string{"notes:wirte"}}},
		Resources: rulesByName{"notes://{id}": requiresWrite, "notes://*/body": requiresWrite},
		Default:   oauthmcp.Requirement{Public: true, Entitlements: []string{"pro"}},
	}
	_, err := oauthmcp.New(cfg)
	for _, field := range []string{`Tools["admin_*"]`, `Tools["typo"]`, `Resources["notes://{id}"]`, `Resources["notes://*/body"]`, "Rules.Default"} {
		if err == nil || !strings.Contains(err.Error(), field) {
			t.Errorf("%s is not named in: %v", field, err)
		}
	}
}
