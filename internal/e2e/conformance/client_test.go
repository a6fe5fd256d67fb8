package conformance_test

import (
	"context"
	"crypto"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gooauthmcp/go-oauthmcp/issuer"
)

// settings are what a scenario tells its client, as an operator would.
type settings struct {
	ClientID     string `json:"client_id"`
	ClientSecret string `json:"client_secret"`
	PrivateKey   string `json:"private_key_pem"`

	IdPIssuer   issuer.ID `json:"idp_issuer"`
	IdPClientID string    `json:"idp_client_id"`
	IDToken     string    `json:"idp_id_token"`
}

// runClient is the program under test: it signs in with package issuer, and calls a tool.
func runClient(ctx context.Context, scenario, settingsJSON, mcpURL string) error {
	var given settings
	if err := json.Unmarshal([]byte(settingsJSON), &given); err != nil {
		return err
	}
	client := &issuer.Client{
		Name: "Conformance", RedirectURL: "http://127.0.0.1:3000/callback",
		DocumentURL: "https://conformance-test.local/client-metadata.json", // the suite expects it, and never fetches it
	}
	server, err := client.Discover(ctx, mcpURL)
	if err != nil {
		return err
	}
	if given.ClientID != "" {
		credentials, err := given.credentials(server.Issuer())
		if err != nil {
			return err
		}
		client.Credentials = []issuer.Credentials{credentials}
	}

	var session *issuer.Session
	switch {
	case strings.HasPrefix(scenario, "auth/client-credentials"):
		session, err = client.SignInAsClient(ctx, server)
	case given.IDToken != "":
		session, err = client.SignInWithIDJAG(ctx, server, issuer.IdentityProvider{
			Credentials: issuer.Credentials{Issuer: given.IdPIssuer, ClientID: given.IdPClientID},
			IDToken:     func(context.Context) (string, error) { return given.IDToken, nil },
		})
	default:
		client.SignIn = approveAtOnce(client)
		session, err = client.SignIn(ctx, server)
	}
	if err != nil {
		return err
	}
	return callTool(ctx, mcpURL, session.HTTPClient())
}

func (s settings) credentials(id issuer.ID) (issuer.Credentials, error) {
	credentials := issuer.Credentials{Issuer: id, ClientID: s.ClientID, ClientSecret: s.ClientSecret}
	if s.PrivateKey == "" {
		return credentials, nil
	}
	block, _ := pem.Decode([]byte(s.PrivateKey))
	if block == nil {
		return credentials, errors.New("the private key is not PEM")
	}
	key, err := x509.ParsePKCS8PrivateKey(block.Bytes)
	credentials.Key, _ = key.(crypto.Signer)
	return credentials, err
}

// approveAtOnce stands in for the browser. The suite's authorization servers redirect with no page.
func approveAtOnce(client *issuer.Client) func(context.Context, *issuer.Server, ...string) (*issuer.Session, error) {
	browser := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return func(ctx context.Context, server *issuer.Server, scopes ...string) (*issuer.Session, error) {
		flow, err := client.Begin(ctx, server, scopes...)
		if err != nil {
			return nil, err
		}
		resp, err := browser.Get(flow.URL())
		if err != nil {
			return nil, err
		}
		defer resp.Body.Close()
		callback, err := resp.Location()
		if err != nil {
			return nil, fmt.Errorf("authorizing: %s: %w", resp.Status, err)
		}
		return flow.Finish(ctx, callback.Query())
	}
}

func callTool(ctx context.Context, mcpURL string, hc *http.Client) error {
	transport := &mcp.StreamableClientTransport{Endpoint: mcpURL, HTTPClient: hc}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "conformance", Version: "0"}, nil).Connect(ctx, transport, nil)
	if err != nil {
		return err
	}
	defer session.Close()
	if _, err := session.ListTools(ctx, nil); err != nil {
		return err
	}
	_, err = session.CallTool(ctx, &mcp.CallToolParams{Name: "test-tool"})
	return err
}
