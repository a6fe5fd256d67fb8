package issuer

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/oauthclient"
)

const requestTimeout = 30 * time.Second

// A Client is an OAuth client of MCP servers. It is safe for concurrent use, and
// must not be copied or changed after its first use.
//
// At each issuer it identifies itself by the first of these that it can: its
// Credentials for that issuer, its DocumentURL, or dynamic registration.
type Client struct {
	// RedirectURL is where the browser returns: an https URL, or http on loopback.
	RedirectURL string
	// Name is shown to people by servers at which the client registers.
	Name string
	// Credentials are the registrations that the client already has.
	Credentials []Credentials
	// DocumentURL is the address of the client's ID Metadata Document, if it has
	// one. The document must allow the authentication method "none".
	DocumentURL string
	// OnRegister, if set, is given each new dynamic registration, to be saved and
	// put in Credentials at the next start. Its error fails [Client.Begin].
	OnRegister func(context.Context, Credentials) error
	// HTTPClient makes the requests; nil means [http.DefaultClient]. Its redirect
	// policy is not used, and OAuth requests time out after 30 s unless it says otherwise.
	HTTPClient *http.Client

	mu         sync.Mutex
	registered map[ID]Credentials
}

// httpClient returns the client for OAuth requests.
func (c *Client) httpClient() *http.Client {
	hc := oauthclient.NewHTTPClient(c.HTTPClient, requestTimeout)
	if hc.Transport == nil {
		hc.Transport = http.DefaultTransport
	}
	return hc
}

// check reports all that is wrong with the client's fields.
func (c *Client) check() error {
	var errs []error
	if _, err := oauthclient.ParseURL(c.RedirectURL); err != nil {
		errs = append(errs, fmt.Errorf("issuer: Client.RedirectURL %w", err))
	}
	if c.DocumentURL != "" {
		u, err := oauthclient.ParseURL(c.DocumentURL)
		if err != nil {
			errs = append(errs, fmt.Errorf("issuer: Client.DocumentURL %w", err))
		} else if u.Scheme != "https" || len(u.Path) <= 1 {
			errs = append(errs, errors.New("issuer: Client.DocumentURL must be an https URL with a path"))
		}
	}
	for i, cr := range c.Credentials {
		if _, err := Parse(string(cr.Issuer)); err != nil {
			errs = append(errs, fmt.Errorf("issuer: Client.Credentials[%d].Issuer %w", i, errors.Unwrap(err)))
		}
		if cr.ClientID == "" {
			errs = append(errs, fmt.Errorf("issuer: Client.Credentials[%d].ClientID is empty", i))
		}
		if err := oauthclient.CheckOneLine(cr.ClientID); err != nil {
			errs = append(errs, fmt.Errorf("issuer: Client.Credentials[%d].ClientID %w", i, err))
		}
		if err := oauthclient.CheckOneLine(cr.ClientSecret); err != nil {
			errs = append(errs, fmt.Errorf("issuer: Client.Credentials[%d].ClientSecret %w", i, err))
		}
	}
	return errors.Join(errs...)
}
