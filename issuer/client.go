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
	// Only [Client.Begin] needs it.
	RedirectURL string
	// Name is shown to people by servers at which the client registers.
	Name string
	// Credentials are the registrations that the client already has.
	Credentials []Credentials
	// DocumentURL is the address of the client's ID Metadata Document, if it has
	// one. The document must allow the authentication method "none".
	DocumentURL string
	// OnRegister, if set, is given each new dynamic registration, to be saved and
	// put in Credentials at the next start. Its error fails the sign-in.
	OnRegister func(context.Context, Credentials) error
	// OnSession, if set, is given a person's session after each sign-in and each refresh, to be
	// saved for [Client.Restore]. It must not use the session. Its error fails the call that
	// needed the token; the session keeps the token, and its next use calls OnSession again.
	OnSession func(context.Context, SavedSession) error
	// SignIn, if set, lets [Session.HTTPClient] sign the person in again: for more scopes, after a
	// refresh is refused, or when the MCP server has moved to another issuer. An outage never
	// leads to it. It runs under the context of the request that waits, one at a time for
	// a session. That session takes over the one that it returns, which must not be kept.
	//
	// It calls [Client.Begin] with s and scopes, opens the browser and returns the result of
	// [Flow.Finish]; or it calls [Client.BeginDevice] and [DeviceFlow.Wait].
	SignIn func(ctx context.Context, s *Server, scopes ...string) (*Session, error)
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

// checkFor reports all that is wrong with the client's fields, before the named method uses them at s.
func (c *Client) checkFor(method string, s *Server) error {
	if s == nil || s.url == nil {
		return fmt.Errorf("issuer: %s needs a Server from Client.Discover", method)
	}
	var errs []error
	if c.DocumentURL != "" {
		u, err := oauthclient.ParseURL(c.DocumentURL)
		if err != nil {
			errs = append(errs, fmt.Errorf("issuer: Client.DocumentURL %w", err))
		} else if u.Scheme != "https" || len(u.Path) <= 1 {
			errs = append(errs, errors.New("issuer: Client.DocumentURL must be an https URL with a path"))
		}
	}
	for i, cr := range c.Credentials {
		errs = append(errs, cr.check(fmt.Sprintf("Client.Credentials[%d]", i)))
	}
	return errors.Join(errs...)
}
