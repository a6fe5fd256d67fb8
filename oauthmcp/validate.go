package oauthmcp

import (
	"cmp"
	"fmt"
	"log/slog"
	"math"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/gooauthmcp/go-oauthmcp/internal/httpapi"
	"github.com/gooauthmcp/go-oauthmcp/internal/mistakes"
	"github.com/gooauthmcp/go-oauthmcp/internal/redirect"
	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
	"github.com/gooauthmcp/go-oauthmcp/internal/weborigin"
	"github.com/gooauthmcp/go-oauthmcp/issuer"
	"github.com/gooauthmcp/go-oauthmcp/storage"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

// withDefaults returns a copy, which shares no list with the host that is read after New.
func (c Config) withDefaults() *Config {
	c.Issuer = strings.TrimRight(c.Issuer, "/")
	if c.isGuardOnly() {
		c.setGuardOnlyDefaults()
	}
	c.PathPrefix = strings.TrimRight(cmp.Or(c.PathPrefix, "/oauth"), "/")
	c.RegistrationRate = cmp.Or(c.RegistrationRate, 1)
	c.RegistrationBurst = cmp.Or(c.RegistrationBurst, 1000)
	c.AccessTTL = cmp.Or(c.AccessTTL, time.Hour)
	c.EnterpriseAccessTTL = cmp.Or(c.EnterpriseAccessTTL, min(15*time.Minute, c.AccessTTL))
	c.RefreshIdle = cmp.Or(c.RefreshIdle, 90*24*time.Hour)
	c.RefreshGrace = cmp.Or(c.RefreshGrace, 5*time.Minute)
	c.EntitlementTTL = cmp.Or(c.EntitlementTTL, time.Minute)
	c.CallTimeout = cmp.Or(c.CallTimeout, 5*time.Second)
	c.MaxBodySize = cmp.Or(c.MaxBodySize, 4<<20)
	c.BodyBudget = cmp.Or(c.BodyBudget, max(128<<20, c.leastBodyBudget()))
	c.SignInRate = cmp.Or(c.SignInRate, 50)
	c.SessionIdleTimeout = cmp.Or(c.SessionIdleTimeout, time.Hour)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	c.FirstPartyClients, c.AllowedOrigins = slices.Clone(c.FirstPartyClients), slices.Clone(c.AllowedOrigins)
	c.RedirectSchemes = slices.Clone(c.RedirectSchemes)
	return &c
}

func (c *Config) inMemory() bool {
	_, ok := c.Store.(*memory.Store)
	return ok
}

func (c *Config) validate(m *mistakes.List) {
	c.validateIssuer(m)
	if c.Store == nil {
		m.Add("Store", "is required; use memory.New() to try things out, or sqlite.Open to keep them")
	}
	if len(c.Keys) == 0 && !c.inMemory() && !c.isGuardOnly() {
		m.Add("Keys", "is required; make a key with \"openssl rand -base64 32\" and pass it to ParseKey, or use KeyFromFile")
	}
	for i, key := range c.Keys {
		if key == (Key{}) || slices.Contains(c.Keys[:i], key) {
			m.Add(fmt.Sprintf("Keys[%d]", i), "is all zeros or a repeat; use 32 random bytes")
		}
	}
	if c.isGuardOnly() {
		c.validateGuardOnly(m)
	} else if !c.issuesTokens() {
		m.Add("Authenticator", "nobody could get a token; set it, or Providers, Enterprise, ClientCredentials or OutsideIssuers")
	}
	if c.Authenticator == nil && (c.RememberConsent || len(c.FirstPartyClients) > 0) {
		m.Add("RememberConsent, FirstPartyClients", "consent can be skipped only with an Authenticator")
	}
	if c.ProviderResolver != nil && !c.canNameTenant() {
		m.Add("ProviderResolver", "no sign-in would know its tenant; add an Authenticator that returns UseTenantProvider, a ResourceResolver, or a Resource.Tenant")
	}
	for _, p := range c.Providers {
		if c.Accounts == nil && p != nil && p.Info().OpenSignUp {
			m.Add("Accounts", "is nil, and anyone can open an account at %s; set it to say who may come in, or to oauthmcp.Everyone", p.Info().Name)
		}
	}
	if c.Enterprise != nil && c.Enterprise.Tenants == nil {
		m.Add("Enterprise.Tenants", "is required; enterprise.Static makes one from a list")
	}
	if h := c.APIKeyHeader; h != "" && (c.APIKeys == nil || !httpguts.ValidHeaderFieldName(h) || strings.EqualFold(h, "Authorization")) {
		m.Add("APIKeyHeader", "needs APIKeys, and a header name other than Authorization")
	}
	if c.Registration < RegistrationOn || c.Registration > RegistrationOff {
		m.Add("Registration", "must be RegistrationOn, RegistrationExistingOnly or RegistrationOff")
	}
	if c.DisableCIMD && len(c.PinnedDocuments) > 0 {
		m.Add("PinnedDocuments", "has no effect with DisableCIMD; remove one of them")
	}
	for i, origin := range c.AllowedOrigins {
		if origin == "*" {
			continue
		}
		if u, err := url.Parse(origin); err != nil || u.Host == "" || origin != weborigin.Of(u) {
			m.Add(fmt.Sprintf("AllowedOrigins[%d]", i), "%q is not an origin; write it like https://app.example.com", origin)
		}
	}
	c.validateDeviceFlow(m)
	c.validateNumbers(m)
}

func (c *Config) hasBrowserSignIn() bool {
	return c.Authenticator != nil || len(c.Providers) > 0 || c.ProviderResolver != nil
}

// canNameTenant reports whether anyone can be sent to a tenant's own provider. With Enterprise, that
// may be only to see the connections that ID-JAGs have made.
func (c *Config) canNameTenant() bool {
	return c.Authenticator != nil || c.ResourceResolver != nil || c.Enterprise != nil ||
		slices.ContainsFunc(c.Resources, func(r Resource) bool { return r.Tenant != "" })
}

func (c *Config) issuesTokens() bool {
	return c.hasBrowserSignIn() || c.Enterprise != nil || c.ClientCredentials || slices.ContainsFunc(c.Clients, Client.isWorkload)
}

func (c *Config) hasRootToken(urls httpapi.URLs) bool {
	return c.hasBrowserSignIn() && urls.BasePath == "" && !c.DisableRootToken
}

func (c *Config) validateIssuer(m *mistakes.List) {
	if !resource.IsPlainPath(c.PathPrefix) {
		m.Add("PathPrefix", "%q must begin with a slash; %s", c.PathPrefix, resource.PlainPathRule)
	}
	if c.Issuer == "" && c.isGuardOnly() && c.hasStore() {
		m.Add("Issuer", "is required with a Store, which keeps servers apart by it; give the resource's origin, like https://mcp.example.com")
		return
	}
	if _, err := issuer.Parse(c.Issuer); err != nil {
		m.Add("Issuer", "%v; give this server's public URL, like https://mcp.example.com", err)
		return
	}
	if u, _ := url.Parse(c.Issuer); len(c.Issuer) > storage.MaxIssuerSize || !resource.IsPlainPath(u.EscapedPath()) {
		m.Add("Issuer", "must have at most %d bytes; in its path, %s", storage.MaxIssuerSize, resource.PlainPathRule)
	}
	if u, _ := redirect.Parse(c.Issuer); c.Network.AllowLoopback && !u.Loopback {
		m.Add("Network.AllowLoopback", "would let anyone make this server call itself; it needs an Issuer on loopback")
	}
}

func (c *Config) validateNumbers(m *mistakes.List) {
	for _, d := range []struct {
		field        string
		value, least time.Duration
	}{
		{"AccessTTL", c.AccessTTL, time.Second},
		{"EnterpriseAccessTTL", c.EnterpriseAccessTTL, time.Second},
		{"RefreshIdle", c.RefreshIdle, max(c.AccessTTL, c.EnterpriseAccessTTL)},
		{"MaxGrantAge", cmp.Or(c.MaxGrantAge, time.Second), time.Second},
		{"RefreshGrace", c.RefreshGrace, time.Millisecond},
		{"EntitlementTTL", c.EntitlementTTL, time.Millisecond},
		{"GrantCacheTTL", c.GrantCacheTTL, 0},
		{"CallTimeout", c.CallTimeout, time.Millisecond},
		{"SessionIdleTimeout", c.SessionIdleTimeout, time.Second},
	} {
		if d.value < d.least {
			m.Add(d.field, "is %v; it must be at least %v", d.value, d.least)
		}
	}
	if c.GrantCacheTTL > max(c.EntitlementTTL, 0) {
		m.Add("GrantCacheTTL", "is %v; it must be at most EntitlementTTL, which is %v", c.GrantCacheTTL, c.EntitlementTTL)
	}
	if !(c.RegistrationRate > 0) || c.RegistrationBurst < 0 {
		m.Add("RegistrationRate, RegistrationBurst", "must be positive; to take no registrations, set Registration")
	}
	if c.MaxBodySize < 0 {
		m.Add("MaxBodySize", "must be positive")
	}
	if least := c.leastBodyBudget(); c.BodyBudget < least {
		m.Add("BodyBudget", "is %d; it must be at least %d, so that the largest body fits in a quarter of it", c.BodyBudget, least)
	}
	if !(c.SignInRate > 0) {
		m.Add("SignInRate", "must be positive")
	}
}

func (c *Config) leastBodyBudget() int64 {
	return 4 * min(max(c.MaxBodySize, httpapi.MaxFormSize), math.MaxInt64/4)
}
