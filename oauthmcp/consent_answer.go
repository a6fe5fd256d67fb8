package oauthmcp

import (
	"cmp"
	"context"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/internal/admit"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/digest"
)

// answerConsent takes Allow or Deny. The request is read again, and must still mean what the
// page showed.
func (b *browser) answerConsent(ctx context.Context) error {
	form, err := b.openForm(formConsent, formResume)
	if err != nil {
		return err
	}
	if form.Kind == formResume {
		return b.resumeSignIn(ctx, form.Resume)
	}
	b.forDevice = form.Device
	b.start = b.startOf(string(form.Query))
	decision := b.form.Get("decision")
	if decision != "allow" && decision != "deny" {
		return catalog.MalformedRequest.Withf("The decision must be allow, deny or switch.")
	}
	if err := b.readRequest(ctx, string(form.Query)); err != nil {
		return err
	}
	b.event.Subject = form.Subject
	if digest.Of(b.request.query()) != form.Shown || b.request.narrowedTo() != form.Resource {
		return catalog.FormExpired.Withf("What the application would get has changed since the page was shown.")
	}
	if decision == "deny" {
		return b.decline(ctx, grantee{subject: form.Subject})
	}
	return b.allow(ctx, form)
}

func (b *browser) allow(ctx context.Context, form sealedForm) error {
	req, query := b.request, string(form.Query)
	kept := req.keptScopes(b.form["scope"])
	again := consentQuestion{scopeMissing: len(kept) == 0 && len(req.scopes) > 0}
	if len(kept) < len(req.scopes) && !again.scopeMissing {
		// No way back to the consent page may then offer what the person has unticked.
		req.scopes = kept
		query = strings.TrimPrefix(withParams("?"+query, "scope", req.scope()), "?")
		b.start = b.startOf(query)
	}
	if form.Subject != "" {
		return b.withLogin(b.signIn(query), func(user User) error {
			again.user = user
			return b.allowShownUser(ctx, form, query, again)
		}, func(providerList) error {
			return catalog.FormExpired // the person who was shown has signed out
		})
	}
	b.canSwitch = true
	p, err := b.chosenProvider(ctx, form.Providers)
	if err != nil {
		return err
	}
	if again.scopeMissing {
		if again.providers, err = b.findProviders(ctx, form.Providers); err != nil {
			return err
		}
		return b.showConsent(query, again)
	}
	if !b.prompt.selectAccount {
		if connected, err := b.isConnected(ctx, grantee{provider: p.ID}); err != nil {
			return err
		} else if connected {
			return b.showConnected()
		}
	}
	return b.startSignIn(ctx, p, upstreamSignIn{
		Query: req.query(), Device: b.forDevice, Resource: req.narrowedTo(), Scopes: p.scopesFor(req.scopes), LoginHint: req.loginHint,
	}.withPrompt(b.prompt))
}

// allowShownUser approves for the account and the workspace that the page showed, or asks again.
func (b *browser) allowShownUser(ctx context.Context, form sealedForm, query string, again consentQuestion) error {
	user, hasWorkspaces := again.user, b.request.resource.HasWorkspaces
	if user.Subject != form.Subject {
		return catalog.FormExpired
	}
	chosen := cmp.Or(b.form.Get("workspace"), form.Workspace)
	// One subject can stand for several accounts, which the person tells apart by name.
	again.accountChanged = (form.Name != "" && form.Name != digest.Of(user.Name)) || form.Tenant != user.Tenant ||
		(user.Workspace != "" && user.Workspace != chosen) || form.Email != b.request.openID.shownEmail(user.Email)
	again.workspaceMissing = hasWorkspaces && chosen == "" && !again.accountChanged
	if again.accountChanged || again.workspaceMissing || again.scopeMissing {
		offer, err := b.admitUser(ctx, admit.ConsentPage, user)
		if err != nil {
			return err
		}
		again.workspaces = offer.Workspaces
		return b.showConsent(query, again)
	}
	if hasWorkspaces {
		user.Workspace = chosen
	}
	if connected, err := b.isConnected(ctx, grantee{subject: user.Subject, workspace: user.Workspace}); err != nil {
		return err
	} else if connected {
		return b.showConnected()
	}
	return b.approveUser(ctx, user, nil)
}
