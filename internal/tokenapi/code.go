package tokenapi

import (
	"context"

	"github.com/gooauthmcp/go-oauthmcp/internal/admit"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/clients"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/httpapi"
	"github.com/gooauthmcp/go-oauthmcp/internal/redirect"
	"github.com/gooauthmcp/go-oauthmcp/internal/token"
)

// redeemCode is the authorization code grant (RFC 6749 §4.1.3), with PKCE.
func (e *Endpoints) redeemCode(ctx context.Context, req *request) (issued grant.Issued, err error) {
	defer func() { err = goneAs(catalog.InvalidCode, err) }()

	if err := httpapi.RequirePresent(req.form, "code", "code_verifier"); err != nil {
		return grant.Issued{}, err
	}
	return e.redeem(ctx, req, admit.Redemption, req.form.Get("code"), req.form.Get("code_verifier"))
}

// redeem trades an authorization code, however it has reached the client. Its error may be grant.ErrGone.
func (e *Endpoints) redeem(ctx context.Context, req *request, way admit.Way, text, verifier string) (grant.Issued, error) {
	code, err := e.open(ctx, req, text, token.Code)
	if err != nil {
		return grant.Issued{}, err
	}
	g := code.Grant
	// These come before the check for replay, so that another client cannot end the grant.
	if err := e.checkCodeBinding(ctx, req, g); err != nil {
		return grant.Issued{}, err
	}
	if err := e.Grants.CheckCode(ctx, code, verifier); err != nil {
		return grant.Issued{}, err
	}
	// This comes after it, so that a thief who has redeemed the code with a key still loses the grant.
	if err := e.checkKey(ctx, req, &code); err != nil {
		return grant.Issued{}, err
	}

	scopes, err := e.recheck(ctx, req, way, g)
	if err != nil {
		return grant.Issued{}, err
	}
	scope, err := e.prepareCommit(ctx, req, g, scopes, catalog.InvalidCode)
	if err != nil {
		return grant.Issued{}, err
	}
	return e.Grants.Redeem(ctx, code, scope, req.credentials.HasProof())
}

// checkCodeBinding checks the client, the redirect URI and the resource against the
// authorization request's.
func (e *Endpoints) checkCodeBinding(ctx context.Context, req *request, g *grant.Grant) error {
	if err := e.checkClient(ctx, req, g); err != nil {
		return err
	}
	// A new registration expires unless it is kept, which takes its record.
	if req.client == nil && clients.Kind(g.Client.Kind) == clients.SelfRegistered {
		if err := e.authenticate(ctx, req); err != nil {
			return err
		}
	}
	// OAuth 2.1 §10.2: with PKCE the parameter is optional, but one that is sent must match.
	if sent := req.form.Get("redirect_uri"); sent != "" && sent != g.Client.Redirect {
		if uri, err := redirect.Parse(sent); err != nil || uri.Exact() != g.Client.Redirect {
			return catalog.InvalidCode.Withf("The redirect_uri is not that of the authorization request.")
		}
	}
	return e.checkTarget(ctx, req, g, catalog.InvalidCode)
}
