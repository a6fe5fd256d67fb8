package oauthmcp

import (
	"net/http"
	"slices"

	"github.com/gooauthmcp/go-oauthmcp/internal/admit"
	"github.com/gooauthmcp/go-oauthmcp/internal/audit"
	"github.com/gooauthmcp/go-oauthmcp/internal/capacity"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/guard"
	"github.com/gooauthmcp/go-oauthmcp/internal/mistakes"
	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
	"github.com/gooauthmcp/go-oauthmcp/internal/tokenapi"
)

// IntrospectionHandler serves token introspection (RFC 7662), for the clients that have
// Client.Introspects.
func (s *Server) IntrospectionHandler() http.Handler {
	return s.asIssuer(s.tokens.IntrospectionHandler())
}

func (c Client) introspects() bool { return len(c.Introspects) > 0 }

// checkIntrospects returns the resources whose tokens a client may ask about.
func (c Client) checkIntrospects(m *mistakes.List, field string, resources *resource.Finder) (urls []string) {
	if c.introspects() && !c.isConfidential() {
		m.Add(field, "needs a secret or a key set")
	}
	if (c.ChecksDPoP || c.ChecksAudience) && !c.introspects() {
		m.Add(field, "is required with ChecksDPoP or ChecksAudience")
	}
	for _, address := range c.Introspects {
		res := findConfigured(m, field, address, resources)
		if res == nil {
			continue
		}
		if res.RequiresDPoP && !c.ChecksDPoP {
			m.Add(field, "no token for %s could be active, since it has RequireDPoP; have that server check proofs, and set ChecksDPoP", address)
		}
		urls = append(urls, configuredURL(address))
	}
	if (len(urls) > 1 || slices.ContainsFunc(urls, resource.IsTemplate)) && !c.ChecksAudience { // RFC 7662 §4
		m.Add(field, "names several resources, so a token for one would be active at the others; "+
			"give each resource its own client, or have that server check aud, and set ChecksAudience")
	}
	return urls
}

// newIntrospector returns nil unless a client introspects. It has decisions of its own, since each
// way in words its refusals for its own audience.
func newIntrospector(c *Config, grants *grant.Manager, gate *admit.Gate, log *audit.Log, meter *capacity.Meter) tokenapi.Introspector {
	if !slices.ContainsFunc(c.Clients, Client.introspects) {
		return nil
	}
	verifier := &guard.AccessTokens{
		Way: admit.Introspection, Grants: grants, Gate: gate, Decisions: guard.NewDecisions(c.EntitlementTTL), Audit: log, Capacity: meter,
		GrantCacheTTL: c.GrantCacheTTL, DescribesToken: true,
	}
	return verifier.Introspect
}
