// Package upstream signs people in to an MCP server with an account that they have
// elsewhere. Its functions make values for the Providers and LinkProviders of an oauthmcp.Config:
//
//	github, err := upstream.GitHub(upstream.App{ClientID: id, ClientSecret: secret})
//
// [GitHub], [GitHubEnterprise], [Google], [Entra], [AzureB2C], [Slack] and [Salesforce] are presets
// for those services. [OIDC] is for any other OpenID Connect provider, and [OAuth] for a service that
// has only OAuth 2. None of them does any I/O, so a provider's outage cannot stop a server from
// starting.
//
// At the provider, register the redirect URL ISSUER/oauth/callback/ID, where ISSUER
// is the MCP server's and ID is the provider's, such as "github".
//
// Where anyone can open an account, the server needs Config.Accounts to say who may come in:
// [oauthmcp.Everyone], or a check of the [oauthmcp.Identity], such as of its Organization.
//
// # Calling the provider's API
//
// Tools call it as the person with [oauthmcp.Server.UpstreamClient]. OIDC and Entra ask for a
// refresh token, so that this outlives its first hour or so. For Google, put "offline_access"
// in Scopes or ScopesFor.
//
// # What is checked
//
// Every sign-in uses PKCE. A callback's iss must be the provider's exact issuer, and
// must be there if the provider promises it, before its code is redeemed or its error
// believed. An ID token needs an asymmetric signature by one of the issuer's published
// keys, and the right issuer, audience, times and nonce. No request with a secret or a
// token follows a redirect.
//
// Only an explicit refusal by the provider is an [oauthmcp.ErrDenied]. A wrong client secret, a rate
// limit or a key set that cannot be fetched is an outage, which signs nobody out. Errors never hold a
// token, a code or a secret.
package upstream
