package oauthmcp

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/gooauthmcp/go-oauthmcp/internal/admit"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/sliceset"
)

// maySkipConsent reports whether the consent page can be left out: for the host's own client, or
// because of an earlier grant, which it returns. That is never so for a redirect to the person's
// device, where any program could be posing as the client (RFC 8252 §8.6).
func (b *browser) maySkipConsent(ctx context.Context, user User) (skip bool, earlier *grant.Grant, err error) {
	req := b.request
	switch {
	case req.forceConsent || b.prompt.selectAccount || req.redirect.OnDevice():
		return false, nil, nil
	case slices.Contains(b.firstPartyClients, req.client.ID()):
		return true, nil, nil
	case !b.rememberConsent:
		return false, nil, nil
	}
	earlier, err = b.earlierConsent(ctx, user)
	return earlier != nil, earlier, err
}

// maxRemembered is how many of a person's grants are searched for an earlier consent.
const maxRemembered = 200

// earlierConsent returns a live grant of the user's that covers the request, or nil. It makes at
// most two store calls, however many grants the user has: asking again is always safe.
func (b *browser) earlierConsent(ctx context.Context, user User) (*grant.Grant, error) {
	grants, _, err := b.grants.List(ctx, grant.BySubject(user.Subject), "", maxRemembered)
	if err != nil {
		// One grant that will not unseal must not lock its owner out.
		b.audit.Warn(ctx, b.event, "earlier consent could not be read", err)
		return nil, nil
	}
	grants = slices.DeleteFunc(grants, func(g *grant.Grant) bool { return !b.request.isCoveredBy(g, user) })
	if len(grants) == 0 {
		return nil, nil
	}
	// A revocation that ended the newest has ended the others too.
	newest := slices.MaxFunc(grants, func(a, b *grant.Grant) int { return cmp.Compare(a.CreatedAt, b.CreatedAt) })
	newest.Cutoffs, err = b.grants.CheckGrant(ctx, newest.Owner(), newest)
	if errors.Is(err, grant.ErrGone) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return newest, nil
}

// isCoveredBy reports whether g holds the user's consent to all of the request. A grant with other
// data may be for another of their accounts.
func (req *authRequest) isCoveredBy(g *grant.Grant, user User) bool {
	return g.Client.ID == req.client.ID() && g.Client.Redirect == req.redirect.Exact() && g.Resource == req.resource.ID &&
		g.Person.Tenant == "" && g.HostTenant == user.Tenant && g.Workspace.ID == user.Workspace &&
		g.HostData == string(user.Data) && req.openID.isCoveredBy(g) &&
		req.openID.sharesOnlyWhatWasApproved(g, admit.User(user).Profile()) &&
		sliceset.ContainsAll(req.resource.Scopes.Parse(g.Scope), req.scopes)
}
