package oauthmcp_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/testkit"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

func withAPIOrigins(origins ...string) testkit.Option {
	return func(c *oauthmcp.Config) {
		c.Providers[0] = editedProvider{c.Providers[0], confirmSetup{provider: func(p *oauthmcp.ProviderInfo) { p.APIOrigins = origins }}}
	}
}

// An echoTransport redirects to the parameter "to", or else answers with the Authorization header.
type echoTransport struct{}

func (echoTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if to, ok := strings.CutPrefix(r.URL.RawQuery, "to="); ok {
		return &http.Response{StatusCode: http.StatusFound, Header: http.Header{"Location": {to}}, Body: http.NoBody}, nil
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(r.Header.Get("Authorization")))}, nil
}

func TestUpstreamClientSendsTheTokenOnlyToItsProvidersAPI(t *testing.T) {
	w := newSSOWorld(t, withAPIOrigins("https://api.example", "https://*.apis.example"))
	ctx := oauthmcp.NewContext(t.Context(), w.Call(w.redeem(w.allow()).AccessToken).Principal())
	ctx = context.WithValue(ctx, oauth2.HTTPClient, &http.Client{Transport: echoTransport{}})
	token, err := w.UpstreamToken(ctx, "sso")
	if err != nil {
		t.Fatal(err)
	}
	get := func(provider, address string) (string, error) {
		resp, err := w.UpstreamClient(ctx, provider).Get(address)
		if err != nil {
			return "", err
		}
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		return string(body), err
	}

	sent := "Bearer " + token.AccessToken
	for address, want := range map[string]string{
		"https://api.example/me":                              sent,
		"https://API.example:443/me":                          sent,
		"https://files.apis.example/":                         sent,
		"https://api.example/?to=https://files.apis.example/": sent,
		"https://api.example/?to=https://cdn.example/":        "",
		"https://api.example/?to=https://cdn.api.example/":    "",
		"https://api.example/?to=http://api.example/":         "",
		"https://api.example/?to=https://ap\u0130.example/":   "",

		"https://api.example/?to=https://cdn.example/?to=https://api.example/": "",
	} {
		if got, err := get("sso", address); err != nil || got != want {
			t.Errorf("%s got %q, %v", address, got, err)
		}
	}
	for _, address := range []string{
		"https://cdn.example/", "http://api.example/", "https://api.example:8443/", "https://apis.example/", "https://a.b.apis.example/",
		"https://ap\u0130.example/", "https://files.ap\u0130s.example/", // U+0130 is i in lower case, but not to IDNA
	} {
		if _, err := get("sso", address); err == nil || !strings.Contains(err.Error(), "APIOrigins") {
			t.Errorf("%s: %v", address, err)
		}
	}
	if _, err := get("other", "https://other.example/"); !errors.Is(err, oauthmcp.ErrNoUpstreamToken) {
		t.Errorf("the client of another provider: %v", err)
	}
	if _, err := w.UpstreamToken(ctx, "other"); !errors.Is(err, oauthmcp.ErrNoUpstreamToken) {
		t.Errorf("the token of another provider: %v", err)
	}
	if _, err := get("typo", "https://api.example/"); err == nil || !strings.Contains(err.Error(), `"typo"`) {
		t.Errorf("an unknown provider: %v", err)
	}
}
