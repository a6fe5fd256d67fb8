package httpapi

import (
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
)

// Limits on requests.
const (
	MaxQuerySize        = 16 << 10
	MaxTokenRequestSize = 128 << 10
	MaxRegistrationSize = 64 << 10
	// A form carries a whole authorization query, and perhaps an upstream identity.
	MaxFormSize = 256 << 10
)

// ReadForm reads a form from the body, never from the URL.
func (b *BodyBudget) ReadForm(r *http.Request, limit int64) (url.Values, error) {
	// Its parameters do not matter, and a proxy may have repeated one.
	contentType, _, _ := strings.Cut(r.Header.Get("Content-Type"), ";")
	mediaType, _, _ := mime.ParseMediaType(contentType)
	if mediaType != "application/x-www-form-urlencoded" {
		return nil, catalog.MalformedRequest.Withf("Its Content-Type must be application/x-www-form-urlencoded.")
	}
	if r.PostForm != nil && r.ContentLength <= limit { // the host's middleware has read the body
		text := r.PostForm.Encode()
		if r.ContentLength < 0 && int64(len(text)) > limit {
			return nil, bodyTooLarge(limit)
		}
		return ParseParams(text)
	}
	body, err := b.ReadBody(r, limit)
	if err != nil {
		return nil, err
	}
	return ParseParams(string(body))
}

// ParseParams reads a query or a form. An empty parameter is an absent one (RFC 6749 §3.1).
func ParseParams(text string) (url.Values, error) {
	// A semicolon is data here. Go refuses it only because some proxies split on it.
	values, err := url.ParseQuery(strings.ReplaceAll(text, ";", "%3B"))
	if err != nil {
		return nil, catalog.MalformedRequest.Withf("Its parameters are not form-encoded, or there are too many.")
	}
	for name, list := range values {
		if slices.Contains(list, "") {
			values[name] = slices.DeleteFunc(list, func(value string) bool { return value == "" })
		}
	}
	return values, nil
}

// RequireSingle refuses a repeat of any of the names (RFC 6749 §3.1).
func RequireSingle(values url.Values, names ...string) error {
	for _, name := range names {
		if len(values[name]) > 1 {
			return catalog.MalformedRequest.Withf("It has %s more than once.", name)
		}
	}
	return nil
}

// RequirePresent refuses the absence of any of the names.
func RequirePresent(values url.Values, names ...string) error {
	for _, name := range names {
		if len(values[name]) == 0 {
			return catalog.MalformedRequest.Withf("It has no %s.", name)
		}
	}
	return nil
}

// BearerToken returns the credential of an "Authorization: Bearer" header (RFC 6750 §2.1).
func BearerToken(r *http.Request) (string, bool) {
	values := r.Header["Authorization"]
	if len(values) == 0 {
		return "", false
	}
	scheme, credential, _ := strings.Cut(values[0], " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return "", false
	}
	return strings.TrimSpace(credential), true
}

// WantsJSON reports whether a request for a page comes from a program and not a browser.
func WantsJSON(r *http.Request) bool {
	accept := r.Header.Get("Accept")
	return strings.Contains(accept, "application/json") && !strings.Contains(accept, "text/html")
}
