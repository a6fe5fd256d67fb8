package oauthmcp

import (
	"context"
	"fmt"
	"slices"

	"github.com/gooauthmcp/go-oauthmcp/internal/admit"
	"github.com/gooauthmcp/go-oauthmcp/internal/audit"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/openid"
	"github.com/gooauthmcp/go-oauthmcp/internal/page"
	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
)

// A describer says what the grants of one list can do today. An outage of the host's hooks must not
// keep anyone from disconnecting, so after the first it asks no more, and shows the most that a
// grant may be able to do.
type describer struct {
	resources *resource.Finder
	gate      *admit.Gate
	audit     *audit.Log
	openID    *openid.Provider

	// The answers so far, which most of a list's grants share.
	resourceByID map[string]*resource.Resource
	held         map[string]admit.Held
	down         bool
}

func (f *browserFlow) newDescriber() *describer {
	return &describer{
		resources: f.resources, gate: f.gate, audit: f.audit, openID: f.openID,
		resourceByID: map[string]*resource.Resource{}, held: map[string]admit.Held{},
	}
}

// grant describes a grant under today's configuration, and returns its resource if that is known.
func (d *describer) grant(ctx context.Context, g *grant.Grant) (Grant, *resource.Resource) {
	out := describeGrant(g, d.resources)
	res, known := d.resourceOf(ctx, g)
	switch {
	case res != nil:
		held := d.gate.HeldUnderConfig(g, res)
		out.Scopes, out.Inactive = held.Scopes, held.Inactive
	case known:
		out.Scopes, out.Inactive = nil, true
	}
	return out, res
}

// connection describes a grant to its person, within their tenant's rules and their workspace too.
func (d *describer) connection(ctx context.Context, g *grant.Grant, l *page.Language) Connection {
	described, res := d.grant(ctx, g)
	c := Connection{Grant: described, ResourceName: described.Resource, Permissions: slices.Clone(described.Scopes)}
	if res == nil {
		return c
	}
	if held, known := d.heldNow(ctx, g, res); known {
		c.Scopes, c.Inactive = slices.Clone(held.Scopes), held.Inactive
	}
	c.ResourceName, c.Permissions = res.Name, res.Scopes.Describe(c.Scopes, l.Scope)
	if shared := d.openID.Choose(g.OpenID.Scope, res.Scopes.Names, nil); len(shared) > 0 && !c.Inactive {
		if len(c.Permissions) == 0 { // an empty list would have meant this
			c.Permissions = []string{l.Plain("connections.no_scopes")}
		}
		for _, scope := range shared {
			c.Permissions = append(c.Permissions, describeOpenID(l, scope, g.OpenID.Profile))
		}
	}
	return c
}

// resourceOf returns nil for a resource that is no longer served, or that is not known for now.
func (d *describer) resourceOf(ctx context.Context, g *grant.Grant) (res *resource.Resource, known bool) {
	if res, known = d.resourceByID[g.Resource]; known {
		return res, true
	}
	if isResolved := g.Resource != g.ResourceURL(); isResolved && d.down {
		return nil, false
	}
	res, err := d.resources.ByID(ctx, g.Resource)
	if d.failed(ctx, g, "a connection's resource could not be named", err) {
		return nil, false
	}
	d.resourceByID[g.Resource] = res
	return res, true
}

func (d *describer) heldNow(ctx context.Context, g *grant.Grant, res *resource.Resource) (held admit.Held, known bool) {
	person := g.Person
	person.SessionID = ""
	key := fmt.Sprintf("%q %q %q %q %q %#v", g.Client.ID, g.Resource, g.Scope, g.HostTenant, g.Workspace, person)
	if held, known = d.held[key]; known || d.down {
		return held, known
	}
	held, err := d.gate.HeldNow(ctx, g, res)
	if d.failed(ctx, g, "a connection's scopes could not be checked", err) {
		return held, false
	}
	d.held[key] = held
	return held, true
}

func (d *describer) failed(ctx context.Context, g *grant.Grant, message string, err error) bool {
	if err != nil {
		d.down = true
		d.audit.Warn(ctx, audit.ForGrant(g), message, err)
	}
	return err != nil
}
