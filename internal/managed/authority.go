// Package managed applies tenants' settings: it verifies what their identity
// providers sign, and turns people's groups into access.
package managed

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/internal/assertion"
	"github.com/gooauthmcp/go-oauthmcp/internal/call"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/jwks"
)

// An Authority decides for one issuer.
type Authority struct {
	enterprise.Config
	Issuer  string
	Timeout time.Duration
	// PrivateKeys can reach private networks, and serves only PrivateIssuers.
	Keys, PrivateKeys *jwks.Cache
}

// A trust is a tenant, and the one of its identity providers that is speaking.
type trust struct {
	tenant   enterprise.Tenant
	provider enterprise.IdentityProvider
}

// resolve finds the tenant that trusts q.Issuer; by q.ID if there is one. It checks
// the resolver's answer, so a loose query in a host's resolver admits nobody.
func (a *Authority) resolve(ctx context.Context, q enterprise.TenantQuery) (trust, error) {
	asked := q
	if q.ID != "" {
		asked = enterprise.TenantQuery{ID: q.ID}
	}
	tenant, err := call.Get(ctx, a.Timeout, func(ctx context.Context) (enterprise.Tenant, error) {
		return a.Tenants.ResolveTenant(ctx, asked)
	})
	switch {
	case errors.Is(err, enterprise.ErrNoTenant):
		return trust{}, unknownProvider(q)
	case err != nil:
		return trust{}, fmt.Errorf("resolving a tenant: %w", err)
	case tenant.ID == "" || (q.ID != "" && tenant.ID != q.ID):
		return trust{}, fmt.Errorf("the TenantResolver answered %+v with tenant %q", asked, tenant.ID)
	}
	for _, p := range tenant.IdentityProviders {
		if p.Issuer == q.Issuer && speaksFor(p, q) {
			return trust{tenant, p}, nil
		}
	}
	return trust{}, unknownProvider(q)
}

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
// that the token does. Its no is errSignature.
func (a *Authority) verify(ctx context.Context, p enterprise.IdentityProvider, t *assertion.Token) error {
	keys := a.Keys
	if slices.Contains(a.PrivateIssuers, p.Issuer) {
		keys = a.PrivateKeys
	}
	_, err := keys.Verify(ctx, jwks.Source{URI: p.JWKSURI, Issuer: p.Issuer}, t.JWS)
	if errors.Is(err, jwks.ErrSignature) {
		return errSignature
	} else if err != nil {
		return fmt.Errorf("getting the keys of %s (for a private network, see enterprise.Config.PrivateIssuers): %w", p.Issuer, err)
	}
	return nil
}

const maxClaimSize = 512

// checkCommon checks what every token from an identity provider must have.
func checkCommon(t *assertion.Token) error {
	switch {
	case t.Issuer == "" || t.Subject == "" || t.ID == "" || t.IssuedAt == nil || *t.IssuedAt <= 0:
		return errors.New("it needs an iss, a sub, a jti and an iat")
	case len(t.Issuer) > maxClaimSize || len(t.Subject) > maxClaimSize:
		return fmt.Errorf("its iss or sub is over the limit of %d bytes", maxClaimSize)
	}
	return t.CheckTimes(time.Now())
}
