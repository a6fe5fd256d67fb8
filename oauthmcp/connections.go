package oauthmcp

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/admit"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/display"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/httpapi"
	"github.com/gooauthmcp/go-oauthmcp/internal/seal"
	"github.com/gooauthmcp/go-oauthmcp/internal/tenantid"
)

const sessionLife = 15 * time.Minute

// A session is an upstream sign-in to the connections page. It is kept in a cookie.
type session struct {
	Subject  string       `json:"subject"`
	Name     string       `json:"name"`
	Person   grant.Person `json:"person"`
	ProvedAt time.Time    `json:"proved_at"`
	Provider string       `json:"provider,omitempty"`
}

func (s session) narrowsAccess() bool { return s.Person.TenantProvider != "" }

// A viewer is whoever is on the connections page.
type viewer struct {
	User
	// grants are those that they may see and end. A tenant's own provider vouches for nothing outside
	// the tenant, even if the person is linked to an account that has more.
	grants grant.Selector
	// person is zero for a user of the host's login.
	person grant.Person
}

// connectionsPath returns the page's address. The tenant says whose provider to sign in with.
func (b *browser) connectionsPath(tenant string) string {
	return withParams(b.urls.Path(httpapi.Connections), "tenant", tenant, "ui_locales", b.locales())
}

// pageTenant returns id if it can be a page's parameter "tenant", and otherwise "".
func (b *browser) pageTenant(id string) string {
	if b.tenantProviders == nil || !tenantid.Valid(id) {
		return ""
	}
	return id
}

// connectionsOfResource is [browser.connectionsPath] for the people of the request's resource.
func (b *browser) connectionsOfResource() string {
	if req := b.request; req != nil && req.resource != nil && b.tenantProviders != nil {
		return b.connectionsPath(req.resource.Tenant)
	}
	return b.connectionsPath("")
}

// withViewerAt calls signedIn with whoever is on the connections page, or on another at path that
// shares its session: by the host's login, or by that session. If nobody is signed in, it calls
// atProvider.
func (b *browser) withViewerAt(ctx context.Context, path, tenant string, signedIn func(viewer) error, atProvider func(providerList) error) error {
	if !b.hasSignIn() {
		return catalog.NotFound
	}
	if b.prompt.selectAccount {
		path = withParams(path, "prompt", "select_account")
	}
	if asked := b.prompt.askedAt; !asked.IsZero() { // or a login that begins now would come back to be asked again
		path = withParams(path, askedAtParam, strconv.FormatInt(asked.UnixMilli(), 10))
	}
	return b.withPromptedLogin(SignIn{ReturnTo: b.urls.Origin + path, Tenant: tenant}, func(user User) error {
		if _, err := b.admitUser(ctx, admit.ConnectionsPage, user); err != nil {
			return err
		}
		return signedIn(viewer{User: user, grants: grant.Selector{Subject: user.Subject}})
	}, func(providers providerList) error {
		s, ok := b.session()
		// A session from one tenant's provider is of no use on another's page.
		if !ok || b.prompt.selectAccount || (s.narrowsAccess() && tenant != "" && s.Person.Tenant != tenant) {
			return atProvider(providers)
		}
		b.account = s.Name
		_, err := b.admit(ctx, admit.Request{Way: admit.ConnectionsPage, Subject: s.Subject, Person: s.Person}, admit.Proof{At: s.ProvedAt})
		switch {
		case err == nil:
			return signedIn(s.viewer())
		case errors.Is(err, admit.ErrStaleProof): // a revocation ends the session too
			return atProvider(providers)
		case !catalog.Retryable(err):
			b.endSession() // so that another account can sign in
		}
		return err
	})
}

func (s session) viewer() viewer {
	v := viewer{User{Subject: s.Subject, Name: s.Name}, grant.Selector{Subject: s.Subject}, s.Person}
	if s.narrowsAccess() {
		v.grants.Tenant = s.Person.Tenant
	}
	return v
}

func (b *browser) session() (session, bool) {
	cookie, err := b.r.Cookie(b.cookieName("session"))
	if err != nil {
		return session{}, false
	}
	return openForBrowser[session](b, seal.Session, cookie.Value)
}

func (b *browser) endSession() { b.setCookie(b.cookieName("session"), "", -time.Second) }

func (b *browser) finishConnectionsSignIn(ctx context.Context, in signedIn) error {
	if !in.Denied {
		decision, err := b.admitExternal(ctx, admit.ConnectionsPage, in)
		b.discardUnlessRetried(ctx, in, err)
		if err != nil {
			return err
		}
		s := session{Subject: decision.Principal.Subject, Name: display.Name(decision.Name), Person: decision.Person, ProvedAt: in.provedAt()}
		s.Provider = in.SignIn.Provider
		s.Person.Groups = nil // a cookie is small
		b.setCookie(b.cookieName("session"), sealForBrowser(b, seal.Session, s, in.At.Add(sessionLife)), sessionLife)
	}
	b.redirect(b.startOver(in.SignIn))
	return nil
}

func (b *browser) showConnections(ctx context.Context) error {
	query := b.r.URL.Query()
	tenant := b.pageTenant(query.Get("tenant"))
	b.start, b.prompt = b.connectionsPath(tenant), accountPrompt(query)
	b.retry = Form{Method: http.MethodGet, Action: b.start}
	form := sealedForm{Kind: formConnections, Tenant: tenant, SelectAccount: b.prompt.selectAccount, Interrupted: query.Has(interruptedParam)}
	view := ConnectionsPage{Language: b.language().Tag.String()}
	err := b.withViewerAt(ctx, b.start, tenant, func(user viewer) error {
		view.CanSwitch = b.canSwitch
		form.LimitedTo = user.grants.Tenant
		form.Subject, view.User = user.Subject, display.Name(cmp.Or(user.Name, user.Subject))
		list, err := b.listConnections(ctx, user.grants, b.language())
		view.Applications, view.Links, view.More = list.Applications, list.Links, list.More
		return err
	}, func(providers providerList) error {
		form.Providers, view.Providers = providers.choices()
		return nil
	})
	if err != nil {
		return err
	}
	for _, a := range view.Applications {
		view.Connections = append(view.Connections, a.Connections...)
	}
	slices.SortStableFunc(view.Connections, func(a, b Connection) int { return b.ApprovedAt.Compare(a.ApprovedAt) })
	view.Notice, view.Changed = b.notice(query, form.Subject, view.Applications)
	form.Listed = listedOn(view)
	view.Form = b.newForm(httpapi.Connections, form)
	return show(b, http.StatusOK, "connections", b.customPages.Connections, view)
}
