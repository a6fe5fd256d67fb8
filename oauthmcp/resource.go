package oauthmcp

import (
	"fmt"

	"github.com/gooauthmcp/go-oauthmcp/internal/httpapi"
	"github.com/gooauthmcp/go-oauthmcp/internal/mistakes"
	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
)

// A Resource is an MCP server. A token is for exactly one.
type Resource struct {
	// URL is its public address, as people type it into their clients. With a placeholder such as
	// "{customer}", the resource is a template for Config.ResourceResolver. The placeholder is a
	// segment of the path, the first label of the host, or the whole host.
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
	// DisableWorkspaces exempts it from Config.WorkspaceResolver.
	DisableWorkspaces bool
	// RequireDPoP makes it take only access tokens that are bound to a key, and so no bearer token
	// and no API key. It needs Config.DPoP. A customer's resource cannot drop its template's.
	RequireDPoP bool
	// ID is only for a [ResourceResolver], which must never give two customers the same. Each grant is
	// bound to it, so a customer who later gets the same URL inherits no token.
	ID string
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
	// Retired keeps a scope working for the grants and keys that have it, and offers it to nobody: it
	// leaves the metadata, the challenges and the consent page. A client that still asks for it gets
	// what it Implies. So to rename a scope, retire the old name and have it imply the new.
	Retired bool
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

// newFinder checks Config.Resources. If it has templates, the finder still needs its resolver.
func newFinder(m *mistakes.List, c *Config, urls httpapi.URLs) *resource.Finder {
	if len(c.Resources) == 0 {
		m.Add("Resources", "is required; list the URL of the MCP server")
	}
	finder, hasTemplate := &resource.Finder{}, false
	for i, r := range c.Resources {
		field, config := fmt.Sprintf("Resources[%d]", i), r.config()
		config.BasePath = urls.BasePath
		config.HasWorkspaces = c.WorkspaceResolver != nil && !r.DisableWorkspaces
		if r.ID != "" {
			m.Add(field+".ID", "is only for the answers of ResourceResolver; remove it")
		}
		var res *resource.Resource
		if !resource.IsTemplate(r.URL) {
			res = resource.New(m, field, config)
			m.Check(field+".URL", finder.Add(res))
		} else if t := resource.NewTemplate(m, field, config); t != nil {
			res, hasTemplate = t.Example(), true
			m.Check(field+".URL", finder.AddTemplate(t))
		}
		if res != nil && c.isEndpoint(urls, res.Path) {
			m.Add(field+".URL", "%q has the path of an OAuth endpoint; change it, or see PathPrefix and DisableRootToken", r.URL)
		}
	}
	if hasTemplate != (c.ResourceResolver != nil) {
		m.Add("ResourceResolver", "goes with a template in Resources, whose URL is like https://example.com/t/{customer}/mcp; set both or neither")
	}
	return finder
}

func (c *Config) isEndpoint(urls httpapi.URLs, path string) bool {
	return urls.IsEndpoint(path) || (path == rootTokenPath && c.hasRootToken(urls))
}

func (r Resource) config() resource.Config {
	c := resource.Config{URL: r.URL, Name: r.Name, Tenant: r.Tenant, Rules: r.Rules.config(), Card: resource.Card(r.Card), RequiresDPoP: r.RequireDPoP}
	for _, scope := range r.Scopes {
		c.Scopes = append(c.Scopes, resource.Scope(scope))
	}
	return c
}
