package doctor

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/internal/weborigin"
	"github.com/gooauthmcp/go-oauthmcp/issuer"
)

var resourceSchema = schema{
	texts: []string{"resource", "resource_name", "resource_documentation", "resource_policy_uri", "resource_tos_uri", "jwks_uri"},
	lists: []string{"authorization_servers", "scopes_supported", "bearer_methods_supported"},
}

// wellKnown returns where clients look for resource metadata without a challenge, in order.
func (w *walk) wellKnown() []string {
	root := weborigin.Of(w.resource) + "/.well-known/oauth-protected-resource"
	return slices.Compact([]string{root + strings.TrimSuffix(w.resource.EscapedPath(), "/"), root})
}

// discover goes from the challenge to the authorization server's metadata.
func (w *walk) discover(ctx context.Context, refusal *response) (server document, ok bool) {
	link := w.linkSeen(ctx, refusal)
	local, misses := w.search(ctx, w.wellKnown())
	// A server that has the wrong URL links to it too. Whoever is there is left alone.
	if claimed := member[string](local, "resource"); sameOrigin(link, claimed) && !sameOrigin(link, w.mcpURL) {
		w.checkResource(claimed)
		return document{}, false
	}

	d := local
	if link != "" {
		if !w.checkReference("challenge's resource_metadata", link) {
			return document{}, false
		}
		switch linked := w.get(ctx, link); {
		case linked.found():
			d = linked
		case local.found():
			w.meet(brokenMetadataLink, "The challenge's resource_metadata leads nowhere: %s.", describe(linked))
		case !slices.Contains(w.wellKnown(), link):
			misses = append([]document{linked}, misses...)
		}
	}
	if !d.found() {
		return w.discoverAtOrigin(ctx, misses)
	}

	if !w.checkDocument(ctx, d, resourceSchema, nullInResource) || !w.checkResource(member[string](d, "resource")) {
		return document{}, false
	}
	issuers := member[[]string](d, "authorization_servers")
	if len(issuers) == 0 {
		w.meet(invalidMetadata, "%s has no authorization_servers.", quote(d.asked))
		return document{}, false
	}
	return w.discoverServer(ctx, issuers[0]) // clients use no other
}

// discoverAtOrigin takes the MCP server's origin for the issuer, as MCP 2025-03-26 did.
func (w *walk) discoverAtOrigin(ctx context.Context, misses []document) (server document, ok bool) {
	origin := weborigin.Of(w.resource)
	if legacy, _ := w.search(ctx, issuer.ID(origin).MetadataURLs()); !legacy.found() {
		w.meet(noResourceMetadata, "The protected resource metadata is not found: %s.", describe(misses...))
		return document{}, false
	}
	w.meet(onlyLegacyDiscovery, "The protected resource metadata is not found: %s. Only a client that guesses the issuer gets further.", describe(misses...))
	return w.discoverServer(ctx, origin)
}

// checkResource compares the metadata's resource with the MCP URL (RFC 9728 §3.3), and reports
// whether any client goes on.
func (w *walk) checkResource(claimed string) bool {
	typed := w.resource.String()
	u, err := url.Parse(claimed)
	if err != nil || u.Host == "" {
		w.meet(invalidMetadata, "The metadata's resource, %s, is not an absolute URL.", quote(claimed))
		return false
	}
	if weborigin.Of(u) != weborigin.Of(w.resource) {
		w.meet(wrongPublicURL, "The server takes its public URL to be %s, but it was reached at %s.", quote(claimed), quote(typed))
		return false
	}
	mismatch := otherResource
	switch path := w.resource.Path; {
	case claimed == typed, claimed == w.mcpURL, len(path) <= 1 && strings.TrimSuffix(claimed, "/") == strings.TrimSuffix(typed, "/"):
		return true
	case u.Path == path+"/":
		mismatch = resourceHasSlash
	case strings.HasPrefix(path+"/", strings.TrimSuffix(u.Path, "/")+"/"):
		mismatch = resourceIsParent
	}
	w.meet(mismatch, "The metadata's resource is %s, which is not the MCP URL, %s.", quote(claimed), quote(typed))
	return mismatch != otherResource
}
