package issuer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/sliceset"
)

// A signInFunc is a [Client.SignIn].
type signInFunc = func(ctx context.Context, s *Server, scopes ...string) (*Session, error)

// issuerCheckInterval spaces the discoveries that failing refreshes cause.
const issuerCheckInterval = time.Minute

// A pendingSignIn is a sign-in whose outcome concurrent requests share, so that the person sees one
// browser tab, and denies only once.
type pendingSignIn struct {
	needed []string
	done   chan struct{}

	// These are set before done is closed.
	err       error
	abandoned bool // by the request that began it
}

// signInFunc returns the way to replace the grant, or nil if there is none.
func (g *grant) signInFunc() signInFunc {
	if g.unattended != nil {
		return g.unattended.signIn
	}
	return g.endpoint.client.SignIn
}

// signInAgain replaces a grant that has ended, or that lacks the needed scopes, and returns the
// new one. If that fails, the session stays as it was.
func (s *Session) signInAgain(ctx context.Context, failed *grant, needed []string) (*grant, error) {
	if err := s.shareSignIn(ctx, failed, needed); err != nil {
		return nil, fmt.Errorf("issuer: signing in again: %w", err)
	}
	return s.usableGrant(nil)
}

// shareSignIn runs a sign-in, unless that of another request does as well.
func (s *Session) shareSignIn(ctx context.Context, failed *grant, needed []string) error {
	for {
		s.mu.Lock()
		g, pending := s.grant, s.signIn
		if g != failed && sliceset.ContainsAll(g.scopes, needed) {
			s.mu.Unlock()
			return nil
		}
		if pending == nil {
			pending = &pendingSignIn{needed: needed, done: make(chan struct{}), abandoned: true}
			s.signIn = pending
			s.mu.Unlock()
			return s.runSignIn(ctx, pending, g)
		}
		s.mu.Unlock()
		select {
		case <-pending.done:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if !pending.abandoned && sliceset.ContainsAll(pending.needed, needed) {
			return pending.err
		}
	}
}

// runSignIn holds no lock while it waits, so requests that the old token is good for go on.
func (s *Session) runSignIn(ctx context.Context, pending *pendingSignIn, old *grant) error {
	var next *grant
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if next != nil {
			// It is saved again, since a refresh of the old grant may have been saved after it.
			s.grant, s.unsaved = next, true
		}
		s.signIn = nil
		close(pending.done)
	}()
	next, pending.err = old.replace(ctx, pending.needed)
	pending.abandoned = pending.err != nil && ctx.Err() != nil
	return pending.err
}

// replace signs in at the issuer that the MCP server names now.
func (g *grant) replace(ctx context.Context, needed []string) (*grant, error) {
	e := g.endpoint
	server, err := e.client.Discover(ctx, e.server.mcpURL)
	if err != nil {
		return nil, err
	}
	// MCP: a step-up asks for the earlier scopes too, so that other calls keep working.
	scopes := g.scopes
	if !server.sameAs(e.server) {
		scopes = server.scopes
	} else if len(needed) > 0 {
		// Its token was just accepted, so a restored registration is still good.
		e.client.reuse(e)
	}
	scopes = sliceset.Distinct(scopes, needed)
	slices.Sort(scopes)
	session, err := g.signInFunc()(ctx, server, scopes...)
	if err != nil {
		return nil, err
	}
	if session == nil || session.current() == nil {
		return nil, errors.New("Client.SignIn returned no session")
	}
	next := session.current()
	if !next.endpoint.server.sameAs(server) {
		return nil, fmt.Errorf("%w: Client.SignIn returned a session for another server", ErrMismatch)
	}
	return next, nil
}

// issuerChanged reports whether the MCP server has left the issuer of g. An issuer that was
// shut down refuses nothing, so its failure cannot otherwise be told from an outage.
func (s *Session) issuerChanged(ctx context.Context, g *grant) bool {
	s.mu.Lock()
	due := time.Since(s.issuerChecked) >= issuerCheckInterval
	if due {
		s.issuerChecked = time.Now()
	}
	s.mu.Unlock()
	if !due {
		return false
	}
	server, err := g.endpoint.client.Discover(ctx, g.endpoint.server.mcpURL)
	return err == nil && !server.sameAs(g.endpoint.server)
}
