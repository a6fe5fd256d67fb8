package tokenapi

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/admit"
	"github.com/gooauthmcp/go-oauthmcp/internal/audit"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/clients"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
	"github.com/gooauthmcp/go-oauthmcp/internal/token"
)

// maxOldTokenSize leaves room for a refresh token that is a JWT.
const maxOldTokenSize = 8 << 10

// An OldGrant is the host's word on a refresh token of the server that this one has replaced, as
// in oauthmcp.OldGrant.
type OldGrant struct {
	ClientID, Resource, Workspace string
	DPoPKey                       string
	Scopes                        []string
	SignedInAt                    time.Time
	// It has either a User, or External and Upstream.
	User     admit.User
	External *admit.ExternalUser
	Upstream grant.Upstream
}

// isOld reports whether a token is for the host to judge. The host never sees one of this
// library's secrets, however a client has mangled it. Nor does it see what no refresh token has
// (RFC 6749 Appendix A.17), and a database or a decoder might overlook.
func (e *Endpoints) isOld(text string) bool {
	return e.OldTokens != nil && len(text) <= maxOldTokenSize && !strings.Contains(text, token.Prefix) &&
		!strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
}

// openOld returns the grant of an old refresh token, and makes it if there has never been one.
// The refresh then goes on like any other.
func (e *Endpoints) openOld(ctx context.Context, req *request, old grant.OldToken) (grant.Presented, error) {
	attempt, known, err := e.findOld(ctx, req, old)
	if err != nil {
		return grant.Presented{}, err
	}
	if attempt == 0 {
		g, err := e.admitOld(ctx, req, &known)
		if err != nil {
			return grant.Presented{}, err
		}
		if attempt, err = e.Grants.MoveIn(ctx, old, g); err != nil {
			return grant.Presented{}, err
		}
	}
	return e.Grants.OpenOld(ctx, old, attempt)
}

// findOld authenticates the client, and returns the attempt that has spent an old token or, if
// that is zero, the host's word on it. Only those two can tell it from junk, so both are asked
// within the strangers' share.
func (e *Endpoints) findOld(ctx context.Context, req *request, old grant.OldToken) (attempt int64, known OldGrant, err error) {
	if err := e.authenticate(ctx, req); err != nil {
		return 0, OldGrant{}, err
	}
	release, err := e.Strangers.oldTokens.Acquire(ctx)
	if err != nil {
		return 0, OldGrant{}, err
	}
	defer release()
	ctx = context.WithoutCancel(ctx) // hanging up must not free the slot early
	if attempt, err = e.Grants.CommittedAttempt(ctx, old); attempt != 0 || err != nil {
		return attempt, OldGrant{}, err
	}
	known, err = e.OldTokens(ctx, string(old), req.client.ID())
	if err == nil && known.ClientID != req.client.ID() { // RFC 6749 §6
		err = catalog.WrongClient
	}
	return 0, known, err
}

// admitOld admits the person of an old grant as of their sign-in at the old server, and returns
// their new grant. It is not stored yet.
func (e *Endpoints) admitOld(ctx context.Context, req *request, old *OldGrant) (*grant.Grant, error) {
	if err := e.checkOldKey(req, old); err != nil {
		return nil, err
	}
	res, err := e.oldResource(ctx, old.Resource)
	if err != nil {
		return nil, err
	}
	req.resource = res
	if err := old.check(res); err != nil {
		return nil, catalog.HostMistake.Because(err)
	}
	oldScope := strings.Join(old.Scopes, " ")
	scopes := res.Scopes.ForClient(res.Scopes.Parse(oldScope), req.client.Scopes)
	if len(scopes) == 0 && len(res.Scopes.All) > 0 {
		return nil, catalog.InvalidRefreshToken.Withf("None of its scopes (%.200s) is one that the resource has and the client may get.", oldScope)
	}
	redirectURI, err := e.allowedRedirect(req.client)
	if err != nil {
		return nil, err
	}
	signedInAt := admit.FirstKnown(old.SignedInAt)
	// The refresh that follows asks the host and the provider again, and so is what spends the proof.
	g, err := e.admitClient(ctx, req, admit.Request{
		Way: admit.MovingIn, Scope: strings.Join(scopes, " "), Subject: old.User.Subject, Data: old.User.Data,
		Tenant: old.User.Tenant, Workspace: cmp.Or(old.Workspace, old.User.Workspace),
	}, admit.Proof{At: signedInAt, External: old.External})
	if errors.Is(err, admit.ErrStaleProof) {
		return nil, catalog.InvalidRefreshToken.Withf("Access was revoked after its sign-in.")
	} else if err != nil {
		return nil, err
	}
	if g.Cutoffs.DisconnectedSince(signedInAt) {
		return nil, catalog.InvalidRefreshToken.Withf("Its person has disconnected all applications since its sign-in.")
	}
	g.Upstream, g.Client.Redirect, g.Binding.Thumbprint = old.Upstream, redirectURI, old.DPoPKey
	g.OldSignInAt = max(signedInAt.UnixMilli(), 1)
	return g, nil
}

// checkOldKey holds an old token to the key that the old server bound it to, if any (RFC 9449 §5).
func (e *Endpoints) checkOldKey(req *request, old *OldGrant) error {
	if old.DPoPKey == "" {
		return nil
	}
	key, err := e.provenKey(req, &grant.Grant{Binding: grant.Binding{Thumbprint: old.DPoPKey}})
	if err == nil && key != old.DPoPKey {
		return catalog.WrongKey
	}
	return err
}

// check finds slips of the host's hook. As refusals they would sign every client out.
func (old *OldGrant) check(res *resource.Resource) error {
	if len(old.Scopes) == 0 && len(res.Scopes.All) > 0 {
		return errors.New("MovingIn.OldTokens returned no Scopes; give those of the token, or ErrDenied if it has none")
	}
	if time.Until(old.SignedInAt) > grant.ClockSkew {
		return errors.New("MovingIn.OldTokens returned a SignedInAt in the future, which no revocation would reach; check its time zone and unit")
	}
	return nil
}

// allowedRedirect returns a redirect URI to stand in for that of the old approval, so that the
// redirect policy holds for the new grant, now and when it changes. A client that the host has
// registered only to refresh has none.
func (e *Endpoints) allowedRedirect(c *clients.Client) (string, error) {
	if c.Kind == clients.Preregistered && len(c.RedirectURIs) == 0 {
		return "", nil
	}
	allowed, err := e.Clients.Redirects.Filter(c.RedirectURIs)
	if err != nil {
		return "", catalog.InvalidRefreshToken.Withf("Of its client's redirect URIs, %v.", err)
	}
	return allowed[0].Exact(), nil
}

func (e *Endpoints) oldResource(ctx context.Context, url string) (*resource.Resource, error) {
	if url == "" {
		if res := e.Resources.Only(); res != nil {
			return res, nil
		}
		return nil, catalog.HostMistake.Because(errors.New("MovingIn.OldTokens returned no Resource, and there are several"))
	}
	res, err := e.Resources.RequestedByClient(ctx, []string{url}, nil)
	if errors.Is(err, catalog.InvalidTarget) {
		return nil, catalog.InvalidRefreshToken.Withf("Its resource is no longer served.")
	}
	return res, err
}

// revokeOld ends an old token's grant, or keeps it from ever having one. The host is asked first,
// so that junk leaves no mark in the store.
func (e *Endpoints) revokeOld(ctx context.Context, req *request, old grant.OldToken) error {
	attempt, known, err := e.findOld(ctx, req, old)
	if errors.Is(err, catalog.InvalidRefreshToken) {
		return nil // RFC 7009 §2.2
	} else if err != nil {
		return err
	}
	wasUnspent := attempt == 0
	if wasUnspent {
		if attempt, err = e.Grants.SpendOld(ctx, old); err != nil {
			return err
		}
	}
	presented, err := e.Grants.OpenOld(ctx, old, attempt)
	if wasUnspent && errors.Is(err, grant.ErrGone) {
		req.event.Subject = known.subject()
		e.Audit.Record(ctx, *req.event, audit.Revoked, "client")
	}
	return e.revokeOpened(ctx, req, presented, err)
}

// subject is whose the grant is, short of asking Config.Accounts.
func (old *OldGrant) subject() string {
	if u := old.External; u != nil {
		return grant.Person{Issuer: u.Issuer, Subject: u.Subject}.OwnSubject()
	}
	return old.User.Subject
}
