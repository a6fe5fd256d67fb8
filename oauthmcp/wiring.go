package oauthmcp

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/gooauthmcp/go-oauthmcp/internal/admit"
	"github.com/gooauthmcp/go-oauthmcp/internal/audit"
	"github.com/gooauthmcp/go-oauthmcp/internal/capacity"
	"github.com/gooauthmcp/go-oauthmcp/internal/clients"
	"github.com/gooauthmcp/go-oauthmcp/internal/device"
	"github.com/gooauthmcp/go-oauthmcp/internal/dpop"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/guard"
	"github.com/gooauthmcp/go-oauthmcp/internal/httpapi"
	"github.com/gooauthmcp/go-oauthmcp/internal/managed"
	"github.com/gooauthmcp/go-oauthmcp/internal/mistakes"
	"github.com/gooauthmcp/go-oauthmcp/internal/observe"
	"github.com/gooauthmcp/go-oauthmcp/internal/openid"
	"github.com/gooauthmcp/go-oauthmcp/internal/outside"
	"github.com/gooauthmcp/go-oauthmcp/internal/page"
	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
	"github.com/gooauthmcp/go-oauthmcp/internal/revocation"
	"github.com/gooauthmcp/go-oauthmcp/internal/seal"
	"github.com/gooauthmcp/go-oauthmcp/internal/timedstore"
	"github.com/gooauthmcp/go-oauthmcp/internal/tokenapi"
	"github.com/gooauthmcp/go-oauthmcp/internal/upstreamtoken"
	"github.com/gooauthmcp/go-oauthmcp/internal/workload"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// parts are what the endpoints and the guard are built from. Only [New] holds them all.
type parts struct {
	urls httpapi.URLs

	// These are set by configure.
	meter          *capacity.Meter
	observer       observe.Observer
	store          storage.Store
	workloads      *workload.Verifier
	grantTypes     tokenapi.GrantTypes
	resources      *resource.Finder
	providers      providerList
	linkProviders  providerList
	registry       *clients.Registry
	openID         *openid.Provider
	clientRules    clientRules
	outsideIssuers outside.Issuers
	oldTokenPath   string
	keyCheck       *grant.KeyCheck
	proofs         *dpop.Checker
	pages          *page.Set
	languages      *page.Languages

	// These are set once the configuration is known to have no mistake.
	keys            *seal.Ring
	crossOrigin     *http.CrossOriginProtection
	audit           *audit.Log
	respond         *httpapi.Responder
	signedInBodies  *httpapi.BodyBudget
	tenants         *managed.Authority
	grants          *grant.Manager
	tenantProviders *tenantProviders
	revoker         *revocation.Revoker
	upstreamTokens  *upstreamtoken.Keeper
	gate            *admit.Gate
	verifiers       []guard.Verifier
	introspect      tokenapi.Introspector
	deviceRequests  *device.Requests
	devices         *tokenapi.Devices
}

// newParts also takes Config.Issuer as the host wrote it.
func newParts(c *Config, givenIssuer string) (p *parts, err error) {
	var m mistakes.List
	c.validate(&m)
	p = &parts{urls: c.MovingIn.keepOldAddresses(httpapi.NewURLs(c.Issuer, c.PathPrefix), givenIssuer)}
	p.configure(&m, c)
	if err := m.Err(); err != nil {
		return nil, err
	}
	if p.keys, err = newKeyRing(c); err != nil {
		return nil, fmt.Errorf("oauthmcp: %w", err)
	}
	if p.crossOrigin, err = newCrossOriginProtection(p.urls); err != nil {
		return nil, fmt.Errorf("oauthmcp: %w", err)
	}
	p.connect(c)
	return p, nil
}

// configure builds the parts that check their own settings. It goes on after a mistake, so that m
// lists them all.
func (p *parts) configure(m *mistakes.List, c *Config) {
	p.meter = capacity.NewMeter(c.CallTimeout)
	p.observer = observeHook(c.Observe, c.Logger)
	p.store = timedstore.Observed(timedstore.Wrap(c.Store, c.CallTimeout, p.meter), p.observer)
	p.workloads = newWorkloads(m, c, p.urls)
	p.grantTypes = tokenapi.Enabled(tokenapi.Features{
		Workloads: p.workloads != nil, TokenExchange: slices.ContainsFunc(c.Clients, Client.exchangesOverHTTP),
		DeviceFlow: c.DeviceFlow != nil, DeviceFlowForAnyClient: c.DeviceFlow != nil && c.DeviceFlow.AnyClient,
		BrowserSignIn: c.hasBrowserSignIn(), ClientCredentials: c.ClientCredentials, Enterprise: c.Enterprise != nil,
	})
	p.resources = newFinder(m, c, p.urls)
	p.providers = newProviderList(m, "Providers", c.Providers, p.resources)
	p.linkProviders = newLinkProviderList(m, c, p.providers, p.resources)
	p.registry = newRegistry(m, c, p.store, p.urls, p.grantTypes)
	p.openID = newOpenIDProvider(m, c, p.urls.Identifier, p.resources)
	p.clientRules = clientRules{
		registry: p.registry, scopes: append(p.resources.ScopeNames(), p.openID.Scopes()...), grantTypes: p.grantTypes.Names(),
	}
	p.registry.Configured = p.clientRules.configure(m, c.Clients)
	configureMachines(m, c, p.registry.Configured, p.resources)
	p.outsideIssuers = newOutsideIssuers(m, c, p.resources)
	p.oldTokenPath = checkMovingIn(m, c, p.urls, p.resources)
	p.keyCheck = newKeyCheck(m, c)
	p.proofs = newProofChecker(m, c)
	p.pages = newPageSet(m, c.Pages, p.urls, p.resources)
	p.languages = newLanguages(m, c.Pages, p.resources)
}

// connect builds the other parts, each from those before it and the host's hooks.
func (p *parts) connect(c *Config) {
	p.audit = &audit.Log{Logger: c.Logger, Hook: auditHook(c.Audit), Timeout: c.CallTimeout, Observer: p.observer}
	p.respond = &httpapi.Responder{URLs: p.urls, Audit: p.audit}
	p.respond.AnonymousBodies, p.signedInBodies = newBodyBudgets(c)
	p.tenants = newAuthority(c, p.urls, p.audit)
	p.grants = &grant.Manager{
		Issuer: c.Issuer, Keys: p.keys, KeyCheck: p.keyCheck, Store: p.store, Logger: c.Logger,
		Resources: c.configuredURLs(), TakesOthersTokens: len(c.OutsideIssuers) > 0 || c.takesOldTokens(),
		AccessTTL: c.AccessTTL, EnterpriseAccessTTL: c.EnterpriseAccessTTL, MaxAge: c.MaxGrantAge,
		RefreshIdle: c.RefreshIdle, RefreshGrace: c.RefreshGrace, KeepOnReuse: c.KeepGrantOnReuse,
	}
	p.resources.Resolver = newResourceResolver(c, p.urls, p.grants, p.meter)
	p.tenantProviders = newTenantProviders(c, p.meter)
	p.revoker = &revocation.Revoker{Grants: p.grants, Audit: p.audit, OutsideIssuers: p.outsideIssuers.IDs(), HasLinks: len(c.LinkProviders) > 0}
	p.upstreamTokens = &upstreamtoken.Keeper{
		Grants: p.grants, Revoker: p.revoker, Audit: p.audit, Timeout: c.CallTimeout,
		RefresherFor: refresherFinder(p.providers, p.linkProviders, p.tenantProviders, c.CallTimeout),
	}
	p.gate = &admit.Gate{
		Clients: p.registry, Resources: p.resources, Grants: p.grants, Tenants: p.tenants, ReplacesServer: c.MovingIn != nil,
		Providers: p.providers.forAdmission(), TenantProvider: p.tenantProviders.forAdmission,
		Confirmer: p.upstreamTokens, EndGrant: p.revoker.Grant,
		LinkAccount:  accountsHook(c.Accounts, c.CallTimeout),
		Workspaces:   workspacesHook(c.WorkspaceResolver, c.CallTimeout),
		Entitlements: entitlementsHook(c.Entitlements, c.CallTimeout),
	}
	p.verifiers = newVerifiers(c, p.outsideIssuers, p.grants, p.gate, p.audit, p.meter)
	p.introspect = newIntrospector(c, p.grants, p.gate, p.audit, p.meter)
	p.deviceRequests, p.devices = newDevices(c, p.grants, p.meter)
}
