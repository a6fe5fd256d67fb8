package oauthmcp

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/internal/httpapi"
	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
	"github.com/gooauthmcp/go-oauthmcp/internal/weborigin"
)

// redirect sends the browser on. It uses 303, so that the browser does not post the form again
// (RFC 9700 §4.12), unless the host's policy would stop that.
func (b *browser) redirect(to string) {
	if b.mustForward(to) {
		b.forward(to)
		return
	}
	b.w.Header().Set("Location", to)
	b.w.WriteHeader(http.StatusSeeOther)
}

// mustForward reports whether the host's form-action could stop a redirect. Browsers apply it to
// the whole chain of redirects that follows a form. After a POST, even one to this origin may lead
// on to another, as to the host's single sign-on; and a GET may itself follow the host's login form.
func (b *browser) mustForward(to string) bool {
	// prompt=none follows no form, and must show no page. Only a browser asks for HTML.
	if !b.limits.FormAction || b.prompt.none || !strings.Contains(b.r.Header.Get("Accept"), "text/html") {
		return false
	}
	if b.isPostedRequest() { // the form is the client's, and so is the policy that governs it
		return false
	}
	u, err := url.Parse(to)
	return b.r.Method == http.MethodPost || err != nil || !isAtIssuer(b.urls, u)
}

// A forwardPage leads to URL. Destination names that, unless it is at this origin.
type forwardPage struct{ URL, Destination string }

// forward ends the form's navigation at a page, whose Refresh header starts another at once. That
// one takes the page's place in the browser's history.
func (b *browser) forward(to string) {
	view := forwardPage{URL: to}
	if u, err := url.Parse(to); err == nil && !isAtIssuer(b.urls, u) {
		view.Destination = u.Host
		if u.Scheme != "" && u.Scheme != "http" && u.Scheme != "https" {
			view.Destination = u.Scheme + ":" // in an application's own scheme the host means nothing
		}
	}
	b.w.Header().Set("Refresh", "0; url="+to)
	_ = show(b, http.StatusOK, "forward", nil, view) // the built-in page always renders
}

// isAtIssuer reports whether u, as a link on one of the pages, stays at their origin.
func isAtIssuer(urls httpapi.URLs, u *url.URL) bool {
	if u.Scheme == "" && u.Host == "" {
		// To a browser, these begin another host.
		return !strings.HasPrefix(u.Path, "//") && !strings.Contains(u.Path, `\`)
	}
	origin, _, _ := resource.Canonical(urls.Origin)
	return weborigin.Of(u) == origin
}

// A loginResponse is the ResponseWriter of the host's login under a form-action. It treats the login's
// redirects as [browser.redirect] treats the server's own.
type loginResponse struct {
	http.ResponseWriter
	browser   *browser
	forwarded bool
}

func (w *loginResponse) WriteHeader(status int) {
	to := w.Header().Get("Location")
	switch {
	case w.forwarded:
	case status/100 == 3 && to != "" && w.browser.mustForward(to):
		w.forwarded = true
		w.Header().Del("Location")
		w.Header().Del("Content-Length")
		w.browser.forward(to)
	default:
		w.ResponseWriter.WriteHeader(status)
	}
}

func (w *loginResponse) Write(p []byte) (int, error) {
	if w.forwarded {
		return len(p), nil
	}
	return w.ResponseWriter.Write(p)
}

// Unwrap is for [http.ResponseController].
func (w *loginResponse) Unwrap() http.ResponseWriter { return w.ResponseWriter }
