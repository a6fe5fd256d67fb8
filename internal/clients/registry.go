package clients

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/gooauthmcp/go-oauthmcp/cimd"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/jwks"
	"github.com/gooauthmcp/go-oauthmcp/internal/redirect"
	"github.com/gooauthmcp/go-oauthmcp/internal/safehttp"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// A Registry knows one issuer's clients.
type Registry struct {
	Issuer string
	Store  storage.Store

	Configured map[string]*Client
	// Documents is nil when CIMD is off.
	Documents *cimd.Resolver
	// KeepsRegistered is false when DCR is off, for existing clients too.
	KeepsRegistered bool
	// Registrations paces new registrations.
	Registrations *rate.Limiter
	// RefreshIdle is the setting of that name. A registration outlives its grants.
	RefreshIdle time.Duration
	// GrantTypes are those that a client may register for.
	GrantTypes []string
	// OffersDPoP is set if a client's own dpop_bound_access_tokens counts. Otherwise it is unknown
	// metadata, and is ignored.
	OffersDPoP bool

	Redirects *redirect.Policy
	// Policy, if set, is the host's say. It returns errors of the catalog.
	Policy func(ctx context.Context, id string, kind Kind) error

	Keys *jwks.Cache
	// LoopbackKeys is set if Keys may fetch from loopback.
	LoopbackKeys bool
	// Audience is Issuer as clients see it, perhaps with a final slash.
	Audience string
	// TokenEndpoints may stand for the issuer as an assertion's aud, unless StrictAudience.
	TokenEndpoints []string
	StrictAudience bool

	// Editing is held while the host changes a client's secrets, since stores cannot compare and
	// swap a client.
	Editing sync.Mutex
}

// Key returns where a client is stored.
func (r *Registry) Key(id string) storage.Key { return storage.Key{Issuer: r.Issuer, ID: id} }

// Lookup finds a client: in the configuration, then by its URL, then in the store.
// So a stored record never shadows a URL.
func (r *Registry) Lookup(ctx context.Context, id string) (*Client, error) {
	c, ok := r.Configured[id]
	if !ok && IsURL(id) {
		return r.lookupDocument(ctx, id)
	}
	if !ok {
		record, err := r.Stored(ctx, id)
		if errors.Is(err, storage.ErrNotFound) {
			return nil, catalog.UnknownClient
		} else if err != nil {
			return nil, err
		}
		c = FromRecord(record)
		c.RequiresDPoP = c.RequiresDPoP && (r.OffersDPoP || c.Kind == Preregistered)
		if err := r.checkNotDeleted(ctx, c); err != nil {
			return nil, err
		}
	}
	if err := r.CheckPolicy(ctx, id, c.Kind); err != nil {
		return nil, err
	}
	return c, nil
}

// Stored returns an unexpired record, or storage.ErrNotFound.
func (r *Registry) Stored(ctx context.Context, id string) (storage.Client, error) {
	if !IsStorable(id) {
		return storage.Client{}, storage.ErrNotFound
	}
	record, err := r.Store.GetClient(ctx, r.Key(id))
	switch {
	case err != nil:
		return storage.Client{}, fmt.Errorf("reading a client: %w", err)
	case record.Key.ID != id, !record.ExpiresAt.IsZero() && !record.ExpiresAt.After(time.Now()):
		return storage.Client{}, storage.ErrNotFound
	}
	return record, nil
}

// Confirm checks that a client from the store is still there, with the same credentials.
func (r *Registry) Confirm(ctx context.Context, c *Client) error {
	if c.Kind == Document || r.Configured[c.ID()] != nil {
		return nil
	}
	now, err := r.Stored(ctx, c.ID())
	switch {
	case errors.Is(err, storage.ErrNotFound):
		return catalog.UnknownClient
	case err != nil:
		return err
	case !slices.Equal(now.SecretHashes, c.SecretHashes) || now.JWKS != c.JWKS || now.JWKSURI != c.JWKSURI:
		return errors.New("the client's credentials changed during its request") // a repeat is judged by the new ones
	}
	return nil
}

func (r *Registry) lookupDocument(ctx context.Context, id string) (*Client, error) {
	if err := cimd.CheckURL(id); err != nil {
		return nil, catalog.InvalidDocument.Withf("%v.", err)
	}
	// The policy comes first, so that an untrusted URL is never fetched.
	if err := r.CheckPolicy(ctx, id, Document); err != nil {
		return nil, err
	}
	doc, err := r.Documents.Resolve(ctx, id)
	switch {
	case errors.Is(err, cimd.ErrInvalid):
		return nil, catalog.InvalidDocument.Withf("%v.", err)
	case errors.Is(err, safehttp.ErrBusy):
		return nil, catalog.Overloaded.Withf("The client's document was not fetched: %v.", safehttp.ErrBusy)
	case err != nil:
		return nil, catalog.DocumentUnavailable.Because(err)
	}
	c := fromDocument(doc)
	c.RequiresDPoP = doc.DPoPBoundAccessTokens && r.OffersDPoP
	return c, nil
}

// CheckPolicy applies today's switches and the host's policy, without a lookup.
func (r *Registry) CheckPolicy(ctx context.Context, id string, kind Kind) error {
	switch {
	case kind == Document && r.Documents == nil:
		return catalog.UnknownClient.Withf("Client ID metadata documents are switched off.")
	case kind == SelfRegistered && !r.KeepsRegistered:
		return catalog.UnknownClient.Withf("Dynamic registration is switched off.")
	case r.Policy != nil:
		return r.Policy(ctx, id, kind)
	}
	return nil
}

// Redirect returns where to answer an authorization request. Sent may be empty if
// the client has only one redirect URI that is allowed.
func (r *Registry) Redirect(c *Client, sent string) (redirect.URI, error) {
	if sent == "" {
		allowed, err := r.Redirects.Filter(c.RedirectURIs)
		if err != nil {
			return redirect.URI{}, catalog.UnsafeRedirect.Withf("Of the client's redirect URIs, %v.", err)
		} else if len(allowed) > 1 {
			return redirect.URI{}, catalog.UnlistedRedirect.Withf("redirect_uri is missing, and the client lists %d.", len(allowed))
		}
		return allowed[0], nil
	}
	uri, err := r.Redirects.Check(sent)
	if err != nil {
		return redirect.URI{}, catalog.UnsafeRedirect.Withf("%.200s is refused because %v.", sent, err)
	}
	for _, entry := range c.RedirectURIs {
		if listed, err := redirect.Parse(entry); err == nil && listed.Pattern() == uri.Pattern() {
			return uri, nil
		}
	}
	return redirect.URI{}, catalog.UnlistedRedirect.Withf("Sent: %.200s Listed: %v", sent, c.RedirectURIs)
}
