package tokenapi

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/internal/admit"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/httpapi"
	"github.com/gooauthmcp/go-oauthmcp/internal/managed"
	"github.com/gooauthmcp/go-oauthmcp/internal/once"
	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
	"github.com/gooauthmcp/go-oauthmcp/internal/sliceset"
)

// redeemIDJAG is the JWT bearer grant (RFC 7523 §2.1) for an Identity Assertion JWT
// Authorization Grant, by which a tenant's identity provider vouches for one of its people.
func (e *Endpoints) redeemIDJAG(ctx context.Context, req *request) (grant.Issued, error) {
	if err := httpapi.RequirePresent(req.form, "assertion"); err != nil {
		return grant.Issued{}, err
	}
	a, err := e.verifyIDJAG(ctx, req)
	if err != nil {
		return grant.Issued{}, err
	}
	req.event.SetPerson(a.Person)
	if !req.credentials.HasProof() && !a.AllowsPublicClient {
		return grant.Issued{}, catalog.PublicClientNotAllowed
	}
	if err := e.checkAssertedKey(req, &a); err != nil {
		return grant.Issued{}, err
	}
	g, err := e.admitIDJAG(ctx, req, &a)
	if err != nil {
		return grant.Issued{}, err
	}
	if err := e.keepClient(ctx, req, g); err != nil {
		return grant.Issued{}, err
	}
	issued, err := e.Grants.Issue(ctx, g)
	if err != nil || req.credentials.HasProof() {
		return issued, err
	}

	// Whoever saw a public client's assertion could present it, so it works once (RFC 7523 §3).
	// Spending it is the last write, so that an outage before it leaves the assertion usable.
	err = once.Spend(ctx, e.Marks, e.Clients.Key(a.ReplayKey), a.RememberUntil)
	if err == nil {
		return issued, nil
	}
	_ = e.Grants.Delete(ctx, g.ID) // only tidying: nobody will ever hold its token
	if errors.Is(err, once.ErrSpent) {
		return grant.Issued{}, catalog.AssertionReplayed
	}
	return grant.Issued{}, err
}

// verifyIDJAG checks the assertion and the client. A wrong client is reported first.
func (e *Endpoints) verifyIDJAG(ctx context.Context, req *request) (managed.Assertion, error) {
	a, err := e.Tenants.VerifyAssertion(ctx, req.form.Get("assertion"), req.credentials.ID)
	req.vouchedFor = err == nil
	if err := e.authenticate(ctx, req); err != nil {
		return managed.Assertion{}, err
	}
	return a, err
}

// checkAssertedKey demands a DPoP proof by the key in the assertion's cnf, if it has one. The
// access token is then bound to that key too.
func (e *Endpoints) checkAssertedKey(req *request, a *managed.Assertion) error {
	if a.DPoPKey == "" {
		return nil
	}
	if e.DPoP == nil {
		return catalog.InvalidAssertion.Withf("It has a cnf, and this server does not offer DPoP.")
	}
	key, err := e.provenKey(req, nil)
	if err == nil && key != a.DPoPKey {
		return catalog.WrongKey
	}
	return err
}

func (e *Endpoints) admitIDJAG(ctx context.Context, req *request, a *managed.Assertion) (*grant.Grant, error) {
	res, err := e.assertedResource(ctx, req, a)
	if err != nil {
		return nil, err
	}
	req.resource = res
	scopes, err := req.assertedScopes(a)
	if err != nil {
		return nil, err
	}
	p := a.Person
	g, err := e.admitNew(ctx, req, admit.Request{Way: admit.IDJAG, Scope: strings.Join(scopes, " ")}, admit.Proof{
		At: a.IssuedAt, Member: &a.Member,
		External: &admit.ExternalUser{Identity: admit.Identity{
			Issuer: p.Issuer, Subject: p.Subject, Organization: p.Organization,
			Email: p.Email, EmailVerified: a.EmailVerified, Claims: a.Claims,
		}},
	})
	switch {
	case errors.Is(err, admit.ErrStaleProof):
		return nil, catalog.AssertionRevoked
	case errors.Is(err, admit.ErrNoScope):
		return nil, catalog.InvalidScope
	}
	return g, err
}

// assertedResource returns the resource that the request names, which the assertion must allow;
// or else the only one that it does allow.
func (e *Endpoints) assertedResource(ctx context.Context, req *request, a *managed.Assertion) (*resource.Resource, error) {
	named := req.form["resource"]
	if a.Resources == nil {
		return e.Resources.RequestedByClient(ctx, named, e.Resources.Only())
	}
	forAnother := catalog.InvalidTarget.Withf("The assertion is for another resource.")
	if len(named) == 0 {
		named = slices.DeleteFunc(slices.Clone(a.Resources), func(url string) bool { return !e.Resources.MayServe(url) })
		if len(named) == 0 {
			return nil, forAnother
		}
	}
	res, err := e.Resources.RequestedByClient(ctx, named, nil)
	if err == nil && !slices.ContainsFunc(a.Resources, func(url string) bool { return e.Resources.Names(url, res) }) {
		return nil, forAnother
	}
	return res, err
}

// assertedScopes returns all that the client, the assertion and the request leave. The tenant's
// rules narrow that further.
func (req *request) assertedScopes(a *managed.Assertion) ([]string, error) {
	set := &req.resource.Scopes
	scopes := set.ForClient(set.Offered, req.client.Scopes)
	if a.Scope != nil {
		scopes = sliceset.Intersection(scopes, set.Parse(*a.Scope))
	}
	if requested := req.form.Get("scope"); requested != "" {
		scopes = sliceset.Intersection(scopes, set.Parse(requested))
	}
	return set.NonEmpty(scopes)
}
