package tokenapi

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/admit"
	"github.com/gooauthmcp/go-oauthmcp/internal/audit"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/clients"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/httpapi"
	"github.com/gooauthmcp/go-oauthmcp/internal/observe"
	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
	"github.com/gooauthmcp/go-oauthmcp/internal/sliceset"
	"github.com/gooauthmcp/go-oauthmcp/internal/token"
)

// accessTokenType is the one type of token that is taken and issued (RFC 8693 §3).
const accessTokenType = "urn:ietf:params:oauth:token-type:access_token"

// exchangeToken is the token exchange grant (RFC 8693): a resource server trades the token that a
// caller sent it for one at another resource.
func (e *Endpoints) exchangeToken(ctx context.Context, req *request) (grant.Issued, error) {
	if err := e.authenticate(ctx, req); err != nil {
		return grant.Issued{}, err
	}
	if len(req.client.Exchanges) == 0 || !req.credentials.HasProof() {
		return grant.Issued{}, catalog.GrantTypeNotAllowed.Withf("Token exchange is for confidential clients that the operator has allowed it.")
	}
	if err := checkExchangeForm(req.form); err != nil {
		return grant.Issued{}, err
	}
	text := req.form.Get("subject_token")
	subject, ok := e.Grants.Decode(token.Access, text, time.Now())
	if !ok && subject.ExpiresAt != 0 {
		return grant.Issued{}, subjectExpired()
	} else if !ok {
		forged := catalog.InvalidSubjectToken.Because(e.Grants.CauseOfForgery(token.Access, text))
		return grant.Issued{}, cmp.Or[error](e.Grants.CheckUnknownKey(ctx, token.Access, text), forged)
	}
	issued, err := e.exchange(ctx, req, grant.DescribeAccess(subject))
	if err != nil {
		failure := catalog.From(err)
		return grant.Issued{}, failure.WithReply(failure.Reply().ForSubjectToken())
	}
	return issued, nil
}

func subjectExpired() error {
	return catalog.InvalidSubjectToken.Withf(grant.WhyExpired).Because(observe.Expired)
}

// checkExchangeForm checks the parameters of RFC 8693 §2.1.
func checkExchangeForm(form url.Values) error {
	if err := httpapi.RequireSingle(form, "subject_token", "subject_token_type", "requested_token_type"); err != nil {
		return err
	}
	if err := httpapi.RequirePresent(form, "subject_token", "subject_token_type"); err != nil {
		return err
	}
	switch {
	case form.Get("subject_token_type") != accessTokenType:
		return catalog.MalformedRequest.Withf("Its subject_token_type must be %s.", accessTokenType)
	case cmp.Or(form.Get("requested_token_type"), accessTokenType) != accessTokenType:
		return catalog.MalformedRequest.Withf("Its requested_token_type must be %s.", accessTokenType)
	case form.Get("actor_token") != "" || form.Get("actor_token_type") != "":
		return catalog.MalformedRequest.Withf("The client is the actor, so send no actor_token or actor_token_type.")
	}
	return nil
}

// ExchangeInProcess is the token exchange grant for the host's own code, which needs no secret to
// act as one of its clients. The subject is nil if the caller has none of this server's tokens.
func (e *Endpoints) ExchangeInProcess(ctx context.Context, actorID string, subject *grant.AccessToken, target string, scopes []string) (grant.Issued, error) {
	req := &request{
		form:  url.Values{"resource": strings.Fields(target), "scope": {strings.Join(scopes, " ")}},
		event: &audit.Event{ClientID: actorID, GrantType: clients.TokenExchange}, grantType: clients.TokenExchange,
	}
	ctx, span := e.Audit.Observer.Begin(ctx, observe.Operation{Kind: observe.Decision, Name: "exchange"})
	issued, err := e.exchangeAs(ctx, req, actorID, subject)
	if err != nil {
		span.EndGrantType(req.grantType, e.Audit.Answer(ctx, *req.event, err))
		return grant.Issued{}, err
	}
	e.recordIssue(ctx, req.event, audit.Exchanged, issued)
	span.EndGrantType(req.grantType, nil)
	return issued, nil
}

func (e *Endpoints) exchangeAs(ctx context.Context, req *request, actorID string, subject *grant.AccessToken) (issued grant.Issued, err error) {
	if req.client, err = e.Clients.Lookup(ctx, actorID); err != nil {
		return grant.Issued{}, err
	}
	if subject == nil {
		return grant.Issued{}, catalog.InvalidSubjectToken.Withf("The caller did not send one of this server's access tokens.")
	}
	return e.exchange(ctx, req, subject)
}

// exchange trades a genuine access token for the request's client, whose identity is certain.
func (e *Endpoints) exchange(ctx context.Context, req *request, subject *grant.AccessToken) (issued grant.Issued, err error) {
	defer func() { err = goneAs(catalog.InvalidSubjectToken, err) }()

	parent, from, err := e.openSubject(ctx, req, subject)
	if err != nil {
		return grant.Issued{}, err
	}
	if req.resource, err = e.exchangeTarget(ctx, req, from); err != nil {
		return grant.Issued{}, err
	}
	// The subject token must be good at its own resource, and its owner admitted to the other.
	held, err := e.Gate.Recheck(ctx, admit.ForGrant(admit.TokenExchange, parent, from))
	if err != nil {
		return grant.Issued{}, err
	}
	scopes := held.Principal.Scopes
	if subject.Scope != "" {
		scopes = sliceset.Intersection(scopes, from.Scopes.Parse(subject.Scope))
	}
	if from.Scopes.LostAll(parent.Scope, scopes) {
		return grant.Issued{}, catalog.InvalidSubjectToken.Withf("None of its scopes is granted any more.")
	}
	if scopes, err = req.exchangedScopes(scopes); err != nil {
		return grant.Issued{}, err
	}
	asked := admit.ForGrant(admit.TokenExchange, parent, req.resource)
	asked.Grant, asked.GrantID, asked.Actor, asked.Scope = nil, "", req.client.ID(), strings.Join(scopes, " ")
	asked.Client.LookedUp, asked.FixedScope = true, true
	decision, err := e.Gate.Admit(ctx, asked, admit.Proof{})
	decision.Describe(req.event)
	if errors.Is(err, admit.ErrNoScope) || (err == nil && req.resource.Scopes.LostAll(asked.Scope, decision.Principal.Scopes)) {
		return grant.Issued{}, catalog.InvalidScope
	} else if err != nil {
		return grant.Issued{}, err
	}
	g := decision.NewGrant(req.client)
	// Nobody has approved another, and its revocations would not reach the subject token.
	if g.Workspace.ID != parent.Workspace.ID || g.Tenant() != parent.Tenant() {
		return grant.Issued{}, catalog.InvalidSubjectToken.Withf("It is not for the workspace and the tenant that the new token would have.")
	}
	if req.proof.request == nil && e.requiresProof(req, g) {
		return grant.Issued{}, catalog.ProofRequired.Withf("An exchange in process has no key to bind the token to.")
	}
	if err := e.acceptProof(ctx, req, g); err != nil {
		return grant.Issued{}, err
	}
	return e.Grants.IssueExchanged(ctx, g, parent, subject, req.client.ID())
}

// openSubject returns the grant and the resource of a subject token that the client may exchange.
func (e *Endpoints) openSubject(ctx context.Context, req *request, subject *grant.AccessToken) (*grant.Grant, *resource.Resource, error) {
	if !time.Now().Before(subject.ExpiresAt) { // a tool may run for longer than its caller's token lasts
		return nil, nil, subjectExpired()
	}
	parent, err := e.Grants.Load(ctx, subject.GrantID)
	if err != nil {
		return nil, nil, err
	}
	req.event.SetGrant(parent)
	req.event.Actor = req.client.ID()
	from, err := e.Resources.ByID(ctx, parent.Resource)
	switch {
	case err != nil:
		return nil, nil, err
	case from == nil || len(req.client.ExchangeTargets(from.ConfiguredURL())) == 0:
		return nil, nil, catalog.InvalidSubjectToken.Withf("It is for another resource.")
	case parent.IsExchanged():
		return nil, nil, catalog.InvalidSubjectToken.Withf("It came from an exchange itself.")
	case subject.Thumbprint != "":
		return nil, nil, catalog.InvalidSubjectToken.Withf("It is bound to a key, which a token made from it would not be.")
	case from.RequiresDPoP:
		return nil, nil, catalog.InvalidSubjectToken.Withf("Its resource takes no bearer token.")
	}
	return parent, from, nil
}

// exchangeTarget returns the one resource that the request names by resource and audience alike
// (RFC 8693 §2.1), or else the only one that the client could mean.
func (e *Endpoints) exchangeTarget(ctx context.Context, req *request, from *resource.Resource) (*resource.Resource, error) {
	// One SDK insists on an audience, and calls it the authorization server's.
	audiences := slices.DeleteFunc(slices.Clone(req.form["audience"]), func(aud string) bool {
		return aud == e.Clients.Issuer || aud == e.Clients.Audience
	})
	named := slices.Concat(req.form["resource"], audiences)
	if targets := req.client.ExchangeTargets(from.ConfiguredURL()); len(named) == 0 && len(targets) == 1 && !resource.IsTemplate(targets[0]) {
		named = targets
	}
	to, err := e.Resources.RequestedByClient(ctx, named, nil)
	if err == nil && !e.Gate.MayExchange(req.client, from, to) {
		return nil, catalog.ExchangeNotAllowed
	}
	return to, err
}

// exchangedScopes returns the target's scopes that those of the subject token name or imply, and
// that the client may have; or as many of them as the request asks for.
func (req *request) exchangedScopes(held []string) ([]string, error) {
	set := &req.resource.Scopes
	scopes := set.ForClient(set.Known(held), req.client.Scopes)
	if requested := req.form.Get("scope"); requested != "" {
		if !sliceset.ContainsAll(scopes, set.Parse(requested)) {
			return nil, catalog.InvalidScope.Withf("An exchange cannot add a scope. This one can give: %s", cmp.Or(strings.Join(scopes, " "), "none"))
		}
		scopes = set.Parse(requested)
	}
	return set.NonEmpty(scopes)
}
