package issuer

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/loopback"
	"github.com/gooauthmcp/go-oauthmcp/internal/oauthclient"
)

// A registrationRequest is the client's metadata (RFC 7591, section 2).
type registrationRequest struct {
	Name            string   `json:"client_name,omitempty"`
	ApplicationType string   `json:"application_type"`
	RedirectURIs    []string `json:"redirect_uris,omitempty"`
	GrantTypes      []string `json:"grant_types"`
	ResponseTypes   []string `json:"response_types"`
	AuthMethod      string   `json:"token_endpoint_auth_method"`
}

// A registrationResponse is a success or an error (RFC 7591, section 3.2). It has no
// issuer: a server does not get to say whose its credentials are.
type registrationResponse struct {
	ClientID        string `json:"client_id"`
	ClientSecret    string `json:"client_secret"`
	SecretExpiresAt int64  `json:"client_secret_expires_at"`
	AuthMethod      string `json:"token_endpoint_auth_method"`
	Error           string `json:"error"`
	Description     string `json:"error_description"`
}

// registrationRequest always includes the browser's flow if the client can use it, since a client
// has one registration at an issuer.
func (c *Client) registrationRequest(m *Metadata, grantType string) registrationRequest {
	r := registrationRequest{
		Name:            c.Name,
		ApplicationType: "web",
		RedirectURIs:    []string{c.RedirectURL},
		GrantTypes:      []string{"authorization_code"},
		ResponseTypes:   []string{"code"},
		AuthMethod:      authBasic, // the default (RFC 8414, section 2)
	}
	if c.RedirectURL == "" {
		r.RedirectURIs, r.GrantTypes, r.ResponseTypes = nil, nil, []string{}
	}
	if c.RedirectURL == "" || loopback.IsURL(c.RedirectURL) {
		r.ApplicationType = "native"
	}
	if !slices.Contains(r.GrantTypes, grantType) {
		r.GrantTypes = append(r.GrantTypes, grantType)
	}
	if len(m.GrantTypesSupported) == 0 || slices.Contains(m.GrantTypesSupported, "refresh_token") {
		r.GrantTypes = append(r.GrantTypes, "refresh_token")
	}
	for _, method := range []string{authNone, authBasic, authPost} {
		if slices.Contains(m.TokenEndpointAuthMethodsSupported, method) {
			r.AuthMethod = method
			break
		}
	}
	return r
}

// register makes a dynamic registration (RFC 7591, section 3.1).
func (c *Client) register(ctx context.Context, hc *http.Client, m *Metadata, grantType string) (Credentials, error) {
	name := oauthclient.QuoteURL(string(m.Issuer))
	if m.RegistrationEndpoint == "" {
		fix := "add Credentials for it"
		if m.ClientIDMetadataDocumentSupported {
			fix += ", or set DocumentURL"
		}
		return Credentials{}, fmt.Errorf("issuer: %s does not offer dynamic registration: %s", name, fix)
	}
	body, err := json.Marshal(c.registrationRequest(m, grantType))
	if err != nil {
		return Credentials{}, err
	}
	status, body, err := oauthclient.Post(ctx, hc, m.RegistrationEndpoint, body)
	if err != nil {
		return Credentials{}, fmt.Errorf("issuer: %w", err)
	}
	var answer registrationResponse
	err = json.Unmarshal(body, &answer)
	switch {
	case err == nil && answer.Error != "":
		return Credentials{}, &Error{Code: answer.Error, Description: answer.Description}
	case status != http.StatusCreated && status != http.StatusOK:
		return Credentials{}, fmt.Errorf("issuer: registration at %s answered with status %d", name, status)
	case err != nil:
		return Credentials{}, fmt.Errorf("issuer: invalid answer to the registration at %s: %w", name, err)
	case answer.ClientID == "":
		return Credentials{}, fmt.Errorf("issuer: registration at %s returned no client_id", name)
	}
	cr := Credentials{Issuer: m.Issuer, ClientID: answer.ClientID, ClientSecret: answer.ClientSecret, AuthMethod: answer.AuthMethod}
	if answer.ClientSecret != "" && answer.SecretExpiresAt > 0 {
		cr.ExpiresAt = time.Unix(answer.SecretExpiresAt, 0)
	}
	if _, err := cr.oauthClient(m); err != nil {
		return Credentials{}, err
	}
	return cr, nil
}

// registration returns the client's dynamic registration at the issuer of s, making one if it must.
func (c *Client) registration(ctx context.Context, s *Server, grantType string) (Credentials, error) {
	c.mu.Lock()
	cr := c.registered[s.Issuer()]
	c.mu.Unlock()
	if cr.usableAt(s.Issuer()) {
		return cr, nil
	}

	// The lock is not held here, so that one slow issuer cannot stall the others. Two
	// first sign-ins at once may both register; each keeps the identity it began with.
	cr, err := c.register(ctx, reach{c, s.network}.httpClient(), &s.metadata, grantType)
	if err != nil {
		return Credentials{}, err
	}
	if c.OnRegister != nil {
		if err := c.OnRegister(ctx, cr); err != nil {
			return Credentials{}, fmt.Errorf("issuer: saving the registration: %w", err)
		}
	}
	c.remember(cr)
	return cr, nil
}

// reuse makes the next sign-in use e's registration, if its redirect URL is still the client's.
// On loopback, the port may have changed (RFC 8252, section 7.3).
func (c *Client) reuse(e *tokenEndpoint) {
	if e.registered && withoutLoopbackPort(e.registeredFor) == withoutLoopbackPort(c.RedirectURL) {
		c.remember(e.credentials)
	}
}

func withoutLoopbackPort(s string) string {
	u, err := url.Parse(s)
	if err != nil || !loopback.IsURL(s) {
		return s
	}
	u.Host = u.Hostname()
	return u.String()
}

func (c *Client) remember(cr Credentials) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.registered == nil {
		c.registered = map[ID]Credentials{}
	}
	c.registered[cr.Issuer] = cr
}

// forget drops a dynamic registration that its issuer no longer knows.
func (c *Client) forget(cr Credentials) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.registered[cr.Issuer].ClientID == cr.ClientID {
		delete(c.registered, cr.Issuer)
	}
}
