package oauthmcp

import (
	"fmt"

	"github.com/gooauthmcp/go-oauthmcp/internal/httpapi"
	"github.com/gooauthmcp/go-oauthmcp/internal/mistakes"
	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
	"github.com/gooauthmcp/go-oauthmcp/internal/tenantid"
)

// A Resource is an MCP server. A token is for exactly one.
type Resource struct {
	// URL is its public address, as people type it into their clients.
	URL string
	// Name is required. It is shown on the consent page.
	Name   string
	Scopes []Scope
	// Rules say what each call needs. Without any, a valid token may make every call.
	Rules Rules
	// Tenant, if set, is the ID of the only tenant whose people may use it.
	Tenant string
	// Card is what the server card at URL/server-card says.
	Card ServerCard
}

// A Scope is a permission that a client can ask for.
type Scope struct {
	Name string
	// Description finishes "It will be able to" on the consent page: "Read your notes".
	Description string
	// Default scopes are what clients are told to ask for, and what a client gets if it
	// asks for none that exists. A resource with scopes needs at least one.
	Default bool
	// Optional lets the person untick the scope.
	Optional bool
	// Implies names narrower scopes that come with this one.
	Implies []string
	// CheckedByHandler says that the MCP server looks for the scope in Principal.Scopes
	// itself. Without it, [New] refuses a scope that is not a default and that no rule needs.
	CheckedByHandler bool
}

// A ServerCard introduces an MCP server to catalogs and to clients that have not yet
// connected. The format is an experimental part of MCP.
type ServerCard struct {
	// Name is like "com.example/notes". By default it is made from the resource's URL.
	Name string
	// Version should be the one that the MCP server reports; "0.0.0" if empty.
	Version string
	// Description has at most 100 characters. By default it is the resource's Name.
	Description string
}

// newFinder checks Config.Resources.
func newFinder(m *mistakes.List, c *Config, urls httpapi.URLs) *resource.Finder {
	if len(c.Resources) == 0 {
		m.Add("Resources", "is required; list the URL of the MCP server")
	}
	finder := &resource.Finder{}
	for i, r := range c.Resources {
		field := fmt.Sprintf("Resources[%d]", i)
		res := resource.New(m, field, r.config())
		m.Check(field+".URL", finder.Add(res))
		if urls.IsEndpoint(res.Path) || (res.Path == rootTokenPath && c.hasRootToken(urls)) {
			m.Add(field+".URL", "%q has the path of an OAuth endpoint; change it, or see PathPrefix and DisableRootToken", r.URL)
		}
		if r.Tenant != "" && (c.Enterprise == nil || !tenantid.Valid(r.Tenant)) {
			m.Add(field+".Tenant", "needs Enterprise, and the ID of a tenant")
		}
	}
	return finder
}

func (r Resource) config() resource.Config {
	c := resource.Config{URL: r.URL, Name: r.Name, Tenant: r.Tenant, Rules: r.Rules.config(), Card: resource.Card(r.Card)}
	for _, scope := range r.Scopes {
		c.Scopes = append(c.Scopes, resource.Scope(scope))
	}
	return c
}
