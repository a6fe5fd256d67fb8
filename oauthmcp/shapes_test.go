package oauthmcp_test

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/go-jose/go-jose/v4"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
)

// A clientShape is what a real client is reported to send.
type clientShape struct {
	name string
	// document is the address of its metadata document. Without one, it registers.
	document string
	listed   []string
	// members are more JSON, which replaces the usual members.
	members string
	// redirect is what it sends, if that is not the first that it lists.
	redirect string
	// authorize, token and refresh change the usual parameters, and tail follows the query.
	authorize, token, refresh []string
	tail                      string
	basic, signs              bool
	scheme, refreshAt         string
}

func clientShapes() []clientShape {
	const (
		origin    = testkit.Issuer + "/"
		claude    = "https://claude.ai/api/mcp/auth_callback"
		chatGPT   = "https://chatgpt.com/connector_platform_oauth_redirect"
		cursor    = "cursor://anysphere.cursor-mcp/oauth/callback"
		cursorWeb = "https://www.cursor.com/agents/mcp/oauth/callback"
		site      = `"client_uri":"https://vendor.example","logo_uri":"https://vendor.example/logo.png"`
		onlyNone  = `"token_endpoint_auth_methods_supported":["none"]`
		either    = `"token_endpoint_auth_methods_supported":["none","private_key_jwt"]`
		keys      = `"token_endpoint_auth_signing_alg":"RS256","jwks_uri":"https://chatgpt.com/oauth/jwks.json",` + site
		signed    = `"token_endpoint_auth_method":"private_key_jwt",` + keys
		post      = `"token_endpoint_auth_method":"client_secret_post"`
		device    = `"grant_types":["authorization_code","refresh_token","urn:ietf:params:oauth:grant-type:device_code"]`
		native    = `"application_type":"native"`
	)
	list := func(s ...string) []string { return s }
	portless := list("http://127.0.0.1/callback", "http://localhost/callback")
	offline, noResource := list("scope", "notes:read offline_access"), list("resource", "")
	longState := list("state", strings.Repeat("s", 521), "scope", "openid email")
	return []clientShape{
		{name: "Claude Code", document: "https://claude.ai/oauth/claude-code-client-metadata", listed: portless, members: site,
			redirect: "http://localhost:51212/callback", authorize: append(offline, "resource", origin), token: list("resource", origin)},
		{name: "Claude Code", listed: list("http://localhost:51212/callback"), authorize: offline},
		{name: "Claude", document: "https://claude.ai/oauth/mcp-oauth-client-metadata", listed: list(claude),
			members: `"grant_types":["authorization_code","refresh_token","urn:ietf:params:oauth:grant-type:jwt-bearer"]`},
		{name: "Claude", listed: list(claude), members: post + `,"scope":"claudeai"`, authorize: list("scope", "claudeai")},
		{name: "ChatGPT, signing", document: "https://chatgpt.com/oauth/client.json", listed: list(chatGPT), members: signed + "," + either, signs: true, authorize: longState},
		{name: "ChatGPT, not signing", document: "https://chatgpt.com/oauth/client.json", listed: list(chatGPT), members: signed + "," + either},
		{name: "ChatGPT, one method", document: "https://chatgpt.com/oauth/a1/client.json", listed: list("https://chatgpt.com/connector/oauth/a1"), members: signed, signs: true},
		{name: "ChatGPT, only a list", document: "https://chatgpt.com/oauth/a1/client.json", listed: list("https://chatgpt.com/connector/oauth/a1"),
			members: `"token_endpoint_auth_method":null,` + keys + "," + either, signs: true},
		{name: "ChatGPT", listed: list(chatGPT), authorize: list("resource", "", "scope", ""), tail: "&scope=", token: noResource},
		{name: "Codex", document: "https://chatgpt.com/oauth/codex/client.json", listed: portless, members: onlyNone, redirect: "http://127.0.0.1:1455/callback",
			tail: "&resource=" + url.QueryEscape(testkit.Resource), refresh: append(offline, noResource...)},
		{name: "Codex, per server", document: "https://chatgpt.com/oauth/codex/x_-1/client.json", listed: list("http://127.0.0.1/callback/x_-1"),
			redirect: "http://127.0.0.1:1455/callback/x_-1", authorize: noResource, token: noResource},
		{name: "Codex", listed: list("http://127.0.0.1:1455/callback/x_-1"), members: post, basic: true, authorize: list("scope", "notes:read notes:write")},
		{name: "opencode", document: "https://opencode.ai/oauth/opencode/client.json", listed: portless, members: native + "," + onlyNone + "," + site,
			redirect: "http://127.0.0.1:19876/callback"},
		{name: "opencode", listed: list("http://127.0.0.1:19876/mcp/oauth/callback"),
			authorize: list("resource", testkit.Resource+"?codemode=false"), token: list("resource", testkit.Resource+"?codemode=false")},
		{name: "pi", document: "https://pi.dev/oauth/client.json", listed: portless[:1], redirect: "http://127.0.0.1:40123/callback"},
		{name: "pi", listed: list("http://127.0.0.1:40123/callback")},
		{name: "Visual Studio Code", document: "https://vscode.dev/oauth/client-metadata.json", listed: list("http://127.0.0.1:33418/", "https://vscode.dev/redirect"),
			members: native + "," + device + "," + site, redirect: "https://vscode.dev/redirect", authorize: list("state", "vscode://dynamicauthprovider/a?nonce=b+c/d==")},
		{name: "Visual Studio Code", listed: list("https://insiders.vscode.dev/redirect", "https://vscode.dev/redirect", "http://127.0.0.1/", "http://127.0.0.1:33418/"),
			members: device + "," + post, redirect: "http://127.0.0.1:59656/", authorize: list("state", "q+8/Zw==")},
		{name: "Visual Studio Code, older", listed: list("http://127.0.0.1:33418"), members: device, redirect: "http://127.0.0.1:33418/", authorize: noResource, token: noResource},
		{name: "Cursor", document: "https://cursor.com/oauth/mcp-client.json", listed: list(cursorWeb, "https://www.cursor.com/bot/mcp/oauth/callback",
			"https://grok.com/connectors-oauth-exchange-code/", "http://localhost:8787/callback", "http://127.0.0.1:8787/callback")},
		{name: "Cursor", listed: list(cursor, cursorWeb, "http://localhost:8787/callback"), members: `"application_type":"web"`, redirect: "http://localhost:8787/callback"},
		{name: "Cursor, own scheme", listed: list(cursor), scheme: "cursor"},
		{name: "Gemini CLI MCP Client", listed: list("http://localhost:7777/oauth/callback"), members: `"scope":"","code_challenge_method":["S256"]`},
		{name: "Zed", document: "https://zed.dev/oauth/client-metadata.json", listed: portless[:1], members: site, redirect: "http://127.0.0.1:27523/callback"},
		{name: "Zed", listed: list("http://127.0.0.1:27523/callback"), members: `"scope":"notes:read"`},
		{name: "MCP Inspector", listed: list("http://localhost:6274/oauth/callback", "http://localhost:6274/oauth/callback/debug"), members: site,
			redirect: "http://localhost:6274/oauth/callback/debug", authorize: list("state", "", "resource", origin), token: list("resource", origin)},
		{name: "MCP CLI Proxy", listed: list("http://localhost:3334/oauth/callback"),
			authorize: list("scope", "openid email profile"), refresh: list("scope", "openid email profile")},
		{name: "TypeScript SDK", listed: list("http://localhost:8090/callback"), members: post, authorize: list("state", "", "resource", origin, "prompt", "consent")},
		{name: "TypeScript SDK", document: "https://app.example/ts.json", listed: list("http://localhost:8090/callback"), authorize: offline},
		{name: "Python SDK", listed: list("http://localhost:3030/callback"), members: post + `,"client_uri":null`, refreshAt: testkit.Issuer + "/token"},
		{name: "Python SDK", document: "https://app.example/py.json", listed: list("http://localhost:3030/callback"), refreshAt: testkit.Issuer + "/token"},
		{name: "Go SDK", listed: list("http://localhost:3142"), members: native + `,"token_endpoint_auth_method":null`},
		{name: "Go SDK", document: "https://app.example/go.json", listed: list("http://localhost:3142"), basic: true},
	}
}

func (shape clientShape) identify(t *testing.T, s *testkit.Server, key clientKey) *testkit.Client {
	members := map[string]any{
		"client_name": shape.name, "redirect_uris": shape.listed, "token_endpoint_auth_method": "none",
		"grant_types": []string{"authorization_code", "refresh_token"}, "response_types": []string{"code"},
	}
	if err := json.Unmarshal([]byte("{"+shape.members+"}"), &members); err != nil {
		t.Fatal(err)
	}
	if shape.document == "" {
		body, _ := json.Marshal(members)
		return s.Register(string(body))
	}
	members["client_id"] = shape.document
	address, _ := url.Parse(shape.document)
	mux := http.NewServeMux()
	mux.Handle(address.Path, testkit.JSON(members))
	mux.Handle("/oauth/jwks.json", servingText(200, key.set()))
	s.Net.Serve(address.Host, mux)
	return &testkit.Client{Server: s, ID: shape.document}
}

func TestTheShapeOfEachRealClientWorks(t *testing.T) {
	key := clientKey{jose.RS256, clientRSAKey(), "k"}
	for _, shape := range clientShapes() {
		t.Run(shape.name+map[bool]string{true: " by DCR", false: " by CIMD"}[shape.document == ""], func(t *testing.T) {
			s := testkit.New(t, func(c *oauthmcp.Config) { c.RedirectSchemes = strings.Fields(shape.scheme) })
			c := shape.identify(t, s, key)
			c.RedirectURI = cmp.Or(shape.redirect, shape.listed[0])
			post := func(address string, pairs ...string) *testkit.Response {
				t.Helper()
				if shape.signs {
					pairs = append(pairs, key.proof(c, oauthmcptest.Claims{"aud": address, "typ": "JWT"})...)
				}
				if shape.basic {
					return s.PostForm(address, testkit.Params(pairs...), basicHeader(url.QueryEscape(c.ID), c.Secret)...).OK()
				}
				return s.PostForm(address, testkit.Params(append(pairs, "client_id", c.ID, "client_secret", c.Secret)...)).OK()
			}

			request := s.Open(s.Browser("alice"), c.AuthorizeURL(slices.Concat([]string{"scope", "notes:read"}, shape.authorize)...)+shape.tail)
			page := s.Submit(request, "decision", "allow")
			if !strings.HasPrefix(page.Header.Get("Location"), c.RedirectURI+"?") || page.Answer.Get("iss") != testkit.Issuer ||
				page.Answer.Get("state") != request.URL.Query().Get("state") {
				t.Fatalf("arrived at %s", page.Header.Get("Location"))
			}
			habits := slices.Concat([]string{"resource", testkit.Resource}, shape.token)
			tokens := post(s.Endpoint("token"), slices.Concat(habits, []string{
				"grant_type", "authorization_code", "code", page.Answer.Get("code"), "code_verifier", testkit.Verifier, "redirect_uri", c.RedirectURI,
			})...)
			refreshed := post(cmp.Or(shape.refreshAt, s.Endpoint("token")),
				slices.Concat(habits, shape.refresh, []string{"grant_type", "refresh_token", "refresh_token", tokens.RefreshToken})...)
			for _, r := range []*testkit.Response{tokens, refreshed} {
				if p := s.Call(r.AccessToken).Principal(); p.Subject != "alice" || p.ClientID != c.ID || !slices.Contains(p.Scopes, "notes:read") {
					t.Errorf("the tool saw %+v", p)
				}
			}
		})
	}
}

// Older builds of Zed register like this.
func TestAClientThatListsNoRefreshGetsNoRefreshToken(t *testing.T) {
	s := testkit.New(t)
	tokens := s.Register(publicRegistration(`"grant_types":["authorization_code"]`)).SignIn("alice")
	if s.Call(tokens.AccessToken).OK(); tokens.RefreshToken != "" {
		t.Errorf("got %s", tokens.Body)
	}
}
