package oauthmcp

import (
	"context"
	"slices"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/admit"
	"github.com/gooauthmcp/go-oauthmcp/internal/call"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/observe"
)

// An EntitlementVerifier decides who has access today, usually by asking billing. It
// is asked afresh at approval and at every token issue, and by the guard once per
// EntitlementTTL.
type EntitlementVerifier interface {
	// VerifyEntitlement sees a tenant's entitlements in p, and returns the final list. ErrDenied refuses
	// access but leaves the grant alive, so paying restores it. An [*OverQuotaError] answers new calls
	// with 429; return the list with it, or else a running request that needs an entitlement ends. Any
	// other error is an outage.
	VerifyEntitlement(ctx context.Context, p Principal) (entitlements []string, err error)
}

// EntitlementVerifierFunc makes a function an [EntitlementVerifier].
type EntitlementVerifierFunc func(ctx context.Context, p Principal) ([]string, error)

// VerifyEntitlement calls f.
func (f EntitlementVerifierFunc) VerifyEntitlement(ctx context.Context, p Principal) ([]string, error) {
	return f(ctx, p)
}

// entitlementsHook adapts the host's verifier to admission. It returns nil for none.
func entitlementsHook(v EntitlementVerifier, timeout time.Duration) func(context.Context, *admit.Principal) ([]string, error) {
	if v == nil {
		return nil
	}
	return func(ctx context.Context, p *admit.Principal) ([]string, error) {
		asked := publicPrincipal(p)
		entitlements, err := call.Ask(ctx, observe.Entitlements, timeout, func(ctx context.Context) ([]string, error) {
			return v.VerifyEntitlement(ctx, asked)
		})
		if err != nil {
			err = classifyCall(err, catalog.NotEntitled, catalog.EntitlementUnavailable)
		}
		return slices.Clone(entitlements), err
	}
}
