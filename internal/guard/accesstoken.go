package guard

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/gooauthmcp/go-oauthmcp/internal/admit"
	"github.com/gooauthmcp/go-oauthmcp/internal/audit"
	"github.com/gooauthmcp/go-oauthmcp/internal/capacity"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/observe"
	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
	"github.com/gooauthmcp/go-oauthmcp/internal/sliceset"
	"github.com/gooauthmcp/go-oauthmcp/internal/token"
)

// AccessTokens verifies this server's own access tokens.
//
// A token's MAC is checked first, so a forgery costs no call to the store. Its grant is then
// read on every request, so that a revocation holds at once on every replica. Admission runs
// only when the cached decision has expired.
type AccessTokens struct {
	// Way is admit.AccessToken if empty.
	Way       admit.Way
	Grants    *grant.Manager
	Gate      *admit.Gate
	Decisions *Decisions
	Audit     *audit.Log
	Capacity  *capacity.Meter
	// WithoutKey is the share for callers who have a token and cannot prove its DPoP key.
	WithoutKey *capacity.Share
	// GrantCacheTTL is the setting of that name.
	GrantCacheTTL time.Duration
	// DescribesToken gives each principal its Token, at the cost of a copy.
	DescribesToken bool
	// PeekVersion, if set, returns the version of a grant's row, or zero, and can neither block
	// nor fail. It stands in for reading a row that has not changed.
	PeekVersion func(token.GrantID) int64

	streamChecks, useWrites singleflight.Group
}

// A grantState is what a cached decision remembers of its grant.
type grantState struct {
	resourceID string
	revision   grant.Revision
	readAt     time.Time
	// notedGeneration is the newest generation whose first use this replica has tried to record.
	// notedAt is when it last tried to record any use, in Unix seconds.
	notedGeneration, notedAt int64
	caller                   *audit.Event
}

// isFirstUse reports whether the use of a token of this generation has yet to be recorded.
func (s *grantState) isFirstUse(generation int64) bool {
	return generation > s.notedGeneration && s.revision.IsFirstUse(generation)
}

// Kind implements [Verifier].
func (*AccessTokens) Kind() Kind { return Kind{MayBeBound: true} }

// Recognizes implements [Verifier].
func (*AccessTokens) Recognizes(credential string) bool {
	return strings.HasPrefix(credential, token.Prefix)
}

// Verify implements [Verifier].
func (v *AccessTokens) Verify(ctx context.Context, q Query) (Result, error) {
	notExpiredAt := q.Now
	if q.Running {
		notExpiredAt = time.Time{}
	}
	t, ok := v.Grants.Decode(token.Access, q.Credential, notExpiredAt)
	if !ok {
		if t.ExpiresAt != 0 {
			return v.refuseExpired(t.Secret.GrantID())
		}
		if err := v.Grants.CheckUnknownKey(ctx, token.Access, q.Credential); err != nil {
			return Result{}, err
		}
		return Result{}, catalog.InvalidToken.Because(v.Grants.CauseOfForgery(token.Access, q.Credential))
	}
	id := t.Secret.GrantID()
	// This comes before the grant learns of the token's use, which a thief must not be able to cause.
	if err := q.confirmKey(t.Thumbprint); err != nil {
		return Result{Caller: v.ownerOf(ctx, id)}, err
	}
	var d *decision
	var caller *audit.Event
	var err error
	if q.Running {
		d, caller, err = v.sharedDecision(ctx, q, id, t.Generation)
	} else {
		d, caller, err = v.currentDecision(ctx, &q, id, t.Generation)
	}
	switch {
	case errors.Is(err, grant.ErrGone):
		return v.refuseGone(id, caller, err)
	case err != nil:
		return Result{Caller: caller}, err
	case d.refusal != nil:
		return Result{Caller: caller}, d.refusal
	}
	result := Result{Principal: &d.principal, ExpiresAt: d.expiresAt, Caller: caller}
	if v.DescribesToken {
		result.Principal = new(d.principal)
		result.Principal.Token = grant.DescribeAccess(t)
	}
	if t.Scope == "" {
		return result, nil
	}
	// The token has fewer scopes than its grant.
	narrowed, scopes := *result.Principal, &q.Resource.Scopes
	narrowed.Scopes = sliceset.Intersection(narrowed.Scopes, scopes.Parse(t.Scope))
	if scopes.LostAll(t.Scope, narrowed.Scopes) {
		return Result{Caller: caller}, scopesWithdrawn()
	}
	result.Principal = &narrowed
	return result, nil
}

func scopesWithdrawn() error {
	return catalog.InvalidToken.Withf("None of its scopes is granted any more.")
}

// sharedDecision is currentDecision for a request that is already running. A decision follows a
// read of the grant, and ends a stream within EntitlementTTL of that read. So one read serves all
// of a grant's streams, where each new request needs its own.
func (v *AccessTokens) sharedDecision(ctx context.Context, q Query, id token.GrantID, generation int64) (*decision, *audit.Event, error) {
	cached, _ := v.Decisions.cache.GetIfPresent(callerKey(id))
	if cached.answers(&q) && cached.grant.resourceID == q.Resource.ID {
		return cached, cached.grant.caller, nil
	}
	type check struct {
		decision *decision
		caller   *audit.Event
	}
	shared, err, _ := v.streamChecks.Do(id.String(), func() (any, error) {
		d, caller, err := v.currentDecision(context.WithoutCancel(ctx), &q, id, generation)
		return check{d, caller}, err
	})
	result := shared.(check)
	return result.decision, result.caller, err
}

// currentDecision checks that a grant still exists, and returns the decision on it. It names the
// caller even with an error, if it can.
func (v *AccessTokens) currentDecision(ctx context.Context, q *Query, id token.GrantID, generation int64) (*decision, *audit.Event, error) {
	cached, _ := v.Decisions.cache.GetIfPresent(callerKey(id))
	var caller *audit.Event
	var unchanged grant.Revision // if the row is still this, the cached decision is all it takes
	if cached.answers(q) && cached.grant.resourceID == q.Resource.ID && !cached.grant.isFirstUse(generation) {
		state := &cached.grant
		caller = state.caller
		switch {
		case v.GrantCacheTTL > 0:
			if q.Now.Sub(state.readAt) < v.GrantCacheTTL {
				return cached, caller, nil
			}
		case v.PeekVersion == nil:
			unchanged = state.revision
		case state.revision.IsLive(v.PeekVersion(id), q.Now):
			return cached, caller, nil
		}
	}
	if !q.Running {
		if err := v.Capacity.Check(); err != nil {
			return nil, caller, err
		}
	}
	g, err := v.Grants.LoadUnless(ctx, id.String(), unchanged, q.Now)
	if g == nil {
		return cached, caller, err
	}

	if g.Resource != q.Resource.ID { // RFC 8707 §2: a token is for one audience
		return nil, callerOf(g), v.otherResource(ctx, g, q.Resource)
	}
	var notedAt int64 // it outlasts a decision, so that a failing write is not repeated with each
	if cached != nil {
		notedAt = cached.grant.notedAt
	}
	if !cached.answers(q) {
		if cached, err = v.recheck(ctx, id, g, q.Resource); err != nil {
			return nil, callerOf(g), err
		}
	}
	caller = callerOf(g)
	next := *cached
	state := &next.grant
	state.resourceID, state.revision, state.readAt, state.caller = q.Resource.ID, g.Revision(), q.Now, caller
	state.notedAt = notedAt
	v.noteUse(ctx, state, g, generation, q.Now)
	v.Decisions.cache.Set(callerKey(id), &next)
	return &next, caller, nil
}

// otherResource refuses a grant that is not for res. If their URL is the same it has changed hands,
// and this replica may be the one that is behind.
func (v *AccessTokens) otherResource(ctx context.Context, g *grant.Grant, res *resource.Resource) error {
	if g.ResourceURL() == res.Address() {
		if current, err := v.Gate.Resources.ByID(ctx, g.Resource); current != nil || err != nil {
			return cmp.Or(err, errors.New("this replica had an older customer at the token's URL"))
		}
	}
	return catalog.InvalidToken.Withf("It is for another resource.").Because(observe.OtherResource)
}

func (v *AccessTokens) recheck(ctx context.Context, id token.GrantID, g *grant.Grant, res *resource.Resource) (*decision, error) {
	return v.Decisions.decide(ctx, callerKey(id), func(ctx context.Context) (admit.Principal, error) {
		d, err := v.Gate.Recheck(ctx, admit.ForGrant(cmp.Or(v.Way, admit.AccessToken), g, res))
		p := d.Principal
		if err == nil && res.Scopes.LostAll(g.Scope, p.Scopes) {
			err = scopesWithdrawn()
		}
		detach(&p.Subject, &p.Tenant, &p.Workspace, &p.ClientID, &p.Actor)
		return p, err
	})
}

func callerOf(g *grant.Grant) *audit.Event {
	e := audit.ForGrant(g)
	detach(&e.Subject, &e.Tenant, &e.Workspace, &e.Email, &e.DirectoryID, &e.ClientID, &e.Actor, &e.Resource)
	return &e
}

// detach copies strings that are about to be cached. A grant's strings are slices of its whole
// record, which they would keep in memory with any upstream token.
func detach(texts ...*string) {
	for _, text := range texts {
		*text = strings.Clone(*text)
	}
}
