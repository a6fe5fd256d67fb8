package browser_test

import (
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"strings"
	"testing"
)

// The login's cookie is SameSite=Lax, so the other site's POST comes without it.
func TestAnAuthorizationRequestByPost(t *testing.T) {
	b, w := startChromium(t).newProfile(t), newWeb(t)
	s := w.fullserver(notesSite, "-openid")
	s.assistantRequest().begin(b)

	r := s.assistantRequest()
	r.config.Scopes = []string{"openid", "email", "profile"}
	address, _ := url.Parse(r.url())
	var fields strings.Builder
	for name, values := range address.Query() {
		fmt.Fprintf(&fields, `<input type="hidden" name="%s" value="%s">`, name, template.HTMLEscapeString(values[0]))
	}
	w.handle(assistantSite+"/connect", html(`<form method="post" action="`+r.config.Endpoint.AuthURL+`">`+fields.String()+"<button>Connect</button></form>"))
	b.Open(assistantSite + "/connect")
	b.follow("button")
	b.reload()
	b.want(http.StatusOK, "Recognize you", "See your email address: alice@example.com", "See your name: alice")
	for _, fault := range b.inspect("consent-openid-en") {
		t.Error(fault)
	}
	b.follow(allow)
	r.wantScope(b, "notes:read openid email profile")

	b.Open(s.issuer + "/oauth/connections")
	b.want(http.StatusOK, "See your email address: alice@example.com")
}
