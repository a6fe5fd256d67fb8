package oauthmcp

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/display"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/httpapi"
	"github.com/gooauthmcp/go-oauthmcp/internal/sliceset"
)

// A LinkPage asks a person whether to link their account at another service. Its form sends
// "decision" as "allow" or "deny". If Providers is set it offers a sign-in first, and sends the ID
// of the chosen "provider". If Linked or Denied is set it has no form, and says how it ended.
type LinkPage struct {
	Language string
	// Service must be shown, with the scopes that it will be asked for.
	Service ProviderChoice
	// Client is the application whose call needs the account, and must be shown as on a
	// [ConsentPage]. Its ID is empty if a job asked, or a caller with no grant.
	Client ClientInfo
	// User is who is signed in, and Tenant the ID of the tenant that the link is for, if any.
	User, Tenant string
	// Replaces names the account that is linked now, if there is one.
	Replaces       string
	Providers      []ProviderChoice
	Linked, Denied bool
	// ConnectionsURL is the page on which links are removed.
	ConnectionsURL string
	// ReturnURL is the returnTo of [Server.LinkURL], if that made the address. It calls for a link.
	ReturnURL string
	Form      Form
}

const formLink formKind = "link"

// LinkHandler serves the page at the URL of a [LinkRequiredError].
func (s *Server) LinkHandler() http.Handler {
	return s.browser.handler(httpapi.Link, (*browser).showLink, (*browser).answerLink)
}

// A linkVisit is a [linkRequest] that someone has opened.
type linkVisit struct {
	linkRequest
	// sealed is the request as it is in the URL.
	sealed  string
	service provider
	// caller is the grant whose tool asked, if there is one.
	caller *grant.Grant
	// signInTenant says whose provider to sign in with.
	signInTenant string
}

func (b *browser) linkPath(sealed string) string {
	return withParams(b.urls.Path(httpapi.Link), formField, sealed, "ui_locales", b.locales())
}

func (b *browser) openLinkRequest(ctx context.Context, text string) (linkVisit, error) {
	request, live := b.unsealLinkRequest(text)
	service, linkable := b.linkProviders.byID(request.Provider)
	if !live || !linkable {
		return linkVisit{}, catalog.LinkExpired
	}
	v := linkVisit{linkRequest: request, sealed: text, service: service, signInTenant: request.Tenant}
	if request.GrantID == "" {
		return v, nil
	}
	g, err := b.grants.Load(ctx, request.GrantID)
	if errors.Is(err, grant.ErrGone) {
		return linkVisit{}, catalog.LinkExpired.Because(errors.New("the grant that asked has ended"))
	} else if err != nil {
		return linkVisit{}, err
	}
	v.caller, v.Subject, v.Tenant, v.Resource = g, g.Subject, g.Tenant(), g.Resource
	if g.Person.Issuer == "" || g.Person.TenantProvider != "" {
		v.signInTenant = v.Tenant
	}
	return v, nil
}

// withLinkOwner calls signedIn if the browser is signed in as the person whom a link is for.
// Otherwise anyone could send a victim their own URL, and receive the victim's account (MCP,
// Elicitation, "Phishing").
func (b *browser) withLinkOwner(ctx context.Context, path, signInTenant string, owner grant.LinkKey,
	signedIn func(viewer) error, atProvider func(providerList) error,
) error {
	return b.withViewerAt(ctx, path, signInTenant, func(v viewer) error {
		otherTenant := (v.person.Tenant != "" && v.person.Tenant != owner.Tenant) ||
			(v.Tenant != "" && owner.Tenant != "" && v.Tenant != owner.Tenant)
		if v.Subject != owner.Subject || otherTenant {
			return catalog.LinkForSomeoneElse
		}
		return signedIn(v)
	}, atProvider)
}

func (v *linkVisit) key() grant.LinkKey {
	return grant.LinkKey{Subject: v.Subject, Tenant: v.Tenant, Provider: v.Provider}
}

func (b *browser) showLink(ctx context.Context) error {
	query := b.r.URL.Query()
	b.start, b.prompt = b.linkPath(query.Get(formField)), accountPrompt(query)
	if query.Has("result") {
		return b.showLinkResult(query)
	}
	b.retry = Form{Method: http.MethodGet, Action: b.start}
	v, err := b.openLinkRequest(ctx, query.Get(formField))
	if err != nil {
		return err
	}
	form := sealedForm{Kind: formLink, LinkRequest: v.sealed, SelectAccount: b.prompt.selectAccount}
	view := b.linkPage(v.service, v.signInTenant, v.ReturnTo)
	err = b.withLinkOwner(ctx, b.start, v.signInTenant, v.key(), func(user viewer) error {
		view.User, view.Tenant = display.Name(cmp.Or(user.Name, user.Subject)), v.Tenant
		if v.caller != nil {
			view.Client = describeGrant(v.caller, b.resources).Client
		}
		// A new link replaces the old, so it asks for that one's scopes too.
		view.Service.Scopes = sliceset.Union(v.service.Scopes, v.Scopes)
		if old, err := b.grants.LoadLink(ctx, v.key()); err == nil {
			view.Service.Scopes, view.Replaces = sliceset.Union(view.Service.Scopes, strings.Fields(old.Link.AskedScope)), old.Link.Name
		} else if !errors.Is(err, grant.ErrGone) {
			return err
		}
		form.Subject, form.LinkScopes = user.Subject, view.Service.Scopes
		return nil
	}, func(providers providerList) error {
		form.Providers, view.Providers = providers.choices()
		return nil
	})
	if err != nil {
		return err
	}
	view.Form = b.newForm(httpapi.Link, form)
	return show(b, http.StatusOK, "link", b.customPages.Link, view)
}

// endLink redirects to the last page of the link that began at path, so that a reload repeats nothing.
func (b *browser) endLink(path, signInTenant, result string) {
	b.redirect(withParams(path, "result", result, "tenant", b.pageTenant(signInTenant)))
}

// showLinkResult changes nothing and shows nothing of the person, so an expired request will do.
func (b *browser) showLinkResult(query url.Values) error {
	request, _ := b.unsealLinkRequest(query.Get(formField))
	service, ok := b.linkProviders.byID(request.Provider)
	if !ok {
		return catalog.LinkExpired
	}
	view := b.linkPage(service, query.Get("tenant"), request.ReturnTo)
	view.Linked = query.Get("result") == "linked"
	view.Denied = !view.Linked
	return show(b, http.StatusOK, "link", b.customPages.Link, view)
}

func (b *browser) linkPage(service provider, signInTenant, returnTo string) LinkPage {
	return LinkPage{
		Language: b.language().Tag.String(), Service: ProviderChoice{ID: service.ID, Name: service.Name},
		ConnectionsURL: b.connectionsPath(b.pageTenant(signInTenant)), ReturnURL: returnTo,
	}
}

// linkReturnTo returns the URL of the host's page that began this link, and its host, if there is one.
func (b *browser) linkReturnTo() (address, host string) {
	query, isLink := strings.CutPrefix(b.start, b.urls.Path(httpapi.Link)+"?")
	if !isLink {
		return "", ""
	}
	params, _ := url.ParseQuery(query) // only a genuine request opens
	request, _ := b.unsealLinkRequest(params.Get(formField))
	u, err := url.Parse(request.ReturnTo)
	if err != nil {
		return "", ""
	}
	return request.ReturnTo, u.Host
}
