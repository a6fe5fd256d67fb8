package oauthmcp

import (
	"crypto/tls"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/cimd"
	"github.com/gooauthmcp/go-oauthmcp/internal/jwks"
	"github.com/gooauthmcp/go-oauthmcp/internal/loopback"
	"github.com/gooauthmcp/go-oauthmcp/internal/mistakes"
	"github.com/gooauthmcp/go-oauthmcp/internal/oauthclient"
	"github.com/gooauthmcp/go-oauthmcp/internal/outside"
	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
	"github.com/gooauthmcp/go-oauthmcp/internal/safehttp"
	"github.com/gooauthmcp/go-oauthmcp/internal/sharedissuer"
	"github.com/gooauthmcp/go-oauthmcp/issuer"
)

// newOutsideIssuers checks Config.OutsideIssuers.
func newOutsideIssuers(m *mistakes.List, c *Config, resources *resource.Finder) outside.Issuers {
	var list outside.Issuers
	for n, given := range c.OutsideIssuers {
		field := fmt.Sprintf("OutsideIssuers[%d]", n)
		given.checkIssuer(m, field, c)
		i := &outside.Issuer{
			ID: given.Issuer, Audience: given.Audience, Resources: given.resourceURLs(m, field, c, resources),
			Mapping: given.Claims.withDefaults(), ListFirst: given.ListFirst, OrganizationOptional: given.OrganizationOptional,
			JWKSURI: given.JWKSURI, Keys: given.newKeySetCache(c), TakesDPoP: c.DPoP != nil,
		}
		if slices.ContainsFunc(list, i.Overlaps) {
			m.Add(field+".Issuer", "%q is listed twice for one resource; give each entry its own Resources", i.ID)
		}
		if given.Introspection != nil {
			if list.Introspects() {
				m.Add(field+".Introspection", "is set on an earlier issuer too; an opaque token does not say whose it is, so only one may be asked")
			}
			i.Introspector = given.newIntrospector(m, field+".Introspection", c)
		}
		list = append(list, i)
	}
	if list.Introspects() && c.APIKeys != nil && c.APIKeyHeader == "" {
		m.Add("APIKeyHeader", "is required with Introspection, or API keys would be sent to the outside issuer; set it, like X-API-Key")
	}
	for _, r := range c.Resources {
		if c.isGuardOnly() && len(list.ForURL(configuredURL(r.URL))) == 0 {
			m.Add("OutsideIssuers", "nobody could get a token for %s; add it to the Resources of one", r.URL)
		}
	}
	return list
}

func (i OutsideIssuer) checkIssuer(m *mistakes.List, field string, c *Config) {
	if _, err := issuer.Parse(i.Issuer); err != nil {
		m.Add(field+".Issuer", "%v; give the iss of its tokens", err)
	}
	if !c.isGuardOnly() && strings.TrimRight(i.Issuer, "/") == c.Issuer {
		m.Add(field+".Issuer", "is this server's own; to take over from a server at this URL, use MovingIn")
	}
	if err := sharedissuer.Check(i.Issuer, "any"); err != nil {
		m.Add(field+".Issuer", "%q %v", i.Issuer, err)
	} else if sharedissuer.Check(i.Issuer, "") != nil && c.Accounts == nil {
		m.Add("Accounts", "is nil, and anyone can open an account at %s; set it to say who may come in, or to oauthmcp.Everyone", i.Issuer)
	}
	if err := oauthclient.CheckEndpoint(i.JWKSURI, i.Issuer); err != nil && i.JWKSURI != "" {
		m.Add(field+".JWKSURI", "%v", err)
	}
	m.Check(field+".Audience", oauthclient.CheckOneLine(i.Audience))
}

// resourceURLs returns the resources that take the issuer's tokens, or nil if all do.
func (i OutsideIssuer) resourceURLs(m *mistakes.List, field string, c *Config, resources *resource.Finder) (urls []string) {
	if i.Audience != "" && len(i.Resources) == 0 && resources.Only() == nil {
		m.Add(field+".Resources", `is required with an Audience, or one token would work at every resource; list those that it is for, or "*"`)
	}
	if slices.Contains(i.Resources, "*") {
		return nil
	}
	for _, address := range i.Resources {
		if !slices.ContainsFunc(c.Resources, func(r Resource) bool { return configuredURL(r.URL) == configuredURL(address) }) {
			m.Add(field+".Resources", "%q is not in Config.Resources", address)
		}
		urls = append(urls, configuredURL(address))
	}
	return urls
}

func (c *Config) configuredURLs() (urls []string) {
	for _, r := range c.Resources {
		urls = append(urls, configuredURL(r.URL))
	}
	return urls
}

// configuredURL returns a resource's URL in its canonical form, and a template's as it is.
func configuredURL(address string) string {
	if resource.IsTemplate(address) {
		return address
	}
	origin, path, _ := resource.Canonical(address)
	return origin + path
}

// withDefaults returns a copy that shares nothing with the host.
func (c ClaimMapping) withDefaults() outside.Mapping {
	or := func(names []string, standard string) []string {
		if len(names) == 0 {
			return []string{standard}
		}
		return slices.Clone(names)
	}
	return outside.Mapping{
		Markers: maps.Clone(c.Markers), ScopePrefix: c.ScopePrefix,
		Subject: or(c.Subject, "sub"), ClientID: or(c.ClientID, "client_id"), Scope: or(c.Scope, "scope"),
		Organization: or(c.Organization, "tenant"), Workspace: slices.Clone(c.Workspace), Entitlements: slices.Clone(c.Entitlements),
	}
}

// newKeySetCache reaches a private network, and this machine if the host has named it: unlike a
// client's or a tenant's, these URLs are the host's own choice.
func (i OutsideIssuer) newKeySetCache(c *Config) *jwks.Cache {
	n := c.Network
	return jwks.NewCache(safehttp.New(safehttp.Options{
		AllowLoopback: n.AllowLoopback || loopback.IsURL(i.Issuer) || loopback.IsURL(i.JWKSURI), AllowPrivate: true,
		Proxy: n.Proxy, RootCAs: n.RootCAs, Transport: n.Transport, Timeout: c.CallTimeout,
	}))
}

func (i OutsideIssuer) newIntrospector(m *mistakes.List, field string, c *Config) *outside.Introspector {
	in := i.Introspection
	if err := oauthclient.CheckEndpoint(in.Endpoint, i.Issuer); err != nil {
		m.Add(field+".Endpoint", "%v", err)
	}
	if in.ClientID == "" || in.ClientSecret == "" {
		m.Add(field, "needs a ClientID and a ClientSecret; is the secret's environment variable set?")
	}
	m.Check(field+".ClientID", oauthclient.CheckOneLine(in.ClientID))
	m.Check(field+".ClientSecret", oauthclient.CheckOneLine(in.ClientSecret))
	m.Check(field+".AuthStyle", checkAuthStyle(in.AuthStyle))
	return &outside.Introspector{
		Endpoint: in.Endpoint, ClientID: in.ClientID, ClientSecret: in.ClientSecret, SecretInBody: in.AuthStyle == oauth2.AuthStyleInParams,
		Transport: introspectionTransport(c.Network, in.Endpoint), Timeout: c.CallTimeout,
	}
}

// introspectionTransport keeps its connections, since it is used for every token.
func introspectionTransport(n cimd.Network, endpoint string) http.RoundTripper {
	const maxConnections = 128
	if n.Transport != nil {
		return n.Transport
	}
	t := &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: n.RootCAs, MinVersion: tls.VersionTLS12}, TLSHandshakeTimeout: 10 * time.Second,
		MaxConnsPerHost: maxConnections, MaxIdleConnsPerHost: maxConnections, IdleConnTimeout: time.Minute,
		MaxResponseHeaderBytes: 32 << 10,
	}
	if !loopback.IsURL(endpoint) {
		t.Proxy = http.ProxyURL(n.Proxy)
	}
	return t
}
