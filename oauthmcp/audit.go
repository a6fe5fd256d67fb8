package oauthmcp

import (
	"context"

	"github.com/gooauthmcp/go-oauthmcp/internal/audit"
)

// An EventType says what was decided. More may be added.
type EventType string

// The types of event.
const (
	// EventApproved means that a code was issued.
	EventApproved EventType = "approved"
	// EventIssued means that a grant got its first token.
	EventIssued EventType = "issued"
	// EventRefreshed means that a refresh token rotated.
	EventRefreshed EventType = "refreshed"
	// EventRefreshedInGrace means that a replaced refresh token was honoured. Racing
	// clients cause it, but so does a thief who stays inside the grace.
	EventRefreshedInGrace EventType = "refreshed_in_grace"
	// EventMovedIn means that a refresh token of the server that this one has replaced was traded
	// for a grant. It comes once for each, before its EventRefreshed.
	EventMovedIn EventType = "moved_in"
	// EventExchanged means that Actor traded a caller's token for one at Resource.
	EventExchanged EventType = "exchanged"
	// EventIntrospected means that Actor was told that a token is active. It comes when access is
	// checked afresh, so about once in each EntitlementTTL for a grant that is in use.
	EventIntrospected EventType = "introspected"
	// EventDeviceRequested means that a client was given a device code. Nobody has approved it yet.
	EventDeviceRequested EventType = "device_requested"
	// EventRefused has the ID of the error as its Reason; "refresh_token_reused",
	// "code_replayed", "wrong_dpop_key", "dpop_key_not_proven" and "dpop_proof_replayed"
	// may mean theft. Outages, expired access tokens, and requests that name no
	// client, person, tenant or grant, are only logged.
	EventRefused EventType = "refused"
	// EventRevoked means that a grant was ended, and its Reason says by what.
	EventRevoked EventType = "revoked"
	// EventRevocationRequested means that all grants of a person, client, tenant or workspace are to
	// end. An EventRevoked follows for each.
	EventRevocationRequested EventType = "revocation_requested"
	// EventClientChanged has as its Reason "registered", "stored", "secret_added",
	// "secret_retired" or "deleted".
	EventClientChanged EventType = "client_changed"
	// EventLinked means that a person linked an account, and EventUnlinked that a link ended, for the
	// Reasons of an EventRevoked or because it was "replaced". GrantID is the link's ID.
	EventLinked   EventType = "linked"
	EventUnlinked EventType = "unlinked"
)

// An Event is a decision. It holds no secret and no [User] data, and a field is empty if
// it was not known.
type Event struct {
	Type   EventType
	Reason string
	// Detail is the log line's: what was wrong with a refused request, or the text of
	// [WithRevocationReason]. It may quote the request, cut short and without control characters.
	Detail string
	// Reference, in a refusal, is the one in its answer and in its log line.
	Reference string
	Subject   string
	Tenant    string
	// Workspace is the ID of a [Workspace].
	Workspace string
	// Email is the address that a tenant's identity provider gave.
	Email string
	// DirectoryID is the id of the person's SCIM user.
	DirectoryID string
	// ClientID, in a refusal, may be unauthenticated.
	ClientID  string
	GrantID   string
	GrantType string
	Resource  string
	Scopes    []string
	// Provider is the ID of a link's provider.
	Provider string
	// DPoPKey is the thumbprint of the key that signed a token request's DPoP proof.
	DPoPKey string
	// Actor is the client that exchanged the token or, in an introspection, the one that asked.
	Actor string
}

// auditHook adapts Config.Audit to the log. It returns nil for none.
func auditHook(hook func(context.Context, Event)) func(context.Context, audit.Event) {
	if hook == nil {
		return nil
	}
	return func(ctx context.Context, e audit.Event) {
		hook(ctx, Event{
			Type: EventType(e.Type), Reason: e.Reason, Detail: e.Detail, Reference: e.Reference,
			Subject: e.Subject, Tenant: e.Tenant, Workspace: e.Workspace, Email: e.Email, DirectoryID: e.DirectoryID,
			ClientID: e.ClientID, GrantID: e.GrantID, GrantType: e.GrantType, Resource: e.Resource, Scopes: e.Scopes,
			Provider: e.Provider, DPoPKey: e.DPoPKey, Actor: e.Actor,
		})
	}
}
