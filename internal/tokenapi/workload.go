package tokenapi

import (
	"context"
	"errors"
	"net/url"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/admit"
	"github.com/gooauthmcp/go-oauthmcp/internal/assertion"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/httpapi"
)

// minWorkloadLife keeps a JWT that is about to be renewed from buying a token too short to use.
const minWorkloadLife = 5 * time.Minute

// hasNoIDJAG chooses between the two JWT bearer grants by typ alone. Each has its own list of
// issuers, and what one refuses is never tried on the other.
func hasNoIDJAG(form url.Values) bool {
	t, err := assertion.Parse(form.Get("assertion"))
	return err != nil || t.Type != assertion.TypeIDJAG
}

// issueToWorkload is the JWT bearer grant (RFC 7523 §2.1) for a machine, which gets a token as
// itself on the word of the platform that runs it.
func (e *Endpoints) issueToWorkload(ctx context.Context, req *request) (grant.Issued, error) {
	if err := httpapi.RequirePresent(req.form, "assertion"); err != nil {
		return grant.Issued{}, err
	}
	a, err := e.Workloads.Verify(ctx, req.form.Get("assertion"), req.credentials.ID)
	if err != nil {
		return grant.Issued{}, err
	}
	req.credentials.ID, req.event.ClientID, req.vouchedFor = a.ClientID, a.ClientID, true
	// Credentials that are sent must hold (RFC 7523 §3.1), and a client that has some must send them.
	if req.client, err = e.Clients.Authenticate(ctx, req.credentials); err != nil {
		return grant.Issued{}, err
	}
	g, err := e.admitMachine(ctx, req, admit.Workload, admit.Proof{At: admit.FirstKnown(a.IssuedAt)})
	switch {
	case errors.Is(err, admit.ErrStaleProof) && a.IssuedAt.IsZero():
		return grant.Issued{}, catalog.AssertionRevoked.Withf("This one has no iat, so it counts as older than every revocation.")
	case errors.Is(err, admit.ErrStaleProof):
		return grant.Issued{}, catalog.AssertionRevoked
	case err != nil:
		return grant.Issued{}, err
	}
	g.Cap(max(time.Until(a.ExpiresAt), minWorkloadLife)) // RFC 7521 §4.1
	return e.Grants.Issue(ctx, g)
}
