package upstream

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/oauthclient"
	"github.com/gooauthmcp/go-oauthmcp/internal/sharedissuer"
	"github.com/gooauthmcp/go-oauthmcp/internal/sliceset"
	"github.com/gooauthmcp/go-oauthmcp/issuer"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
)

// An App is this server's registration with a provider that has a preset, such as [GitHub].
type App struct {
	// ID ends the redirect URL: lowercase letters, digits and hyphens. Name is shown
	// to people. Each provider has defaults for both.
	ID, Name string
	// ClientID and ClientSecret are required.
	ClientID, ClientSecret string
	// Scopes are asked for at every sign-in, besides those that identify the person.
	Scopes []string
	// ScopesFor maps a scope of this server to more of the provider's scopes, which
	// are asked for only when the person approves it.
	ScopesFor map[string][]string
	// APIOrigins, if set, replace the provider's usual [oauthmcp.ProviderInfo.APIOrigins].
	APIOrigins []string
	// ConfirmEvery, MaxUnconfirmed and TokenLifetime are as in [oauthmcp.ProviderInfo].
	ConfirmEvery, MaxUnconfirmed, TokenLifetime time.Duration
	// HTTPClient makes the requests to the provider; nil means [http.DefaultClient].
	HTTPClient *http.Client
}

// preset fills in a provider's defaults.
func (a App) preset(id, name string, scopes ...string) App {
	a.ID, a.Name, a.Scopes = cmp.Or(a.ID, id), cmp.Or(a.Name, name), sliceset.Distinct(scopes, a.Scopes)
	return a
}

// withAPI fills in the provider's API origins, unless the host has named them.
func (a App) withAPI(origins ...string) App {
	if len(a.APIOrigins) == 0 {
		a.APIOrigins = origins
	}
	return a
}

func (a App) info() oauthmcp.ProviderInfo {
	return cloneInfo(oauthmcp.ProviderInfo{
		ID: a.ID, Name: a.Name, ClientID: a.ClientID, Scopes: a.Scopes, ScopesFor: a.ScopesFor, APIOrigins: a.APIOrigins,
		ConfirmEvery: a.ConfirmEvery, MaxUnconfirmed: a.MaxUnconfirmed, TokenLifetime: a.TokenLifetime,
	})
}

func cloneInfo(info oauthmcp.ProviderInfo) oauthmcp.ProviderInfo {
	info.Scopes, info.APIOrigins = slices.Clone(info.Scopes), slices.Clone(info.APIOrigins)
	info.ScopesFor, info.ImpliedScopes = cloneLists(info.ScopesFor), cloneLists(info.ImpliedScopes)
	return info
}

func cloneLists(lists map[string][]string) map[string][]string {
	lists = maps.Clone(lists)
	for name, list := range lists {
		lists[name] = slices.Clone(list)
	}
	return lists
}

var (
	idPattern = regexp.MustCompile(`^[a-z0-9-]+$`)

	// reservedParams are the parts of a sign-in request that a host cannot set.
	reservedParams = []string{
		"client_id", "client_secret", "code_challenge", "code_challenge_method", "nonce",
		"redirect_uri", "request", "request_uri", "response_mode", "response_type", "scope", "state",
	}
)

// configErrors collects what is wrong with a configuration, to report it all at once.
type configErrors []string

func (m *configErrors) add(format string, args ...any) { *m = append(*m, fmt.Sprintf(format, args...)) }

func (m *configErrors) err(constructor string) error {
	if len(*m) == 0 {
		return nil
	}
	return fmt.Errorf("upstream.%s: %s", constructor, strings.Join(*m, "; "))
}

func (m *configErrors) checkApp(a App) {
	if !idPattern.MatchString(a.ID) {
		m.add(`ID %q must be lowercase letters, digits and hyphens, such as "okta"`, a.ID)
	}
	if a.ClientID == "" {
		m.add("ClientID is empty")
	}
	m.checkOneLine("ClientID", a.ClientID)
	m.checkOneLine("ClientSecret", a.ClientSecret)
	m.checkScopes("Scopes", a.Scopes)
	for _, scope := range slices.Sorted(maps.Keys(a.ScopesFor)) {
		m.checkScopes(fmt.Sprintf("ScopesFor[%q]", scope), a.ScopesFor[scope])
	}
}

func (m *configErrors) checkOneLine(field, value string) {
	if err := oauthclient.CheckOneLine(value); err != nil {
		m.add("%s %v", field, err)
	}
}

func (m *configErrors) checkPreset(a App) {
	m.checkApp(a)
	if a.ClientSecret == "" {
		m.add("ClientSecret is empty")
	}
}

func (m *configErrors) checkScopes(field string, scopes []string) {
	if err := oauthclient.CheckScopes(scopes); err != nil {
		m.add("%s %v", field, err)
	}
}

func (m *configErrors) checkIssuer(s string) {
	if _, err := issuer.Parse(s); err != nil {
		m.add("Issuer %v", errors.Unwrap(err))
	}
}

func (m *configErrors) checkOrigin(s, example string) {
	if _, err := oauthclient.ParseURL(s); err != nil || originOf(s) != s {
		m.add("%s is not an origin such as %s", oauthclient.QuoteURL(s), example)
	}
}

func (m *configErrors) checkEndpoint(field, endpoint, iss string) {
	if err := oauthclient.CheckEndpoint(endpoint, iss); err != nil {
		m.add("%s %v", field, err)
	}
}

func (m *configErrors) checkParams(params map[string]string) {
	for _, name := range reservedParams {
		if _, ok := params[name]; ok {
			m.add("Params must not set %q", name)
		}
	}
}

func (m *configErrors) checkInvalidGrantErrors(codes []string) {
	for _, code := range codes {
		if code == "" || oauthclient.IsClientError(code) {
			m.add("InvalidGrantErrors must not have %q, or a mistake in this server's registration would sign everybody out", code)
		}
	}
}

// hasOpenSignUp reports whether an issuer is known to let anyone open an account.
func hasOpenSignUp(issuer string) bool { return sharedissuer.Check(issuer, "") != nil }

// originOf returns the origin of a URL.
func originOf(s string) string {
	u, err := url.Parse(s)
	if err != nil {
		return ""
	}
	return u.Scheme + "://" + u.Host
}

// hostOf returns the host of a URL, as a name for a provider that was given none.
func hostOf(s string) string {
	u, err := url.Parse(s)
	if err != nil {
		return ""
	}
	return u.Hostname()
}
