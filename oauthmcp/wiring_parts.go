package oauthmcp

import (
	"net/http"
	"time"

	"golang.org/x/time/rate"

	"github.com/gooauthmcp/go-oauthmcp/cimd"
	"github.com/gooauthmcp/go-oauthmcp/internal/audit"
	"github.com/gooauthmcp/go-oauthmcp/internal/capacity"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/clients"
	"github.com/gooauthmcp/go-oauthmcp/internal/dpop"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/httpapi"
	"github.com/gooauthmcp/go-oauthmcp/internal/jwks"
	"github.com/gooauthmcp/go-oauthmcp/internal/managed"
	"github.com/gooauthmcp/go-oauthmcp/internal/mistakes"
	"github.com/gooauthmcp/go-oauthmcp/internal/redirect"
	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
	"github.com/gooauthmcp/go-oauthmcp/internal/safehttp"
	"github.com/gooauthmcp/go-oauthmcp/internal/seal"
	"github.com/gooauthmcp/go-oauthmcp/internal/token"
	"github.com/gooauthmcp/go-oauthmcp/internal/tokenapi"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// newResourceResolver returns nil unless Config.ResourceResolver is set.
func newResourceResolver(c *Config, urls httpapi.URLs, grants *grant.Manager, meter *capacity.Meter) *resource.Resolver {
	if c.ResourceResolver == nil {
		return nil
	}
	return resource.NewResolver(resource.ResolverConfig{
		Ask: resourcesHook(c.ResourceResolver, c.CallTimeout), TTL: c.EntitlementTTL, Meter: meter, OffersDPoP: c.DPoP != nil,
		IsEndpoint: func(path string) bool { return c.isEndpoint(urls, path) },
		HasToken: func(r *http.Request) bool {
			text, isBearer := httpapi.BearerToken(r)
			if !isBearer {
				text, _ = dpop.AccessToken(r)
			}
			_, genuine := grants.Decode(token.Access, text, time.Now())
			return genuine
		},
	})
}

// newKeyRing makes up a key if there is none, which only the memory store and a guard alone allow.
func newKeyRing(c *Config) (*seal.Ring, error) {
	keys := c.Keys
	if len(keys) == 0 {
		keys = []Key{newKey()}
	}
	var secrets [][]byte
	for _, key := range keys {
		secrets = append(secrets, key[:])
	}
	return seal.NewRing(c.Issuer, secrets)
}

// newRegistry returns a registry that has no configured clients yet.
func newRegistry(m *mistakes.List, c *Config, store storage.Store, urls httpapi.URLs, grantTypes tokenapi.GrantTypes) *clients.Registry {
	registry := &clients.Registry{
		Issuer: c.Issuer, Audience: urls.Identifier, Store: store, Keys: newKeySetCache(c, false),
		KeepsRegistered: c.Registration != RegistrationOff,
		Registrations:   rate.NewLimiter(rate.Limit(c.RegistrationRate), c.RegistrationBurst),
		RefreshIdle:     c.RefreshIdle,
		GrantTypes:      grantTypes.ForSelfRegistration().Names(),
		Redirects:       &redirect.Policy{},
		Policy:          clientPolicyHook(c.ClientPolicy, c.CallTimeout),
		LoopbackKeys:    c.Network.AllowLoopback,
		TokenEndpoints:  []string{urls.URL(httpapi.Token)},
		StrictAudience:  c.StrictAudience,
		OffersDPoP:      c.DPoP != nil,
	}
	if c.MovingIn != nil && c.MovingIn.TokenEndpoint != "" {
		registry.TokenEndpoints = append(registry.TokenEndpoints, c.MovingIn.TokenEndpoint)
	}
	for _, scheme := range c.RedirectSchemes {
		m.Check("RedirectSchemes", registry.Redirects.AllowScheme(scheme))
	}
	for _, entry := range c.RedirectAllowlist {
		m.Check("RedirectAllowlist", registry.Redirects.Restrict(entry))
	}
	documents, err := cimd.NewResolver(cimd.Options{
		Pinned: c.PinnedDocuments, StaleOnError: c.StaleOnError, Timeout: max(c.CallTimeout, 0), Network: c.Network,
	})
	m.Check("PinnedDocuments, StaleOnError, Network", err)
	if !c.DisableCIMD {
		registry.Documents = documents
	}
	return registry
}

// newAuthority returns nil unless managed authorization is on.
func newAuthority(c *Config, urls httpapi.URLs, log *audit.Log) *managed.Authority {
	if c.Enterprise == nil {
		return nil
	}
	return &managed.Authority{
		Config: withClassifiedGroups(*c.Enterprise), Issuer: c.Issuer, Audience: urls.Identifier, Timeout: c.CallTimeout, Log: log,
		Keys: newKeySetCache(c, false), PrivateKeys: newKeySetCache(c, true),
	}
}

// newBodyBudgets divides Config.BodyBudget, so that strangers cannot take the customers' part.
func newBodyBudgets(c *Config) (anonymous, signedIn *httpapi.BodyBudget) {
	quarter := c.BodyBudget / 4
	return &httpapi.BodyBudget{Size: quarter, Refusal: catalog.TooManyAnonymous},
		&httpapi.BodyBudget{Size: c.BodyBudget - quarter, Refusal: catalog.Overloaded}
}

// newKeySetCache returns a new cache each time, so that strangers' key sets cannot crowd out tenants'.
func newKeySetCache(c *Config, allowPrivate bool) *jwks.Cache {
	return jwks.NewCache(newSafeClient(c, allowPrivate))
}

func newSafeClient(c *Config, allowPrivate bool) *safehttp.Client {
	n := c.Network
	return safehttp.New(safehttp.Options{
		AllowLoopback: n.AllowLoopback, AllowPrivate: allowPrivate,
		Proxy: n.Proxy, RootCAs: n.RootCAs, Transport: n.Transport, Timeout: c.CallTimeout,
	})
}

// newCrossOriginProtection trusts the issuer's origin by name: a browser that sends no
// Sec-Fetch-Site is judged by comparing Origin with Host, which a proxy may have changed.
func newCrossOriginProtection(urls httpapi.URLs) (*http.CrossOriginProtection, error) {
	protection := http.NewCrossOriginProtection()
	origin, _, _ := resource.Canonical(urls.Origin)
	return protection, protection.AddTrustedOrigin(origin)
}
