package release

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/e2e/harness"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
)

const (
	// The issuer and the redirect URI are never dialled: each request is sent to a replica.
	issuer      = "http://127.0.0.1:8080"
	redirectURI = "http://127.0.0.1/callback"

	publicClient       = `{"redirect_uris":["` + redirectURI + `"],"token_endpoint_auth_method":"none"}`
	confidentialClient = `{"redirect_uris":["` + redirectURI + `"],"token_endpoint_auth_method":"client_secret_post"}`
	managedClient      = `{"grant_types":["` + jwtBearer + `"],"token_endpoint_auth_method":"none"}`
	boundClient        = `{"redirect_uris":["` + redirectURI + `"],"token_endpoint_auth_method":"client_secret_post","dpop_bound_access_tokens":true}`
)

type client struct{ id, secret string }

// A replica gets a test's requests, or several get them in turn. Those that take a key have a proof
// by it, unless it is nil.
type replica struct {
	t       *testing.T
	servers []*harness.Server
}

func (p *pair) atRelease(t *testing.T) replica { return replica{t, []*harness.Server{p.release}} }
func (p *pair) atCurrent(t *testing.T) replica { return replica{t, []*harness.Server{p.current}} }

// and returns the two, which take turns.
func (at replica) and(other replica) replica {
	return replica{at.t, slices.Concat(at.servers, other.servers)}
}

// RoundTrip plays the load balancer.
func (at replica) RoundTrip(r *http.Request) (*http.Response, error) {
	if "http://"+r.URL.Host == issuer {
		r = r.Clone(r.Context())
		r.Host, r.URL.Host = r.URL.Host, strings.TrimPrefix(at.servers[0].URL, "http://")
		slices.Reverse(at.servers)
	}
	return http.DefaultTransport.RoundTrip(r)
}

type reply struct {
	Access       string `json:"access_token"`
	Refresh      string `json:"refresh_token"`
	ClientID     string `json:"client_id"`
	ClientSecret string `json:"client_secret"`

	t      *testing.T
	status int
	body   []byte
}

func (r reply) is(status int) reply {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("got %d, want %d: %s", r.status, status, r.body)
	}
	return r
}

func (at replica) send(path, contentType, body, accessToken string, key *testkit.ProofKey) reply {
	req, err := http.NewRequest(http.MethodPost, issuer+path, strings.NewReader(body))
	expect.NoError(at.t, err)
	req.Header.Set("Content-Type", contentType)
	req.Header.Set("Accept", "application/json, text/event-stream")
	scheme := "Bearer "
	if key != nil {
		scheme = "DPoP "
		req.Header.Set("DPoP", key.Proof(http.MethodPost, issuer+path, accessToken))
	}
	if accessToken != "" {
		req.Header.Set("Authorization", scheme+accessToken)
	}
	resp, err := at.RoundTrip(req)
	expect.NoError(at.t, err)
	defer resp.Body.Close()
	r := reply{t: at.t, status: resp.StatusCode}
	r.body, err = io.ReadAll(resp.Body)
	expect.NoError(at.t, err)
	_ = json.Unmarshal(r.body, &r) // an event stream is not JSON
	return r
}

func (at replica) register(registration string) client {
	r := at.send("/oauth/register", "application/json", registration, "", nil).is(http.StatusCreated)
	return client{r.ClientID, r.ClientSecret}
}

func (at replica) post(endpoint string, c client, key *testkit.ProofKey, pairs ...string) reply {
	form := testkit.Params(append(pairs, "client_id", c.id, "client_secret", c.secret)...)
	return at.send("/oauth/"+endpoint, "application/x-www-form-urlencoded", form.Encode(), "", key)
}

func (at replica) redeem(c client, code string, key *testkit.ProofKey) reply {
	return at.post("token", c, key, "grant_type", "authorization_code", "code", code, "code_verifier", testkit.Verifier)
}

func (at replica) refresh(c client, tokens reply, key *testkit.ProofKey) reply {
	return at.post("token", c, key, "grant_type", "refresh_token", "refresh_token", tokens.Refresh)
}

func (at replica) call(path string, tokens reply, key *testkit.ProofKey) reply {
	return at.send(path, "application/json", `{"jsonrpc":"2.0","id":1,"method":"ping"}`, tokens.Access, key)
}

func (at replica) wantCaller(tokens reply, subject string) {
	at.t.Helper()
	const whoami = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"whoami"}}`
	if r := at.send("/mcp", "application/json", whoami, tokens.Access, nil).is(http.StatusOK); !strings.Contains(string(r.body), `"subject":"`+subject+`"`) {
		at.t.Errorf("the caller is not %s: %s", subject, r.body)
	}
}

func (at replica) browser() *harness.UserAgent {
	browser := harness.NewUserAgent("alice")
	browser.StopAt, browser.Client.Transport = redirectURI, at
	return browser
}

// browse has alice open a page, sign in, and allow whatever it asks.
func (at replica) browse(address string) *harness.Page {
	page, err := at.browser().Approve(address)
	expect.NoError(at.t, err)
	return page
}

func authorizationURL(c client, more ...string) string {
	return issuer + "/oauth/authorize?" + testkit.Params(append(more,
		"response_type", "code", "client_id", c.id, "redirect_uri", redirectURI, "resource", issuer+"/mcp",
		"code_challenge", oauth2.S256ChallengeFromVerifier(testkit.Verifier), "code_challenge_method", "S256",
	)...).Encode()
}

// authorize returns the authorization response.
func (at replica) authorize(c client, more ...string) url.Values {
	return at.browse(authorizationURL(c, more...)).URL.Query()
}

func (at replica) approve(c client, more ...string) (code string) {
	at.t.Helper()
	answer := at.authorize(c, more...)
	if !answer.Has("code") {
		at.t.Fatalf("no code in %v", answer)
	}
	return answer.Get("code")
}

// openConnections has the replica list all of alice's grants, those that it cannot read too.
func (at replica) openConnections() {
	if page := at.browse(issuer + "/oauth/connections"); page.Status != http.StatusOK {
		at.t.Errorf("the connections page got %d", page.Status)
	}
}
