package discovery

import (
	"net/http"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
)

// ServerCardPath follows a resource's own path.
const ServerCardPath = "/server-card"

type serverCard struct {
	Schema      string   `json:"$schema"`
	Name        string   `json:"name"`
	Title       string   `json:"title"`
	Version     string   `json:"version"`
	Description string   `json:"description"`
	WebsiteURL  string   `json:"websiteUrl"`
	Remotes     []remote `json:"remotes"`
}

type remote struct {
	Type string `json:"type"`
	URL  string `json:"url"`
}

// ServerCardHandler serves each resource's server card.
func (p *Publisher) ServerCardHandler() http.Handler {
	resourcePath := func(path string) string { return strings.TrimSuffix(path, ServerCardPath) }
	return p.perResource(resourcePath, func(res *resource.Resource) document {
		return jsonDocument("application/mcp-server-card+json", serverCard{
			Schema: "https://static.modelcontextprotocol.io/schemas/v1/server-card.schema.json",
			Name:   res.Card.Name, Title: res.Name, Version: res.Card.Version, Description: res.Card.Description,
			WebsiteURL: p.URLs.Issuer + AuthMDPath,
			Remotes:    []remote{{"streamable-http", res.URL}},
		})
	})
}
