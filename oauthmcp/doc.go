// Package oauthmcp gives an MCP server its OAuth 2.1 authorization server, and the guard that
// checks its tokens, as handlers in the same process.
//
// Describe the server in a [Config], mount its endpoints, and protect the MCP handler:
//
//	srv, err := oauthmcp.New(oauthmcp.Config{
//		Issuer:        "https://mcp.example.com",
//		Resources:     []oauthmcp.Resource{{URL: "https://mcp.example.com/mcp", Name: "Notes"}},
//		Store:         store,
//		Keys:          []oauthmcp.Key{key},
//		Authenticator: login,
//	})
//	srv.Mount(mux)
//	mux.Handle("/mcp", srv.Protect(mcpHandler))
//
// The store comes from package storage/sqlite, postgres, redis or memory, and the key from
// [KeyFromFile] or [ParseKey]. Behind [Server.Protect], [FromContext] returns the caller. With an
// MCP SDK, get mcpHandler from package gosdk or mcpgo, so that the same holds in each tool.
// Package oauthmcptest hands out real tokens to your tests.
//
// # How a client gets in
//
// The host is your program, and a [Resource] is one of its MCP servers. A client calls that without
// a token, and the guard's 401 leads it to the authorization server. Clients need no setup: they
// are known by a metadata document or register themselves.
//
// The client opens a browser. The [Authenticator] says who is signed in, and the person approves
// the client for some of the resource's scopes. That approval is a [Grant], from which the client
// gets access tokens and refresh tokens. At each call the guard checks the token and its grant,
// applies the resource's [Rules], and passes the call on with a [Principal].
//
// # Refusals and outages
//
// A hook is a function or an interface that you supply in [Config]. It refuses by returning a
// documented error, usually [ErrDenied]. Any other error from a hook or the store, a timeout or a
// panic is an outage: the request gets 503 with Retry-After, nothing is consumed, revoked or cached,
// and the same code or token works later. Never report an outage as a refusal, because clients delete
// their credentials when they are refused.
//
// # Adding to it
//
// Each of these is off until you set it.
//
//   - Upstream sign-in: a [Provider] from package upstream, with an [AccountLinker] to say who may
//     come in; Config.Enterprise for companies whose identity provider decides who has access;
//     [DeviceFlow] for programs that have no browser.
//   - Access: an [EntitlementVerifier] asks billing, a [Requirement] can check a call's arguments,
//     and a [ClientPolicy] refuses clients.
//   - Many customers, each of which is called a tenant: a [ResourceResolver] gives each a URL, and a
//     [ProviderResolver] its own single sign-on. A [WorkspaceResolver] limits each grant to one
//     workspace.
//   - Credentials that you already have: an [APIKeyVerifier] takes your API keys, and an
//     [OutsideIssuer] another server's tokens. [MovingIn] replaces that server without a sign-out.
//   - Other services: [Server.UpstreamClient] calls their APIs as the person, with the token of their
//     upstream sign-in, or of an account that they have linked as a [Link].
//   - Machines: Config.ClientCredentials, a [Workload], an [Exchange] between resources, and
//     [Server.IntrospectionHandler] for a resource in another process.
//   - More for clients: [DPoP] binds tokens to a key, and [OpenID] tells who the person is.
//   - [Pages] brands, translates or replaces what people see.
//
// # Ending access
//
// An administrator's tools call [Server.ListGrants], [Server.RevokeGrant] and [Server.RevokeGrants],
// or [Server.ListLinks] and [Server.RevokeLink]. These act on anyone's.
//
// People end their own on the built-in connections page. A settings page of yours calls
// [Server.ListConnections], [Server.Disconnect] and [Server.Unlink], which touch only one owner's, so
// an ID may come straight from a form.
//
// # In production
//
// Give every replica the same store and keys. Call [Server.Check] at start-up and [Server.Drain] at
// shutdown. Config.Audit gets an [Event] for each decision, and package telemetry has an [Observer]
// that makes metrics and traces.
package oauthmcp
