// Package tokenapi serves the endpoints that clients call directly: token, revocation,
// registration, device authorization, introspection and UserInfo.
//
// Each grant type is one file, and one row of the table in granttypes.go. All go the same way:
// authenticate the client, check what it presents, ask package admit, and let package grant
// commit. Nothing is consumed before that last step, so after an outage the same request works.
package tokenapi

import (
	"context"
	"net/http"
	"net/url"

	"github.com/gooauthmcp/go-oauthmcp/internal/admit"
	"github.com/gooauthmcp/go-oauthmcp/internal/audit"
	"github.com/gooauthmcp/go-oauthmcp/internal/capacity"
	"github.com/gooauthmcp/go-oauthmcp/internal/catalog"
	"github.com/gooauthmcp/go-oauthmcp/internal/clients"
	"github.com/gooauthmcp/go-oauthmcp/internal/dpop"
	"github.com/gooauthmcp/go-oauthmcp/internal/grant"
	"github.com/gooauthmcp/go-oauthmcp/internal/httpapi"
	"github.com/gooauthmcp/go-oauthmcp/internal/managed"
	"github.com/gooauthmcp/go-oauthmcp/internal/openid"
	"github.com/gooauthmcp/go-oauthmcp/internal/resource"
	"github.com/gooauthmcp/go-oauthmcp/internal/revocation"
	"github.com/gooauthmcp/go-oauthmcp/internal/workload"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// Endpoints are one issuer's.
type Endpoints struct {
	GrantTypes GrantTypes
	Clients    *clients.Registry
	Resources  *resource.Finder
	Gate       *admit.Gate
	Grants     *grant.Manager
	Revoker    *revocation.Revoker
	// Tenants verifies ID-JAGs, and Marks remembers those that may be used only once.
	Tenants *managed.Authority
	Marks   storage.MarkStore
	// DPoP is nil where that is off. Marks remembers its proofs too.
	DPoP *dpop.Checker
	// Workloads and Introspect are nil unless a client needs them.
	Workloads  *workload.Verifier
	Introspect Introspector
	// Devices is nil unless the device flow is on.
	Devices *Devices
	// OpenID is nil unless it is on.
	OpenID *openid.Provider
	// OldTokens is the host's hook for moving in, or nil. Its errors are the catalog's.
	OldTokens func(ctx context.Context, token, clientID string) (OldGrant, error)
	Audit     *audit.Log
	Respond   *httpapi.Responder

	Capacity  *capacity.Meter
	Strangers *Strangers

	TakesRegistrations bool
	// RefreshDuringEntitlementOutage is the setting of that name.
	RefreshDuringEntitlementOutage bool
}

// A request is one call to the token or the revocation endpoint.
type request struct {
	form        url.Values
	credentials clients.Credentials
	// grantType is empty at the revocation endpoint.
	grantType string
	event     *audit.Event
	proof     sentProof
	// vouchedFor is set once a grant or an ID-JAG has been found to name the client. Its lookup is
	// then a customer's work.
	vouchedFor bool

	// idToken is for the response, if the grant has the scope openid.
	idToken string

	// client is nil until it has been looked up, and resource until it is known.
	client   *clients.Client
	resource *resource.Resource
}

// clientAPI makes an endpoint at which clients authenticate, and which words its refusals as
// RFC 6749 §5.2 demands.
func (e *Endpoints) clientAPI(do httpapi.Action) http.Handler {
	return e.Respond.CrossOriginAPI(http.MethodPost, func(w http.ResponseWriter, r *http.Request, event *audit.Event) error {
		err := do(w, r, event)
		if err == nil {
			return nil
		}
		failure := catalog.From(err)
		failure = failure.WithReply(failure.Reply().AtTokenEndpoint())
		if usesBasic(r) {
			return e.asUnauthorized(w, failure)
		}
		return failure
	})
}

// asUnauthorized answers a client that is refused with 401 and a challenge (RFC 6749 §5.2).
func (e *Endpoints) asUnauthorized(w http.ResponseWriter, failure *catalog.Error) error {
	reply := failure.Reply()
	if reply.RefusesClient() {
		reply.Status = http.StatusUnauthorized
		w.Header().Set("WWW-Authenticate", `Basic realm="`+e.Respond.URLs.Issuer+`"`)
	}
	return failure.WithReply(reply)
}
