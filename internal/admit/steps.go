package admit

import (
	"cmp"
	"context"
	"errors"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/managed"
	"github.com/gooauthmcp/go-oauthmcp/internal/sliceset"
)

// A check is one request on its way through the steps. Each step adds to the decision, or
// refuses.
type check struct {
	gate    *Gate
	request Request
	// member is set once the person's tenant has been resolved in this check.
	member *managed.Member
	// tenantProvider is set once the tenant's own provider has been.
	tenantProvider Provider
	Decision
}

// newCheck begins with the scopes that today's configuration still allows: a resource or a
// client may have lost some since they were granted.
func (g *Gate) newCheck(r Request) check {
	p := Principal{
		Subject: r.Subject, Tenant: cmp.Or(r.Person.Tenant, r.Tenant), Workspace: r.Workspace,
		ClientID: r.Client.ID, Actor: r.Actor, GrantID: r.GrantID, Entitlements: r.Entitlements, Data: r.Data,
	}
	if res := r.Resource; res != nil {
		p.Resource, p.ResourceURL = res, res.URL
		p.Scopes = res.Scopes.Parse(r.Scope)
		p.Obtainable = sliceset.Union(res.Scopes.Obtainable, p.Scopes)
		if r.FixedScope {
			p.Obtainable = p.Scopes
		}
		if client := g.Clients.Configured[r.Client.ID]; client != nil && r.Client.Kind != 0 {
			p.Scopes, p.Obtainable = res.Scopes.ForClient(p.Scopes, client.Scopes), res.Scopes.ForClient(p.Obtainable, client.Scopes)
		}
	}
	return check{gate: g, request: r, Decision: Decision{Principal: p, Person: r.Person}}
}

func (c *check) clientPolicy(ctx context.Context) error {
	client := c.request.Client
	if c.request.Way.skips(ClientPolicy) {
		return nil
	}
	var err error
	if !client.LookedUp {
		err = c.gate.Clients.CheckPolicy(ctx, client.ID, client.Kind)
	}
	if err == nil && client.Unproven {
		err = c.gate.Clients.CheckUnproven(ctx, client.ID, client.Kind)
	}
	if err != nil && (c.request.Way == AccessToken || c.request.Way == UserInfo) {
		// A resource has no invalid_client (RFC 6750 §3.1). The token endpoint will give the reason.
		return asInvalidToken(err, "Its client is no longer accepted.")
	}
	return err
}

// asInvalidToken turns a refusal into the one on which a client gets a new token. An outage stays one.
func asInvalidToken(err error, why string) error {
	if catalog.Retryable(err) {
		return err
	}
	return &catalog.Error{Entry: catalog.InvalidToken, Detail: why, Cause: err}
}

// entitlement is last, so that the host sees the final principal, and so that the decision is
// whole if only this step fails.
func (c *check) entitlement(ctx context.Context) error {
	if c.request.Way.skips(Entitlement) || c.gate.Entitlements == nil {
		return nil
	}
	asked := c.Principal
	entitlements, err := c.gate.Entitlements(ctx, &asked)
	if errors.Is(err, catalog.OverQuota) {
		c.Principal.OverQuota = catalog.From(err)
	} else if err != nil {
		return err
	}
	c.Principal.Entitlements = entitlements
	return nil
}
