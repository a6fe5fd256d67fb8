package oauthmcp

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/httpapi"
	"github.com/gooauthmcp/go-oauthmcp/internal/seal"
)

// The server keeps nothing while a page is open. What it needs back rides in a sealed
// field, which opens only with the cookie of the browser that it was sent to.

const (
	formField = "request"
	formLife  = 30 * time.Minute
)

type formKind string

const (
	formConsent     formKind = "consent"
	formResume      formKind = "resume"
	formConnections formKind = "connections"
	// These two are never posted: one is a cookie, and the other a parameter.
	formApprovals formKind = "approvals"
	formChange    formKind = "change"
)

// A sealedForm is what a page was about.
type sealedForm struct {
	Kind formKind `json:"kind"`
	// Query is the authorization request as it was sent, and Shown a digest of what it
	// meant then.
	Query []byte `json:"query,omitempty"`
	Shown string `json:"shown,omitempty"`
	// Device is set on the pages of the device flow.
	Device bool `json:"device,omitempty"`
	// Subject is who was signed in, or else Providers are those that were offered.
	Subject   string   `json:"subject,omitempty"`
	Providers []string `json:"providers,omitempty"`
	// Name is a digest of the User.Name that a consent page showed. An older replica seals none.
	Name   string   `json:"name,omitempty"`
	Resume signedIn `json:"resume,omitzero"`
	// Resource is [authRequest.narrowedTo]. Tenant is the user's, or the connections page's
	// parameter. Workspace is set if the page showed just one.
	Resource  string `json:"resource,omitempty"`
	Tenant    string `json:"tenant,omitempty"`
	Workspace string `json:"workspace,omitempty"`
	// Email is [openIDRequest.shownEmail].
	Email string `json:"email,omitempty"`
	// LinkRequest is from the link page's URL, and LinkScopes are those that the page showed.
	LinkRequest string   `json:"link_request,omitempty"`
	LinkScopes  []string `json:"link_scopes,omitempty"`
	// LimitedTo is set if the connections page showed only this tenant's.
	LimitedTo string `json:"limited_to,omitempty"`
	// Listed is what is [listedOn] the connections page. The flags are for the sign-in that a page offers.
	Listed        []listedEntry `json:"listed,omitempty"`
	SelectAccount bool          `json:"select_account,omitempty"`
	Interrupted   bool          `json:"interrupted,omitempty"`

	Approvals []approval `json:"approvals,omitempty"`
	Change    change     `json:"change,omitzero"`
}

func (f sealedForm) narrowsAccess() bool {
	return f.Device || f.Resource != "" || f.Tenant != "" || f.LimitedTo != "" || f.Workspace != "" || f.Resume.SignIn.narrowsAccess() ||
		slices.ContainsFunc(f.Providers, func(id string) bool { return strings.HasPrefix(id, tenantProviderPrefix) })
}

// action returns where a form is posted: to its first step's address, if that is at the endpoint.
func (b *browser) action(endpoint httpapi.Endpoint) string {
	path := b.urls.Path(endpoint)
	if strings.HasPrefix(b.start, path+"?") {
		return b.start
	}
	return withParams(path, "ui_locales", b.locales())
}

func (b *browser) newForm(endpoint httpapi.Endpoint, form sealedForm) Form {
	expiresAt := time.Now().Add(formLife)
	if form.Kind == formResume {
		expiresAt = form.Resume.At.Add(signInLife) // so that trying again does not prolong a sign-in
	}
	field := sealForBrowser(b, seal.Form, form, expiresAt)
	return Form{Method: http.MethodPost, Action: b.action(endpoint), Hidden: url.Values{formField: {field}}}
}

// openForm opens the posted form, which must be of one of the kinds.
func (b *browser) openForm(kinds ...formKind) (sealedForm, error) {
	form, ok := openForBrowser[sealedForm](b, seal.Form, b.form.Get(formField))
	if !ok || !slices.Contains(kinds, form.Kind) {
		return sealedForm{}, catalog.FormExpired
	}
	b.retry = Form{Method: http.MethodPost, Action: b.action(b.endpoint), Hidden: b.form}
	return form, nil
}
