package oauthmcp

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/call"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/observe"
	"github.com/gooauthmcp/go-oauthmcp/internal/outside"
)

// Check reports whether this replica can serve everyone. It writes to the store and reads from it,
// looks for a key that is in use and is not in Config.Keys, and compares the clock with that of
// PostgreSQL or Redis, from which it may differ by a minute. It tries each outside issuer's
// introspection endpoint or keys. Its error is an [*Error].
//
// It is for start-up and for alerts. A load balancer must not act on it: in a database outage it
// would pull every replica, and replace their retryable 503 with a page that signs clients out.
func (s *Server) Check(ctx context.Context) (err error) {
	ctx, end := s.administer(ctx, "Check")
	defer end(&err)
	if err := errors.Join(s.health.checkStore(ctx), s.health.outsideIssuers.Check(ctx)); err != nil {
		return fmt.Errorf("oauthmcp: %w", err)
	}
	return nil
}

// A databaseClock is a store with a clock of its own.
type databaseClock interface {
	DatabaseTime(context.Context) (time.Time, error)
}

// A healthCheck is the work of [Server.Check].
type healthCheck struct {
	outsideIssuers outside.Issuers
	// grants is nil for a guard that has no store.
	grants *grant.Manager
	// clock is nil for a store that has none.
	clock   databaseClock
	timeout time.Duration
}

func newHealthCheck(c *Config, grants *grant.Manager, issuers outside.Issuers) *healthCheck {
	if !c.hasStore() {
		grants = nil
	}
	clock, _ := c.Store.(databaseClock)
	return &healthCheck{outsideIssuers: issuers, grants: grants, clock: clock, timeout: c.CallTimeout}
}

func (h *healthCheck) checkStore(ctx context.Context) error {
	if h.grants == nil {
		return nil
	}
	if err := h.grants.CheckStore(ctx); err != nil {
		return err
	}
	err := h.grants.CheckKeys(ctx)
	if h.clock == nil {
		return err
	}
	return errors.Join(err, grant.CheckClock(func() (time.Time, error) {
		return call.Ask(ctx, observe.Target{Name: observe.StoreName, Method: "DatabaseTime"}, h.timeout, h.clock.DatabaseTime)
	}))
}
