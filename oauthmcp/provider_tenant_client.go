package oauthmcp

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/sync/semaphore"

	"github.com/gooauthmcp/go-oauthmcp/internal/oauthclient/oidc"
)

// maxTenantRequests is how many sign-ins, and how many refreshes, one provider has under way.
const maxTenantRequests = 4

// A tenantClient is this server's client at a tenant's provider, with the metadata and keys that it
// has fetched.
type tenantClient struct {
	*oidc.Provider
	credentials tenantCredentials
	// All providers share the limits on fetches, so each has only a few turns at them. Anyone can
	// cause a sign-in, which must not hold up a refresh.
	signIns, refreshes *semaphore.Weighted
}

// tenantCredentials are the settings that a [tenantClient] is made from.
type tenantCredentials struct {
	issuer, id, secret string
	style              oauth2.AuthStyle
}

func (p TenantProvider) credentials() tenantCredentials {
	return tenantCredentials{p.Issuer, p.ClientID, p.ClientSecret, p.AuthStyle}
}

func newTenantClient(p TenantProvider, guarded *http.Client) *tenantClient {
	return &tenantClient{
		Provider:    oidc.New(oidc.Config{Issuer: p.Issuer, ClientID: p.ClientID, ClientSecret: p.ClientSecret, AuthStyle: p.AuthStyle, HTTP: guarded}),
		credentials: p.credentials(), signIns: semaphore.NewWeighted(maxTenantRequests), refreshes: semaphore.NewWeighted(maxTenantRequests),
	}
}

func (c *tenantClient) Identify(ctx context.Context, r oidc.Request, callback url.Values) (oidc.Identity, error) {
	if err := acquireSlot(ctx, c.signIns); err != nil {
		return oidc.Identity{}, err
	}
	defer c.signIns.Release(1)
	return c.Provider.Identify(ctx, r, callback)
}

func (c *tenantClient) Refresh(ctx context.Context, refreshToken string) (*oauth2.Token, error) {
	if err := acquireSlot(ctx, c.refreshes); err != nil {
		return nil, err
	}
	defer c.refreshes.Release(1)
	return c.Provider.Refresh(ctx, refreshToken)
}

// acquireSlot leaves most of the call's time for the request: a code or a refresh token works once, and
// is lost if its answer is given up on.
func acquireSlot(ctx context.Context, slots *semaphore.Weighted) error {
	deadline, _ := ctx.Deadline()
	waiting, cancel := context.WithTimeout(ctx, time.Until(deadline)/5)
	defer cancel()
	if err := slots.Acquire(waiting, 1); err != nil {
		return fmt.Errorf("the limit is %d such requests at once to one tenant's provider: %w", maxTenantRequests, err)
	}
	return nil
}
