package admit

import (
	"context"
	"errors"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
)

// Leaving a workspace ends the person's grants there, so that their tokens stay dead if they return.
// It raises no cutoff: the host's no may be for one client or resource, and it signs nobody out.

// These bound the search for a leaver's other grants in the workspace. The refusal waits for it.
const (
	maxOtherGrants = 200
	maxSearchTime  = 2 * time.Second
)

// endIfLeft ends the request's grant, if it has one and err is the host's no. It returns err, or the
// outage that kept the grant from ending.
func (c *check) endIfLeft(ctx context.Context, err error) error {
	g := c.request.Grant
	if g == nil || catalog.Retryable(err) {
		return err
	}
	if err := c.gate.EndGrant(ctx, g, "workspace"); err != nil {
		return err
	}
	if err := c.gate.endOthersInWorkspace(ctx, g); err != nil {
		c.gate.Grants.Logger.WarnContext(ctx, "oauthmcp: a person has left a workspace, and their other grants there could not all be checked; "+
			"each is when it is next used", "grant", g.ID, "cause", err)
	}
	return err
}

// endOthersInWorkspace asks about the person's other grants in the workspace of one that has ended,
// since they may lie unused for as long as the person is away.
func (g *Gate) endOthersInWorkspace(ctx context.Context, ended *grant.Grant) error {
	if ended.Workspace.ID == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), maxSearchTime) // hanging up must not spare them
	defer cancel()
	searched := 0
	for other, err := range g.Grants.All(ctx, grant.BySubject(ended.Subject)) {
		if err == nil && other.Workspace.ID == ended.Workspace.ID {
			err = g.endIfNotMember(ctx, other)
		}
		if err != nil && !errors.Is(err, grant.ErrUnreadable) {
			return err
		}
		if searched++; searched == maxOtherGrants {
			break
		}
	}
	return nil
}

func (g *Gate) endIfNotMember(ctx context.Context, granted *grant.Grant) error {
	if err := ctx.Err(); err != nil { // the lookup of a customer's resource would not notice
		return err
	}
	res, err := g.Resources.ByID(ctx, granted.Resource)
	if res == nil {
		return err
	}
	c := g.newCheck(ForGrant(Refresh, granted, res))
	if _, err := c.memberships(ctx); err == nil || catalog.Retryable(err) {
		return err
	}
	return g.EndGrant(ctx, granted, "workspace")
}
