// Package cimd implements OAuth Client ID Metadata Documents. A client's id is
// an HTTPS URL, and the JSON document at that URL describes the client, so it
// can use any authorization server without registering there.
//
// A server turns an id into a [Document] with a [Resolver]. A client publishes
// its own with [Handler]. [CheckURL] and [Parse] apply the rules without I/O.
// Comments that cite CIMD mean draft-ietf-oauth-client-id-metadata-document-02.
//
// # Errors
//
// [Resolver.Resolve] returns a valid document; or an error that matches
// [ErrInvalid], which is the client's fault and can be shown to whoever asked;
// or any other error, which means that the document could not be read just now.
// That last kind belongs in a log, and deserves a 503 rather than a refusal.
//
// # Fetching
//
// Anyone can make a server fetch any URL by calling it a client id. So a
// Resolver connects only to public addresses, checked as it dials, follows no
// redirect and ignores the environment's proxy. It bounds each fetch's time and
// size, and the fetches under way for one domain and in all. It loads no logo.
//
// A document is cached as its Cache-Control or Expires header asks, for 24 hours
// at most, and for 5 minutes if it has neither. Failures are never cached.
//
// # What is left to the server
//
// One document serves many servers, so it may list redirect URIs, grant types
// and scopes that yours will not accept: filter them. Anyone can publish any
// name, so show people the host of the client id beside it.
package cimd
