package oauthmcp

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
)

// maySkipConsent reports whether the consent page can be left out: for the host's own client, or
// because of an earlier grant, which it returns. That is never so for a redirect to the person's
// device, where any program could be posing as the client (RFC 8252 §8.6).
func (b *browser) maySkipConsent(ctx context.Context, user User) (skip bool, earlier *grant.Grant, err error) {
	req := b.request
	switch {
	case req.forceConsent || req.redirect.OnDevice():
		return false, nil, nil
	case slices.Contains(b.firstPartyClients, req.client.ID()):
		return true, nil, nil
	case !b.rememberConsent:
		return false, nil, nil
	}
	earlier, err = b.earlierConsent(ctx, user)
	return earlier != nil, earlier, err
}

// earlierConsent returns a live grant of the user's that covers the request, or nil.
func (b *browser) earlierConsent(ctx context.Context, user User) (*grant.Grant, error) {
	req := b.request
	for g, err := range b.grants.All(ctx, grant.BySubject(user.Subject)) {
		if err != nil {
			// Asking is always safe, and one grant that will not unseal must not lock its owner out.
			b.audit.Warn(ctx, b.event, "earlier consent could not be read", err)
			return nil, nil
		}
		if g.Client.ID != req.client.ID() || g.Client.Redirect != req.redirect.Exact() || g.Resource != req.resource.ID ||
			g.Person.Tenant != "" || !resource.ContainsAll(strings.Fields(g.Scope), req.scopes) {
			continue
		}
		err := b.grants.CheckCutoffs(ctx, g.Owner(), g.Cutoffs)
		if err == nil {
			return g, nil
		} else if !errors.Is(err, grant.ErrGone) {
			return nil, err
		}
	}
	return nil, nil
}
