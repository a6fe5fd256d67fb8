package oauthmcp

import (
	"github.com/gooauthmcp/go-oauthmcp/internal/audit"
	"github.com/gooauthmcp/go-oauthmcp/internal/clients"
	"github.com/gooauthmcp/go-oauthmcp/internal/discovery"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/guard"
	"github.com/gooauthmcp/go-oauthmcp/internal/httpapi"
	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
	"github.com/gooauthmcp/go-oauthmcp/internal/revocation"
	"github.com/gooauthmcp/go-oauthmcp/internal/tokenapi"
	"github.com/gooauthmcp/go-oauthmcp/internal/upstreamtoken"
)

// A Server is one issuer: its endpoints, its guard and its administration. It is
// safe for concurrent use, and has nothing to close.
type Server struct {
	// The parts that serve requests. None of them refers back to the Server.
	browser        *browserFlow
	tokens         *tokenapi.Endpoints
	guard          *guard.Guard
	discovery      *discovery.Publisher
	revocations    *revocation.Endpoints
	upstreamTokens *upstreamtoken.Keeper

	// What the Server's own methods need.
	urls         httpapi.URLs
	hasRootToken bool
	oldTokenPath string
	guardOnly    bool
	resources    *resource.Finder
	clients      *clients.Registry
	clientRules  clientRules
	grants       *grant.Manager
	revoker      *revocation.Revoker
	audit        *audit.Log
	health       *healthCheck
	// onlyOutsideSubjects is set if everyone who can be revoked has the subject that an outside issuer gives.
	onlyOutsideSubjects bool
}

// New checks cfg and returns its server, or an error that lists every mistake. It
// does no I/O.
func New(cfg Config) (*Server, error) {
	c := cfg.withDefaults()
	p, err := newParts(c, cfg.Issuer)
	if err != nil {
		return nil, err
	}
	s := &Server{
		browser:        p.newBrowserFlow(c),
		tokens:         p.newTokenEndpoints(c),
		guard:          p.newGuard(c),
		discovery:      p.newPublisher(c),
		revocations:    &revocation.Endpoints{Tenants: p.tenants, Revoker: p.revoker, Respond: p.respond},
		upstreamTokens: p.upstreamTokens,

		urls: p.urls, hasRootToken: c.hasRootToken(p.urls), oldTokenPath: p.oldTokenPath, guardOnly: c.isGuardOnly(),
		resources: p.resources, clients: p.registry, clientRules: p.clientRules,
		grants: p.grants, revoker: p.revoker, audit: p.audit, health: newHealthCheck(c, p.grants, p.outsideIssuers),
		onlyOutsideSubjects: c.isGuardOnly() && c.hasStore() && c.Accounts == nil,
	}
	if p.observer != nil {
		p.respond.EndpointName = s.endpointNamer()
	}
	return s, nil
}

// Issuer returns the issuer, without a final slash. For a server that is only a guard and was given
// none, it is the origin of the first resource.
func (s *Server) Issuer() string { return s.urls.Issuer }

// Extensions returns the IDs of the MCP authorization extensions that are switched
// on, for the MCP server to declare among its capabilities.
func (s *Server) Extensions() []string { return s.tokens.GrantTypes.Extensions() }
