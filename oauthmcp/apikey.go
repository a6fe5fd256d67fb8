package oauthmcp

import (
	"context"
	"errors"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/admit"
	"github.com/gooauthmcp/go-oauthmcp/internal/call"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/observe"
	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
)

// An APIKey is a credential that the guard was sent and that this server did not issue.
type APIKey struct {
	// Key has at most 8 KiB.
	Key string
	// Resource is the URL of the resource that it was sent to.
	Resource string
}

// An APIKeyVerifier lets the host's existing keys through the guard. It is asked on every
// request that has one, and never sees this library's tokens. The resource's rules and
// the [EntitlementVerifier] apply as they do to a token.
type APIKeyVerifier interface {
	// VerifyAPIKey returns the key's owner, who needs a Subject, and the key's Scopes. Where
	// there are workspaces, a key that names none gets its owner's only one.
	// ErrDenied is answered with 401. Any other error is an outage.
	VerifyAPIKey(ctx context.Context, k APIKey) (Principal, error)
}

// APIKeyVerifierFunc makes a function an [APIKeyVerifier].
type APIKeyVerifierFunc func(ctx context.Context, k APIKey) (Principal, error)

// VerifyAPIKey calls f.
func (f APIKeyVerifierFunc) VerifyAPIKey(ctx context.Context, k APIKey) (Principal, error) {
	return f(ctx, k)
}

// apiKeysHook adapts the host's verifier to the guard.
func apiKeysHook(v APIKeyVerifier, timeout time.Duration) func(context.Context, string, *resource.Resource) (*admit.Principal, error) {
	return func(ctx context.Context, key string, res *resource.Resource) (*admit.Principal, error) {
		owner, err := call.Ask(ctx, observe.APIKeys, timeout, func(ctx context.Context) (Principal, error) {
			return v.VerifyAPIKey(ctx, APIKey{Key: key, Resource: res.URL})
		})
		switch {
		case err != nil:
			return nil, classify(err, catalog.InvalidToken, catalog.Unavailable)
		case owner.Subject == "":
			return nil, catalog.HostMistake.Because(errors.New("Config.APIKeys returned no Subject and no error"))
		}
		return owner.internal(), nil
	}
}
