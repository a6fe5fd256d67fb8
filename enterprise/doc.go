// Package enterprise describes the customers who manage access to an MCP server
// from their own identity provider.
//
// A [Tenant] is one such customer. Its [Contract] says whether it has bought
// managed authorization, each [IdentityProvider] is an issuer that it trusts, and
// each [Rule] says what a group of its people may do.
//
// An employee's MCP client gets a signed assertion from the provider (an ID-JAG:
// Identity Assertion JWT Authorization Grant), and presents it with the JWT bearer
// grant (RFC 7523). It gets a short-lived access token without a consent page. The
// provider can end that access by Global Token Revocation, back-channel logout or
// SCIM.
//
// A server finds tenants through the [TenantResolver] in its [Config]. For a
// fixed list, written in Go or read from a file, use [Static]:
//
//	tenants, err := enterprise.LoadTenants("tenants.json")
//	...
//	resolver, err := enterprise.Static(tenants...)
//	...
//	config := enterprise.Config{Tenants: resolver}
//
// For tenants in a database, write a resolver of your own. It must tell "no such
// tenant" ([ErrNoTenant]) from an outage (any other error): the first ends
// people's access, and the second only makes their clients try again.
//
// A person's groups come from a claim in the provider's assertion, from a
// [GroupResolver], or, for a tenant with [SCIM] settings, from the directory that
// the provider fills through package
// [github.com/gooauthmcp/go-oauthmcp/enterprise/scim].
package enterprise
