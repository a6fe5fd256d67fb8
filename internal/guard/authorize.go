package guard

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/admit"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/dpop"
	"github.com/gooauthmcp/go-oauthmcp/internal/observe"
	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
	"github.com/gooauthmcp/go-oauthmcp/internal/sliceset"
)

// A call is one request to a resource, with what the guard has learned about it.
type call struct {
	resource *resource.Resource
	// verifier is nil for a call without a credential.
	verifier   Verifier
	credential string
	// usesDPoP is set if it came by that scheme.
	usesDPoP bool
	// isAhead is set for the call of [Guard.Ahead], and defersChecks if that has yet to run them.
	isAhead, defersChecks bool
	// checkedFor is the caller for whom an outer guard has run the checks, if any.
	checkedFor *admit.Principal
	// tookOverChecks is set if [Guard.Ahead] has left them to this call.
	tookOverChecks bool
	// proof is nil unless it uses DPoP.
	proof *dpop.Proof
	// spent is nil unless this call has spent a proof.
	spent *possession
	// sessionUnchecked is set if the request may run in a session that is not the caller's.
	sessionUnchecked bool
	// rules are those that need comes from.
	rules *resource.RuleSet
	need  *resource.Requirement
	// began is when the credential was first looked at.
	began time.Time
	// span is nil without an observer, and observed is the context of its work.
	span     *observe.Span
	observed context.Context
	Result
}

func (g *Guard) authorize(r *http.Request, c *call) (err error) {
	if c.resource == nil {
		if c.resource, err = g.Resources.ForRequest(r); c.resource == nil {
			return cmp.Or[error](err, catalog.NotFound)
		}
	}
	if !g.allowsOrigin(r) {
		return catalog.OriginNotAllowed
	}
	c.usesDPoP = g.UsesDPoP(r)
	if c.verifier, c.credential, err = g.findCredential(r, c.usesDPoP); err != nil {
		return err
	}
	if c.verifier == nil {
		return g.authorizeAnonymous(r, c)
	}
	// The caller comes first, so that a stranger cannot make the server read a body.
	c.began = time.Now()
	if err := g.verifyNew(r, c); err != nil {
		return err
	}
	if quota := c.Principal.OverQuota; quota != nil {
		return quota
	}
	if c.need, err = g.requirement(r, c); err != nil {
		return err
	}
	if g.needsNewDecision(c) {
		if err := c.verify(r.Context(), Query{Now: time.Now(), Running: true, Outlast: c.ExpiresAt}); err != nil {
			return err
		}
		if quota := c.Principal.OverQuota; quota != nil {
			return quota
		}
	}
	if err := checkRequirement(c.Principal, c.need); err != nil {
		return err
	}
	return g.applyChecks(r, c)
}

// verify asks the call's verifier, and keeps its result.
func (c *call) verify(ctx context.Context, q Query) (err error) {
	if c.resource.RequiresDPoP && !c.usesDPoP {
		return catalog.BearerNotAccepted
	}
	q.Credential, q.Resource = c.credential, c.resource
	named := c.Caller
	c.Result, err = c.verifier.Verify(ctx, q)
	c.Caller = cmp.Or(c.Caller, named)
	return err
}

// needsNewDecision reports whether the cached decision on the caller is too old, now that it is
// known what the call needs.
func (g *Guard) needsNewDecision(c *call) bool {
	// A decision that lacks an entitlement refuses this call, so it is trusted only as long as
	// a refusal is.
	if !sliceset.ContainsAll(c.Principal.Entitlements, c.need.Entitlements) {
		return time.Until(c.ExpiresAt) <= max(g.EntitlementTTL-refusalTTL, 0)
	}
	// The decision may have expired while the body arrived, which a client can delay at will.
	return c.resource.Rules.ReadsBody && time.Until(c.ExpiresAt) <= 0
}

// authorizeAnonymous lets a call without a credential through if its rule is public.
func (g *Guard) authorizeAnonymous(r *http.Request, c *call) error {
	res := c.resource
	if !res.Rules.HasPublic {
		return catalog.MissingToken
	}
	need, err := g.requirement(r, c)
	if catalog.Retryable(err) {
		return err
	} else if err != nil && !need.Public {
		// What cannot be read is not public, and a client that is only probing needs the challenge.
		return catalog.MissingToken
	}
	if !need.Public {
		asked := res.Scopes.ToAskFor(sliceset.Union(res.Scopes.Defaults, need.Scopes))
		return &catalog.Error{Entry: catalog.MissingToken, Scope: strings.Join(asked, " ")}
	}
	if !g.allowsAnonymousOrigin(r, res) {
		// This is a 401 and not a 403, so that a client in a browser can still sign in.
		return catalog.MissingToken.Withf("Pages of this origin need a token even for a public call.")
	}
	if err != nil { // the headers disagree with a public call, which a sign-in would not mend
		return err
	}
	c.need, c.Principal = need, &admit.Principal{Resource: res, ResourceURL: res.URL}
	return g.applyChecks(r, c)
}
