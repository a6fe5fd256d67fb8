package oauthmcp

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/gooauthmcp/go-oauthmcp/internal/digest"
	"github.com/gooauthmcp/go-oauthmcp/internal/display"
	"github.com/gooauthmcp/go-oauthmcp/internal/httpapi"
	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
)

func (b *browser) showConsent(query string, user User, providers providerList, accountChanged bool) error {
	req := b.request
	form := sealedForm{
		Kind: formConsent, Query: []byte(query), Shown: digest.Of(req.query()), Subject: user.Subject, Name: digest.Of(user.Name),
	}
	view := ConsentPage{
		Client:         req.clientInfo(),
		RedirectHost:   req.redirect.Destination(),
		RedirectURI:    req.redirect.ASCII(),
		OnDevice:       req.redirect.OnDevice(),
		ResourceName:   req.resource.Name,
		ResourceURL:    req.resource.URL,
		User:           display.Name(cmp.Or(user.Name, user.Subject)),
		AccountChanged: accountChanged,
	}
	for _, scope := range req.resource.Scopes.All {
		if slices.Contains(req.scopes, scope.Name) {
			view.Scopes = append(view.Scopes, ScopeChoice{scope.Name, cmp.Or(scope.Description, scope.Name), req.isOptional(scope)})
		}
	}
	for _, p := range providers {
		form.Providers = append(form.Providers, p.ID)
		view.Providers = append(view.Providers, ProviderChoice{p.ID, p.Name, p.scopesFor(req.scopes)})
	}
	view.Form = b.newForm(httpapi.Authorize, form)
	return show(b, http.StatusOK, "consent", b.customPages.Consent, view)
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
