package guard

import (
	"context"
	"net/http"

	"github.com/gooauthmcp/go-oauthmcp/internal/audit"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/dpop"
	"github.com/gooauthmcp/go-oauthmcp/internal/token"
)

// DPoP (RFC 9449 §7) is no kind of credential, but a way of sending an access token, this server's
// or an outside issuer's. The verifier finds the key that its token is bound to, and asks
// [Query.confirmKey]. A request that has been let in is not asked for a proof again.

// A possession is what a request by the DPoP scheme has to show that it holds its token's key.
type possession struct {
	checker *dpop.Checker
	request *http.Request
	// proof is set once it has been verified, and found to be by that key.
	proof *dpop.Proof
	// sender is whom it has been counted against, once it is spent.
	sender dpop.Sender
}

// confirmKey checks that the request may use its genuine token, which is bound to the key with
// that thumbprint or, if that is empty, to none.
func (q *Query) confirmKey(thumbprint string) (err error) {
	p := q.possession
	switch {
	case q.Running || q.askerChecksProof || (p == nil && thumbprint == ""):
		return nil
	case p == nil:
		return dpop.SentAsBearer()
	}
	p.proof, err = p.checker.Confirm(p.request, q.Now, q.Credential, thumbprint, dpop.AtResource(q.Resource, p.request))
	return err
}

// verifyNew is [call.verify] for a request that has just arrived.
func (g *Guard) verifyNew(r *http.Request, c *call) error {
	if !c.usesDPoP {
		return c.verify(r.Context(), Query{Now: c.began})
	}
	p := &possession{checker: g.DPoP, request: r}
	if err := c.verify(r.Context(), Query{Now: c.began, possession: p}); err != nil {
		return err
	}
	if p.proof == nil { // the verifier knows nothing of keys
		return catalog.InvalidToken
	}
	c.proof = p.proof
	// A host may guard one request twice, as with a protected handler below a protected mux.
	if g.isProofSpent(r, c) {
		return nil
	}
	// It is spent before the body is read, so that a replay costs little and reaches no rule's check.
	p.sender = dpop.Sender{Subject: c.Principal.Subject, Tenant: c.Principal.Tenant}
	if err := g.DPoP.Spend(p.proof, p.sender); err != nil {
		return err
	}
	c.spent = p
	return nil
}

// releaseProof lets a call that err has only put off be repeated as it is, as a proxy may do.
func (c *call) releaseProof(err error) {
	if p := c.spent; p != nil && catalog.Retryable(err) {
		p.checker.Release(p.proof, p.sender)
	}
}

// UsesDPoP reports whether a request is to be verified and challenged by the DPoP scheme.
func (g *Guard) UsesDPoP(r *http.Request) bool {
	if g.DPoP == nil {
		return false
	}
	_, ok := dpop.AccessToken(r)
	return ok
}

// ownerOf names whose a genuine token is, if it can: one that comes without its key may be stolen.
func (v *AccessTokens) ownerOf(ctx context.Context, id token.GrantID) *audit.Event {
	caller := v.lastKnownCaller(id)
	if caller.Subject != "" {
		return caller
	}
	if g, err := v.Grants.Load(v.WithoutKey.Attach(ctx), id.String()); err == nil {
		return callerOf(g)
	}
	return caller
}
