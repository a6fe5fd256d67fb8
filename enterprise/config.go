package enterprise

import (
	"context"
	"errors"
	"fmt"

	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// Config turns managed authorization on in a server.
type Config struct {
	// Tenants is required.
	Tenants TenantResolver
	// Groups, if set, replaces the groups claim for tenants without a directory.
	Groups GroupResolver
	// Directory is needed by tenants that provision by SCIM. Every store in this
	// module is one.
	Directory storage.Directory
	// PrivateIssuers are the identity providers whose keys may be fetched from a private network.
	// Loopback also needs the server's Network.AllowLoopback. Only the host can name them: a tenant's
	// settings cannot. A JWKSURI is private only on the origin of an entry in this list.
	PrivateIssuers []string
}

// ErrNoTenant is what a [TenantResolver] returns when no tenant matches.
var ErrNoTenant = errors.New("enterprise: no such tenant")

// ErrNoTenantClaim is the [ErrNoTenant] for a query that has no Tenant, about an issuer that is
// listed only with one. Such a person may be any tenant's, so they cannot sign in without a tenant.
var ErrNoTenantClaim = fmt.Errorf("%w: the issuer is listed only with a tenant claim", ErrNoTenant)

// A TenantQuery has either an ID or an Issuer.
type TenantQuery struct {
	ID string
	// Issuer asks for the tenant with an identity provider of that issuer. It and
	// the fields below come from a token that is not yet verified.
	Issuer string
	// ClientID, if set, must equal the provider's ClientID, and decides alone.
	ClientID string
	// Tenant otherwise must equal the provider's Tenant, if that has one.
	Tenant string
}

// A TenantResolver finds tenants. It is asked at every token issue, and for each
// grant in use once per EntitlementTTL.
type TenantResolver interface {
	// ResolveTenant returns the tenant, ErrNoTenant or ErrNoTenantClaim. Any other error is an
	// outage. The caller does not modify the result.
	ResolveTenant(ctx context.Context, q TenantQuery) (Tenant, error)
}

// TenantResolverFunc makes a function a [TenantResolver].
type TenantResolverFunc func(ctx context.Context, q TenantQuery) (Tenant, error)

// ResolveTenant calls f.
func (f TenantResolverFunc) ResolveTenant(ctx context.Context, q TenantQuery) (Tenant, error) {
	return f(ctx, q)
}

// A Person is someone whom a tenant's identity provider knows. Tenant, Issuer
// and Subject identify them; Email never does.
type Person struct {
	Tenant string
	Issuer string
	// Subject is the provider's sub claim.
	Subject string
	Email   string
}

// A GroupResolver is for hosts that look groups up themselves.
type GroupResolver interface {
	// ResolveGroups returns the person's current groups. For someone who has left
	// or is unknown it returns oauthmcp.ErrDenied or an *oauthmcp.DeniedError,
	// which refuses them whatever the rules say. Any other error is an outage.
	ResolveGroups(ctx context.Context, p Person) ([]string, error)
}

// GroupResolverFunc makes a function a [GroupResolver].
type GroupResolverFunc func(ctx context.Context, p Person) ([]string, error)

// ResolveGroups calls f.
func (f GroupResolverFunc) ResolveGroups(ctx context.Context, p Person) ([]string, error) {
	return f(ctx, p)
}

// A Revocation names one person of a tenant, in as many ways as are known.
type Revocation struct {
	Tenant string
	// Issuer is needed with Subject or Email.
	Issuer  string
	Subject string
	Email   string
	// DirectoryID is the id of the person's SCIM user.
	DirectoryID string
}

// A Revoker ends people's access. An oauthmcp.Server is one.
type Revoker interface {
	// RevokePerson ends the person's access as of now. After an error, call it again.
	RevokePerson(ctx context.Context, r Revocation) error
}
