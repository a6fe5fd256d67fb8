package oauthmcp

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/gooauthmcp/go-oauthmcp/internal/admit"
	"github.com/gooauthmcp/go-oauthmcp/internal/digest"
	"github.com/gooauthmcp/go-oauthmcp/internal/display"
	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
)

// A consentQuestion is who a consent page is for, and what they can choose.
type consentQuestion struct {
	// Either user is signed in, or the person will sign in at one of the providers.
	user       User
	providers  providerList
	workspaces []admit.Workspace
	// These say why the page is shown again.
	accountChanged, workspaceMissing, scopeMissing bool
}

// A consentView is what the built-in consent page shows. A host's page is never shown with the
// other two fields set.
type consentView struct {
	ConsentPage
	WorkspaceMissing, ScopeMissing bool
}

func (b *browser) showConsent(query string, q consentQuestion) error {
	req := b.request
	form := sealedForm{
		Kind: formConsent, Device: b.forDevice, Query: []byte(query), Shown: digest.Of(req.query()), Resource: req.narrowedTo(),
		Subject: q.user.Subject, Tenant: q.user.Tenant, Name: digest.Of(q.user.Name), Email: req.openID.shownEmail(q.user.Email),
	}
	if len(q.workspaces) == 1 {
		form.Workspace = q.workspaces[0].ID
	}
	for _, p := range q.providers {
		form.Providers = append(form.Providers, p.ID)
	}
	view := b.consentPage(q)
	view.Form = b.newForm(b.consentEndpoint(), form)
	return b.showConsentPage(view)
}

// showConsentPage uses the built-in page if the host's has just sent no workspace or no scope. It
// may have no way to, and the person would never get past it.
func (b *browser) showConsentPage(view consentView) error {
	custom := b.customPages.Consent
	if b.forDevice {
		custom = b.customPages.DeviceConsent
	}
	if custom == nil || view.WorkspaceMissing || view.ScopeMissing {
		return show(b, http.StatusOK, "consent", nil, view)
	}
	return show(b, http.StatusOK, "consent", custom, view.ConsentPage)
}

// consentPage returns all of the page but its form.
func (b *browser) consentPage(q consentQuestion) consentView {
	req, l := b.request, b.language()
	willSwitch := b.prompt.selectAccount && q.providers != nil
	view := ConsentPage{
		Language:       l.Tag.String(),
		Client:         req.clientInfo(),
		RedirectHost:   req.redirect.Destination(),
		RedirectURI:    req.redirect.ASCII(),
		OnDevice:       req.redirect.OnDevice(),
		ResourceName:   req.resource.Name,
		ResourceURL:    req.resource.URL,
		User:           display.Name(cmp.Or(q.user.Name, q.user.Subject)),
		AccountChanged: q.accountChanged,
		CanSwitch:      b.canSwitch && !willSwitch,
		WillSwitch:     willSwitch,
		ConnectionsURL: b.connectionsOfResource(),
	}
	if !q.accountChanged {
		view.ChosenProvider, view.ChosenWorkspace = b.form.Get("provider"), b.form.Get("workspace")
	}
	for _, scope := range req.resource.Scopes.All {
		if slices.Contains(req.scopes, scope.Name) {
			description := l.Scope(scope.Name, cmp.Or(scope.Description, scope.Name))
			view.Scopes = append(view.Scopes, ScopeChoice{scope.Name, description, req.isOptional(scope)})
		}
	}
	view.Scopes = b.withOpenIDChoices(view.Scopes)
	if req.openID.hintedSub != "" && q.providers == nil { // no other account would do
		view.CanSwitch = false
	}
	for _, p := range q.providers {
		view.Providers = append(view.Providers, ProviderChoice{p.ID, p.Name, p.scopesFor(req.scopes)})
	}
	for _, w := range q.workspaces {
		view.Workspaces = append(view.Workspaces, WorkspaceChoice{w.ID, w.Name})
	}
	if req.device != nil {
		b.describeDevice(&view)
	}
	return consentView{view, q.workspaceMissing, q.scopeMissing}
}

// isOptional is false for a scope that another of the request implies: unticking it
// would take nothing away.
func (req *authRequest) isOptional(scope resource.Scope) bool {
	return scope.Optional && !slices.ContainsFunc(req.scopes, func(other string) bool {
		return req.resource.Scopes.Implies(other, scope.Name)
	})
}

// keptScopes returns the request's scopes, less the optional ones that are not ticked.
func (req *authRequest) keptScopes(ticked []string) []string {
	var kept []string
	for _, scope := range req.resource.Scopes.All {
		if slices.Contains(req.scopes, scope.Name) && (!req.isOptional(scope) || slices.Contains(ticked, scope.Name)) {
			kept = append(kept, scope.Name)
		}
	}
	return kept
}
