package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
)

const (
	redirectURI = "http://127.0.0.1/callback" // never dialled
	formType    = "application/x-www-form-urlencoded"
	// patience is how long a caller waits for an answer.
	patience = 30 * time.Second
)

// An answer has status 0 if there was none.
type answer struct {
	status     int
	retryAfter bool
	took       time.Duration
	// body is the start of it, or the error.
	body string
}

// want is an error unless the answer has that status.
func (a answer) want(status int, what string) error {
	if a.status != status {
		return fmt.Errorf("%s got %d, want %d: %.300s", what, a.status, status, a.body)
	}
	return nil
}

// request takes headers as pairs of a name and a value.
func (s *server) request(ctx context.Context, method, path, body string, headers ...string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, s.url+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	return s.client.Do(req)
}

func (s *server) send(method, path, body string, headers ...string) answer {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	began := time.Now()
	resp, err := s.request(ctx, method, path, body, headers...)
	if err != nil {
		return answer{took: time.Since(began), body: err.Error()}
	}
	defer resp.Body.Close()
	start, _ := io.ReadAll(io.LimitReader(resp.Body, 4<<10)) // the copy meets the same error
	if _, err := io.Copy(io.Discard, resp.Body); err != nil {
		return answer{took: time.Since(began), body: err.Error()}
	}
	return answer{resp.StatusCode, resp.Header.Get("Retry-After") != "", time.Since(began), string(start)}
}

func (s *server) register(name string) answer {
	return s.send(http.MethodPost, "/oauth/register", fmt.Sprintf(`{"client_name":%q,"redirect_uris":[%q],"token_endpoint_auth_method":"none"}`, name, redirectURI))
}

func authorizePath(clientID, verifier string) string {
	return "/oauth/authorize?" + url.Values{
		"response_type": {"code"}, "client_id": {clientID}, "redirect_uri": {redirectURI},
		"code_challenge": {oauth2.S256ChallengeFromVerifier(verifier)}, "code_challenge_method": {"S256"},
	}.Encode()
}

// A customer is signed in, on one grant.
type customer struct {
	server   *server
	ClientID string `json:"client_id"`
	Access   string `json:"access_token"`
	Refresh  string `json:"refresh_token"`
}

func (s *server) signIn(name string) (*customer, error) {
	c := &customer{server: s}
	if err := c.take(s.register("Load"), http.StatusCreated); err != nil {
		return nil, err
	}
	s.idp.SignIn(oauthmcptest.Claims{"sub": name})
	verifier := oauth2.GenerateVerifier()
	page, err := oauthmcptest.NewBrowser().Open(s.url + authorizePath(c.ClientID, verifier))
	if err != nil {
		return nil, err
	}
	page, err = page.Submit("decision", "allow")
	if err != nil {
		return nil, err
	}
	redeemed := c.post("token", url.Values{"grant_type": {"authorization_code"}, "code": {page.Answer.Get("code")}, "code_verifier": {verifier}})
	if err := c.take(redeemed, http.StatusOK); err != nil {
		return nil, err
	}
	return c, c.call().want(http.StatusOK, "the first call")
}

func (s *server) signInAll(n int) ([]*customer, error) {
	customers := make([]*customer, n)
	for i := range customers {
		var err error
		customers[i], err = s.signIn(fmt.Sprint("person-", i))
		if err != nil {
			return nil, err
		}
	}
	return customers, nil
}

func (c *customer) take(a answer, status int) error {
	if err := a.want(status, "a step of the sign-in"); err != nil {
		return err
	}
	return json.Unmarshal([]byte(a.body), c)
}

func (c *customer) post(endpoint string, form url.Values) answer {
	form.Set("client_id", c.ClientID)
	return c.server.send(http.MethodPost, "/oauth/"+endpoint, form.Encode(), "Content-Type", formType)
}

func (c *customer) refresh() answer {
	return c.post("token", url.Values{"grant_type": {"refresh_token"}, "refresh_token": {c.Refresh}})
}

func (c *customer) headers(method string) []string {
	return []string{
		"Authorization", "Bearer " + c.Access, "Accept", "application/json, text/event-stream",
		"Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", method,
	}
}

func message(method, params string) string {
	const meta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":{%s,%s}}`, method, meta, params)
}

// call runs a tool.
func (c *customer) call() answer {
	a := c.server.send(http.MethodPost, "/mcp", message("tools/call", `"name":"whoami"`), append(c.headers("tools/call"), "Mcp-Name", "whoami")...)
	if a.status == http.StatusOK && !strings.Contains(a.body, c.ClientID) {
		a.status = 0
	}
	return a
}

// openStreams opens n streams for each customer, until the end of the run, and counts those that are cut.
func (r *run) openStreams(customers []*customer, n int) (cut *atomic.Int64, err error) {
	const method = "subscriptions/listen"
	ctx, hangUp := context.WithCancel(context.Background())
	r.atEnd(func() error { hangUp(); return nil })
	cut = new(atomic.Int64)
	return cut, inParallel(len(customers)*n, func(i int) error {
		c := customers[i%len(customers)]
		resp, err := c.server.request(ctx, http.MethodPost, "/mcp", message(method, `"notifications":{"toolsListChanged":true}`), c.headers(method)...)
		if err != nil {
			return err
		}
		go func() {
			defer resp.Body.Close()
			_, _ = io.Copy(io.Discard, resp.Body)
			cut.Add(1)
		}()
		return answer{status: resp.StatusCode}.want(http.StatusOK, "opening a stream")
	})
}
