package tokenapi

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/digest"
	"github.com/gooauthmcp/go-oauthmcp/internal/dpop"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/once"
)

// DPoP (RFC 9449 §5) is the same for every grant type. Admission is followed by acceptProof,
// and the token endpoint ends with bindToKey. Only a grant type whose own credential can be bound
// to a key has more to do, with provenKey.

// A sentProof is the DPoP header of a token request. It is zero at the other endpoints.
type sentProof struct {
	request *http.Request
	// receivedAt is when the whole request had arrived. A slow store must not make a proof too old.
	receivedAt time.Time
	// urls are the public addresses of the endpoint that got it.
	urls []string
	// verified is nil until it has been checked.
	verified *dpop.Proof
	spent    bool
}

// provenKey returns the thumbprint of the key that signed the request's proof, or "" if it has
// none. It costs a signature check, so it is for a request that has shown a genuine credential.
//
// Where DPoP is off a proof is ignored, unless g, which may be nil, is bound to a key: then its
// client gets bearer tokens, and is not signed out by a replica that lacks the setting.
func (e *Endpoints) provenKey(req *request, g *grant.Grant) (string, error) {
	sent := &req.proof
	isBound := g != nil && g.Binding.Thumbprint != ""
	if sent.request == nil || !dpop.IsSent(sent.request) || (e.DPoP == nil && !isBound) {
		return "", nil
	}
	if sent.verified == nil {
		want := dpop.Expected{Target: dpop.At(sent.urls...), ReceivedAt: sent.receivedAt, Window: dpop.DefaultWindow}
		if e.DPoP != nil {
			want.Window = e.DPoP.Window
		}
		var err error
		if sent.verified, err = dpop.Verify(sent.request, want); err != nil {
			return "", err
		}
		req.event.DPoPKey = sent.verified.Thumbprint
	}
	return sent.verified.Thumbprint, nil
}

// checkKey checks a code or a refresh token against the request's key, and notes that key in it.
func (e *Endpoints) checkKey(ctx context.Context, req *request, p *grant.Presented) (err error) {
	if p.ProvenKey, err = e.provenKey(req, p.Grant); err != nil {
		return err
	}
	return e.Grants.CheckKey(ctx, *p)
}

// checkProof checks that a request for tokens of g has a proof if it needs one.
func (e *Endpoints) checkProof(req *request, g *grant.Grant) error {
	if req.proof.request == nil {
		return nil
	}
	key, err := e.provenKey(req, g)
	if err != nil {
		return err
	}
	required := e.requiresProof(req, g)
	switch {
	case required && e.DPoP == nil: // an outage, since another replica may have the setting
		return errors.New("the client has RequireDPoP, and Config.DPoP is not set")
	case required && key == "":
		return catalog.ProofRequired
	}
	return nil
}

// acceptProof is checkProof, and spends the proof. Only writes to the store may follow, so that an
// outage of anything else leaves even the proof usable.
func (e *Endpoints) acceptProof(ctx context.Context, req *request, g *grant.Grant) error {
	if err := e.checkProof(req, g); err != nil || req.proof.verified == nil || req.proof.spent {
		return err
	}
	// RFC 9449 §11.1. The mark outlasts any replica's window, even if its clock is behind the store's.
	proof := req.proof.verified
	err := once.Spend(ctx, e.Marks, e.Clients.Key(digest.Of("DPoP proof", proof.Thumbprint, proof.ID)), proof.IssuedAt.Add(2*dpop.MaxWindow))
	if errors.Is(err, once.ErrSpent) {
		return catalog.ProofReplayed
	}
	req.proof.spent = err == nil
	return err
}

// requiresProof applies the resource's setting, and dpop_bound_access_tokens (RFC 9449 §5.2).
func (e *Endpoints) requiresProof(req *request, g *grant.Grant) bool {
	switch {
	case req.resource.RequiresDPoP:
		return true
	case req.client != nil:
		return req.client.RequiresDPoP
	}
	return g.Client.RequiresDPoP && e.DPoP != nil
}

// bindToKey binds a new access token to the request's key, if there is one, and returns its token_type.
func (e *Endpoints) bindToKey(ctx context.Context, req *request, issued *grant.Issued) (tokenType string, err error) {
	// This has nothing left to do, unless a grant type has forgotten it.
	if err := e.acceptProof(ctx, req, issued.Grant); err != nil {
		return "", err
	}
	if e.DPoP == nil || req.proof.verified == nil {
		return "Bearer", nil
	}
	return dpop.Scheme, e.Grants.Bind(issued, req.proof.verified.Thumbprint)
}
