package tokenapi

import (
	"context"
	"errors"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/admit"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/clients"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/token"
)

// Redemption, refresh and revocation start from an existing grant, which remembers its client.
// So a public client needs no lookup, and keeps working while the host of its metadata document
// is down.

// open returns the grant of a token of one of those kinds, and checks the client's proof of
// identity, if it has sent one. A wrong proof is reported before a wrong token.
func (e *Endpoints) open(ctx context.Context, req *request, text string, kinds ...token.Kind) (p grant.Presented, err error) {
	open := e.Grants.Open
	if req.credentials.HasProof() {
		open = e.Grants.OpenWithProof
	}
	for _, kind := range kinds {
		p, err = open(ctx, kind, text)
		if !errors.Is(err, grant.ErrGone) {
			break
		}
	}
	e.noteGrant(ctx, req, p, err)
	// RFC 6749 §6 and RFC 7009 §2.1 ask no client_id of a public client.
	if req.credentials.ID == "" {
		if err != nil {
			return p, err
		}
		req.credentials.ID = p.Grant.IssuedTo()
	}
	isOutage := err != nil && !errors.Is(err, grant.ErrGone)
	req.vouchedFor = err == nil && p.Grant.Client.ID == req.credentials.ID
	if isOutage || !req.credentials.HasProof() || req.client != nil { // an assertion works only once
		return p, err
	}
	if err := e.authenticate(ctx, req); err != nil {
		return grant.Presented{}, err
	}
	return p, err
}

// noteGrant names in the request's event the grant that it has presented, so that any refusal from
// here on says whose it was.
func (e *Endpoints) noteGrant(ctx context.Context, req *request, p grant.Presented, openErr error) {
	g := p.Grant
	if openErr != nil && req.grantType != "" { // to revoke what is gone is no refusal
		g = e.Grants.LastKnown(e.Strangers.expiredTokens.Attach(ctx), openErr)
	}
	if g != nil {
		req.event.Subject, req.event.Tenant, req.event.GrantID = g.Subject, g.Tenant(), g.ID
	}
}

// checkOwner checks that the request is from the client that the grant was issued to
// (RFC 6749 §4.1.3 and §6, RFC 7009 §2.1).
func (req *request) checkOwner(g *grant.Grant) error {
	if g.IssuedTo() != req.credentials.ID {
		req.event.Subject, req.event.Tenant, req.event.GrantID = g.Subject, g.Tenant(), g.ID
		return catalog.WrongClient
	}
	req.event.SetGrant(g)
	if req.client == nil && g.Client.MustAuthenticate {
		return catalog.ClientAuthFailed.Withf("This grant needs the client to authenticate, and it sent no credentials.")
	}
	return nil
}

// checkClient is checkOwner, with a lookup of a pre-registered client: the host may have changed
// or removed it since.
func (e *Endpoints) checkClient(ctx context.Context, req *request, g *grant.Grant) error {
	if err := req.checkOwner(g); err != nil {
		return err
	}
	preregistered := clients.Kind(g.Client.Kind) == clients.Preregistered
	if req.client == nil && (preregistered || e.Clients.Configured[g.Client.ID] != nil) {
		if err := e.authenticate(ctx, req); err != nil {
			return err
		}
	}
	if preregistered && req.client.Kind != clients.Preregistered {
		return catalog.UnknownClient.Withf("The grant is for a pre-registered client that has been removed.")
	}
	return nil
}

// checkTarget checks that the grant's redirect URI and resource are still served, and that the
// request names no other resource (RFC 8707 §2.2). invalid is the refusal for the kind of
// credential that was presented.
func (e *Endpoints) checkTarget(ctx context.Context, req *request, g *grant.Grant, invalid *catalog.Entry) error {
	// A grant that has moved in may have no redirect URI.
	if err := e.Clients.Redirects.Recheck(g.Client.Redirect); err != nil && g.Client.Redirect != "" {
		return invalid.Withf("Its redirect URI is now refused because %v.", err)
	}
	if g.DeviceFlow && clients.Kind(g.Client.Kind) != clients.Preregistered && e.Clients.Redirects.HasAllowlist() {
		return invalid.Withf("It came by the device flow, and only clients on this server's allowlist are accepted now.")
	}
	res, err := e.Resources.ByID(ctx, g.Resource)
	if err != nil {
		return err
	} else if res == nil {
		return invalid.Withf("Its resource is no longer served.")
	}
	named, err := e.Resources.Requested(ctx, req.form["resource"], res)
	if err != nil {
		return err
	}
	if named.ID != res.ID {
		return catalog.InvalidTarget.Withf("The grant is for %s", res.URL)
	}
	req.resource = res
	return nil
}

// recheck returns the scopes that a grant may have now. They come with the error if only the
// entitlement could not be checked.
func (e *Endpoints) recheck(ctx context.Context, req *request, way admit.Way, g *grant.Grant) ([]string, error) {
	asked := admit.ForGrant(way, g, req.resource)
	asked.Client.LookedUp = req.client != nil
	decision, err := e.Gate.Recheck(ctx, asked)
	g.TenantAccessTTL = decision.TenantAccessTTL
	if err == nil || e.ignoresOutage(req, err) {
		if err := e.checkProof(req, g); err != nil {
			return nil, err
		}
	}
	scopes := decision.Principal.Scopes
	if req.client != nil {
		scopes = req.resource.Scopes.ForClient(scopes, req.client.Scopes)
	}
	return scopes, err
}

// prepareCommit is all that comes between admission and the write that redeems or rotates. It returns
// the scope of the new tokens. The DPoP proof is spent last, so that an outage leaves it usable.
func (e *Endpoints) prepareCommit(ctx context.Context, req *request, g *grant.Grant, scopes []string, invalid *catalog.Entry) (scope string, err error) {
	if err := req.checkScopesLeft(g, scopes, invalid); err != nil {
		return "", err
	}
	if err := e.keepClient(ctx, req, g); err != nil {
		return "", err
	}
	if scope, err = e.withOpenID(ctx, req, g, scopes); err != nil {
		return "", err
	}
	return scope, e.acceptProof(ctx, req, g)
}

// checkScopesLeft refuses a grant that has lost all of its scopes.
func (req *request) checkScopesLeft(g *grant.Grant, scopes []string, invalid *catalog.Entry) error {
	if req.resource.Scopes.LostAll(g.Scope, scopes) {
		return invalid.Withf("None of its scopes can be granted any more.")
	}
	return nil
}

// keepClient extends the client's registration, now that it is about to get tokens.
func (e *Endpoints) keepClient(ctx context.Context, req *request, g *grant.Grant) error {
	switch {
	case req.client != nil:
		return e.Clients.Keep(ctx, req.client)
	case clients.Kind(g.Client.Kind) == clients.SelfRegistered:
		return e.Clients.KeepRefreshed(ctx, g.Client.ID, time.UnixMilli(g.CreatedAt), time.UnixMilli(max(g.CreatedAt, g.RefreshedAt)))
	}
	return nil
}

// goneAs turns grant.ErrGone, which any step can return, into the refusal that names the kind of
// credential.
func goneAs(invalid *catalog.Entry, err error) error {
	if errors.Is(err, grant.ErrGone) {
		return grant.RefuseGone(invalid, err)
	}
	return err
}
