// Package managed applies tenants' settings: it verifies what their identity
// providers sign, and turns people's groups into access.
package managed

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/internal/assertion"
	"github.com/gooauthmcp/go-oauthmcp/internal/audit"
	"github.com/gooauthmcp/go-oauthmcp/internal/call"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/jwks"
	"github.com/gooauthmcp/go-oauthmcp/internal/observe"
	"github.com/gooauthmcp/go-oauthmcp/internal/sharedissuer"
)

// An Authority decides for one issuer.
type Authority struct {
	enterprise.Config
	Issuer string
	// Audience is Issuer as clients see it, perhaps with a final slash.
	Audience string
	Timeout  time.Duration
	Log      *audit.Log
	// PrivateKeys can reach private networks, and serves only PrivateIssuers.
	Keys, PrivateKeys *jwks.Cache
}

// A tenantIssuer is a tenant, with the one of its identity providers that issued a token.
type tenantIssuer struct {
	tenant   enterprise.Tenant
	provider enterprise.IdentityProvider
}

// resolve finds the tenant that trusts q.Issuer; by q.ID if there is one. It checks
// the resolver's answer, so a loose query in a host's resolver admits nobody.
func (a *Authority) resolve(ctx context.Context, q enterprise.TenantQuery) (tenantIssuer, error) {
	asked := q
	if q.ID != "" {
		asked = enterprise.TenantQuery{ID: q.ID}
	}
	tenant, err := call.Resolve(ctx, observe.TenantResolver, a.Timeout, func(ctx context.Context) (enterprise.Tenant, error) {
		return a.Tenants.ResolveTenant(ctx, asked)
	})
	switch {
	case errors.Is(err, enterprise.ErrNoTenantClaim):
		return tenantIssuer{}, errors.Join(unknownProvider(q), ErrNoOrganization)
	case errors.Is(err, enterprise.ErrNoTenant):
		return tenantIssuer{}, errors.Join(unknownProvider(q), ErrUnmanaged, ErrUnknownTenant)
	case err != nil:
		return tenantIssuer{}, fmt.Errorf("resolving a tenant: %w", err)
	case tenant.ID == "" || (q.ID != "" && tenant.ID != q.ID):
		return tenantIssuer{}, fmt.Errorf("the TenantResolver answered %+v with tenant %q", asked, tenant.ID)
	case isUnmanaged(tenant):
		return tenantIssuer{}, errors.Join(unknownProvider(q), ErrUnmanaged)
	}
	var refusal error
	for _, p := range tenant.IdentityProviders {
		if p.Issuer != q.Issuer || !speaksFor(p, q) {
			continue
		}
		// A query by client ID is for a revocation or a logout, which lets nobody in.
		shared := sharedissuer.Check(p.Issuer, p.Tenant)
		if shared == nil || q.ClientID != "" {
			return tenantIssuer{tenant, p}, nil
		}
		refusal = catalog.SharedIssuer.Because(fmt.Errorf("tenant %s lists %s, which %w", tenant.ID, p.Issuer, shared))
	}
	if refusal != nil {
		return tenantIssuer{}, refusal
	}
	listed := slices.ContainsFunc(tenant.IdentityProviders, func(p enterprise.IdentityProvider) bool { return p.Issuer == q.Issuer })
	if listed && q.Tenant == "" && q.ClientID == "" {
		return tenantIssuer{}, errors.Join(unknownProvider(q), ErrNoOrganization)
	}
	return tenantIssuer{}, unknownProvider(q)
}

// ErrNoOrganization goes with catalog.UnknownIdentityProvider if the issuer is listed, but only
// with a tenant claim, and the person has none.
var ErrNoOrganization = errors.New("the tenant claim is missing")

func speaksFor(p enterprise.IdentityProvider, q enterprise.TenantQuery) bool {
	if q.ClientID != "" {
		return p.ClientID == q.ClientID
	}
	return p.Tenant == "" || p.Tenant == q.Tenant
}

func unknownProvider(q enterprise.TenantQuery) error {
	return catalog.UnknownIdentityProvider.Because(
		fmt.Errorf("issuer %.200q, tenant claim %.80q, client ID %.80q", q.Issuer, q.Tenant, q.ClientID))
}

var errSignature = errors.New("none of the identity provider's keys verifies it")

// verify checks a signature with the keys that the tenant names, never with any
// that the token does. A bad signature is errSignature.
func (a *Authority) verify(ctx context.Context, p enterprise.IdentityProvider, t *assertion.Token) error {
	keys := a.Keys
	if a.isPrivate(p) {
		keys = a.PrivateKeys
	}
	_, err := keys.Verify(ctx, jwks.Source{URI: p.JWKSURI, Issuer: p.Issuer}, t.JWS)
	if errors.Is(err, jwks.ErrSignature) {
		return errSignature
	} else if err != nil {
		return fmt.Errorf("getting the keys of %s (for a private network, list the issuer and the origin of its jwks_uri in enterprise.Config.PrivateIssuers): %w", p.Issuer, err)
	}
	return nil
}

// isPrivate reports whether p's keys may come from a private network. A tenant may have written
// the JWKSURI, so the host must have named its origin too.
func (a *Authority) isPrivate(p enterprise.IdentityProvider) bool {
	return slices.Contains(a.PrivateIssuers, p.Issuer) &&
		(p.JWKSURI == "" || slices.ContainsFunc(a.PrivateIssuers, func(listed string) bool { return sameOrigin(listed, p.JWKSURI) }))
}

func sameOrigin(a, b string) bool {
	first, errFirst := url.Parse(a)
	second, errSecond := url.Parse(b)
	return errFirst == nil && errSecond == nil && first.Scheme == second.Scheme && strings.EqualFold(first.Host, second.Host)
}

const maxClaimSize = 512

// checkCommon checks what every token from an identity provider must have.
func checkCommon(t *assertion.Token) error {
	switch {
	case t.Issuer == "" || t.Subject == "" || t.ID == "" || t.IssuedAt == nil || *t.IssuedAt <= 0:
		return errors.New("it needs an iss, a sub, a jti and an iat")
	case len(t.Issuer) > maxClaimSize || len(t.Subject) > maxClaimSize:
		return fmt.Errorf("its iss or sub is over the limit of %d bytes", maxClaimSize)
	case strings.Contains(t.Subject, "\x00"):
		return errors.New("its sub has a NUL")
	}
	return t.CheckTimes(time.Now())
}
