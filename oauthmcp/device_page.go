package oauthmcp

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/clients"
	"github.com/gooauthmcp/go-oauthmcp/internal/device"
	"github.com/gooauthmcp/go-oauthmcp/internal/display"
	"github.com/gooauthmcp/go-oauthmcp/internal/httpapi"
	"github.com/gooauthmcp/go-oauthmcp/internal/seal"
)

// A DevicePage asks a person for the code that their device shows. Its form sends that as
// "user_code". If Providers is set it offers a sign-in first, and sends the ID of the chosen
// "provider". If Allowed or Denied is set it has no form, and says how the flow ended.
type DevicePage struct {
	Language string
	// User is who is signed in. CanSwitch calls for a "Use another account" button, which sends
	// "decision" as "switch".
	User      string
	CanSwitch bool
	Providers []ProviderChoice
	// Error, if set, says why the UserCode that was typed is refused.
	Error           *ErrorPage
	UserCode        string
	Allowed, Denied bool
	// ConnectionsURL is the page on which the person can disconnect.
	ConnectionsURL string
	Form           Form
}

const formUserCode formKind = "user code"

// devicePath returns the page's address. The tenant says whose provider to sign in with.
func (b *browser) devicePath(tenant string) string {
	return withParams(b.urls.Path(httpapi.Device), "tenant", tenant, "ui_locales", b.locales())
}

// showDevice never takes a user code from the address, which someone else may have sent (RFC 8628 §5.4).
func (b *browser) showDevice(ctx context.Context) error {
	query := b.r.URL.Query()
	tenant := b.pageTenant(query.Get("tenant"))
	switch {
	case b.devices == nil:
		return catalog.NotFound
	case query.Has(deviceParam):
		b.forDevice = true
		return b.beginAuthorization(ctx)
	case query.Has("result"):
		view := b.devicePage(tenant)
		view.Allowed = query.Get("result") == "allowed"
		view.Denied = !view.Allowed
		return show(b, http.StatusOK, "device", b.customPages.Device, view)
	}
	b.start, b.prompt = b.devicePath(tenant), accountPrompt(query)
	b.retry = Form{Method: http.MethodGet, Action: b.start}
	return b.withViewerAt(ctx, b.start, tenant, func(user viewer) error {
		return show(b, http.StatusOK, "device", b.customPages.Device, b.userCodePage(user, tenant))
	}, func(providers providerList) error {
		view, form := b.devicePage(tenant), sealedForm{Kind: formUserCode, Device: true, SelectAccount: b.prompt.selectAccount}
		form.Providers, view.Providers = providers.choices()
		view.Form = b.newForm(httpapi.Device, form)
		return show(b, http.StatusOK, "device", b.customPages.Device, view)
	})
}

func (b *browser) devicePage(tenant string) DevicePage {
	return DevicePage{Language: b.language().Tag.String(), ConnectionsURL: b.connectionsPath(tenant)}
}

func (b *browser) userCodePage(user viewer, tenant string) DevicePage {
	view := b.devicePage(tenant)
	view.User, view.CanSwitch = display.Name(cmp.Or(user.Name, user.Subject)), b.canSwitch
	view.Form = b.newForm(httpapi.Device, sealedForm{Kind: formUserCode, Device: true})
	return view
}

// answerDevice takes the choice of a provider, a user code, or the answer to the consent page.
func (b *browser) answerDevice(ctx context.Context) error {
	if b.devices == nil {
		return catalog.NotFound
	} else if b.r.URL.Query().Has(deviceParam) {
		return b.answerConsent(ctx)
	}
	form, err := b.openForm(formUserCode)
	if err != nil {
		return err
	}
	tenant := b.pageTenant(b.r.URL.Query().Get("tenant"))
	b.start, b.event.GrantType = b.devicePath(tenant), clients.DeviceCode
	if form.Providers != nil {
		return b.signInForPage(ctx, form, upstreamSignIn{ReturnTo: b.start})
	}
	return b.withViewerAt(ctx, b.start, tenant, func(user viewer) error {
		return b.takeUserCode(ctx, user, tenant)
	}, func(providerList) error {
		b.redirect(b.start) // the session has run out, and the page will offer a sign-in
		return nil
	})
}

// takeUserCode leads to the consent page, at an address that opens only in this browser.
func (b *browser) takeUserCode(ctx context.Context, user viewer, tenant string) error {
	typed := b.form.Get("user_code")
	request, err := b.devices.Find(ctx, device.Guesser{Subject: user.Subject, Tenant: user.grants.Tenant}, typed)
	if err == nil {
		sealed := sealForBrowser(b, seal.Form, sealedDevice{request}, time.Now().Add(formLife))
		// Their session may be from a tenant's provider although the address names none.
		b.redirect(withParams(b.devicePath(cmp.Or(tenant, user.grants.Tenant)), deviceParam, sealed))
		return nil
	} else if !errors.Is(err, catalog.InvalidUserCode) && !errors.Is(err, catalog.TooManyUserCodes) {
		return err
	}
	failure, view := b.audit.Answer(ctx, b.event, err), b.userCodePage(user, tenant)
	view.Error, view.UserCode = new(b.errorPage(failure, b.respond.ErrorBody(failure).URI, "")), display.Text(typed, 20)
	httpapi.SetRetryAfter(b.w, failure)
	return show(b, failure.Status, "device", b.customPages.Device, view)
}
