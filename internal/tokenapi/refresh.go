package tokenapi

import (
	"context"
	"errors"

	"github.com/gooauthmcp/go-oauthmcp/internal/admit"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/clients"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/httpapi"
	"github.com/gooauthmcp/go-oauthmcp/internal/redirect"
	"github.com/gooauthmcp/go-oauthmcp/internal/sliceset"
	"github.com/gooauthmcp/go-oauthmcp/internal/token"
)

// refresh is the refresh token grant (RFC 6749 §6). Rotation and the detection of reuse are in
// package grant.
func (e *Endpoints) refresh(ctx context.Context, req *request) (issued grant.Issued, err error) {
	defer func() { err = goneAs(catalog.InvalidRefreshToken, err) }()

	if err := httpapi.RequirePresent(req.form, "refresh_token"); err != nil {
		return grant.Issued{}, err
	}
	presented, err := e.openRefreshToken(ctx, req, req.form.Get("refresh_token"))
	if err != nil {
		return grant.Issued{}, err
	}
	g := presented.Grant
	// These come before the check for reuse, so that another client cannot end the grant.
	if err := e.checkClient(ctx, req, g); err != nil {
		return grant.Issued{}, err
	}
	if err := e.checkTarget(ctx, req, g, catalog.InvalidRefreshToken); err != nil {
		return grant.Issued{}, err
	}
	presented.SenderConstrained = req.provesSender(g)
	if err := e.checkKey(ctx, req, &presented); err != nil {
		return grant.Issued{}, err
	}
	if err := e.Grants.CheckReuse(ctx, presented); err != nil {
		return grant.Issued{}, err
	}

	scopes, err := e.recheck(ctx, req, admit.Refresh, g)
	if e.ignoresOutage(req, err) {
		e.Audit.Failure(ctx, *req.event, err) // the guard still asks, and fails closed
	} else if err != nil {
		return grant.Issued{}, err
	}
	// The scope parameter can only narrow. One that would leave nothing is ignored, because a
	// refused refresh signs the person out.
	if narrowed := sliceset.Intersection(scopes, req.resource.Scopes.Parse(req.form.Get("scope"))); len(narrowed) > 0 {
		scopes = narrowed
	}
	scope, err := e.prepareCommit(ctx, req, g, scopes, catalog.InvalidRefreshToken)
	if err != nil {
		return grant.Issued{}, err
	}
	return e.Grants.Rotate(ctx, presented, scope)
}

// provesSender reports whether the request has a proof that a thief of g's refresh token would lack.
// An application on the person's device that has registered itself keeps its secret beside its tokens,
// and so does any client of the device flow (RFC 8628 §5.6).
func (req *request) provesSender(g *grant.Grant) bool {
	if !g.Client.MustAuthenticate || !req.credentials.HasProof() {
		return false
	}
	if req.credentials.Assertion != nil || (clients.Kind(g.Client.Kind) != clients.SelfRegistered && !g.DeviceFlow) {
		return true
	}
	uri, err := redirect.Parse(g.Client.Redirect) // the device flow has none
	return err == nil && !uri.OnDevice()
}

// ignoresOutage reports whether admission's error is one that the host lets a refresh ignore.
func (e *Endpoints) ignoresOutage(req *request, err error) bool {
	return e.RefreshDuringEntitlementOutage && req.grantType == clients.RefreshToken && errors.Is(err, catalog.EntitlementUnavailable)
}

func (e *Endpoints) openRefreshToken(ctx context.Context, req *request, text string) (grant.Presented, error) {
	if e.isOld(text) {
		return e.openOld(ctx, req, grant.OldToken(text))
	}
	return e.open(ctx, req, text, token.Refresh)
}
