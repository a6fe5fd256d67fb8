package issuer

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/oauthclient"
)

// The values of token_endpoint_auth_method (RFC 7591, section 2).
const (
	authNone  = "none"
	authBasic = "client_secret_basic"
	authPost  = "client_secret_post"
)

// Credentials identify a client at one issuer, and are never sent to another.
type Credentials struct {
	Issuer       ID     `json:"issuer"`
	ClientID     string `json:"client_id"`
	ClientSecret string `json:"client_secret,omitempty"`
	// AuthMethod is "none", "client_secret_basic" or "client_secret_post". If it is
	// empty, it follows from the secret and the issuer's metadata.
	AuthMethod string `json:"token_endpoint_auth_method,omitempty"`
	// ExpiresAt, unless zero, is when the credentials stop being used.
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

func (cr Credentials) usableAt(id ID) bool {
	return cr.Issuer == id && (cr.ExpiresAt.IsZero() || time.Now().Before(cr.ExpiresAt))
}

// oauthClient binds the credentials to their issuer's endpoints.
func (cr Credentials) oauthClient(m *Metadata) (oauthclient.Client, error) {
	client := oauthclient.Client{
		ID:       cr.ClientID,
		Secret:   cr.ClientSecret,
		Endpoint: oauth2.Endpoint{AuthURL: m.AuthorizationEndpoint, TokenURL: m.TokenEndpoint},
	}
	name := oauthclient.QuoteURL(string(cr.Issuer))
	switch cr.AuthMethod {
	case "":
		client.Endpoint.AuthStyle = oauthclient.AuthStyle(m.TokenEndpointAuthMethodsSupported)
		return client, nil
	case authNone:
		client.Secret = ""
		return client, nil
	case authBasic:
		client.Endpoint.AuthStyle = oauth2.AuthStyleInHeader
	case authPost:
		client.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	default:
		return oauthclient.Client{}, fmt.Errorf("issuer: the credentials for %s use the unsupported method %.64q", name, cr.AuthMethod)
	}
	if cr.ClientSecret == "" {
		return oauthclient.Client{}, fmt.Errorf("issuer: the credentials for %s use %s but have no secret", name, cr.AuthMethod)
	}
	return client, nil
}

func (c *Client) configuredCredentials(id ID) (Credentials, bool) {
	for _, cr := range c.Credentials {
		if cr.usableAt(id) {
			return cr, true
		}
	}
	return Credentials{}, false
}

// credentialsFor returns the client's identity at an issuer, registering if it must.
func (c *Client) credentialsFor(ctx context.Context, hc *http.Client, m *Metadata) (Credentials, error) {
	if cr, ok := c.configuredCredentials(m.Issuer); ok {
		return cr, nil
	}
	if c.DocumentURL != "" && m.ClientIDMetadataDocumentSupported {
		return Credentials{Issuer: m.Issuer, ClientID: c.DocumentURL, AuthMethod: authNone}, nil
	}
	c.mu.Lock()
	cr := c.registered[m.Issuer]
	c.mu.Unlock()
	if cr.usableAt(m.Issuer) {
		return cr, nil
	}

	// The lock is not held here, so that one slow issuer cannot stall the others. Two
	// first sign-ins at once may both register; each keeps the identity it began with.
	cr, err := c.register(ctx, hc, m)
	if err != nil {
		return Credentials{}, err
	}
	if c.OnRegister != nil {
		if err := c.OnRegister(ctx, cr); err != nil {
			return Credentials{}, fmt.Errorf("issuer: saving the registration: %w", err)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.registered == nil {
		c.registered = map[ID]Credentials{}
	}
	c.registered[m.Issuer] = cr
	return cr, nil
}

// forget drops a dynamic registration that its issuer no longer knows.
func (c *Client) forget(id ID, clientID string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.registered[id].ClientID == clientID {
		delete(c.registered, id)
	}
}
