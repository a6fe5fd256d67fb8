package tokenapi

import (
	"context"
	"slices"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/internal/clients"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/openid"
	"github.com/gooauthmcp/go-oauthmcp/internal/sliceset"
)

// withOpenID returns the scope of a grant's next tokens: the resource's scopes that it is given,
// followed by OpenID's. If those include openid it signs the response's ID token, so it has to come
// before the commit: the host's signer can fail.
func (e *Endpoints) withOpenID(ctx context.Context, req *request, g *grant.Grant, scopes []string) (scope string, err error) {
	granted, nonce := e.openIDScopes(g, req.client), g.OpenID.Nonce
	if len(granted) > 0 && req.grantType == clients.RefreshToken {
		nonce = "" // OpenID Connect Core §12.2
		// The scope parameter narrows these too, unless it names nothing that the grant has.
		if asked := strings.Fields(req.form.Get("scope")); len(sliceset.Intersection(asked, slices.Concat(scopes, granted))) > 0 {
			granted = openid.Within(granted, asked)
		}
	}
	if len(granted) == 0 || e.OpenID.CheckResource(req.resource.Scopes.Names) != nil {
		return strings.Join(scopes, " "), nil //nolint:nilerr // such a resource gets tokens without OpenID
	}
	req.idToken, err = e.OpenID.IDToken(ctx, g, granted, nonce)
	return strings.Join(slices.Concat(scopes, granted), " "), err
}

// openIDScopes returns those of a grant that today's configuration still allows. client may be nil.
func (e *Endpoints) openIDScopes(g *grant.Grant, client *clients.Client) []string {
	if g.OpenID.Scope == "" {
		return nil
	}
	scopes := openid.Within(e.OpenID.Scopes(), strings.Fields(g.OpenID.Scope))
	if client != nil {
		return openid.ForClient(scopes, client.Scopes)
	}
	return scopes
}
