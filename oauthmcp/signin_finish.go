package oauthmcp

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/admit"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/once"
	"github.com/gooauthmcp/go-oauthmcp/internal/upstreamtoken"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// signedIn is a provider's answer. Its code works only once, so after an outage the
// answer rides in the "Try again" form, and the person need not sign in again.
type signedIn struct {
	SignIn   upstreamSignIn       `json:"sign_in"`
	Identity admit.Identity       `json:"identity"`
	Extras   upstreamtoken.Extras `json:"extras,omitzero"`
	At       time.Time            `json:"at"`
	// Denied is any no, and Refusal one that has words for the person.
	Denied  bool         `json:"denied,omitempty"`
	Refusal *DeniedError `json:"refusal,omitempty"`
	// Receipt stays the same over retries, so that they count as one use of the state.
	StateID string       `json:"state_id"`
	Receipt once.Receipt `json:"receipt"`
	// Workspace is the person's choice, once they have been asked.
	Workspace string `json:"workspace,omitempty"`
	// Declined is their Deny on that page, which "Try again" has to repeat.
	Declined bool `json:"declined,omitempty"`
}

func (in signedIn) narrowsAccess() bool { return in.SignIn.narrowsAccess() }

// provedAt is when the provider vouched for the person. If it does not say, that may be as
// early as their leaving for it: they can hold its answer back until after a revocation.
func (in signedIn) provedAt() time.Time {
	t := in.Identity.SignedInAt
	if t.IsZero() {
		t = in.SignIn.StartedAt
	}
	if !t.IsZero() && t.Before(in.At) {
		return t
	}
	return in.At
}

// upstream returns what a grant or a link keeps of the provider's token.
func (in signedIn) upstream() grant.Upstream {
	asked := upstreamtoken.Extras{Scope: strings.Join(in.SignIn.Scopes, " ")}
	return upstreamtoken.FromOAuth2(in.SignIn.Provider, in.Identity.Token, in.Extras.Or(asked), in.At)
}

// resumeSignIn takes a provider's answer back from the browser: after an outage, or with the
// person's choice of a workspace.
func (b *browser) resumeSignIn(ctx context.Context, in signedIn) error {
	b.useLocales(in.SignIn.Locales)
	b.forDevice = in.SignIn.Device
	b.start = b.startOver(in.SignIn)
	if in.SignIn.Tenant != "" { // the answer is only as good as its provider still is
		if _, err := b.providerOf(ctx, in.SignIn); err != nil {
			return err
		}
	}
	if in.SignIn.Resource != "" && b.form.Get("decision") == "allow" {
		in.Workspace = b.form.Get("workspace")
	}
	if b.form.Get("decision") == "deny" {
		in.Denied, in.Declined = true, true
	}
	return b.finishSignIn(ctx, in, true)
}

// errAskedForWorkspace means that a sign-in has stopped at the page for that.
var errAskedForWorkspace = errors.New("the person was asked for a workspace")

// finishSignIn uses up the state, and then acts on the provider's answer.
func (b *browser) finishSignIn(ctx context.Context, in signedIn, resumed bool) error {
	b.account, b.canSwitch = cmp.Or(in.Identity.Email, in.Identity.Name, in.Identity.Subject), true
	b.retry = b.newForm(b.consentEndpoint(), sealedForm{Kind: formResume, Resume: in})
	winner, err := once.Consume(ctx, b.codes, storage.Key{Issuer: b.urls.Issuer, ID: in.StateID}, in.Receipt)
	if errors.Is(err, storage.ErrNotFound) || (err == nil && winner != in.Receipt) {
		return catalog.BadCallback.Because(errors.New("the state has expired or was used by another request"))
	} else if err != nil {
		b.keepAnswer(ctx, in, false)
		return err
	}
	err = b.actOnAnswer(ctx, in)
	switch {
	case errors.Is(err, errAskedForWorkspace):
		b.keepAnswer(ctx, in, true)
		return nil
	case catalog.Retryable(err) && !errors.Is(err, ErrSignInStarted):
		b.keepAnswer(ctx, in, true)
	case resumed:
		b.forgetAnswer(ctx, in)
	}
	return err
}

func (b *browser) actOnAnswer(ctx context.Context, in signedIn) error {
	forClient := in.SignIn.Query != ""
	if forClient {
		if err := b.revalidate(ctx, in.SignIn); err != nil {
			return err
		}
	}
	switch {
	case in.SignIn.Link != nil:
		return b.finishLink(ctx, in)
	case in.Refusal != nil:
		return classify(in.Refusal, catalog.SignInRefused, catalog.Unavailable)
	case !forClient:
		return b.finishConnectionsSignIn(ctx, in)
	case in.Declined:
		return b.decline(ctx, grantee{provider: in.SignIn.Provider, sub: in.Identity.Subject})
	case in.Denied:
		return b.tellDeclined(ctx, catalog.UserDeclined.Withf("The sign-in was declined at the provider."))
	}
	if err := b.checkAge(ctx, in); err != nil {
		return err
	}

	if !b.request.resource.HasWorkspaces {
		in.Workspace = "" // no page has asked for one
	}
	decision, err := b.admitExternal(ctx, admit.Approval, in)
	if errors.Is(err, catalog.WorkspaceNotChosen) {
		return cmp.Or(b.askForWorkspace(decision), errAskedForWorkspace)
	} else if err != nil {
		return err
	}
	if b.form != nil { // the workspace page, or "Try again", can be answered twice too
		as := grantee{subject: decision.Principal.Subject, workspace: decision.Principal.Workspace}
		if connected, err := b.isConnected(ctx, as); err != nil {
			return err
		} else if connected {
			return b.showConnected()
		}
	}
	g := decision.NewGrant(b.request.client)
	g.Upstream = in.upstream()
	return b.sendCode(ctx, g)
}

// askForWorkspace shows the consent page again, now that it is known whose workspaces to offer. Its
// form is the one that resumes the sign-in.
func (b *browser) askForWorkspace(decision admit.Decision) error {
	view := b.consentPage(consentQuestion{
		user: User{Name: decision.Name}, workspaces: decision.Workspaces, workspaceMissing: b.form.Has("decision"),
	})
	for i := range view.Scopes {
		view.Scopes[i].Optional = false // the provider has been asked for what they need
	}
	view.Form = b.retry
	return b.showConsentPage(view)
}

// revalidate looks the client up again. The request was good before the person left, so
// any failure now is nothing that they can retry, unless it is this server's own outage.
func (b *browser) revalidate(ctx context.Context, in upstreamSignIn) error {
	err := b.readRequest(ctx, in.Query)
	if err == nil && (queryToStore(b.request.query()) != queryToStore(in.Query) || b.request.narrowedTo() != in.Resource) {
		return catalog.RevalidationFailed.Because(errors.New("the client would now get other scopes or another resource than the person approved"))
	}
	if err == nil || (catalog.Retryable(err) && !errors.Is(err, catalog.DocumentUnavailable)) {
		return err
	}
	return catalog.RevalidationFailed.Because(err)
}
