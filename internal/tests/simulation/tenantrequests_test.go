package simulation

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
)

// sign returns a JWT from the op's identity provider.
func (c *cluster) sign(o *op, typ string, claims oauthmcptest.Claims) string {
	claims["iss"] = o.issuer()
	return c.signer.Sign(typ, claims)
}

// performForTenant is [cluster.perform] for the ops of a tenant history.
func (c *cluster) performForTenant(ctx context.Context, srv *server, o *op) {
	user := "/" + o.run.userIDs[o.name]
	switch o.kind {
	case idJAG:
		form := "client_id=" + agent + "&client_secret=" + agentSecret + "&grant_type=" + jwtBearer + "&assertion=" + o.presented.text
		c.readTokens(o, srv.send(ctx, http.MethodPost, "/oauth/token", form))
	case globalBySubject:
		c.revokeGlobally(ctx, srv, fmt.Sprintf(`{"format":"iss_sub","iss":%q,"sub":%q}`, o.issuer(), o.name))
	case globalByEmail:
		c.revokeGlobally(ctx, srv, fmt.Sprintf(`{"format":"email","email":%q}`, o.email()))
	case globalByID:
		c.revokeGlobally(ctx, srv, fmt.Sprintf(`{"format":"opaque","id":%q}`, o.run.userIDs[o.name]))
	case logout:
		token := c.sign(o, "logout+jwt", oauthmcptest.Claims{
			"sub": o.name, "aud": ourID, "events": map[string]struct{}{"http://schemas.openid.net/event/backchannel-logout": {}},
		})
		o.answer = answerOf(srv.send(ctx, http.MethodPost, "/oauth/backchannel-logout", "logout_token="+token).Code)
	case revokePerson:
		o.answer = answerTo(srv.RevokePerson(ctx, enterprise.Revocation{Tenant: string(o.org), Issuer: o.issuer(), Subject: o.name}))
	case revokeTenant:
		o.answer = answerTo(srv.RevokeGrants(ctx, oauthmcp.Selector{Tenant: string(o.org)}))
	case createUser:
		w := srv.provision(ctx, http.MethodPost, "", fmt.Sprintf(
			`{"schemas":["urn:ietf:params:scim:schemas:core:2.0:User"],"userName":%q,"externalId":%q,"active":true}`, o.email(), o.name))
		o.run.userIDs[o.name] = path.Base(w.Header().Get("Location"))
	case deactivate, activate:
		srv.provision(ctx, http.MethodPatch, user, fmt.Sprintf(
			`{"schemas":["urn:ietf:params:scim:api:messages:2.0:PatchOp"],"Operations":[{"op":"replace","path":"active","value":%t}]}`, o.kind == activate))
	case deleteUser:
		srv.provision(ctx, http.MethodDelete, user, "")
	case remove:
		o.run.removed[o.person], o.answer = true, yes
	case lapse, renew:
		o.run.lapsed[o.org], o.answer = o.kind == lapse, yes
	}
}

func (c *cluster) revokeGlobally(ctx context.Context, srv *server, subjectID string) {
	const endpoint = "/oauth/global-revocation"
	o := opOf(ctx)
	bearer := c.sign(o, "global-token-revocation+jwt", oauthmcptest.Claims{"sub": ourID, "aud": testkit.Issuer + endpoint})
	w := srv.send(ctx, http.MethodPost, endpoint, `{"sub_id":`+subjectID+`}`, "Authorization", "Bearer "+bearer, "Content-Type", "application/json")
	o.answer = answerOf(w.Code)
}

// provision sends a SCIM request about globex's users.
func (s *server) provision(ctx context.Context, method, user, body string) *httptest.ResponseRecorder {
	w := s.send(ctx, method, "/scim/globex/Users"+user, body, "Authorization", "Bearer "+scimToken, "Content-Type", "application/scim+json")
	opOf(ctx).answer = answerOf(w.Code, http.StatusNotFound)
	return w
}
