package tokenapi

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/internal/admit"
	"github.com/gooauthmcp/go-oauthmcp/internal/audit"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/clients"
	"github.com/gooauthmcp/go-oauthmcp/internal/httpapi"
	"github.com/gooauthmcp/go-oauthmcp/internal/observe"
	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
)

// An Introspector is the guard's check of an access token, for a resource that mayAsk allows. The
// principal that it returns has its Token, which can be bound to a key only with checksDPoP.
type Introspector func(ctx context.Context, token string, mayAsk func(*resource.Resource) bool, checksDPoP bool, event *audit.Event) (*admit.Principal, error)

// An introspectionResponse is that of RFC 7662 §2.2. The zero value says that a token is not
// active, and nothing about why.
type introspectionResponse struct {
	Active    bool   `json:"active"`
	Issuer    string `json:"iss,omitempty"`
	Subject   string `json:"sub,omitempty"`
	Audience  string `json:"aud,omitempty"`
	ClientID  string `json:"client_id,omitempty"`
	Scope     string `json:"scope,omitempty"`
	TokenType string `json:"token_type,omitempty"`
	ExpiresAt int64  `json:"exp,omitempty"`
	// RFC 8693 §4.1
	Actor struct {
		Subject string `json:"sub"`
	} `json:"act,omitzero"`
	// RFC 9449 §6.2
	Confirmation struct {
		Thumbprint string `json:"jkt"`
	} `json:"cnf,omitzero"`

	Tenant       string   `json:"tenant,omitempty"`
	Workspace    string   `json:"workspace,omitempty"`
	Entitlements []string `json:"entitlements,omitempty"`
}

// IntrospectionHandler serves token introspection (RFC 7662). It is for servers, so it has no CORS.
func (e *Endpoints) IntrospectionHandler() http.Handler {
	return e.Respond.API(http.MethodPost, func(w http.ResponseWriter, r *http.Request, event *audit.Event) error {
		if e.Introspect == nil {
			return catalog.NotFound.Withf("This server offers no introspection.")
		}
		form, err := e.readForm(r)
		if err != nil {
			return err
		}
		client, err := e.authenticateResourceServer(r, form, event)
		if err != nil {
			return e.asUnauthorized(w, catalog.From(err)) // however it sent its credentials (RFC 7662 §2.3)
		}
		if err := httpapi.RequirePresent(form, "token"); err != nil {
			return err
		}
		// Anyone can send junk to a resource server, so until a token is known to be genuine its
		// refusal names no client, and stays out of the audit trail.
		*event = audit.Event{Actor: client.ID()}
		// Only an access token is ever active, so token_type_hint is not needed (RFC 7662 §2.1).
		p, err := e.Introspect(r.Context(), form.Get("token"), func(res *resource.Resource) bool {
			return slices.Contains(client.Introspects, res.ConfiguredURL()) &&
				!slices.ContainsFunc(form["resource"], func(url string) bool { return !e.Resources.Names(url, res) })
		}, client.ChecksDPoP, event)
		switch {
		case catalog.Retryable(err): // "not active" would sign the person out
			return err
		case err != nil:
			e.Audit.Failure(r.Context(), *event, err)
			observe.Fail(r.Context(), err)
			httpapi.WriteJSON(w, http.StatusOK, introspectionResponse{})
		default:
			httpapi.WriteJSON(w, http.StatusOK, e.describeActive(p))
		}
		return nil
	})
}

// authenticateResourceServer returns a client that may introspect (RFC 7662 §2.1, §4). All of
// those are in the configuration, so a stranger costs no lookup.
func (e *Endpoints) authenticateResourceServer(r *http.Request, form url.Values, event *audit.Event) (*clients.Client, error) {
	credentials, err := e.readCredentials(r, form)
	event.SetClaimedClient(credentials.ID)
	if err != nil {
		return nil, err
	}
	if c := e.Clients.Configured[credentials.ID]; c == nil || len(c.Introspects) == 0 || !credentials.HasProof() {
		return nil, catalog.IntrospectionNotAllowed
	}
	return e.Clients.Authenticate(r.Context(), credentials)
}

func (e *Endpoints) describeActive(p *admit.Principal) introspectionResponse {
	response := introspectionResponse{
		Active: true, Issuer: e.Respond.URLs.Identifier, Subject: p.Subject, Audience: p.ResourceURL, ClientID: p.ClientID,
		Scope: strings.Join(p.Scopes, " "), TokenType: "Bearer", ExpiresAt: p.Token.ExpiresAt.Unix(),
		Tenant: p.Tenant, Workspace: p.Workspace, Entitlements: p.Entitlements,
	}
	response.Actor.Subject = p.Actor
	if p.Token.Thumbprint != "" {
		response.TokenType, response.Confirmation.Thumbprint = "DPoP", p.Token.Thumbprint
	}
	return response
}
