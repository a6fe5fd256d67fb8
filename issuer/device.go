package issuer

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/oauthclient"
)

// A DeviceFlow is one sign-in that waits for the person to type a code on another device (RFC 8628).
// It is safe for concurrent use.
type DeviceFlow struct {
	endpoint      *tokenEndpoint
	authorization oauthclient.DeviceAuthorization
	scopes        []string
	expiresAt     time.Time

	// turn is held by the one call of Wait that runs, and guards the rest.
	turn     chan struct{}
	interval time.Duration
	grant    *grant // once the person has approved
	err      error  // once the flow has ended
}

// BeginDevice starts a sign-in to s for a program that has no browser, registering the client at its
// issuer if need be. Show the person the flow's URL and UserCode, and then call [DeviceFlow.Wait].
// Without scopes, it asks for [Server.Scopes].
func (c *Client) BeginDevice(ctx context.Context, s *Server, scopes ...string) (*DeviceFlow, error) {
	if err := c.checkFor("BeginDevice", s); err != nil {
		return nil, err
	}
	if err := s.metadata.checkDeviceFlow(reach{c, s.network}); err != nil {
		return nil, err
	}
	f := &DeviceFlow{scopes: s.personScopes(scopes), turn: make(chan struct{}, 1)}
	c.mu.Lock()
	wasRegistered := c.registered[s.Issuer()].usableAt(s.Issuer())
	c.mu.Unlock()
	err := f.authorize(ctx, c, s)
	// A registration from [Client.Begin] lacks the grant type.
	if refusal, ok := errors.AsType[*Error](err); ok && refusal.Code == "unauthorized_client" && wasRegistered && f.endpoint.registered {
		c.forget(f.endpoint.credentials)
		err = f.authorize(ctx, c, s)
	}
	if err != nil {
		return nil, err
	}
	f.interval, f.expiresAt = f.authorization.Interval, time.Now().Add(f.authorization.ExpiresIn)
	return f, nil
}

// checkDeviceFlow checks that a client can safely use the device flow.
func (m *Metadata) checkDeviceFlow(r reach) error {
	from := string(m.Issuer)
	if m.DeviceAuthorizationEndpoint == "" {
		return fmt.Errorf("issuer: %s does not offer the device flow", oauthclient.QuoteURL(from))
	}
	err := r.checkReference(from, "device_authorization_endpoint", m.DeviceAuthorizationEndpoint)
	if m.RegistrationEndpoint != "" {
		err = errors.Join(err, r.checkReference(from, "registration_endpoint", m.RegistrationEndpoint))
	}
	return err
}

func (f *DeviceFlow) authorize(ctx context.Context, c *Client, s *Server) error {
	endpoint, err := c.personEndpoint(ctx, s, oauthclient.DeviceCodeGrant)
	if err != nil {
		return err
	}
	f.endpoint = endpoint
	params, address := withScope(url.Values{}, f.scopes), s.metadata.DeviceAuthorizationEndpoint
	if err := endpoint.credentials.addAssertion(params); err != nil {
		return fmt.Errorf("issuer: %w", err)
	}
	if f.authorization, err = endpoint.oauth.AuthorizeDevice(ctx, address, params); err != nil {
		if refusedClient(err) {
			c.forget(endpoint.credentials)
		}
		return tokenError(address, err)
	}
	return reach{c, s.network}.checkReference(string(s.Issuer()), "verification_uri", f.URL())
}

// URL returns the address that the person opens in any browser.
func (f *DeviceFlow) URL() string { return f.authorization.VerificationURI }

// UserCode returns the code that they type there. It has no control characters.
func (f *DeviceFlow) UserCode() string { return f.authorization.UserCode }

// Wait polls until the person has answered, and through any outage. If they deny the request, its
// error is an [*Error] with the code "access_denied", and if they do not answer in time,
// "expired_token".
//
// After ctx has ended, or [Client.OnSession] has failed, Wait can be called again.
func (f *DeviceFlow) Wait(ctx context.Context) (*Session, error) {
	select {
	case f.turn <- struct{}{}:
		defer func() { <-f.turn }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	for f.grant == nil && f.err == nil {
		select {
		case <-time.After(min(f.interval, time.Until(f.expiresAt))):
			f.poll(ctx)
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	if f.err != nil {
		return nil, f.err
	}
	if err := f.grant.save(ctx); err != nil {
		return nil, err
	}
	f.err = errors.New("issuer: this sign-in has ended; begin another")
	return &Session{grant: f.grant}, nil
}

// poll makes one token request, and acts on its answer (RFC 8628, section 3.5).
func (f *DeviceFlow) poll(ctx context.Context) {
	if !time.Now().Before(f.expiresAt) {
		f.err = &Error{Code: "expired_token"}
		return
	}
	token, err := f.endpoint.request(ctx, url.Values{"grant_type": {oauthclient.DeviceCodeGrant}, "device_code": {f.authorization.DeviceCode}})
	refusal, refused := errors.AsType[*oauthclient.RefusedError](err)
	_, unavailable := errors.AsType[*oauthclient.UnavailableError](err)
	switch {
	case refused && refusal.Code == "authorization_pending", unavailable && ctx.Err() != nil:
	case refused && refusal.Code == "slow_down":
		f.interval += 5 * time.Second
	case unavailable:
		f.interval = max(f.interval, min(2*f.interval, time.Minute))
	default:
		f.finish(token, err)
	}
}

func (f *DeviceFlow) finish(token *oauth2.Token, err error) {
	if token, f.err = f.endpoint.result(token, err); f.err == nil {
		f.grant = &grant{endpoint: f.endpoint, token: token, scopes: grantedScopes(token, f.scopes)}
	}
}
