package tokenapi

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/admit"
	"github.com/gooauthmcp/go-oauthmcp/internal/audit"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/dpop"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/httpapi"
	"github.com/gooauthmcp/go-oauthmcp/internal/openid"
	"github.com/gooauthmcp/go-oauthmcp/internal/token"
)

// UserInfoHandler serves the UserInfo endpoint (OpenID Connect Core §5.3). It takes the access token
// of any of the issuer's resources, since MCP clients hold no other.
func (e *Endpoints) UserInfoHandler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		allowed := "GET, POST"
		if r.Method == http.MethodGet || r.Method == http.MethodPost {
			allowed = r.Method
		}
		e.Respond.CrossOriginAPI(allowed, e.serveUserInfo).ServeHTTP(w, r)
	})
}

func (e *Endpoints) serveUserInfo(w http.ResponseWriter, r *http.Request, event *audit.Event) error {
	if e.OpenID == nil {
		return catalog.NotFound
	}
	claims, err := e.userInfo(r, event)
	if err == nil {
		httpapi.WriteJSON(w, http.StatusOK, claims)
		return nil
	}
	failure := catalog.From(goneAs(catalog.InvalidToken, err))
	if challenge := e.userInfoChallenge(r, failure); challenge != "" {
		w.Header().Set("WWW-Authenticate", challenge)
	}
	return failure
}

func (e *Endpoints) userInfo(r *http.Request, event *audit.Event) (openid.Claims, error) {
	if err := e.Capacity.Check(); err != nil {
		return openid.Claims{}, err
	}
	text, err := e.readAccessToken(r)
	if err != nil {
		return openid.Claims{}, err
	}
	receivedAt := time.Now()
	presented, err := e.Grants.Open(r.Context(), token.Access, text)
	if err != nil {
		return openid.Claims{}, err
	}
	g := presented.Grant
	event.SetGrant(g)
	proof, err := e.DPoP.Confirm(r, receivedAt, text, presented.Thumbprint(), dpop.At(e.Respond.URLs.URL(httpapi.UserInfo)))
	if err != nil {
		return openid.Claims{}, err
	}
	if err := e.admitToUserInfo(r.Context(), g, proof != nil); err != nil {
		return openid.Claims{}, err
	}
	scopes := openid.Within(e.openIDScopes(g, e.Clients.Configured[g.Client.ID]), strings.Fields(presented.Scope()))
	if len(scopes) == 0 {
		return openid.Claims{}, catalog.InsufficientScope.Withf("UserInfo needs: %s", openid.ScopeOpenID)
	}
	return e.OpenID.Claims(g, scopes), e.DPoP.Spend(proof, dpop.Sender{Subject: g.Subject, Tenant: g.Tenant()})
}

// readAccessToken takes the token from the header or a form, and never from the URL (RFC 6750 §2).
func (e *Endpoints) readAccessToken(r *http.Request) (string, error) {
	var inForm []string
	if r.Method == http.MethodPost && httpapi.IsLabelledForm(r.Header) {
		form, err := e.Respond.AnonymousBodies.ReadForm(r, httpapi.MaxQuerySize)
		if err != nil {
			return "", err
		}
		inForm = form["access_token"]
	}
	text, inHeader := dpop.AccessToken(r)
	if !inHeader {
		text, inHeader = httpapi.BearerToken(r)
	}
	switch {
	case len(r.Header["Authorization"])+len(inForm) > 1:
		return "", catalog.MalformedRequest.Withf("It has more than one credential.")
	case len(inForm) == 1:
		return inForm[0], nil
	case !inHeader:
		return "", catalog.MissingToken
	}
	return text, nil
}

// admitToUserInfo refuses a grant that its own resource would.
func (e *Endpoints) admitToUserInfo(ctx context.Context, g *grant.Grant, isBound bool) error {
	res, err := e.Resources.ByID(ctx, g.Resource)
	if res == nil {
		return cmp.Or[error](err, catalog.InvalidToken.Withf("Its resource is no longer served."))
	}
	if res.RequiresDPoP && !isBound {
		return catalog.BearerNotAccepted
	}
	decision, err := e.Gate.Recheck(ctx, admit.ForGrant(admit.UserInfo, g, res))
	if err == nil && res.Scopes.LostAll(g.Scope, decision.Principal.Scopes) {
		return catalog.InvalidToken.Withf("None of its scopes is granted any more.")
	}
	return err
}

// userInfoChallenge returns a WWW-Authenticate value (RFC 6750 §3, RFC 9449 §7.1), if a new token or
// proof would help.
func (e *Endpoints) userInfoChallenge(r *http.Request, failure *catalog.Error) string {
	params := `realm="` + e.Respond.URLs.Issuer + `"`
	switch {
	case failure.Entry == catalog.MissingToken: // no error code without a token
	case failure.Entry == catalog.InsufficientScope:
		params += `, error="insufficient_scope", scope="openid"`
	case failure.Status == http.StatusUnauthorized:
		params += `, error="` + failure.Code + `"`
	default:
		return ""
	}
	_, usesDPoP := dpop.AccessToken(r)
	if e.DPoP != nil && (usesDPoP || failure.Entry == catalog.KeyNotProven || failure.Entry == catalog.BearerNotAccepted) {
		return dpop.Scheme + " " + params + ", " + dpop.AlgsParam
	}
	return "Bearer " + params
}
