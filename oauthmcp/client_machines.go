package oauthmcp

import (
	"fmt"
	"slices"

	"github.com/gooauthmcp/go-oauthmcp/internal/clients"
	"github.com/gooauthmcp/go-oauthmcp/internal/mistakes"
	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
)

// isOnlyForConfig reports whether the client has a field that no store keeps.
func (c Client) isOnlyForConfig() bool {
	return c.isWorkload() || c.exchanges() || c.introspects() || c.ChecksDPoP || c.ChecksAudience
}

// lacksDefaultGrantTypes reports whether the client goes without the default grant types.
func (c Client) lacksDefaultGrantTypes() bool {
	return c.isOnlyForConfig() && len(c.GrantTypes) == 0 && len(c.RedirectURIs) == 0
}

func (c Client) isConfidential() bool {
	return len(c.Secrets) > 0 || len(c.SecretHashes) > 0 || c.JWKS != "" || c.JWKSURI != ""
}

// configureMachines adds to the configured clients what their records have no field for.
func configureMachines(m *mistakes.List, c *Config, configured map[string]*clients.Client, resources *resource.Finder) {
	for i, given := range c.Clients {
		if !given.isOnlyForConfig() {
			continue
		}
		field, client := fmt.Sprintf("Clients[%d]", i), configured[given.ID]
		if c.isGuardOnly() {
			m.Add(field, "has Exchanges or Introspects, which are for this server's own tokens, and it issues none")
		}
		client.Tenant = given.Tenant
		client.Exchanges = checkExchanges(m, field+".Exchanges", given.Exchanges, resources)
		client.Introspects, client.ChecksDPoP = given.checkIntrospects(m, field+".Introspects", resources), given.ChecksDPoP
		if given.lacksDefaultGrantTypes() {
			client.GrantTypes = nil
		}
		if given.exchanges() {
			client.GrantTypes = append(slices.Clip(client.GrantTypes), clients.TokenExchange)
		}
	}
}

// findConfigured returns the resource in Config.Resources that has this URL or, for a template, its
// example. If there is none, it adds a mistake.
func findConfigured(m *mistakes.List, field, address string, resources *resource.Finder) *resource.Resource {
	address = configuredURL(address)
	for _, res := range resources.All() {
		if res.Address() == address {
			return res
		}
	}
	for _, t := range resources.Templates() {
		if t.URL() == address {
			return t.Example()
		}
	}
	m.Add(field, "%q is not the URL of one of Config.Resources", address)
	return nil
}
