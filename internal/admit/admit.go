// Package admit answers one question: may this principal have this access now?
//
// Every way in asks it here, so that none can forget a reason to refuse. There are two entries
// over the same steps. [Gate.Admit] is for someone who has just proved who they are, and learns
// all that a new grant needs. [Gate.Recheck] is for access that was given earlier. The table in
// ways.go says which steps each way skips, and why.
//
// A refusal is an error of the catalog, [ErrStaleProof] or grant.ErrGone. Any other error is an
// outage.
package admit

import (
	"context"
	"errors"
	"fmt"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/clients"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/managed"
	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
)

// A Gate decides for one issuer.
type Gate struct {
	Clients   *clients.Registry
	Resources *resource.Finder
	Grants    *grant.Manager
	// ReplacesServer is set if Config.MovingIn is.
	ReplacesServer bool
	// Tenants is nil unless managed authorization is on.
	Tenants *managed.Authority
	// Providers are the sign-in providers, by ID.
	Providers map[string]Provider
	// TenantProvider returns the tenant's own provider that vouched for a person, or [ErrProviderGone].
	TenantProvider func(context.Context, grant.Person) (Provider, error)
	Confirmer      Confirmer
	// EndGrant deletes a grant, and records the reason.
	EndGrant func(ctx context.Context, g *grant.Grant, reason string) error
	// LinkAccount, Workspaces and Entitlements are the host's hooks, or nil. Their errors are the catalog's.
	LinkAccount  func(context.Context, ExternalUser) (User, error)
	Workspaces   func(context.Context, WorkspaceQuery) ([]Workspace, error)
	Entitlements func(context.Context, *Principal) ([]string, error)
}

var (
	// ErrStaleProof means that access was revoked after the person proved who they are. A new
	// sign-in or assertion can be admitted.
	ErrStaleProof = errors.New("the proof of identity is older than a revocation")
	// ErrNoScope means that some of the tenant's rules apply, but none gives a scope that was
	// asked for.
	ErrNoScope = fmt.Errorf("no scope is left: %w", catalog.NoMatchingRule)
)

// Admit decides on new access.
//
// The cutoffs are read late, because the person's directory user, linked account and workspace
// decide which ones apply. A revocation after that read raises one of them, and so ends the grant that
// is made from this decision.
func (g *Gate) Admit(ctx context.Context, r Request, proof Proof) (Decision, error) {
	c := g.newCheck(r)
	if err := c.clientPolicy(ctx); err != nil {
		return c.Decision, err
	}
	if err := c.identify(ctx, proof); err != nil {
		return c.Decision, err
	}
	if err := c.resourceTenantIfKnown(); err != nil {
		return c.Decision, err
	}
	if err := c.tenantRules(ctx); err != nil {
		return c.Decision, err
	}
	c.limitUnconfirmed(proof.External)
	c.noteSession(proof.External)
	if err := c.linkAccount(ctx, proof.External); err != nil {
		return c.Decision, err
	}
	if err := c.exchangedLink(); err != nil {
		return c.Decision, err
	}
	if err := c.workspace(ctx); err != nil {
		return c.Decision, err
	}
	if err := c.resourceTenant(); err != nil {
		return c.Decision, err
	}
	if err := c.readCutoffs(ctx, proof.At); err != nil {
		return c.Decision, err
	}
	err := c.entitlement(ctx)
	return c.Decision, err
}

// Recheck decides whether earlier access still holds. The cutoffs come first, so that a revoked
// grant is refused even while the host's hooks are down.
func (g *Gate) Recheck(ctx context.Context, r Request) (Decision, error) {
	c := g.newCheck(r)
	if err := c.compareCutoffs(ctx); err != nil {
		return c.Decision, err
	}
	if err := c.parentGrant(ctx); err != nil {
		return c.Decision, err
	}
	if err := c.clientPolicy(ctx); err != nil {
		return c.Decision, err
	}
	if err := c.resourceTenantIfKnown(); err != nil {
		return c.Decision, err
	}
	if err := c.tenantRules(ctx); err != nil {
		return c.Decision, err
	}
	if err := c.confirmation(ctx); err != nil {
		return c.Decision, err
	}
	if err := c.workspace(ctx); err != nil {
		return c.Decision, err
	}
	if err := c.resourceTenant(); err != nil {
		return c.Decision, err
	}
	err := c.entitlement(ctx)
	return c.Decision, err
}
