// Package scim lets a tenant's identity provider keep a directory of its users
// and groups by SCIM 2.0 (RFC 7643 and RFC 7644), as Okta and Microsoft Entra do.
//
// For a tenant with [enterprise.SCIM] settings, that directory decides who may
// get a token and which groups they are in. One handler serves all tenants, each
// under its ID and with its own bearer tokens:
//
//	handler, err := scim.NewHandler(scim.Config{
//		Issuer:    "https://mcp.example.com",
//		BaseURL:   "https://mcp.example.com/scim/v2/",
//		Tenants:   tenants,
//		Directory: store,
//		Revoker:   server,
//	})
//	...
//	mux.Handle("/scim/v2/", handler)
//
// The admin of the tenant "acme" then gives their provider the address
// https://mcp.example.com/scim/v2/acme and a token.
//
// Deactivating a user, deleting one, or changing their externalId or the attribute
// by which they are matched ends their access before the request is answered. If
// that cannot be done the answer is 503, and the provider's next attempt finishes
// the work. The tenant's contract is never consulted, so people can be removed
// after it lapses.
package scim
