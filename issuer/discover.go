package issuer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/internal/loopback"
	"github.com/gooauthmcp/go-oauthmcp/internal/netpolicy"
	"github.com/gooauthmcp/go-oauthmcp/internal/oauthclient"
)

// A Server is an MCP server and its authorization server, as found and checked by
// [Client.Discover]. There is no other way to make one.
type Server struct {
	url      *url.URL
	resource string
	scopes   []string
	metadata Metadata
	network  netpolicy.Network
}

// Issuer returns the authorization server's identifier.
func (s *Server) Issuer() ID { return s.metadata.Issuer }

// Resource returns the identifier that tokens for the MCP server are bound to.
func (s *Server) Resource() string { return s.resource }

// Scopes returns the scopes that the MCP server suggests asking for.
func (s *Server) Scopes() []string { return slices.Clone(s.scopes) }

// Discover finds where to sign in to the MCP server at mcpURL. It follows the
// server's 401 challenge or, without one, tries the well-known addresses. Of
// several authorization servers it takes the first for which the client has
// Credentials, or else the first.
//
// Metadata for another resource or issuer is an [ErrMismatch]. Discover also
// refuses an authorization server without PKCE (S256), or with an insecure endpoint, and a
// private address that a public MCP server names.
func (c *Client) Discover(ctx context.Context, mcpURL string) (*Server, error) {
	u, err := oauthclient.ParseURL(mcpURL)
	if err != nil {
		return nil, fmt.Errorf("issuer: MCP URL %s %w", oauthclient.QuoteURL(mcpURL), err)
	}
	params, reach, err := c.probe(ctx, mcpURL)
	if err != nil {
		return nil, err
	}
	resource, err := reach.resourceMetadata(ctx, mcpURL, params["resource_metadata"])
	if err != nil {
		return nil, err
	}
	id, err := c.chooseIssuer(reach, resource)
	if err != nil {
		return nil, err
	}
	metadata, at, err := firstDocument[Metadata](ctx, reach.httpClient(), id.MetadataURLs())
	if err != nil {
		return nil, err
	}
	// RFC 8414, section 3.3: otherwise one server could pass for another.
	if metadata.Issuer != id {
		return nil, fmt.Errorf("%w: the metadata at %s is for issuer %s, not %s",
			ErrMismatch, oauthclient.QuoteURL(at), oauthclient.QuoteURL(string(metadata.Issuer)), oauthclient.QuoteURL(string(id)))
	}
	if err := metadata.checkUsable(reach); err != nil {
		return nil, err
	}
	scopes := strings.Fields(params["scope"])
	if len(scopes) == 0 {
		scopes = resource.ScopesSupported
	}
	return &Server{url: u, resource: resource.Resource, scopes: scopes, metadata: metadata, network: reach.network}, nil
}

// probe makes a harmless call without a token, and returns the parameters of the
// challenge, if any (RFC 9728, section 5.1), and where the server may send the client.
func (c *Client) probe(ctx context.Context, mcpURL string) (map[string]string, reach, error) {
	const ping = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, mcpURL, strings.NewReader(ping))
	if err != nil {
		return nil, reach{}, fmt.Errorf("issuer: %w", err)
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json, text/event-stream")
	resp, network, err := netpolicy.Locate(c.httpClient(), req)
	if err != nil {
		return nil, reach{}, fmt.Errorf("issuer: %w", err)
	}
	defer resp.Body.Close()
	if oauthclient.IsOutage(resp.StatusCode) {
		return nil, reach{}, fmt.Errorf("issuer: %s answered with status %d", oauthclient.QuoteURL(mcpURL), resp.StatusCode)
	}
	if resp.StatusCode != http.StatusUnauthorized {
		return nil, reach{c, network}, nil
	}
	return bearerChallenge(resp.Header.Values("WWW-Authenticate")), reach{c, network}, nil
}

// resourceMetadata fetches the MCP server's metadata, from the address that its
// challenge advertised if there is one.
func (r reach) resourceMetadata(ctx context.Context, mcpURL, advertised string) (ResourceMetadata, error) {
	plain, _, _ := strings.Cut(mcpURL, "?")
	origin, path := splitOrigin(plain)
	root := origin + resourceWellKnown
	urls := []string{root}
	if advertised != "" {
		if err := r.checkReference(mcpURL, "resource_metadata", advertised); err != nil {
			return ResourceMetadata{}, err
		}
		urls = []string{advertised}
	} else if len(path) > 1 {
		urls = []string{root + path, root}
	}
	doc, at, err := firstDocument[ResourceMetadata](ctx, r.httpClient(), urls)
	if err != nil {
		return ResourceMetadata{}, err
	}
	// RFC 9728, section 3.3: the URL that was called, or the one from which the
	// well-known address was built.
	names := []string{mcpURL, plain}
	if at == root || len(path) <= 1 {
		names = append(names, origin, origin+"/")
	}
	if !slices.Contains(names, doc.Resource) {
		return ResourceMetadata{}, fmt.Errorf("%w: the metadata at %s is for resource %s, not %s",
			ErrMismatch, oauthclient.QuoteURL(at), oauthclient.QuoteURL(doc.Resource), oauthclient.QuoteURL(plain))
	}
	return doc, nil
}

func (c *Client) chooseIssuer(reach reach, r ResourceMetadata) (ID, error) {
	if len(r.AuthorizationServers) == 0 {
		return "", fmt.Errorf("issuer: the metadata of %s names no authorization server", oauthclient.QuoteURL(r.Resource))
	}
	known := slices.IndexFunc(r.AuthorizationServers, func(id ID) bool {
		_, ok := c.configuredCredentials(id)
		return ok
	})
	id := r.AuthorizationServers[max(known, 0)]
	if err := reach.checkReference(r.Resource, "authorization server", string(id)); err != nil {
		return "", err
	}
	return Parse(string(id))
}

// firstDocument returns the first JSON document at urls, and where it was. An
// outage ends the search, so that it cannot change which document is believed.
func firstDocument[T any](ctx context.Context, hc *http.Client, urls []string) (T, string, error) {
	var none T
	var misses []string
	for _, u := range urls {
		body, _, err := oauthclient.Get(ctx, hc, u)
		response, hasStatus := errors.AsType[*oauthclient.StatusError](err)
		switch {
		case hasStatus && !oauthclient.IsOutage(response.Status):
			misses = append(misses, fmt.Sprintf("%s (status %d)", oauthclient.QuoteURL(u), response.Status))
		case err != nil:
			return none, "", fmt.Errorf("issuer: %w", err)
		case !json.Valid(body): // a site that answers every path with its home page
			misses = append(misses, oauthclient.QuoteURL(u)+" (not JSON)")
		default:
			var doc T
			if err := json.Unmarshal(body, &doc); err != nil {
				return none, "", fmt.Errorf("issuer: invalid metadata at %s: %w", oauthclient.QuoteURL(u), err)
			}
			return doc, u, nil
		}
	}
	return none, "", fmt.Errorf("issuer: no metadata at %s", strings.Join(misses, " or "))
}

// checkUsable checks that a client can safely use the authorization code flow.
func (m *Metadata) checkUsable(r reach) error {
	from := string(m.Issuer)
	// A server that lists no method has no PKCE (RFC 8414, section 2), which MCP requires.
	if !slices.Contains(m.CodeChallengeMethodsSupported, "S256") {
		return fmt.Errorf("issuer: %s does not list S256 in code_challenge_methods_supported", oauthclient.QuoteURL(from))
	}
	err := errors.Join(
		r.checkReference(from, "authorization_endpoint", m.AuthorizationEndpoint),
		r.checkReference(from, "token_endpoint", m.TokenEndpoint),
	)
	if m.RegistrationEndpoint != "" {
		err = errors.Join(err, r.checkReference(from, "registration_endpoint", m.RegistrationEndpoint))
	}
	return err
}

// checkReference checks a URL that the server at from has named. Only a server on
// this machine may name another one on it.
func (r reach) checkReference(from, name, target string) error {
	u, err := oauthclient.ParseURL(target)
	if err == nil && loopback.Possible(u.Hostname()) && !onLoopback(from) {
		err = errors.New("is on loopback, which a remote server may not name")
	} else if err == nil {
		err = r.check(u)
	}
	if err != nil {
		return fmt.Errorf("issuer: the %s of %s, %s, %w", name, oauthclient.QuoteURL(from), oauthclient.QuoteURL(target), err)
	}
	return nil
}

// onLoopback reports whether the URL s is on this machine.
func onLoopback(s string) bool {
	u, err := url.Parse(s)
	return err == nil && loopback.Is(u.Hostname())
}
