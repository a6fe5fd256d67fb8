package admit

import (
	"cmp"
	"context"
	"slices"

	"github.com/gooauthmcp/go-oauthmcp/internal/clients"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
)

// MayExchange reports whether the host lets a client trade a token for from for one for to. What a
// person approved for one customer never reaches another's resource.
func (g *Gate) MayExchange(actor *clients.Client, from, to *resource.Resource) bool {
	leavesWorkspace := from.HasWorkspaces && !to.HasWorkspaces // a resolver can say so of one customer
	return !g.Resources.DifferentCustomers(from, to) && slices.ContainsFunc(actor.Exchanges, func(x clients.Exchange) bool {
		return x.From == from.ConfiguredURL() && x.To == to.ConfiguredURL() && (x.BeyondWorkspace || !leavesWorkspace)
	})
}

// exchangedLink holds an exchange to the limits that a sign-in to a linked account has at its target.
func (c *check) exchangedLink() error {
	if c.request.Actor == "" || c.Principal.Subject == c.Person.OwnSubject() {
		return nil
	}
	return c.checkLink(User{Subject: c.Principal.Subject})
}

// parentGrant holds an exchanged grant to the one that it came from, and to what its actor may do
// today. It is also how the person's provider is asked, since only the parent has a token there.
func (c *check) parentGrant(ctx context.Context) error {
	g, way := c.request.Grant, c.request.Way
	if g == nil || !g.IsExchanged() {
		return nil
	}
	parent, err := c.gate.Grants.Load(ctx, g.Exchange.ParentID)
	if err != nil {
		return err
	}
	from, err := c.gate.Resources.ByID(ctx, parent.Resource)
	if from == nil {
		return cmp.Or(err, grant.ErrGone)
	}
	actor := c.gate.Clients.Configured[g.Exchange.Actor]
	if actor == nil || !c.gate.MayExchange(actor, from, c.request.Resource) {
		return grant.ErrGone
	}
	ofActor := c.gate.newCheck(Request{Way: way, Client: Client{ID: actor.ID(), Kind: actor.Kind}})
	if err := ofActor.clientPolicy(ctx); err != nil {
		return err
	}
	ofParent, err := c.gate.Recheck(ctx, ForGrant(way, parent, from))
	if err != nil {
		return err
	}
	if from.Scopes.LostAll(parent.Scope, ofParent.Principal.Scopes) {
		return grant.Gone("The token that it was exchanged for has none of its scopes any more.")
	}
	c.request.Client.LookedUp = true // it is the parent's, about which the policy has just been asked

	p, scopes := &c.Principal, &c.request.Resource.Scopes
	p.Scopes = scopes.ForClient(scopes.Within(p.Scopes, ofParent.Principal.Scopes), actor.Scopes)
	p.Obtainable = p.Scopes
	return nil
}
