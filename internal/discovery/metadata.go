// Package discovery publishes what a client needs in order to find its way: the metadata of the
// authorization server and of each resource, server cards, auth.md, and the catalog of errors.
//
// All of it is generated from the table of grant types and the guard's list of verifiers, so
// nothing is advertised that is not switched on.
package discovery

import (
	"net/http"
	"slices"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/internal/clients"
	"github.com/gooauthmcp/go-oauthmcp/internal/guard"
	"github.com/gooauthmcp/go-oauthmcp/internal/httpapi"
	"github.com/gooauthmcp/go-oauthmcp/internal/jwks"
	"github.com/gooauthmcp/go-oauthmcp/internal/openid"
	"github.com/gooauthmcp/go-oauthmcp/internal/outside"
	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
	"github.com/gooauthmcp/go-oauthmcp/internal/tokenapi"
	"github.com/gooauthmcp/go-oauthmcp/issuer"
)

// A Publisher serves one issuer's documents.
type Publisher struct {
	URLs       httpapi.URLs
	Resources  *resource.Finder
	GrantTypes tokenapi.GrantTypes
	Verifiers  []guard.Verifier
	Respond    *httpapi.Responder
	// OutsideIssuers are all there is if GrantTypes is empty.
	OutsideIssuers outside.Issuers

	// OpenID is nil unless it is on.
	OpenID *openid.Provider

	// These say what is switched on.
	Workloads, Introspection                             bool
	TakesDocuments, TakesRegistrations, GlobalRevocation bool
	// DPoPAlgorithms is empty where DPoP is off.
	DPoPAlgorithms []string
	// RedirectSchemes are the custom schemes that are allowed.
	RedirectSchemes      []string
	HasRedirectAllowlist bool
}

// MetadataHandler serves the authorization server's metadata (RFC 8414 §3).
func (p *Publisher) MetadataHandler() http.Handler {
	if p.OpenID != nil { // a client that finds this document looks no further
		return p.OpenIDConfigurationHandler()
	}
	return p.fixed(jsonDocument("application/json", p.metadata()))
}

func (p *Publisher) metadata() issuer.Metadata {
	var algorithms []string
	for _, alg := range jwks.Algorithms {
		algorithms = append(algorithms, string(alg))
	}
	m := issuer.Metadata{
		Issuer:                              issuer.ID(p.URLs.Identifier),
		ServiceDocumentation:                p.URLs.Issuer + AuthMDPath,
		ScopesSupported:                     p.Resources.OfferedScopes(),
		GrantTypesSupported:                 p.GrantTypes.Names(),
		AuthorizationGrantProfilesSupported: p.GrantTypes.Profiles(),

		// MCP clients refuse metadata without these, even if they will use another grant.
		AuthorizationEndpoint:                      p.URLs.URL(httpapi.Authorize),
		ResponseTypesSupported:                     []string{"code"},
		ResponseModesSupported:                     []string{"query"},
		CodeChallengeMethodsSupported:              []string{"S256"},
		AuthorizationResponseIssParameterSupported: true,

		TokenEndpoint:                                   p.URLs.PublishedToken,
		TokenEndpointAuthMethodsSupported:               clients.AuthMethods(),
		TokenEndpointAuthSigningAlgValuesSupported:      algorithms,
		RevocationEndpoint:                              p.URLs.URL(httpapi.Revoke),
		RevocationEndpointAuthMethodsSupported:          clients.AuthMethods(),
		RevocationEndpointAuthSigningAlgValuesSupported: algorithms,

		ClientIDMetadataDocumentSupported: p.TakesDocuments,
		DPoPSigningAlgValuesSupported:     p.DPoPAlgorithms,
	}
	if p.TakesRegistrations {
		m.RegistrationEndpoint = p.URLs.URL(httpapi.Register)
	}
	if p.Introspection {
		m.IntrospectionEndpoint = p.URLs.URL(httpapi.Introspect)
		m.IntrospectionEndpointAuthMethodsSupported = []string{clients.SecretBasic, clients.SecretPost, clients.PrivateKeyJWT}
		m.IntrospectionEndpointAuthSigningAlgValuesSupported = algorithms
	}
	if slices.Contains(m.GrantTypesSupported, clients.DeviceCode) { // RFC 8628 §4
		m.DeviceAuthorizationEndpoint = p.URLs.URL(httpapi.DeviceAuthorization)
	}
	if p.GlobalRevocation {
		m.GlobalTokenRevocationEndpoint = p.URLs.URL(httpapi.GlobalRevocation)
	}
	return m
}

// ResourceMetadataHandler serves each resource's metadata (RFC 9728 §3). At the root address it
// describes the host's only resource, since clients look there too.
func (p *Publisher) ResourceMetadataHandler() http.Handler {
	asConfigured := p.resourceMetadata(func(res *resource.Resource) string { return res.URL })
	// A client that was given the URL with a final slash demands that very spelling (RFC 9728 §3.3).
	withSlash := p.resourceMetadata(func(res *resource.Resource) string { return strings.TrimSuffix(res.URL, "/") + "/" })
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/") {
			withSlash.ServeHTTP(w, r)
			return
		}
		asConfigured.ServeHTTP(w, r)
	})
}

func (p *Publisher) resourceMetadata(identifier func(*resource.Resource) string) http.Handler {
	resourcePath := func(path string) string { return resource.DescribedAt(p.URLs.BasePath, path) }
	return p.perResource(resourcePath, func(res *resource.Resource) document {
		return jsonDocument("application/json", issuer.ResourceMetadata{
			Resource:               identifier(res),
			ResourceName:           res.Name,
			ResourceDocumentation:  p.URLs.Issuer + AuthMDPath,
			AuthorizationServers:   p.authorizationServers(p.OutsideIssuers.For(res)),
			ScopesSupported:        res.Scopes.Defaults, // by this, MCP means the least that is useful
			BearerMethodsSupported: []string{"header"},

			DPoPSigningAlgValuesSupported: p.DPoPAlgorithms,
			DPoPBoundAccessTokensRequired: res.RequiresDPoP,
		})
	})
}
