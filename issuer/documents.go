package issuer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/internal/loopback"
	"github.com/gooauthmcp/go-oauthmcp/internal/oauthclient"
)

// issuerMetadata fetches an issuer's metadata, and checks that its token endpoint can be used.
func (r reach) issuerMetadata(ctx context.Context, id ID) (Metadata, error) {
	metadata, at, err := firstDocument[Metadata](ctx, r.httpClient(), id.MetadataURLs())
	if err != nil {
		return Metadata{}, err
	}
	// RFC 8414, section 3.3: otherwise one server could pass for another.
	if metadata.Issuer != id {
		return Metadata{}, fmt.Errorf("%w: the metadata at %s is for issuer %s, not %s",
			ErrMismatch, oauthclient.QuoteURL(at), oauthclient.QuoteURL(string(metadata.Issuer)), oauthclient.QuoteURL(string(id)))
	}
	return metadata, r.checkReference(string(id), "token_endpoint", metadata.TokenEndpoint)
}

// firstDocument returns the first JSON document at urls, and where it was. An
// outage ends the search, so that it cannot change which document is believed.
func firstDocument[T any](ctx context.Context, hc *http.Client, urls []string) (T, string, error) {
	var none T
	var misses []string
	for _, u := range urls {
		body, err := oauthclient.GetPublic(ctx, hc, u)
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

// checkCodeFlow checks that a client can safely use the authorization code flow.
func (m *Metadata) checkCodeFlow(r reach) error {
	from := string(m.Issuer)
	// A server that lists no method has no PKCE (RFC 8414, section 2), which MCP requires.
	if !slices.Contains(m.CodeChallengeMethodsSupported, "S256") {
		return fmt.Errorf("issuer: %s does not list S256 in code_challenge_methods_supported", oauthclient.QuoteURL(from))
	}
	err := r.checkReference(from, "authorization_endpoint", m.AuthorizationEndpoint)
	if m.RegistrationEndpoint != "" {
		err = errors.Join(err, r.checkReference(from, "registration_endpoint", m.RegistrationEndpoint))
	}
	return err
}

// checkReference checks a URL that the server at from has named. Only a server on
// this machine may name another one on it.
func (r reach) checkReference(from, name, target string) error {
	u, err := oauthclient.ParseURL(target)
	if err == nil && loopback.Possible(u.Hostname()) && !loopback.IsURL(from) {
		err = errors.New("is on loopback, which a remote server may not name")
	} else if err == nil {
		err = r.check(u)
	}
	if err != nil {
		return fmt.Errorf("issuer: the %s of %s, %s, %w", name, oauthclient.QuoteURL(from), oauthclient.QuoteURL(target), err)
	}
	return nil
}
