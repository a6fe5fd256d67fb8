package admit

import (
	"context"
	"errors"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/clients"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// Held is what is left of a grant's scopes. It is for lists, and lets nobody in.
type Held struct {
	Scopes []string
	// Inactive is set if the grant can make no call. It then has no Scopes.
	Inactive bool
}

// HeldUnderConfig returns what the resource and a configured client leave of a grant. It does no I/O.
func (g *Gate) HeldUnderConfig(granted *grant.Grant, res *resource.Resource) Held {
	c := g.newCheck(ForGrant(Refresh, granted, res))
	return c.held()
}

// HeldNow also applies all else that narrows scopes: a stored client, the tenant's rules and the
// workspace. It changes nothing, and its error is an outage.
func (g *Gate) HeldNow(ctx context.Context, granted *grant.Grant, res *resource.Resource) (Held, error) {
	asked := ForGrant(Refresh, granted, res)
	asked.Grant = nil // so that no step writes to the grant
	c := g.newCheck(asked)
	if err := c.storedClientScopes(ctx); err != nil {
		return Held{}, err
	}
	err := c.tenantRules(ctx)
	if err == nil {
		err = c.workspace(ctx)
	}
	switch {
	case err == nil:
		return c.held(), nil
	case catalog.Retryable(err) && !errors.Is(err, ErrStaleProof):
		return Held{}, err
	}
	return Held{Inactive: true}, nil
}

// storedClientScopes applies the limit that the next refresh will.
func (c *check) storedClientScopes(ctx context.Context) error {
	client, registry := c.request.Client, c.gate.Clients
	if client.Kind != clients.Preregistered || registry.Configured[client.ID] != nil {
		return nil
	}
	record, err := registry.Stored(ctx, client.ID)
	if errors.Is(err, storage.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	c.Principal.Scopes = c.request.Resource.Scopes.ForClient(c.Principal.Scopes, clients.FromRecord(record).Scopes)
	return nil
}

func (c *check) held() Held {
	scopes, left := &c.request.Resource.Scopes, c.Principal.Scopes
	return Held{Scopes: scopes.Effective(left), Inactive: scopes.LostAll(c.request.Scope, left)}
}
