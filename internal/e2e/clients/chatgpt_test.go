package clients_test

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/e2e/harness"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
)

// ChatGPT cannot run offline. This replays what its documentation and others' reports say that it
// does, under a name that stands in for its own.
const (
	chatGPTDocument = "https://chatgpt.example/oauth/client.json"
	chatGPTCallback = "https://chatgpt.example/connector_platform_oauth_redirect"
)

type chatGPT struct {
	t       *testing.T
	server  *harness.Server
	key     jose.JSONWebKey
	browser *harness.UserAgent
	// metadata is the authorization server's, once a challenge has led there.
	metadata struct {
		Authorize string   `json:"authorization_endpoint"`
		Token     string   `json:"token_endpoint"`
		UserInfo  string   `json:"userinfo_endpoint"`
		Scopes    []string `json:"scopes_supported"`
	}
	accessToken, idToken string
}

type chatGPTResult struct {
	IsError bool
	Meta    struct {
		Challenges []string `json:"mcp/www_authenticate"`
	} `json:"_meta"`
	Tools []struct {
		Name            string
		SecuritySchemes json.RawMessage
	}
}

func TestAReplayOfChatGPTLinkingToolByTool(t *testing.T) {
	t.Parallel()
	c := startChatGPT(t)
	c.rpc("initialize", `{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"openai-mcp","version":"1.0.0"}}`)
	schemes := map[string]string{}
	for _, tool := range c.rpc("tools/list", "{}").Tools {
		schemes[tool.Name] = string(tool.SecuritySchemes)
	}
	if schemes["whoami"] != `[{"type":"oauth2","scopes":["notes:read"]}]` || schemes["add_note"] != `[{"type":"oauth2","scopes":["notes:write"]}]` {
		t.Fatalf("the schemes are %v", schemes)
	}

	var subs []string
	for _, call := range []string{`{"name":"whoami","arguments":{}}`, `{"name":"add_note","arguments":{"text":"hello"}}`} {
		refused := c.rpc("tools/call", call)
		if !refused.IsError || len(refused.Meta.Challenges) != 1 {
			t.Fatalf("%s got %+v, want a challenge", call, refused)
		}
		c.link(refused.Meta.Challenges[0])
		if result := c.rpc("tools/call", call); result.IsError {
			t.Fatalf("%s got %+v after linking", call, result)
		}
		// A workspace that is limited to a domain asks with the same token.
		var person struct {
			Sub, Email string
			Verified   bool `json:"email_verified"`
		}
		expect.NoError(t, json.Unmarshal(c.send("GET", c.metadata.UserInfo, ""), &person))
		if subs = append(subs, person.Sub); person.Email != "alice@example.com" || !person.Verified || person.Sub != subs[0] {
			t.Errorf("UserInfo has %+v, and had the sub %s", person, subs[0])
		}
	}
}

func startChatGPT(t *testing.T) *chatGPT {
	private, err := rsa.GenerateKey(rand.Reader, 2048)
	expect.NoError(t, err)
	c := &chatGPT{t: t, key: jose.JSONWebKey{Key: private, KeyID: "k"}, browser: harness.NewUserAgent("alice")}
	c.browser.StopAt = chatGPTCallback
	public, err := json.Marshal(c.key.Public())
	expect.NoError(t, err)
	documents := filepath.Join(t.TempDir(), "documents.json")
	harness.WriteFile(t, documents, fmt.Sprintf(`[{"client_id":%q,"client_name":"ChatGPT","redirect_uris":[%q],"jwks":{"keys":[%s]},
		"token_endpoint_auth_method":"private_key_jwt","token_endpoint_auth_methods_supported":["none","private_key_jwt"]}]`,
		chatGPTDocument, chatGPTCallback, public))
	c.server = harness.StartServer(t, harness.ServerConfig{Flags: []string{"-demo-login", "-openid", "-public-discovery", "-pinned-documents", documents}})
	return c
}

// send takes no status but 200: any other would not lead to a sign-in for a tool.
func (c *chatGPT) send(method, address, body string) []byte {
	c.t.Helper()
	r, err := http.NewRequestWithContext(c.t.Context(), method, address, strings.NewReader(body))
	expect.NoError(c.t, err)
	r.Header = http.Header{"User-Agent": {"openai-mcp/1.0.0"}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	if c.accessToken != "" {
		r.Header.Set("Authorization", "Bearer "+c.accessToken)
	}
	resp, err := http.DefaultClient.Do(r)
	expect.NoError(c.t, err)
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode != http.StatusOK {
		c.t.Fatalf("%s %s: %s %s %v", method, address, resp.Status, answer, err)
	}
	return answer
}

var messageInAnswer = regexp.MustCompile(`\{.*\}`) // alone, or in an event

func (c *chatGPT) rpc(method, params string) chatGPTResult {
	c.t.Helper()
	text := c.send("POST", c.server.Resource, fmt.Sprintf(`{"jsonrpc":"2.0","id":"a","method":%q,"params":%s}`, method, params))
	var answer struct {
		ID     string
		Result *chatGPTResult
	}
	if err := json.Unmarshal(messageInAnswer.Find(text), &answer); err != nil || answer.ID != "a" || answer.Result == nil {
		c.t.Fatalf("%s got %s", method, text)
	}
	return *answer.Result
}

// link follows a challenge to new tokens. It asks for every OpenID scope that is advertised, and
// names the account that it had.
func (c *chatGPT) link(challenge string) {
	t := c.t
	param := func(name string) string {
		match := regexp.MustCompile(`^Bearer .*\b` + name + `="([^"]+)"`).FindStringSubmatch(challenge)
		if match == nil {
			t.Fatalf("no %s in %s", name, challenge)
		}
		return match[1]
	}
	t.Log(param("error"), param("error_description"))
	var resource struct {
		Resource string
		Issuers  []string `json:"authorization_servers"`
	}
	expect.NoError(t, json.Unmarshal(c.send("GET", param("resource_metadata"), ""), &resource))
	expect.NoError(t, json.Unmarshal(c.send("GET", resource.Issuers[0]+"/.well-known/openid-configuration", ""), &c.metadata))

	config := oauth2.Config{
		ClientID: chatGPTDocument, RedirectURL: chatGPTCallback, Scopes: strings.Fields(param("scope")),
		Endpoint: oauth2.Endpoint{AuthURL: c.metadata.Authorize, TokenURL: c.metadata.Token, AuthStyle: oauth2.AuthStyleInParams},
	}
	for _, scope := range []string{"openid", "email", "profile"} {
		if slices.Contains(c.metadata.Scopes, scope) {
			config.Scopes = append(config.Scopes, scope)
		}
	}
	state, verifier, audience := strings.Repeat("s", 521), oauth2.GenerateVerifier(), oauth2.SetAuthURLParam("resource", resource.Resource)
	page, err := c.browser.Approve(config.AuthCodeURL(state, audience, oauth2.S256ChallengeOption(verifier), oauth2.SetAuthURLParam("id_token_hint", c.idToken)))
	expect.NoError(t, err)
	answer := page.URL.Query()
	if answer.Get("state") != state || answer.Get("iss") != resource.Issuers[0] {
		t.Fatalf("the browser is at %s: %s", page.URL, page.Body)
	}

	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: c.key}, new(jose.SignerOptions).WithType("JWT"))
	expect.NoError(t, err)
	assertion, err := jwt.Signed(signer).Claims(jwt.Claims{
		Issuer: chatGPTDocument, Subject: chatGPTDocument, Audience: jwt.Audience{c.metadata.Token}, ID: rand.Text(),
		IssuedAt: jwt.NewNumericDate(time.Now()), Expiry: jwt.NewNumericDate(time.Now().Add(time.Minute)),
	}).Serialize()
	expect.NoError(t, err)
	token, err := config.Exchange(t.Context(), answer.Get("code"), audience, oauth2.VerifierOption(verifier),
		oauth2.SetAuthURLParam("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"),
		oauth2.SetAuthURLParam("client_assertion", assertion))
	expect.NoError(t, err)
	c.accessToken = token.AccessToken
	if c.idToken, _ = token.Extra("id_token").(string); c.idToken == "" {
		t.Fatal("the response has no ID token")
	}
}
