package link

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/admit"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
)

// maxGrantsTried bounds the work of finding a connection that vouches for a job's person.
const maxGrantsTried = 20

var errNoConnection error = catalog.SignInRefused.Withf(
	"The person has no connection for which their sign-in provider still vouches. They have to connect an application again, by the same sign-in.")

// admit asks whether the caller may still have access, with the best facts there are about them.
func (a *Accounts) admit(ctx context.Context, caller Caller, link *grant.Grant) error {
	switch {
	case caller.Grant != nil:
		return a.recheck(ctx, caller.Grant)
	case caller.OutsideCaller() != nil:
		return a.admitOutside(ctx, caller.request(), caller.Outside)
	case !caller.isJob():
		return a.admitWithoutGrant(ctx, caller.request())
	}
	refusal := a.admitJob(ctx, caller, link)
	if refusal == nil || catalog.Retryable(refusal) {
		return refusal
	}
	if replaced, err := a.Gate.ProviderReplaced(ctx, link.Person); !replaced {
		return cmp.Or(err, refusal)
	}
	return &ProviderReplacedError{link, catalog.From(refusal).Entry}
}

// admitJob asks about the person who made the link.
func (a *Accounts) admitJob(ctx context.Context, caller Caller, link *grant.Grant) error {
	canLookUp, err := a.Gate.Tenants.CanLookUp(ctx, link.Person)
	if err != nil {
		return err
	}
	if link.Person.Issuer != "" && !canLookUp {
		return a.recheckAnyGrant(ctx, link)
	}
	res, err := a.jobResource(ctx, caller, link)
	if err != nil {
		return err
	}
	return a.admitWithoutGrant(ctx, admit.Request{
		Resource: res, Subject: link.Subject, Tenant: link.HostTenant, Workspace: caller.Workspace, Person: link.Person, Data: []byte(link.HostData),
	})
}

// request asks again for what the guard has given a caller who has no grant.
func (c Caller) request() admit.Request {
	return admit.Request{
		Client: admit.Client{ID: c.ClientID}, Resource: c.Resource, Scope: strings.Join(c.Scopes, " "),
		Subject: c.Subject, Tenant: c.Tenant, Workspace: c.Workspace, Data: c.Data, Entitlements: c.Entitlements,
	}
}

// admitOutside decides as the guard would, also for work that has outlived its request.
func (a *Accounts) admitOutside(ctx context.Context, r admit.Request, o *admit.OutsideCaller) error {
	if !o.EndsAt.IsZero() && !time.Now().Before(o.EndsAt) {
		return catalog.SignInRefused.Withf("The caller's access token has expired.")
	}
	r.Way, r.Person = admit.OutsideToken, o.Person
	_, err := a.Gate.Admit(ctx, r, admit.Proof{At: o.ProvedAt})
	if errors.Is(err, admit.ErrStaleProof) {
		return catalog.SignInRefused.Withf("Access was revoked after the caller's sign-in.")
	}
	return err
}

func (a *Accounts) admitWithoutGrant(ctx context.Context, r admit.Request) error {
	r.Way = admit.LinkedAccount
	if !r.Resource.HasWorkspaces {
		r.Workspace = "" // it is only a label from the host
	}
	_, err := a.Gate.Admit(ctx, r, admit.Proof{})
	if errors.Is(err, admit.ErrStaleProof) {
		return errNoConnection
	}
	return err
}

func (a *Accounts) recheck(ctx context.Context, g *grant.Grant) error {
	res, err := a.Resources.ByID(ctx, g.Resource)
	if res == nil {
		return cmp.Or(err, errNoConnection)
	}
	_, err = a.Gate.Recheck(ctx, admit.ForGrant(admit.LinkedAccount, g, res))
	if errors.Is(err, grant.ErrGone) {
		return errNoConnection
	}
	return err
}

// recheckAnyGrant admits a job for someone about whom only their sign-in provider can say whether
// they have left. It takes a grant's refresh token to ask it.
func (a *Accounts) recheckAnyGrant(ctx context.Context, link *grant.Grant) error {
	var refusal, outage error
	tried := 0
	for g, err := range a.Grants.All(ctx, grant.BySubject(link.Subject)) {
		if err == nil {
			if g.Tenant() != link.Tenant() || g.Person.OwnSubject() != link.Person.OwnSubject() {
				continue
			}
			err = a.recheck(ctx, g)
		}
		switch {
		case err == nil:
			return nil
		case catalog.Retryable(err):
			outage = err
		default:
			refusal = err
		}
		// A grant that will not unseal costs nothing. Any other outage would only be met again.
		if tried++; tried == maxGrantsTried || (catalog.Retryable(err) && !errors.Is(err, grant.ErrUnreadable)) {
			break
		}
	}
	return cmp.Or(outage, refusal, errNoConnection)
}

// jobResource returns the resource that a job names, or else the one at which the link was made.
func (a *Accounts) jobResource(ctx context.Context, caller Caller, link *grant.Grant) (*resource.Resource, error) {
	if caller.ResourceURL != "" {
		return a.Resources.Requested(ctx, []string{caller.ResourceURL}, nil)
	}
	res, err := a.Resources.ByID(ctx, link.Resource)
	if res == nil {
		return nil, cmp.Or[error](err, catalog.InvalidTarget.Withf("The resource at which the account was linked is gone, so the job has to name another in Principal.Resource."))
	}
	return res, nil
}
