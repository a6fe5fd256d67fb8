package oauthmcp

import (
	"context"
	"net/http"
	"net/url"
	"slices"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/clients"
	"github.com/gooauthmcp/go-oauthmcp/internal/display"
	"github.com/gooauthmcp/go-oauthmcp/internal/httpapi"
)

// curedByRestart are the failures of one attempt, which a new one need not meet.
var curedByRestart = []*catalog.Entry{
	catalog.FormExpired, catalog.CrossOriginForm, catalog.BadCallback, catalog.RevalidationFailed, catalog.WorkspaceNotChosen,
	catalog.SignInTooOld, catalog.LoginRequired, catalog.UserCodeEnded, catalog.LinkRefused,
}

// fail shows the person a failure that has been reported, or sends it on to the client.
func (b *browser) fail(ctx context.Context, failure *catalog.Error) {
	body := b.respond.ErrorBody(failure)
	var returnURL string
	if req := b.request; req != nil && req.device == nil && (isForClient(failure) || b.prompt.none) {
		returnURL = b.responseURL(req, url.Values{
			"error": {body.Code}, "error_description": {failure.DescriptionWithReference()}, "error_uri": {body.URI},
		})
		// Anyone can register a redirect URI, so only a trusted one is followed without a click, even
		// for prompt=none (RFC 9700 §4.11.2). A denial stops here too, so that the person sees why.
		trusted := req.redirect.Loopback || req.client.Kind == clients.Preregistered
		if failure.Entry == catalog.UserDeclined || (trusted && (failure.Code != "access_denied" || b.prompt.none)) {
			b.redirect(returnURL)
			return
		}
	}
	if httpapi.WantsJSON(b.r) {
		b.respond.WriteError(b.w, failure)
		return
	}
	httpapi.SetRetryAfter(b.w, failure)
	if failure.Outcome == catalog.OverLimit && b.canReload() && !b.overLimitPages.Allow() {
		// Rendering a page for each request of a flood would take the CPU from customers.
		_, advice := b.language().Explain(failure.Entry)
		http.Error(b.w, advice+"\n"+b.language().Plain("error.reload")+"\n\n"+failure.DescriptionWithReference()+"\n"+body.URI, failure.Status)
		return
	}
	view := b.errorPage(failure, body.URI, returnURL)
	if err := show(b, failure.Status, "error", b.customPages.Error, view); err != nil {
		b.audit.Failure(ctx, b.event, err)
		_ = show(b, failure.Status, "error", nil, view) // the built-in page always renders
	}
}

func (b *browser) errorPage(failure *catalog.Error, helpURL, returnURL string) ErrorPage {
	l := b.language()
	view := ErrorPage{
		Language: l.Tag.String(), ID: failure.ID, HelpURL: helpURL, Code: failure.Code, Status: failure.Status,
		Message: failure.Message, Detail: failure.Detail, Link: failure.Link, ReturnURL: returnURL, Reference: failure.Reference,
	}
	view.Heading, view.Advice = l.Explain(failure.Entry)
	if failure.HostWords {
		view.Reason = l.Reason(failure.Detail)
	}
	if b.request != nil {
		view.Client = b.request.clientInfo()
	}
	if returnURL != "" {
		view.ReturnHost = b.request.redirect.Destination()
	} else {
		view.ReturnURL, view.ReturnHost = b.linkReturnTo()
	}
	switch {
	case failure.Retryable() && b.retry.Action != "":
		view.Retry = &b.retry
	case failure.Retryable() || slices.Contains(curedByRestart, failure.Entry):
		view.RestartURL = b.start
	case failure.Code == "access_denied" || failure.Entry == catalog.OtherAccount:
		view.User = display.Name(b.account)
		if failure.Entry == catalog.WorkspaceRefused && b.form != nil { // it was on the page, which may have others
			view.RestartURL = b.start
		}
		if b.canSwitch && b.start != "" {
			view.Switch = &Form{Method: http.MethodPost, Action: b.start}
		}
	}
	hasWayOn := view.Retry != nil || view.Switch != nil || view.RestartURL != "" || view.ReturnURL != "" || view.Link != ""
	if !hasWayOn && b.hasSignIn() && b.endpoint != httpapi.Connections {
		view.ConnectionsURL = b.connectionsOfResource()
	}
	return view
}

// canReload reports whether reloading the page is sure to do what "Try again" would. A callback that
// has used up its state may be resumable only by its form.
func (b *browser) canReload() bool {
	return b.retry.Action == "" || b.retry.Method == b.r.Method
}

// isForClient reports whether a failure ends the authorization request. An outage does
// not, and nor does a form that may not be the person's own.
func isForClient(failure *catalog.Error) bool {
	return failure.Status < 500 && !failure.Retryable() && failure.Entry != catalog.FormExpired
}
