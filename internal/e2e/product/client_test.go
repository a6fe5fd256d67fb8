package product_test

import (
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/e2e/harness"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// An sdk is a desktop application made with the official TypeScript SDK. It runs once for each call.
type sdk struct {
	*harness.Sandbox
	site    *site
	version string
}

func (s *site) newSDK(version string) *sdk { return &sdk{harness.NewSandbox(s.t), s, version} }

func (c *sdk) start(tool string) *harness.Process {
	c.site.t.Helper()
	script, err := filepath.Abs("../clients/testdata/sdk.js")
	if err != nil {
		c.site.t.Fatal(err)
	}
	return c.Start("node", script, c.version, c.site.origin+"/app/mcp", "", tool)
}

// begin calls a tool that needs a sign-in, and opens that in the tab.
func (c *sdk) begin(b *tab, tool string) *harness.Process {
	c.site.t.Helper()
	before, p := len(c.Opened()), c.start(tool)
	p.Await("opening the browser", func() bool { return len(c.Opened()) > before })
	b.Open(c.Opened()[before])
	return p
}

// allow answers the consent page, and checks what the tool then says.
func (c *sdk) allow(b *tab, p *harness.Process, result string) {
	c.site.t.Helper()
	b.click(allow)
	b.see("Signed in.")
	if output := p.Wait(); !strings.Contains(output, result) {
		c.site.t.Fatalf("want %q, got %s", result, output)
	}
}

// accessToken returns the one that the application has saved.
func (c *sdk) accessToken() string {
	c.site.t.Helper()
	var saved struct{ Tokens oauth2.Token }
	if err := json.Unmarshal([]byte(c.saved()), &saved); err != nil {
		c.site.t.Fatal(err)
	}
	return saved.Tokens.AccessToken
}

// spoilAccessToken makes the application's next call begin with a refresh.
func (c *sdk) spoilAccessToken() {
	c.site.t.Helper()
	harness.WriteFile(c.site.t, filepath.Join(c.Home, "saved.json"), strings.ReplaceAll(c.saved(), c.accessToken(), "expired"))
}

func (c *sdk) saved() string {
	c.site.t.Helper()
	saved, err := os.ReadFile(filepath.Join(c.Home, "saved.json"))
	if err != nil {
		c.site.t.Fatal(err)
	}
	return string(saved)
}

// accepts reports whether the guard takes a token.
func (s *site) accepts(token string) bool {
	s.t.Helper()
	req, _ := http.NewRequest(http.MethodPost, s.origin+"/app/mcp", strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"ping"}`))
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Authorization", "Bearer "+token)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		s.t.Fatal(err)
	}
	defer resp.Body.Close()
	return resp.StatusCode != http.StatusUnauthorized
}

// A request is one attempt of a pre-registered client to connect.
type request struct {
	site     *site
	config   oauth2.Config
	verifier string
}

func (s *site) request(client oauthmcp.Client) request {
	return request{s, oauth2.Config{ClientID: client.ID, RedirectURL: client.RedirectURIs[0], Endpoint: oauth2.Endpoint{
		AuthURL: s.origin + "/app/oauth/authorize", TokenURL: s.origin + "/app/oauth/token", AuthStyle: oauth2.AuthStyleInParams,
	}}, oauth2.GenerateVerifier()}
}

func (r request) url() string {
	return r.config.AuthCodeURL("some state", oauth2.S256ChallengeOption(r.verifier))
}

// redeem trades the code in an address for an access token.
func (r request) redeem(address string) string {
	r.site.t.Helper()
	answer, err := url.Parse(address)
	if err != nil {
		r.site.t.Fatal(err)
	}
	token, err := r.config.Exchange(r.site.t.Context(), answer.Query().Get("code"), oauth2.VerifierOption(r.verifier))
	if err != nil {
		r.site.t.Fatalf("redeeming %s: %v", address, err)
	}
	return token.AccessToken
}
